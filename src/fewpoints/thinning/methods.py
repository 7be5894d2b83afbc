"""Choosing among the methods of `thin`, once its arguments have been checked."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from fewpoints.arrays import Floats, Integers, Points
from fewpoints.kernels import Kernel
from fewpoints.thinning.auto import thin_auto
from fewpoints.thinning.goal import Goal, Plan
from fewpoints.thinning.papers import KernelThinning
from fewpoints.thinning.rounding import Rounding
from fewpoints.thinning.stein import stein_kernel_thinning, stein_thinning
from fewpoints.thinning.target import Target, resampled_counts
from fewpoints.workers import Workers

Method = Literal["auto", "kt", "compress++", "stein"]
Weighting = Literal["equal", "simplex", "signed"]

_MOST_WEIGHTS = 5000
_RESAMPLED_PER_CANDIDATE = 3


@dataclass(frozen=True)
class Thinning:
    """One thinning problem, to be solved for any size."""

    points: Points
    sample_weight: Floats | None
    goal: Goal
    split_kernel: Kernel
    method: Method
    weighting: Weighting
    effort: float
    g: int
    delta: float

    def run(self, size: int, workers: Workers, rng: np.random.Generator) -> tuple[Integers, Floats]:
        """Ascending rows, and their weights."""
        if self.weighting != "equal" and size > _MOST_WEIGHTS:
            raise ValueError(
                f"Optimising {size:,} weights takes time cubic in their number, which is limited "
                f'to {_MOST_WEIGHTS:,}; use weights="equal".'
            )
        if size == len(self.points) and self.sample_weight is None and self.goal.stein is None:
            self.goal.kernel.formula_for(self.points)  # refuses a kernel that does not fit
            return np.arange(size), np.full(size, 1 / size)
        if self.method != "auto" and self.weighting == "equal":
            return np.sort(self._published(size, workers, rng)), np.full(size, 1 / size)

        plan = Plan.of(size, self.points, self.goal, self.effort)
        shares, split_kernel = self.sample_weight, self.split_kernel
        if self.goal.stein is not None and shares is not None and plan.swaps_all:
            # The swaps aim at the density itself, so the sample need only supply candidates.
            per_row = _RESAMPLED_PER_CANDIDATE * plan.pool // size
            shares = resampled_counts(shares, size, per_row, rng).astype(np.float64)
            split_kernel = self.goal.toward or split_kernel
        target = Target.of(self.points, shares, size, workers, rng)
        rounding = Rounding(self.points, split_kernel, self.delta, workers, rng)
        if self.method == "auto":
            rows = thin_auto(rounding, target, self.goal, plan)
        else:
            rows = self._published(size, workers, rng)
        if self.weighting == "equal":
            return rows, np.full(size, 1 / size)

        from fewpoints.thinning.weighting import optimise_weights  # importing SciPy is slow

        signed = self.weighting == "signed"
        return optimise_weights(rounding, target, rows, self.goal, plan, signed=signed)

    def _published(self, size: int, workers: Workers, rng: np.random.Generator) -> Integers:
        points, kernel = self.points, self.goal.kernel
        if self.method == "stein":
            return stein_thinning(points, size, kernel, workers)
        if self.goal.stein is not None:
            return stein_kernel_thinning(points, size, kernel, self.delta, workers, rng)
        papers = KernelThinning.of(points, kernel, self.split_kernel, workers, rng)
        if self.method == "kt":
            return papers.thin(np.arange(len(points)), size, self.delta)
        return papers.compress_then_thin(size, self.g, self.delta)
