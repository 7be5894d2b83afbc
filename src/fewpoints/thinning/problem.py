"""The one problem that every route and estimator states, and the choice of method for it."""

from dataclasses import dataclass, replace

import numpy as np

from fewpoints.arrays import Floats, Integers, Points
from fewpoints.kernels import Kernel
from fewpoints.samples.schema import Schema
from fewpoints.settings import Settings
from fewpoints.thinning.auto import thin_auto
from fewpoints.thinning.goal import Goal, Plan
from fewpoints.thinning.papers import KernelThinning
from fewpoints.thinning.rounding import Rounding
from fewpoints.thinning.stein import stein_kernel_thinning, stein_thinning
from fewpoints.thinning.tally import Tally, resampled_counts
from fewpoints.workers import Workers

_MOST_WEIGHTS = 5000
_RESAMPLED_PER_CANDIDATE = 3


@dataclass(frozen=True)
class Problem:
    """Choose among `points` to match them as `sample_weight` weights them, for any size."""

    points: Points
    sample_weight: Floats | None
    goal: Goal
    split_kernel: Kernel
    schema: Schema
    settings: Settings
    strata: list[Integers] | None = None  # groups of rows that each keep their total weight

    def run(self, size: int, workers: Workers, rng: np.random.Generator) -> tuple[Integers, Floats]:
        """Ascending rows, and their weights."""
        if self.strata is not None:
            return self._by_stratum(self.strata, size, workers, rng)
        if self.settings.weights != "equal" and size > _MOST_WEIGHTS:
            raise ValueError(
                f"Optimising {size:,} weights takes time cubic in their number, which is limited "
                f'to {_MOST_WEIGHTS:,}; use weights="equal".'
            )
        if size == len(self.points) and self.sample_weight is None and self.goal.stein is None:
            self.goal.kernel.formula_for(self.points)  # refuses a kernel that does not fit
            return np.arange(size), np.full(size, 1 / size)
        if self.settings.is_published:
            return np.sort(self._published(size, workers, rng)), np.full(size, 1 / size)

        plan = Plan.of(size, self.points, self.goal, self.settings.effort)
        shares, split_kernel = self.sample_weight, self.split_kernel
        if self.goal.stein is not None and shares is not None and plan.swaps_all:
            # The swaps aim at the density itself, so the sample need only supply candidates.
            per_row = _RESAMPLED_PER_CANDIDATE * plan.pool // size
            shares = resampled_counts(shares, size, per_row, rng).astype(np.float64)
            split_kernel = self.goal.toward or split_kernel
        target = Tally.of(self.points, shares, size, workers, rng)
        rounding = Rounding(self.points, split_kernel, self.settings.delta, workers, rng)
        if self.settings.method == "auto":
            rows = thin_auto(rounding, target, self.goal, plan)
        else:
            rows = self._published(size, workers, rng)
        if self.settings.weights == "equal":
            return rows, np.full(size, 1 / size)

        from fewpoints.thinning.weighting import optimise_weights  # importing SciPy is slow

        signed = self.settings.weights == "signed"
        return optimise_weights(rounding, target, rows, self.goal, plan, signed=signed)

    def summarise(self, size: int, most: int, workers: Workers, rng: np.random.Generator) -> Floats:
        """Unbiased weights on about `most` rows, which are fine enough for a coreset of `size`."""
        weights = np.ones(len(self.points)) if self.sample_weight is None else self.sample_weight
        rounding = Rounding(self.points, self.split_kernel, self.settings.delta, workers, rng)
        return rounding.summarise(self.strata or [np.flatnonzero(weights)], weights, size, most)

    def _by_stratum(
        self, strata: list[Integers], size: int, workers: Workers, rng: np.random.Generator
    ) -> tuple[Integers, Floats]:
        """Each is thinned alone, so none is lost."""
        weights = self.sample_weight
        totals = np.array(
            [len(rows) if weights is None else weights[rows].sum() for rows in strata]
        )
        sizes, chosen = apportion(size, totals / totals.sum()), []
        for rows, own_size in zip(strata, sizes.tolist(), strict=True):
            own_weights = None if weights is None else weights[rows]
            own = replace(self, points=self.points[rows], sample_weight=own_weights, strata=None)
            chosen.append(rows[own.run(own_size, workers, rng)[0]])
        indices, shares = np.concatenate(chosen), np.repeat(totals / totals.sum() / sizes, sizes)
        order = np.argsort(indices, kind="stable")
        return indices[order], shares[order]

    def _published(self, size: int, workers: Workers, rng: np.random.Generator) -> Integers:
        points, kernel = self.points, self.goal.kernel
        if self.settings.method == "stein":
            return stein_thinning(points, size, kernel, workers)
        if self.goal.stein is not None:
            return stein_kernel_thinning(points, size, kernel, self.settings.delta, workers, rng)
        papers = KernelThinning.of(points, kernel, self.split_kernel, workers, rng)
        if self.settings.method == "kt":
            return papers.thin(np.arange(len(points)), size, self.settings.delta)
        return papers.compress_then_thin(size, self.settings.g, self.settings.delta)


def apportion(size: int, shares: Floats) -> Integers:
    """Split `size` nearly in proportion, with at least one for each share."""
    if size < len(shares):
        raise ValueError(f"size is {size}; choose at least {len(shares)}, one row for each class.")
    sizes = np.maximum((size * shares).astype(np.int64), 1)
    while sizes.sum() < size:
        sizes[np.argmax(size * shares - sizes)] += 1
    while sizes.sum() > size:
        sizes[np.argmin(np.where(sizes > 1, shares / sizes, np.inf))] -= 1
    return sizes
