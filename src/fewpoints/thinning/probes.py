"""A coreset's error in the quantities that people report, on functions that it was not fitted to.

Every error is a mean square, as a multiple of one random row's. So 1 over it is the number of
random rows that would do as well.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, resampled_rows, spans, take_rows
from fewpoints.kernels.views import Ranks
from fewpoints.thinning.marginal import Marginal, category_shares, commonest, share_error
from fewpoints.workers import Workers

OF_COLUMNS = ("means", "spreads", "quantiles")
JOINT = ("correlations", "outputs", "probabilities")

_MOST_COLUMNS, _CATEGORIES_EACH = 64, 4
_TYPICAL_ROWS = 4096
_EVENT_LEVELS, _RAREST_EVENT = (0.05, 0.5, 0.95), 0.01
_UNITS, _STEEPNESS, _FEW_INPUTS = 8, 0.7, 3  # of each made-up simulator
_BATCHES, _BATCHES_IF_LONG, _LONG = 8, 3, 2**17  # of nine simulators each
_ROWS_AT_ONCE = 2**11


@dataclass(frozen=True)
class Probes:
    """Rows with their shares in the target and in a coreset. Arrays are columns x rows."""

    columns: Floats
    is_category: Points
    target: Floats
    chosen: Floats

    @classmethod
    def of(
        cls,
        points: Points,
        is_category: Points,
        rows: Integers,
        target: Floats,
        chosen: Floats,
        rng: np.random.Generator,
    ) -> Self:
        """`is_category` has an entry for each of the first columns, and the rest are not read."""
        read = np.sort(rng.permutation(len(is_category))[:_MOST_COLUMNS])
        pieces = [take_rows(points, rows[s])[:, read].T for s in spans(len(rows), _ROWS_AT_ONCE)]
        columns = np.ascontiguousarray(np.hstack(pieces), np.float64)
        return cls(columns, is_category[read], target, chosen)

    def of_columns(self) -> dict[str, float]:
        errors, held = [], np.flatnonzero(self.chosen)
        for values in self.columns[~self.is_category]:
            whole = Marginal.of(values, self.target)
            assert whole is not None
            errors.append(whole.squared_errors(Marginal.of(values[held], self.chosen[held])))
        for codes, shares in self._categories:
            common, after = commonest(shares), category_shares(codes, self.chosen, len(shares))
            errors.append(np.full(3, share_error(shares[common], after[common])))
        return by_quantity(np.array(errors))

    def joint(self, workers: Workers, rng: np.random.Generator) -> dict[str, float]:
        """Products of two columns, the outputs of made-up simulators, and events in those."""
        flags = [
            codes == c for codes, p in self._categories for c in commonest(p, _CATEGORIES_EACH)
        ]
        values = self._standardised(np.vstack([self.columns[~self.is_category], *flags]))
        if not len(values):
            return dict.fromkeys(JOINT, 0.0)
        values = values[rng.permutation(len(values))[:_MOST_COLUMNS]]
        ranks = Ranks.of(values[:, self._typical], np.ones(len(values)), n_knots=64)
        scores = self._standardised(ranks(values))
        scores = scores if len(scores) else values
        views = [view.astype(np.float32) for view in (values, scores, self._whitened(values))]

        seeds = rng.integers(
            2**63, size=_BATCHES if len(self.target) <= _LONG else _BATCHES_IF_LONG
        )
        simulated = workers.map(lambda seed: self._simulate(views, seed), seeds.tolist())
        products = workers.map(self._product_error, [values, scores])
        errors = _mean(np.array(products)), *map(_mean, np.transpose(simulated))
        return dict(zip(JOINT, errors, strict=True))

    @cached_property
    def _categories(self) -> list[tuple[Integers, Floats]]:
        coded = (np.unique(c, return_inverse=True)[1] for c in self.columns[self.is_category])
        return [(codes, category_shares(codes, self.target, 0)) for codes in coded]

    @cached_property
    def _typical(self) -> Integers:
        return resampled_rows(self.target, min(_TYPICAL_ROWS, 2 * len(self.target)))

    def _standardised(self, columns: Floats) -> Floats:
        """Without the constant ones."""
        centred = columns / 2 - columns[:, [self.target.argmax()]] / 2  # halves cannot overflow
        reach = np.abs(centred).max(axis=1)
        centred = centred[reach > 0] / reach[reach > 0, None]
        centred -= (centred @ self.target)[:, None]
        sd = np.sqrt(np.square(centred) @ self.target)
        return centred[sd > 0] / sd[sd > 0, None]

    def _whitened(self, values: Floats) -> Floats:
        variances, axes = np.linalg.eigh(values * self.target @ values.T)
        real = variances > 1e-7  # the rest is the rounding of columns that depend on others
        return (axes[:, real] / np.sqrt(variances[real])).T @ values

    def _product_error(self, values: Floats) -> float:
        squares = np.square(values)
        truth, error = (values * w @ values.T for w in (self.target, self.chosen - self.target))
        variances = squares * self.target @ squares.T - truth**2
        pairs = np.triu(variances > 1e-9, k=min(len(values) - 1, 1))
        return _mean(error[pairs] ** 2 / variances[pairs])

    def _simulate(self, views: list[Points], seed: int) -> tuple[float, float]:
        """The errors in the means of some simulators' outputs, and in events among them."""
        rng = np.random.default_rng(seed)
        few = [view[rng.permutation(len(view))[:_FEW_INPUTS]] for view in views[:2] * 2]
        inputs = [*few, *views, views[2], views[rng.integers(2)]]
        outputs = self._standardised(np.array([_made_up(x, rng) for x in inputs], np.float64))
        limits = np.quantile(outputs[:, self._typical], _EVENT_LEVELS, axis=1)
        shares = np.column_stack([self.target, self.chosen])
        events = np.vstack([(outputs <= limit[:, None]) @ shares for limit in limits])
        events = events[np.abs(events[:, 0] - 0.5) < 0.5 - _RAREST_EVENT]  # ties can move a limit
        return _mean((outputs @ (self.chosen - self.target)) ** 2), share_error(*events.T)


def by_quantity(errors: Floats) -> dict[str, float]:
    """From each column's three errors to their means."""
    return dict(zip(OF_COLUMNS, map(_mean, errors.reshape(-1, 3).T), strict=True))


def _made_up(inputs: Points, rng: np.random.Generator) -> Points:
    """The output of a small random network, which is smooth and saturates."""
    slopes = rng.standard_normal((_UNITS, len(inputs)), np.float32)
    slopes *= _STEEPNESS / len(inputs) ** 0.5
    offsets, heights = rng.standard_normal((2, _UNITS), np.float32)
    pieces = spans(inputs.shape[1], _ROWS_AT_ONCE * 4)
    return np.hstack([heights @ np.tanh(slopes @ inputs[:, s] + offsets[:, None]) for s in pieces])


def _mean(errors: Floats) -> float:
    """Of those that are defined. Where nothing can vary there is no error."""
    defined = errors[~np.isnan(errors)]
    return float(defined.mean()) if len(defined) else 0.0
