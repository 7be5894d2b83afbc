"""The chosen rows in each format."""

import csv
import gzip
import io
import operator
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fewpoints.arrays import Floats, Integers, Points
from fewpoints.files.faults import checked_values
from fewpoints.files.source import Kinds
from fewpoints.files.stan_draws import ADDED_TO_STAN, stan_csv
from fewpoints.files.table import Table
from fewpoints.names import names_to_add
from fewpoints.samples.arrow import join_tables, take_from_arrow
from fewpoints.samples.buffers import arrow_buffer, arrow_numbers, arrow_repeated, numpy_floats
from fewpoints.samples.cells import CellType, stored_type, unwrapped
from fewpoints.samples.draws import UNEQUAL_WEIGHTS, are_equal
from fewpoints.samples.spelling import NUMBER_LIKE
from fewpoints.samples.weighting import spelled_as

if TYPE_CHECKING:
    from fewpoints.files.netcdf import NetcdfSource

STAN_CSV = ".stan.csv"
EXTENSIONS = (STAN_CSV, ".csv", ".tsv", ".csv.gz", ".tsv.gz", ".parquet", ".npy", ".nc")
# Codes such as 007, and whole numbers too long for int64, would change as numbers.
_CODE = r"^-?(0[0-9]+|[0-9]{19,})$"
# After a sign, a formula needs a name or a digit and cannot start with /, so +/+ and -- are labels.
_FORMULA = re.compile(rf"(?s)\s*(?:=.|(?=[-+@](?!/).*\w)(?!(?:{NUMBER_LIKE})\s*\Z))")


def extension_of(path: Path) -> str:
    for extension in EXTENSIONS:
        if path.name.lower().endswith(extension):
            return extension
    raise ValueError(f"Cannot tell the format of {path}; end it in {', '.join(EXTENSIONS)}.")


def check_format(extension: str, table: Table, kinds: Kinds) -> None:
    """Refuse, before the work, a format that cannot hold these files' rows."""
    if extension == ".nc" and not (len(table.sources) == 1 and hasattr(table.sources[0], "cut")):
        raise ValueError(
            "Only a single NetCDF input can be written as .nc; write .csv or .parquet."
        )
    if extension == STAN_CSV and not all(getattr(s, "is_stan", False) for s in table.sources):
        raise ValueError(f"Only CmdStan's own files can be written as {STAN_CSV}; write .csv.")
    for name, kind in kinds.items():
        if extension == ".npy" and kind not in (CellType.NUMBER, CellType.FINITE):
            raise ValueError(f".npy cannot hold column {name!r}; exclude it, or write .parquet.")


@dataclass(frozen=True)
class ChosenRows:
    table: Table
    indices: Integers  # in the order to write them
    weights: Floats

    def encoded(self, extension: str, columns: Sequence[str]) -> bytes:
        """An array holds only `columns`. Tables hold all, with each row's origin and weight."""
        if extension == ".npy":
            return self._as_npy(columns)
        if extension in (".nc", STAN_CSV) and not are_equal(self.weights):
            self.table.remarks.append(UNEQUAL_WEIGHTS.removesuffix("."))
        if extension == STAN_CSV:
            return self._as_stan_csv()
        if extension == ".nc":
            (piece,), source = self._pieces(), cast("NetcdfSource", self.table.sources[0])
            added = piece.select(piece.column_names[-3:])
            return source.cut(self.indices, take_from_arrow(added, self._places))
        if extension == ".parquet":
            return self._as_parquet()
        rows, n_formulas = without_formulas(self._spelled())
        self.table.remarks += formulas_remark(n_formulas)
        text = as_text(rows, "\t" if ".tsv" in extension else ",")
        return gzip.compress(text, 6, mtime=0) if ".gz" in extension else text

    @cached_property
    def _ascending(self) -> Integers:
        """Files give their rows in ascending order."""
        return np.argsort(self.indices, kind="stable")

    @cached_property
    def _places(self) -> Integers:
        """Where each row to write lies in that order."""
        return np.argsort(self._ascending)

    def _spelled(self) -> list[Sequence[str]]:
        names, *rows = spelled_rows(list(self._pieces()))
        return [names, *(rows[place] for place in self._places)]

    def _pieces(self) -> Iterator[pa.Table]:
        names, done = [*self.table.names, *names_to_add(self.table.names)], 0
        is_log, weights = self.table.roles.convention.is_log, self.weights[self._ascending]
        for source, rows, cells in self.table.take(self.indices[self._ascending]):
            if spent := self.table.roles.weight:  # or the sampler's tools would apply them again
                new = spelled_as(weights[done : done + len(rows)], is_log)
                cells = cells.set_column(names.index(spent), spent, arrow_numbers(new))
            file = arrow_repeated(_spreadsheet_safe(source.label), len(rows))
            numbers = source.rows_left_out + rows + 1, weights[done : done + len(rows)]
            yield pa.table([*cells.columns, file, *map(arrow_numbers, numbers)], names=names)
            done += len(rows)

    def _as_npy(self, columns: Sequence[str]) -> bytes:
        if not are_equal(self.weights):
            raise ValueError("The rows' weights differ and .npy cannot hold them; write .csv.")
        parts = [
            np.column_stack([_as_numbers(name, cells[name].combine_chunks()) for name in columns])
            for _, _, cells in self.table.take(self.indices[self._ascending])
        ]
        np.save(file := io.BytesIO(), np.concatenate(parts)[self._places])
        return file.getvalue()

    def _as_stan_csv(self) -> bytes:
        """Stan reads only numbers, so a file goes by its place among the inputs."""
        _, *rows = self._spelled()
        *cells, files, places, weights = zip(*rows, strict=True)
        labels = [_spreadsheet_safe(source.label) for source in self.table.sources]
        added = [labels.index(file) + 1 for file in files], places, weights
        names = [*self.table.names, *ADDED_TO_STAN]  # which replace any of an earlier thinning
        return stan_csv(dict(zip(names, [*cells, *added], strict=True)))

    def _as_parquet(self) -> bytes:
        pieces = list(self._pieces())
        if all(source.has_types for source in self.table.sources):
            rows = join_tables(pieces)
        else:
            *_, file, _, weight = pieces[0].column_names
            rows = typed(pieces, {file: "string", weight: "float64"})
        return as_parquet(take_from_arrow(rows, self._places))


