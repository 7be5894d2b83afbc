"""A text file's cells, kept as written and turned into numbers on request."""

import math
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .spelling import COMMA_NUMBER, DOTTED_DATE, MISSING, NUMBER, NUMBER_LIKE, is_spelled
from .table import Numbers, Rows, split_rows


def spelled(pattern: str, column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.match_substring_regex(column, rf"^\s*(?:{pattern})\s*$")


class TextSource:
    """The rows of a delimited file."""

    def __init__(
        self, path: Path, cells: pa.Table, decimal: str, rows_left_out: int, notes: list[str]
    ) -> None:
        self.path = path
        self.names: list[str] = cells.column_names
        self.rows_left_out = rows_left_out
        self.notes = notes
        self._cells = cells
        self._decimal = decimal

    def __len__(self) -> int:
        return len(self._cells)

    def is_numeric(self, name: str) -> bool:
        column = self._cells[name]
        if np.isfinite(self._floats(column.chunk(0)[:100])).all() and len(column.chunk(0)):
            return True
        numbers, dates, missing = (
            pc.sum(spelled(pattern, column)).as_py()
            for pattern in (NUMBER_LIKE, DOTTED_DATE, MISSING)
        )
        return bool(2 * (numbers - dates) >= max(1, len(column) - missing))

    def numbers(self, names: Sequence[str], rows: Rows | None = None) -> Numbers:
        batches = list(self._batches(names, rows))
        starts = np.cumsum([0, *map(len, batches)])
        values = np.empty((starts[-1], len(names)))

        def convert(batch: pa.RecordBatch, start: int) -> None:
            block = np.array([self._floats(column) for column in batch.columns]).T
            if not np.isfinite(block).all():
                row, column = map(int, np.argwhere(~np.isfinite(block))[0])
                raise self._faulty_cell(start + row, names[column], batch[column][row].as_py())
            values[start : start + len(batch)] = block

        if len(batches) == 1:
            convert(batches[0], 0)
        else:
            with ThreadPoolExecutor(pa.cpu_count()) as pool:
                list(pool.map(convert, batches, starts))
        return values

    def cells(self, names: Sequence[str], rows: Rows) -> Iterator[Sequence[str]]:
        for batch in self._batches(names, rows):
            yield from zip(*map(self._as_written, batch.columns), strict=True)

    def _batches(self, names: Sequence[str], rows: Rows | None) -> Iterator[pa.RecordBatch]:
        batches = [batch for batch in self._cells.select(names).to_batches() if len(batch)]
        if rows is None:
            yield from batches
            return
        # Table.take would join all batches first, and pyarrow.array would import pandas.
        for part, within in split_rows(rows, map(len, batches)):
            indices = pa.Array.from_buffers(pa.int64(), len(within), [None, pa.py_buffer(within)])
            yield batches[part].take(indices)

    def _as_written(self, column: pa.Array) -> list[str]:
        """Give cells their own digits, with a decimal point and no padding."""
        column = pc.replace_substring_regex(column, rf"^\s+({NUMBER})\s*$", r"\1")
        cells: list[str] = column.to_pylist()
        if self._decimal == ".":
            return cells
        return [c.strip().replace(",", ".") if is_spelled(COMMA_NUMBER, c) else c for c in cells]

    def _floats(self, column: pa.Array) -> Numbers:
        """Convert cells to numbers, with NaN for any that is not one."""
        if self._decimal == ",":
            # Beside decimal commas a point marks thousands, so it must not convert.
            column = pc.replace_substring(pc.replace_substring(column, ".", "_"), ",", ".")
        if len(column) and column[0].as_py().startswith(" "):
            column = pc.ascii_trim_whitespace(column)
        try:
            return np.from_dlpack(column.cast(pa.float64()))  # to_numpy would import pandas.
        except pa.ArrowInvalid:
            cells = column.to_pylist()
            return np.array([float(c) if is_spelled(NUMBER, c) else math.nan for c in cells])

    def _faulty_cell(self, row: int, name: str, cell: str) -> ValueError:
        fault = f"holds {cell[:40]!r}, not a finite number" if cell.strip() else "is blank"
        misspelled = is_spelled(NUMBER_LIKE, cell) and any(map(str.isdigit, cell))
        remedy = "Save plain numbers, check --decimal" if misspelled else "Correct it"
        return ValueError(
            f"{self.path}: row {self.rows_left_out + row + 1}, column {name!r} {fault}. "
            f"{remedy}, or leave the column out with --exclude."
        )
