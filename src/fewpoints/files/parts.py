"""All the rows of some files, with their parts: in one file with a column for it, or one each."""

import gzip
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from fewpoints.arrays import Integers, spans
from fewpoints.files.source import rows_per_batch
from fewpoints.files.table import Table
from fewpoints.files.writing import (
    as_parquet,
    as_text,
    formulas_remark,
    spelled_rows,
    typed,
    without_formulas,
)
from fewpoints.limits import require_memory
from fewpoints.names import unused_name
from fewpoints.samples.arrow import join_tables, take_from_arrow
from fewpoints.samples.buffers import arrow_numbers, arrow_strings

PART_EXTENSIONS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet")
_BYTES_PER_CELL = 48  # as it was read, and as it is written


def rows_of_parts(
    table: Table, parts: Integers, names: Sequence[str], extension: str, *, apart: bool
) -> list[bytes]:
    """The rows keep their order. Parts go by their `names`, or else by their numbers."""
    require_memory(_BYTES_PER_CELL * len(parts) * len(table.names), "Writing every row")
    pieces = [cells for _, _, cells in table.take(np.arange(len(parts)))]
    has_types = all(source.has_types for source in table.sources)
    if extension == ".parquet":  # all parts get the same types
        pieces = [join_tables(pieces) if has_types else typed(pieces, {})]
    stops = np.cumsum([len(piece) for piece in pieces])
    by_piece = list(zip(pieces, np.split(parts, stops[:-1]), strict=True))
    if apart:
        files = [
            [take_from_arrow(piece, np.flatnonzero(own == part)) for piece, own in by_piece]
            for part in range(parts.max() + 1)
        ]
    else:
        column = unused_name("part", table.names)
        files = [[piece.append_column(column, _labels(own, names)) for piece, own in by_piece]]
    if extension == ".parquet":
        return [as_parquet(rows) for (rows,) in files]
    texts, counts = zip(*(_as_text(file, extension) for file in files), strict=True)
    table.remarks += formulas_remark(sum(counts))
    return list(texts)


def _labels(parts: Integers, names: Sequence[str]) -> pa.Array:
    numbers = arrow_numbers(parts)
    return arrow_strings(names).cast(pa.string()).take(numbers) if names else numbers


def _as_text(pieces: Sequence[pa.Table], extension: str) -> tuple[bytes, int]:
    """The text, and how many formulas were disarmed. It is spelled in batches, to spare memory."""
    length, delimiter = rows_per_batch(pieces[0].column_names), "\t" if ".tsv" in extension else ","
    header, n_in_header = without_formulas([pieces[0].column_names])
    lines, count = [as_text(header, delimiter)], n_in_header
    for batch in (piece[span] for piece in pieces for span in spans(len(piece), length)):
        (_, *rows), n_formulas = without_formulas(spelled_rows([batch]))
        lines.append(as_text(rows, delimiter))
        count += n_formulas - n_in_header
    text = b"".join(lines)
    return gzip.compress(text, 6, mtime=0) if ".gz" in extension else text, count
