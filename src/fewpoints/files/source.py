"""What every file format provides."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from enum import StrEnum
from typing import Any, Protocol, TypeAlias

import pyarrow as pa
from numpy.typing import NDArray

from fewpoints.arrays import Integers

CELLS_PER_BATCH = 1 << 19
CELLS_PER_PART = 1 << 24

Values: TypeAlias = pa.Table | NDArray[Any]


class Kind(StrEnum):
    """How a column is read. Any other string is the format of its dates, as for `strptime`."""

    NUMBER = "a number"  # or missing
    FINITE = "a finite number"
    BOOLEAN = "true or false"
    DATE = "a date"
    TEXT = "text"
    OTHER = "lists or bytes"


Kinds: TypeAlias = dict[str, str]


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

    def __len__(self) -> int: ...

    def kinds(self, names: Sequence[str]) -> Kinds:
        """Say what each column is meant to hold, leaving out those that are wholly blank."""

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


def faulty_cell(row: int, name: str, fault: str, remedy: str = "Correct it") -> ValueError:
    return ValueError(
        f"row {row + 1}, column {name!r} {fault}. {remedy}, or leave the column out with --exclude."
    )
