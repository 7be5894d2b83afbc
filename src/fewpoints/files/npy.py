"""NumPy's ``.npy`` files, mapped into memory whole, or read a piece at a time."""

import math
from collections.abc import Collection, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy_format
from numpy.typing import NDArray

from fewpoints.arrays import Integers, first_non_finite, spans
from fewpoints.files import source
from fewpoints.files.faults import faulty_cell
from fewpoints.files.source import Kinds, rows_per_batch
from fewpoints.names import positional_names
from fewpoints.samples.buffers import arrow_numbers
from fewpoints.samples.walkers import lies_draw_first


@dataclass(frozen=True)
class _ArrayFile:
    """Where a file's values lie. A limit on address space may leave no room to map them all."""

    path: Path
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    order: Literal["C", "F"]

    @classmethod
    def of(cls, path: Path) -> Self:
        try:
            with path.open("rb") as file:
                is_first_version = npy_format.read_magic(file) == (1, 0)
                shape, is_by_column, dtype = (
                    npy_format.read_array_header_1_0(file)
                    if is_first_version
                    else npy_format.read_array_header_2_0(file)
                )
                offset = file.tell()
            if dtype.hasobject:
                raise ValueError("it holds Python objects")
            if path.stat().st_size < offset + math.prod(shape) * dtype.itemsize:
                raise ValueError("it is cut short")
        except ValueError as error:
            raise ValueError(f"not a complete .npy file of numbers ({error})") from error
        return cls(path, offset, shape, dtype, "F" if is_by_column else "C")

    def mapped(self, first: int, shape: tuple[int, ...], order: Literal["C", "F"]) -> NDArray[Any]:
        offset = self.offset + first * self.dtype.itemsize
        return np.asarray(np.memmap(self.path, self.dtype, "r", offset, shape, order))

    def read(self, starts: Sequence[int], length: int, width: int) -> NDArray[Any]:
        """A run of `length` rows from each of these starts."""
        runs = np.empty((len(starts), length, width), self.dtype)
        with self.path.open("rb") as file:
            for start, run in zip(starts, runs, strict=True):
                file.seek(self.offset + start * width * self.dtype.itemsize)
                if file.readinto(run) < run.nbytes:
                    raise EOFError("it shrank while it was read")
        return runs.reshape(-1, width)


class ArraySource:
    """An array of rows, rows x columns, or chain x draw x parameter."""

    has_types, allows_blanks = True, False
    n_divergent = 0

    def __init__(self, label: str, path: Path, is_temporary: bool = False) -> None:
        self.label, self._is_temporary = label, is_temporary
        self.notes: list[str] = []
        array = self._file = _ArrayFile.of(path)
        if array.dtype.kind not in "biuf":
            raise ValueError(f"the array holds {array.dtype}; save real numbers instead.")
        if len(array.shape) not in (1, 2, 3) or 0 in array.shape:
            raise ValueError(
                f"the array has shape {array.shape}; save at least one row, as rows, "
                "rows x columns or chain x draw x parameter."
            )
        *self._axes, width = array.shape if len(array.shape) > 1 else (*array.shape, 1)
        self._stored = positional_names(width)
        self.is_chain = len(array.shape) == 3
        self.names = ["chain", "draw"] * self.is_chain + self._stored
        self.rows_left_out, self.expected_rows = 0, math.prod(self._axes)

    def __len__(self) -> int:
        return self.expected_rows

    @property
    def is_draw_first(self) -> bool:
        """Then the column `draw` tells the walkers apart."""
        return self.is_chain and lies_draw_first(self._file.shape, self._rows)

    def cells(self, names: Collection[str]) -> Iterator[pa.Table]:
        yield numbers_named(names)

    def batches(self, kinds: Kinds, whole: bool) -> Iterator[NDArray[Any]]:
        names = list(kinds)
        for span in spans(len(self), len(self) if whole else rows_per_batch(self.names)):
            rows = slice(self.rows_left_out + span.start, self.rows_left_out + span.stop)
            # Windows cannot delete a file while it is mapped.
            values = self._rows(rows, may_map=whole and not self._is_temporary)
            if names != self._stored:
                columns = self._columns(rows, values)
                values = np.column_stack([columns[name] for name in names])
            refuse_non_finite(values, names, rows.start)
            yield values

    def take(self, rows: Integers) -> pa.Table:
        columns = self._columns(rows, self._rows(rows))
        return pa.table([*map(arrow_numbers, columns.values())], names=self.names)

    def parts(self) -> list[Self]:
        parts = []
        for span in spans(len(self), math.ceil(source.CELLS_PER_PART / len(self.names))):
            parts.append(part := copy(self))
            part.rows_left_out, part.expected_rows = span.start, span.stop - span.start
        return parts

    def _rows(self, rows: slice | Integers, may_map: bool = False) -> NDArray[Any]:
        file, width = self._file, len(self._stored)
        if may_map and not (self.is_chain and file.order == "F"):  # which reshaping would copy
            values = file.mapped(0, (self._count, width), file.order)[rows]
        elif file.order == "F":
            values = self._across_columns(rows)
        elif isinstance(rows, slice):
            values = file.read([rows.start], rows.stop - rows.start, width)
        else:
            values = file.read(rows.tolist(), 1, width)
        stored_as = np.uint8 if file.dtype == bool else file.dtype.newbyteorder("=")
        return values.astype(stored_as, copy=False)

    def _across_columns(self, rows: slice | Integers) -> NDArray[Any]:
        """Rows of a file that holds one column after another, from a few columns at a time."""
        place, width = self._place(rows), len(self._stored)
        values = np.empty((len(place[0]), width), self._file.dtype)
        for span in spans(width, source.CELLS_PER_PART // self._count):
            shape = (*self._axes, span.stop - span.start)
            values[:, span] = self._file.mapped(span.start * self._count, shape, "F")[place]
        return values

    @property
    def _count(self) -> int:
        """The rows of the whole file, of which this may be a part."""
        return math.prod(self._axes)

    def _columns(self, rows: slice | Integers, values: NDArray[Any]) -> dict[str, NDArray[Any]]:
        place = [index + 1 for index in self._place(rows)] if self.is_chain else []
        return dict(zip(self.names, [*place, *values.T], strict=True))

    def _place(self, rows: slice | Integers) -> tuple[Integers, ...]:
        numbers = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows
        return np.unravel_index(numbers, self._axes)


def numbers_named(names: Collection[str]) -> pa.Table:
    """Columns with no rows, whose type is all that there is to judge."""
    return pa.table([pa.nulls(0, pa.float64())] * len(names), names=list(names))


def refuse_non_finite(values: NDArray[Any], names: Sequence[str], first_row: int) -> None:
    if place := first_non_finite(values):
        raise faulty_cell(first_row + place[0], names[place[1]], f"is {values[place]}")
