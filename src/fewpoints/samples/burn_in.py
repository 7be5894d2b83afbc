"""A sample without the start of each chain."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, take_rows
from fewpoints.devices import on_host
from fewpoints.samples.chains import Chains
from fewpoints.samples.columns import Column, Numbers
from fewpoints.samples.rows import Rows


def as_burn_in(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"burn_in is {value!r}; give a share such as 0.25, or a number of rows.")
    if not (0 <= float(value) < 1 or (float(value) >= 1 and float(value).is_integer())):
        raise ValueError(f"burn_in is {value}; give a share below 1, or a whole number of rows.")
    return float(value)


def without_burn_in(rows: Rows, burn_in: float) -> Rows:
    if not burn_in:
        return rows
    refuse_if_nested(rows.is_nested)
    return KeptRows(rows, *Chains.of(rows).after(burn_in, len(rows)))


def restored(rows: Rows, needed: Integers) -> tuple[Rows, Integers]:
    """With any `needed` rows of the burn-in put back, in no chain, and their places."""
    if rows is rows.whole or not len(needed):
        return rows, needed[:0]
    left, chains = rows.row_numbers(np.arange(len(rows))), Chains.of(rows)
    both = np.union1d(left, needed)
    members = {label: np.searchsorted(both, left[own]) for label, own in chains.members.items()}
    rows = KeptRows(rows.whole, both, replace(chains, members=members))
    return rows, rows.places(np.setdiff1d(needed, left))


def refuse_if_nested(is_nested: bool) -> None:
    if is_nested:
        raise ValueError(
            "Nested sampling has no burn-in, as its weights already discount the early rows; "
            "leave that option out."
        )


class KeptRows(Rows):
    """Some ascending rows of a sample, which are numbered from 0 until they are handed back."""

    def __init__(self, whole: Rows, kept: Integers, chains: Chains) -> None:
        self._whole, self._kept = whole, kept
        self.native, self.label, self.names = whole.native, whole.label, whole.names
        self.has_names, self.has_chains = whole.has_names, whole.has_chains
        self.is_table, self.weights, self.roles = whole.is_table, whole.weights, whole.roles
        self.members, self.burnt = chains.members, chains.burnt

    def __len__(self) -> int:
        return len(self._kept)

    @property
    def whole(self) -> Rows:
        return self._whole

    def row_numbers(self, places: Integers) -> Integers:
        return self._kept[places]

    def places(self, row_numbers: Integers) -> Integers:
        for row in row_numbers[~np.isin(row_numbers, self._kept)][:1]:
            raise ValueError(f"Row {row} is not among those that are left after the burn-in.")
        return np.searchsorted(self._kept, row_numbers)

    def cut(self, values: Any, name: str) -> Any:
        values = np.asanyarray(on_host(values))
        if values.shape[:1] != (len(self._whole),):
            raise ValueError(
                f"{name} has shape {values.shape}; give it for each of {len(self._whole):,} rows, "
                "the burn-in included."
            )
        return values[self._kept]

    def column(self, name: str) -> Column:
        column = self._whole.column(name)
        if isinstance(column, Numbers):
            return replace(column, values=self._of(column.values))
        return replace(column, codes=self._of(column.codes))

    def count_divergent(self) -> int:
        return self._whole.count_divergent()

    def matrix(self, names: Sequence[str]) -> Points | None:
        matrix = self._whole.matrix(names)
        return None if matrix is None else self._of(matrix)

    def take(self, indices: Integers) -> Any:
        return self._whole.take(self._kept[indices])

    def chosen(self, indices: Integers, weights: Floats) -> Any:
        return self._whole.chosen(self._kept[indices], weights)

    def take_columns(self, indices: Integers, names: Sequence[str]) -> Any:
        return self._whole.take_columns(self._kept[indices], names)

    def _of(self, values: Points) -> Points:
        """What is left of a single chain needs no copy."""
        first = int(self._kept[0])
        is_tail = first + len(self) == len(self._whole)
        return values[first:] if is_tail else take_rows(values, self._kept)
