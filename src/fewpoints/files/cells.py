"""What a column of text is meant to hold, and its values."""

from contextlib import suppress
from itertools import product

import pyarrow as pa
import pyarrow.compute as pc

from fewpoints.files.arrow import first_true, null_where
from fewpoints.files.source import Kind, faulty_cell
from fewpoints.files.spelling import (
    BOOLEAN,
    COMMA_NUMBER,
    DATE_LIKE,
    ISO_DATE,
    MISSING,
    NUMBER,
    NUMBER_LIKE,
    is_spelled,
)

_CELLS_TO_INSPECT = 400
_DAYS = [
    f"{a}{s}{b}{s}{y}" for s in "/-" for a, b in [("%d", "%m"), ("%m", "%d")] for y in ("%y", "%Y")
]
_DAYS += ["%d.%m.%y", "%d.%m.%Y", "%Y/%m/%d", "%Y-%m-%d", "%Y.%m.%d"]
_DAYS += ["%d-%b-%y", "%d-%b-%Y", "%d %b %Y", "%b %d, %Y"]
_TIMES = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]


def kind_of(name: str, cells: pa.Array, date_format: str | None) -> str | None:
    """Go by the majority of the filled cells, so that a stray one is a fault and not a category."""
    with suppress(pa.ArrowInvalid):  # Patterns are slow for a model with thousands of columns.
        cells.cast(pa.float64())
        return Kind.NUMBER
    some = _filled(cells[:: len(cells) // _CELLS_TO_INSPECT + 1]).drop_null()
    if len(some) < _CELLS_TO_INSPECT / 4:
        some = _filled(cells).drop_null()
    if not len(some):
        return None

    def mostly(condition: pa.Array) -> bool:
        return bool(2 * condition.true_count >= len(some))

    if date_format and mostly(_dates(some, date_format).is_valid()):
        return date_format
    if mostly(_spelled(ISO_DATE, some)):
        return Kind.DATE
    if mostly(_spelled(DATE_LIKE, some)):
        return _date_format(name, _filled(cells.unique()).drop_null())
    if mostly(_spelled(NUMBER_LIKE, some)):
        return Kind.NUMBER
    return Kind.BOOLEAN if pc.all(_spelled(BOOLEAN, _filled(cells))).as_py() else Kind.TEXT


def values_of(name: str, cells: pa.Array, kind: str, decimal: str, first_row: int) -> pa.Array:
    """Convert cells, with null for the missing ones, or name the first that does not fit."""
    if kind == Kind.TEXT:
        return null_where(_spelled("", cells), pc.utf8_trim_whitespace(cells)).dictionary_encode()
    filled = _filled(cells)
    if kind in (Kind.NUMBER, Kind.FINITE):
        values = _numbers(filled, decimal)
    elif kind == Kind.BOOLEAN:
        values = _only(BOOLEAN, filled).cast(pa.bool_())
    else:
        values = _iso_dates(filled) if kind == Kind.DATE else _dates(filled, kind)
    faults = values.is_null()
    row = first_true(faults if kind == Kind.FINITE else pc.and_(faults, filled.is_valid()))
    if row is not None:
        raise faulty_cell(first_row + row, name, *_fault(cells[row].as_py(), kind))
    return values


def as_written(cells: pa.Array, decimal: str) -> pa.Array:
    """Give numbers their own digits, with a decimal point and no padding."""
    if decimal == ",":
        cells = pc.if_else(_spelled(COMMA_NUMBER, cells), _with_points(cells), cells)
    return pc.replace_substring_regex(cells, rf"^\s*({NUMBER})\s*$", r"\1")


def _spelled(pattern: str, cells: pa.Array) -> pa.Array:
    return pc.match_substring_regex(cells, rf"^\s*(?:{pattern})\s*$")


def _only(pattern: str, cells: pa.Array) -> pa.Array:
    return null_where(pc.invert(_spelled(pattern, cells)), cells)


def _filled(cells: pa.Array) -> pa.Array:
    trimmed = pc.utf8_trim_whitespace(cells)
    return null_where(_spelled(MISSING, trimmed), trimmed)


def _with_points(cells: pa.Array) -> pa.Array:
    # Beside decimal commas a point marks thousands, so it must not convert.
    return pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")


def _numbers(cells: pa.Array, decimal: str) -> pa.Array:
    numbers = _only(NUMBER, _with_points(cells) if decimal == "," else cells).cast(pa.float64())
    return null_where(pc.invert(pc.is_finite(numbers)), numbers)


def _iso_dates(cells: pa.Array) -> pa.Array:
    """Times without a zone count as UTC, and digits beyond microseconds are dropped."""
    cells = _only(ISO_DATE, cells)
    for old, new in [
        (r"^.{10}$", r"\0T00:00"),
        (r"(\.\d{6})\d+", r"\1"),
        (r"^.{11}[\d:.]+$", r"\0Z"),
    ]:
        cells = pc.replace_substring_regex(cells, old, new)
    return cells.cast(pa.timestamp("us", "UTC")).cast(pa.timestamp("us"))


def _dates(cells: pa.Array, date_format: str) -> pa.Array:
    return pc.strptime(cells, date_format, "us", error_is_null=True).cast(pa.timestamp("us"))


def _date_format(name: str, cells: pa.Array) -> str:
    """Choose the format that reads the most cells, unless day and month could be swapped."""
    readings = {day + time: _dates(cells, day + time) for day, time in product(_DAYS, _TIMES)}
    best = min(readings, key=lambda date_format: readings[date_format].null_count)
    if 2 * readings[best].null_count > len(cells):
        return Kind.TEXT
    swapped = readings.get(f"%m{best[2]}%d{best[5:]}") if best.startswith("%d") else None
    if swapped and swapped.null_count == readings[best].null_count and swapped != readings[best]:
        raise ValueError(
            f"dates such as {cells[0].as_py()!r} in column {name!r} may start with the day or the "
            f"month. Give --date-format, such as '{best}'."
        )
    return best


def _fault(cell: str, kind: str) -> tuple[str, str]:
    """Say what is wrong with a cell, and what to do."""
    if not cell.strip():
        return "is blank", "Fill it in"
    holds = f"holds {cell[:40]!r}, not"
    if kind in (Kind.NUMBER, Kind.FINITE) and is_spelled(NUMBER_LIKE, cell):
        is_dressed = any(map(str.isdigit, cell))
        remedy = "Save plain numbers, check --decimal" if is_dressed else "Correct it"
        return f"{holds} {Kind.FINITE}", remedy
    return f"{holds} {kind}", "Correct it" + ", give --categorical" * (kind != Kind.FINITE)
