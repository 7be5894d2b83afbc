"""Converting a file's cells, and naming the first that does not fit."""

import pyarrow as pa

from fewpoints.samples.cells import CellType, misfits, stored_type, values_of
from fewpoints.samples.spelling import NUMBER_LIKE, is_spelled


class FaultyCellError(ValueError):
    column: str


def faulty_cell(row: int, name: str, fault: str, remedy: str = "Correct it") -> FaultyCellError:
    error = FaultyCellError(
        f"row {row + 1}, column {name!r} {fault}. {remedy}, or leave the column out with --exclude."
    )
    error.column = name
    return error


def checked_values(
    name: str, cells: pa.Array, kind: str, first_row: int, decimal: str = "."
) -> pa.Array:
    values = values_of(cells, kind, decimal)
    if values.null_count and len(places := misfits(cells, values, kind)):
        row = places[0].as_py()
        raise faulty_cell(first_row + row, name, *_fault(cells[row], kind))
    return values


def _fault(cell: pa.Scalar, kind: str) -> tuple[str, str]:
    """Say what is wrong with a cell, and what to do."""
    text = str(cell)
    if not (cell.is_valid and text.strip()):
        return "is blank", "Fill it in"
    if stored_type(cell.type) == CellType.NUMBER:
        return f"is {text}", "Correct it"
    holds = f"holds {text[:40]!r},"
    if kind == CellType.UNCLEAR_DATE:
        return f"{holds} {kind}", "Give --date-format, such as '%d/%m/%Y'"
    if kind in (CellType.NUMBER, CellType.FINITE) and is_spelled(NUMBER_LIKE, text):
        is_dressed = any(map(str.isdigit, text))
        remedy = "Save plain numbers, check --decimal" if is_dressed else "Correct it"
        return f"{holds} not {CellType.FINITE}", remedy
    return f"{holds} not {kind}", "Correct it" + ", give --categorical" * (kind != CellType.FINITE)
