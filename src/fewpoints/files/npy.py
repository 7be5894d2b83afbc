"""NumPy's ``.npy`` files, mapped into memory instead of copied."""

import math
from collections.abc import Collection, Iterator, Sequence
from copy import copy
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fewpoints.arrays import Integers, first_non_finite, spans
from fewpoints.files import source
from fewpoints.files.faults import faulty_cell
from fewpoints.files.source import Kinds, rows_per_batch
from fewpoints.names import positional_names
from fewpoints.samples.buffers import arrow_numbers


class ArraySource:
    """An array of rows, rows x columns, or chain x draw x parameter."""

    has_types, allows_blanks = True, False
    n_divergent = 0

    def __init__(self, label: str, path: Path) -> None:
        self.label, self._path = label, path
        self.notes: list[str] = []
        array = self._array()
        if array.dtype.kind not in "biuf":
            raise ValueError(f"the array holds {array.dtype}; save real numbers instead.")
        if array.ndim not in (1, 2, 3) or array.size == 0:
            raise ValueError(
                f"the array has shape {array.shape}; save at least one row, as rows, "
                "rows x columns or chain x draw x parameter."
            )
        *self._axes, width = array.shape if array.ndim > 1 else (len(array), 1)
        self._stored = positional_names(width)
        self.is_chain = array.ndim == 3
        self.names = ["chain", "draw"] * self.is_chain + self._stored
        self.rows_left_out, self.expected_rows = 0, math.prod(self._axes)

    def __len__(self) -> int:
        return self.expected_rows

    def cells(self, names: Collection[str]) -> Iterator[pa.Table]:
        yield numbers_named(names)

    def batches(self, kinds: Kinds, whole: bool) -> Iterator[NDArray[Any]]:
        names = list(kinds)
        for span in spans(len(self), len(self) if whole else rows_per_batch(self.names)):
            rows = slice(self.rows_left_out + span.start, self.rows_left_out + span.stop)
            if names == self._stored:
                values = self._rows(rows)
            else:
                columns = self._columns(rows)
                values = np.column_stack([columns[name] for name in names])
            refuse_non_finite(values, names, rows.start)
            yield values if whole else np.array(values)  # A copy lets the mapping close.

    def take(self, rows: Integers) -> pa.Table:
        # Each row read maps the pages around it too, so few are read from one mapping.
        tables = (self._columns(rows[span]) for span in spans(len(rows), 64))
        return pa.concat_tables(
            pa.table([*map(arrow_numbers, t.values())], names=self.names) for t in tables
        )

    def parts(self) -> list[Self]:
        parts = []
        for span in spans(len(self), math.ceil(source.CELLS_PER_PART / len(self.names))):
            parts.append(part := copy(self))
            part.rows_left_out, part.expected_rows = span.start, span.stop - span.start
        return parts

    def _array(self) -> NDArray[Any]:
        """Mapped afresh for each batch, so that the pages read do not pile up in memory."""
        try:
            return np.asarray(np.lib.format.open_memmap(self._path, mode="r"))  # never unpickles
        except ValueError as error:
            raise ValueError(f"not a complete .npy file of numbers ({error})") from error

    def _rows(self, rows: slice | Integers) -> NDArray[Any]:
        array = self._array()
        if self.is_chain and not array.flags.c_contiguous:  # Reshaping would copy it all.
            values = array[self._place(rows)]
        else:
            values = array.reshape(-1, len(self._stored))[rows]
        stored_as = np.uint8 if array.dtype == bool else array.dtype.newbyteorder("=")
        return values.astype(stored_as, copy=False)

    def _columns(self, rows: slice | Integers) -> dict[str, NDArray[Any]]:
        place = [index + 1 for index in self._place(rows)] if self.is_chain else []
        return dict(zip(self.names, [*place, *self._rows(rows).T], strict=True))

    def _place(self, rows: slice | Integers) -> tuple[Integers, ...]:
        numbers = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows
        return np.unravel_index(numbers, self._axes)


def numbers_named(names: Collection[str]) -> pa.Table:
    """Columns with no rows, whose type is all that there is to judge."""
    return pa.table([pa.nulls(0, pa.float64())] * len(names), names=list(names))


def refuse_non_finite(values: NDArray[Any], names: Sequence[str], first_row: int) -> None:
    if place := first_non_finite(values):
        raise faulty_cell(first_row + place[0], names[place[1]], f"is {values[place]}")