def as_parquet(rows: pa.Table) -> bytes:
    import pyarrow.parquet as pq

    pq.write_table(rows, file := pa.BufferOutputStream())
    return bytes(file.getvalue())


def formulas_remark(count: int) -> list[str]:
    remark = (
        f"put ' before {count:,} cell{'s' * (count > 1)} that a spreadsheet would run as a "
        "formula; .parquet keeps text as it is"
    )
    return [remark] if count else []


def without_formulas(rows: Sequence[Sequence[str]]) -> tuple[list[list[str]], int]:
    """The rows, with an apostrophe before each cell that a spreadsheet would run, and how many."""
    safe, count = [], 0
    for row in rows:
        safe.append([f"'{cell}" if _FORMULA.match(cell) else cell for cell in row])
        count += sum(map(operator.is_not, row, safe[-1]))
    return safe, count


def as_text(rows: Sequence[Sequence[str]], delimiter: str) -> bytes:
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


def spelled_rows(pieces: Sequence[pa.Table]) -> list[Sequence[str]]:
    rows: list[Sequence[str]] = [pieces[0].column_names]
    for piece in pieces:
        rows += zip(*map(spelled_out, piece.columns), strict=True)
    return rows


def spelled_out(column: pa.ChunkedArray) -> list[str]:
    """Floats get the fewest digits that read back to the same value in their own precision."""
    if stored_type(column.type) != CellType.OTHER:
        cells = unwrapped(column.combine_chunks()).cast(pa.string()).to_pylist()
        return [cell or "" for cell in cells]
    cells = column.to_pylist()
    if any(isinstance(cell, bytes) for cell in cells):
        try:
            return [(cell or b"").decode() for cell in cells]
        except UnicodeDecodeError:
            return ["" if cell is None else f"0x{cell.hex()}" for cell in cells]
    return ["" if cell is None else str(cell) for cell in cells]


def typed(pieces: Sequence[pa.Table], known: dict[str, str]) -> pa.Table:
    """Give the cells of text files the types that a reader of the same rows as CSV would find."""
    names = pieces[0].column_names
    kept_as_text = {
        name
        for piece in pieces
        for name, column in zip(names, piece.columns, strict=True)
        if column.type == pa.string() and pc.any(pc.match_substring_regex(column, _CODE)).as_py()
    }
    text = as_text(spelled_rows(pieces), ",")
    return pyarrow.csv.read_csv(
        arrow_buffer(text),
        pyarrow.csv.ReadOptions(block_size=len(text) + 1),
        pyarrow.csv.ParseOptions(newlines_in_values=True),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(kept_as_text, "string") | known),
    )


def _as_numbers(name: str, column: pa.Array) -> Points:
    is_plain = pa.types.is_floating(column.type) or pa.types.is_integer(column.type)
    if is_plain and not column.null_count:
        return np.from_dlpack(column)
    return numpy_floats(checked_values(name, column, CellType.NUMBER, 0))


def _spreadsheet_safe(label: str) -> str:
    """Spell a path so that it is not taken for a formula or a number, and still opens."""
    is_safe = Path(label).is_absolute() or label[0].isalpha() or label[:2] == ".."
    return label if is_safe else f"./{label}"
