"""From lines of text to columns, by one strict parser."""

import re
from collections.abc import Mapping, Sequence

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fewpoints.files.faults import checked_values
from fewpoints.files.layout import TextLayout, split_line
from fewpoints.files.source import Kinds
from fewpoints.files.text import Lines
from fewpoints.samples.buffers import arrow_buffer
from fewpoints.samples.cells import CellType, kept_where, spelled, with_points
from fewpoints.samples.spelling import COMMA_NUMBER, NUMBER

# Keeps quoted text; drops spaces at either end of a line and all but one between values.
_ALIGNMENT = re.compile(rb'("[^"\n]*")|(?<![^\r\n ]) +| +(?![^\r\n])')
_USUALLY_MISSING = ["", "NA", "NaN", "nan"]
_BYTES_IN_CACHE = 1 << 19


def width_of(layout: TextLayout, line: str) -> int:
    return len(split_line(line, layout.delimiter))


def parse_values(layout: TextLayout, lines: Lines, kinds: Kinds, first_row: int) -> pa.Table:
    """Let the parser convert numbers, which is fastest, and look at their text if it cannot."""
    numeric = {name for name, kind in kinds.items() if kind in (CellType.NUMBER, CellType.FINITE)}
    try:
        cells = _parse(layout, lines, {n: "float64" if n in numeric else "string" for n in kinds})
        is_clean = all(
            pc.all(pc.is_finite(cells[n]), skip_nulls=kinds[n] == CellType.NUMBER).as_py()
            for n in numeric
        )
    except pa.ArrowInvalid:
        is_clean = False
    if not is_clean:
        cells, numeric = parse_cells(layout, lines, list(kinds)), set()
    columns = [
        column
        if name in numeric
        else checked_values(name, _unpadded(column, kind), kind, first_row, layout.decimal)
        for (name, kind), column in zip(kinds.items(), cells.columns, strict=True)
    ]
    return pa.table(columns, names=list(kinds))


def parse_cells(layout: TextLayout, lines: Lines, names: Sequence[str]) -> pa.Table:
    try:
        return _parse(layout, lines, dict.fromkeys(names, "string"))
    except pa.ArrowInvalid as error:
        for number, line in zip(lines.numbers, lines, strict=True):
            if (width := width_of(layout, line)) != len(layout.names):
                raise ValueError(
                    f"line {number} ({line[:30]!r}) has {width} values where {len(layout.names)} "
                    "are expected. Correct it, or check --delimiter and --skip."
                ) from error
        cause = str(error).splitlines()[0][:120]
        raise ValueError(f"{cause}; check --encoding and --delimiter.") from error


def as_written(cells: pa.Array, decimal: str) -> pa.Array:
    """Give numbers their own digits, with a decimal point and no padding."""
    if decimal == ",":
        cells = pc.if_else(spelled(COMMA_NUMBER, cells), with_points(cells), cells)
    return pc.replace_substring_regex(cells, rf"^\s*({NUMBER})\s*$", r"\1")


def _unpadded(column: pa.ChunkedArray, kind: str) -> pa.Array:
    if kind != CellType.TEXT:
        return column.combine_chunks()  # Conversion trims these.
    cells = pc.utf8_trim_whitespace(column.combine_chunks())
    return kept_where(pc.binary_length(cells).cast(pa.bool_()), cells)


def _parse(layout: TextLayout, lines: Lines, types: Mapping[str, str]) -> pa.Table:
    text, delimiter = lines.joined(), layout.delimiter
    text = text.replace(b"\t", b" ") if delimiter == " " else text
    if delimiter == " " and (text[:1] == b" " or re.search(rb" (?:[ \r\n]|(?<=\n ))", text)):
        text = _ALIGNMENT.sub(rb"\1", text)
    longest = int((lines.ends - lines.starts).max())
    step = min(max(_BYTES_IN_CACHE, 256 * longest), len(text) + 1)
    cells = pyarrow.csv.read_csv(
        arrow_buffer(text),
        pyarrow.csv.ReadOptions(column_names=layout.names, use_threads=False, block_size=step),
        pyarrow.csv.ParseOptions(delimiter=delimiter, newlines_in_values=b'"' in text),
        pyarrow.csv.ConvertOptions(
            column_types=types,
            include_columns=list(types),
            null_values=_USUALLY_MISSING,
            decimal_point=layout.decimal,
        ),
    )
    if len(cells) != len(lines):
        raise ValueError(f"a quotation mark after line {lines.numbers[0]} is out of place.")
    return cells
