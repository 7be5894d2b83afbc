"""The one judge of what a column holds, whether it came from a frame or from a file.

A column is judged by its first cells. If a later cell does not fit, it is judged again, whole.
"""

import re
from contextlib import suppress
from enum import StrEnum
from functools import lru_cache
from itertools import product

import pyarrow as pa
import pyarrow.compute as pc

from fewpoints.samples.buffers import arrow_numbers, numpy_floats
from fewpoints.samples.spelling import AMOUNT, BOOLEAN, DATE_LIKE, ISO_DATE, MISSING, NUMBER


class CellType(StrEnum):
    """How a column is read. Any other string is the format of its dates, as for `strptime`."""

    NUMBER = "a number"  # or missing
    FINITE = "a finite number"
    LOGARITHM = "a number or -inf"
    BOOLEAN = "true or false"
    DATE = "a date"
    UNCLEAR_DATE = "a date that may start with the day or the month"
    TEXT = "text"
    OTHER = "lists or bytes"


_STORED_TYPES = {
    "null|(large_)?string|extension<arrow.json": None,
    "u?int(?!erval)|float|double|halffloat|decimal|duration|time(32|64)": CellType.NUMBER,
    "bool|extension<arrow.bool8": CellType.BOOLEAN,
    "date|timestamp": CellType.DATE,
    "dictionary<(?!values=[a-z_]*binary)": CellType.TEXT,
    "": CellType.OTHER,
}
_CELLS_TO_INSPECT = 1000
_MOST_STRAY_WORDS = 0.05  # with more, whole numbers are taken for codes among other labels
_DAYS = [
    f"{a}{s}{b}{s}{y}" for s in "/-" for a, b in [("%d", "%m"), ("%m", "%d")] for y in ("%y", "%Y")
]
_DAYS += ["%d.%m.%y", "%d.%m.%Y", "%Y/%m/%d", "%Y-%m-%d", "%Y.%m.%d"]
_DAYS += ["%d-%b-%y", "%d-%b-%Y", "%d %b %Y", "%b %d, %Y"]
_TIMES = ["", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p"]


def stored_type(arrow_type: pa.DataType) -> str | None:
    """What a type says of its cells: nothing, if they are plain text or all null."""
    return _type_named(str(arrow_type))  # An extension type may have no hash.


@lru_cache
def _type_named(name: str) -> str | None:
    return next(t for pattern, t in _STORED_TYPES.items() if re.match(pattern, name))


def unwrapped(cells: pa.Array) -> pa.Array:
    """The cells of an extension type, such as UUIDs, in a type that Arrow can compute on."""
    if not isinstance(cells, pa.ExtensionArray):
        return cells
    is_boolean = stored_type(cells.type) == CellType.BOOLEAN
    return cells.storage.cast(pa.bool_()) if is_boolean else cells.storage


def as_bytes(cells: pa.Array) -> pa.Array:
    """Bytes in any of Arrow's layouts, in the one that it can compute on."""
    plain = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
    return plain.cast(pa.large_binary())


def spelled_type(
    cells: pa.Array, date_format: str | None = None, *, untyped: bool = False, whole: bool = False
) -> str | None:
    """What cells of text spell, allowing for stray ones: nothing, if all are missing.

    Booleans count only in an `untyped` file, which has no other way to hold them.
    """
    count = len(cells) if whole else _CELLS_TO_INSPECT
    with suppress(pa.ArrowInvalid):  # Patterns are slow for a model with thousands of columns.
        if len(cells) and not cells[:count].cast(pa.string()).cast(pa.float64()).null_count:
            return CellType.NUMBER
    some = _first_filled(cells, count)
    if not len(some):
        return None

    def mostly(condition: pa.Array) -> bool:
        return bool(2 * condition.true_count >= len(some))

    if date_format and mostly(_dates(some, date_format).is_valid()):
        return date_format
    if mostly(spelled(ISO_DATE, some)):
        return CellType.DATE
    if mostly(spelled(DATE_LIKE, some)) and (found := _date_format(cells.unique())):
        return found
    is_number = spelled(f"{NUMBER}|{AMOUNT}", some)
    n_words = is_number.false_count
    are_strays = n_words <= _MOST_STRAY_WORDS * len(some) or (n_words == 1 and len(some) > 2)
    if are_strays or mostly(pc.and_(is_number, spelled(".*[.,][0-9].*", some))):
        return CellType.NUMBER
    is_boolean = untyped and not spelled(BOOLEAN, some).false_count
    return CellType.BOOLEAN if is_boolean else CellType.TEXT


def values_of(cells: pa.Array, cell_type: str, decimal: str = ".") -> pa.Array:
    """Convert a column of any type, with null for cells that are missing or do not fit."""
    cells = unwrapped(cells)
    stored = stored_type(cells.type)
    if cell_type == CellType.TEXT:
        labels = as_bytes(cells) if stored == CellType.OTHER else cells.cast(pa.string())
        return labels.dictionary_encode()
    if cell_type in (CellType.NUMBER, CellType.FINITE, CellType.LOGARITHM):
        if stored not in (CellType.NUMBER, CellType.BOOLEAN):
            cells = _only(NUMBER, with_points(_filled(cells)) if decimal == "," else _filled(cells))
        elif pa.types.is_temporal(cells.type):
            cells = arrow_numbers(numpy_floats(cells))
        numbers = cells.cast(pa.float64(), safe=False)
        is_finite = pc.is_finite(numbers)
        if cell_type == CellType.LOGARITHM:
            is_finite = pc.less(numbers, float("inf"))
        return kept_where(is_finite, numbers) if is_finite.false_count else numbers
    if cell_type == CellType.BOOLEAN:
        return (cells if stored == cell_type else _only(BOOLEAN, _filled(cells))).cast(pa.bool_())
    if stored == CellType.DATE:
        return cells.cast(pa.timestamp("us"), safe=False)
    filled = _filled(cells)
    return _iso_dates(filled) if cell_type == CellType.DATE else _dates(filled, cell_type)


def misfits(cells: pa.Array, values: pa.Array, cell_type: str) -> pa.Array:
    """The places of the cells that gave no value, other than those that may be missing."""
    places = pc.indices_nonzero(values.is_null())
    if cell_type in (CellType.FINITE, CellType.LOGARITHM) or not len(places):
        return places
    return places.filter(_filled(cells.take(places)).is_valid())


def spelled(pattern: str, cells: pa.Array) -> pa.Array:
    return pc.match_substring_regex(cells, rf"^\s*(?:{pattern})\s*$")


def kept_where(condition: pa.Array, cells: pa.Array) -> pa.Array:
    return pc.if_else(condition, cells, pa.nulls(1, cells.type)[0])


def with_points(cells: pa.Array) -> pa.Array:
    # Beside decimal commas a point marks thousands, so it must not convert.
    return pc.replace_substring(pc.replace_substring(cells, ".", "_"), ",", ".")


def _only(pattern: str, cells: pa.Array) -> pa.Array:
    return kept_where(spelled(pattern, cells), cells)


def _filled(cells: pa.Array) -> pa.Array:
    trimmed = pc.utf8_trim_whitespace(cells.cast(pa.string()))
    return kept_where(pc.invert(spelled(MISSING, trimmed)), trimmed)


def _first_filled(cells: pa.Array, count: int) -> pa.Array:
    length = 2 * count
    while len(found := _filled(cells[:length]).drop_null()) < count and length < len(cells):
        length *= 16
    return found[:count]


def _iso_dates(cells: pa.Array) -> pa.Array:
    """Times without a zone count as UTC, and digits beyond microseconds are dropped."""
    cells = _only(ISO_DATE, cells)
    for old, new in [
        (r"^.{10}$", r"\0T00:00"),
        (r"(\.\d{6})\d+", r"\1"),
        (r"^.{11}[\d:.]+$", r"\0Z"),
    ]:
        cells = pc.replace_substring_regex(cells, old, new)
    return _moments(cells).cast(pa.timestamp("us"))


def _moments(cells: pa.Array) -> pa.Array:
    """A cast fails as a whole, so a date such as 30 February is found by halving."""
    moment, half = pa.timestamp("us", "UTC"), len(cells) // 2
    with suppress(pa.ArrowInvalid):
        return cells.cast(moment)
    if not half:
        return pa.nulls(1, moment)
    return pa.concat_arrays([_moments(cells[:half]), _moments(cells[half:])])


def _dates(cells: pa.Array, date_format: str) -> pa.Array:
    return pc.strptime(cells, date_format, "us", error_is_null=True).cast(pa.timestamp("us"))


def _date_format(distinct: pa.Array) -> str | None:
    """Choose the format that reads the most cells, unless day and month could be swapped."""
    cells = _filled(distinct[:: len(distinct) // _CELLS_TO_INSPECT + 1]).drop_null()
    readings = {day + time: _dates(cells, day + time) for day, time in product(_DAYS, _TIMES)}
    best = min(readings, key=lambda date_format: readings[date_format].null_count)
    if 2 * readings[best].null_count > len(cells):
        return None
    swapped = readings.get(f"%m{best[2]}%d{best[5:]}") if best.startswith("%d") else None
    if swapped and swapped.null_count == readings[best].null_count and swapped != readings[best]:
        return CellType.UNCLEAR_DATE
    return best
