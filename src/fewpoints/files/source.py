"""What every file format provides."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from typing import Any, Protocol, TypeAlias

import pyarrow as pa
from numpy.typing import NDArray

from fewpoints.arrays import Integers

CELLS_PER_BATCH = 1 << 19
CELLS_PER_PART = 1 << 24

Values: TypeAlias = pa.Table | NDArray[Any]
Kinds: TypeAlias = dict[str, str]  # each column's `CellType`, or the format of its dates


class Source(Protocol):
    """One file's rows, which are read only when asked for. A new format implements this."""

    label: str  # the file's name, as the user gave it
    names: list[str]
    notes: list[str]
    rows_left_out: int  # at the start of the file, such as warm-up
    expected_rows: int  # known without reading the whole file
    is_chain: bool
    n_divergent: int  # recorded apart from the columns
    has_types: bool  # or else every cell is text
    allows_blanks: bool  # as a table does, and a sampler's output does not

    def __len__(self) -> int: ...

    def cells(self, names: Collection[str]) -> Iterator[pa.Table]:
        """Give columns to be judged, as the file holds them. Each leaves `names` once it is."""

    def batches(self, kinds: Kinds, whole: bool) -> Iterator[Values]:
        """Give these columns' values, or name a cell at fault.

        Batches hold about `CELLS_PER_BATCH` of the file's cells, unless it is wanted `whole`.
        """

    def take(self, rows: Integers) -> pa.Table:
        """Give ascending rows as the file holds them, so text files give text."""

    def parts(self) -> Sequence[Source]:
        """Split into picklable stretches of about `CELLS_PER_PART` cells."""


def rows_per_batch(names: Sequence[str]) -> int:
    return max(CELLS_PER_BATCH // len(names), 256)


def rows_within(rows: Integers, start: int, length: int) -> Integers:
    """Pick the ascending rows that fall in a stretch, and count them from its start."""
    first, last = rows.searchsorted([start, start + length])
    return rows[first:last] - start
