"""How much each row of the files counts, given their column of weights and their burn-in."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fewpoints.arrays import Floats, Points
from fewpoints.files.arrow import as_array
from fewpoints.files.paramnames import refuse_unnamed_weights
from fewpoints.files.source import Kinds, Values
from fewpoints.files.table import Table
from fewpoints.names import earlier_weight, in_order
from fewpoints.samples import as_rows
from fewpoints.samples.burn_in import KeptRows
from fewpoints.samples.cells import CellType
from fewpoints.samples.chains import Chains
from fewpoints.settings import Inputs


@dataclass(frozen=True)
class Weighing:
    """With no column, the rows count equally, whatever the library might make of their names."""

    column: str | None = None
    is_log: bool = False
    is_kept: Points | None = None  # for each row, if there is a burn-in
    chains: Chains | None = None  # among the rows that are kept

    @classmethod
    def named(cls, table: Table, pattern: str, *, is_log: bool) -> Self:
        name, *more = in_order([pattern], table.names)
        if more:
            flag = "--log-weight" if is_log else "--sample-weight"
            raise ValueError(f"{flag} matches {name!r} and {more[0]!r}; name one.")
        return cls(name, is_log)

    @classmethod
    def shown(cls, table: Table, excluded: list[str]) -> Self:
        """An earlier output's weights, unless they are equal or excluded, or else a sampler's."""
        if name := earlier_weight(table.names):
            return cls() if name in excluded or cls(name).read(table) is None else cls(name)
        refuse_unnamed_weights(table)
        return cls(table.roles.weight, table.roles.convention.is_log)

    def after(self, burn_in: float, chains: Chains, n_rows: int) -> Self:
        kept, chains = chains.after(burn_in, n_rows)
        is_kept = np.zeros(n_rows, bool)
        is_kept[kept] = True
        return replace(self, is_kept=is_kept, chains=chains)

    @property
    def notes(self) -> tuple[str, ...]:
        notes = [f"Weighted by column {self.column!r}."] if self.column else []
        if self.is_kept is not None:
            notes.append(f"Left out {np.count_nonzero(~self.is_kept):,} rows as burn-in.")
        return tuple(notes)

    @property
    def kinds(self) -> Kinds:
        kind = CellType.LOGARITHM if self.is_log else CellType.FINITE
        return {} if self.column is None else {self.column: kind}

    def read(self, table: Table) -> Floats | None:
        """None if all rows weigh the same."""
        if self.column is None:
            return None
        weights = as_array(table.values(self.kinds))[:, 0]
        is_even = weights.min() == weights.max() > self._nothing
        return None if is_even else weights

    def is_of_chains(self, table: Table) -> bool:
        """Nested samplers write GetDist's layout too, but only a chain's weights count repeats."""
        if not (table.roles.weight and table.roles.convention.is_chain):
            return table.is_chain
        weights = self.read(table)
        return weights is None or not (weights % 1).any()

    def of_whole(self, sample: object, weights: Floats | None) -> Inputs:
        rows = as_rows(sample)
        if self.is_kept is not None and self.chains:
            rows = KeptRows(rows, np.flatnonzero(self.is_kept), self.chains)
        return self._inputs(rows, weights)

    def within(self, start: int, length: int) -> Self:
        """For a stretch of the rows."""
        kept = None if self.is_kept is None else self.is_kept[start : start + length]
        return replace(self, is_kept=kept, chains=None)

    def split(self, batch: Values) -> tuple[Values, Floats | None]:
        """The values, and the weights, of a batch that was read with `kinds` last."""
        if self.column is None:
            return batch, None
        if isinstance(batch, np.ndarray):
            return batch[:, :-1], batch[:, -1]
        return batch.drop_columns(self.column), as_array(batch.select([self.column]))[:, 0]

    def of_batch(self, sample: object, weights: Floats | None) -> Inputs:
        """Burn-in stays in a batch, with no weight, so that the rows keep their numbers."""
        if self.is_kept is not None:
            weights = np.where(self.is_kept, 1.0 if weights is None else weights, self._nothing)
        return self._inputs(sample, weights)

    @property
    def _nothing(self) -> float:
        return -np.inf if self.is_log else 0.0

    def _inputs(self, sample: object, weights: Floats | None) -> Inputs:
        if weights is None:
            return Inputs(sample, False)
        if not self.is_log and weights.min() < 0:
            raise ValueError(
                f"Column {self.column!r} holds negative weights, which cannot be thinned. "
                "If they are logarithms, give --log-weight."
            )
        return Inputs(sample, log_weight=weights) if self.is_log else Inputs(sample, weights)
