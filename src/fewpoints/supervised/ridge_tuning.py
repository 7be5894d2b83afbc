"""Choosing a ridge fit's centres, and judging kernels and penalties on held-out rows."""

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from fewpoints.arrays import Floats, Points, scattered_rows
from fewpoints.kernels import Kernel
from fewpoints.supervised.solvers import RidgeOnCentres, RidgeOnPool
from fewpoints.supervised.training import Training
from fewpoints.supervised.validation import descend, folds, squared_error
from fewpoints.workers import Workers

_POOL_PER_CENTRE, _LEAST_POOL = 16, 4096
# In a small fit the search for centres would take most of the time, and gain 2% at most.
_FEW_CENTRES, _EFFORT_FOR_FEW = 128, 0.3
_LEAST_TUNING_ROWS = 2**15
_ALPHA_FACTOR, _ALPHA_STEPS, _FIRST_ALPHA_STEP = 4.0, range(-16, 14), -1


@dataclass(frozen=True)
class _FoldFit:
    """One kernel on one fold, ready to be solved for any penalty."""

    solver: RidgeOnCentres | RidgeOnPool
    held_out: Training
    gram: Floats  # between the held-out rows and the centres

    def errors(self, alpha: float) -> Floats:
        solution = self.solver.solve(alpha)
        return squared_error(self.gram @ solution[:-1] + solution[-1], self.held_out)


class RidgeTuner:
    """Scores kernels on held-out rows, each at its best penalty unless `alpha` is given.

    Each fold thins centres of its own, unless `centres` are given.
    """

    def __init__(
        self,
        rows: Training,
        size: int,
        usual_kernel: Kernel,
        workers: Workers,
        rng: np.random.Generator,
        *,
        alpha: float | Literal["auto"],
        on_coreset: bool,
        intercept: bool,
        centres: Points | None,
    ) -> None:
        self._rows, self._size, self._usual_kernel = rows, size, usual_kernel
        self._alpha, self._on_coreset, self._intercept = alpha, on_coreset, intercept
        self._workers = workers
        self.folds = folds(rows, max(_POOL_PER_CENTRE * size, _LEAST_TUNING_ROWS), rng)
        self._variances = np.square(rows.units)
        self._seed = rng.integers(2**63)  # every kernel is thinned with the same luck
        self._centres = {} if centres is None else dict.fromkeys(range(len(self.folds)), centres)
        self._best_alphas: dict[Kernel, float] = {}
        self._step = _FIRST_ALPHA_STEP  # each search starts where the last one ended

    def score(self, kernel: Kernel) -> float:
        """The held-out error, in which every output counts alike."""
        error = partial(self._error, [self._fit(kernel, fold) for fold in range(len(self.folds))])
        if self._alpha != "auto":
            return error(self._alpha)
        unit = self._alpha_unit(kernel)
        self._step, least = descend(
            lambda step: error(unit * _ALPHA_FACTOR**step), self._step, _ALPHA_STEPS
        )
        self._best_alphas[kernel] = unit * _ALPHA_FACTOR**self._step
        return least

    def alpha_for(self, kernel: Kernel) -> float:
        if self._alpha != "auto":
            return float(self._alpha)
        if not self.folds:
            return self._alpha_unit(kernel) * _ALPHA_FACTOR**_FIRST_ALPHA_STEP
        if kernel not in self._best_alphas:
            self.score(kernel)
        return self._best_alphas[kernel]

    def _fit(self, kernel: Kernel, fold: int) -> _FoldFit:
        (rows, held_out), rng = self.folds[fold], np.random.default_rng(self._seed)
        size, workers = self._size, self._workers
        solver: RidgeOnCentres | RidgeOnPool
        if self._on_coreset or size >= len(rows):
            kept = rows.with_total(self._rows.total).thinned(size, kernel, "ridge", workers, rng)
            solver = RidgeOnCentres(kernel, kept, self._intercept, workers)
        else:
            if fold not in self._centres:  # when fitted to all rows, they suit any bandwidth
                usual = self._usual_kernel
                self._centres[fold], _ = centres_and_pool(rows, size, usual, workers, rng)
            solver = RidgeOnPool(kernel, self._centres[fold], rows, self._intercept, workers)
        return _FoldFit(solver, held_out, solver.basis.gram(held_out.x, workers))

    def _error(self, fits: list[_FoldFit], alpha: float) -> float:
        return float(np.sum([fit.errors(alpha) / self._variances for fit in fits]))

    def _alpha_unit(self, kernel: Kernel) -> float:
        """The penalty that weighs as much as one typical row."""
        rows = self._rows
        sample = rows.x[scattered_rows(len(rows), 32)].astype(np.float64)
        return float(np.median(kernel.gram(sample, sample).diagonal()) or 1) * rows.mean_weight


def centres_and_pool(
    rows: Training, size: int, kernel: Kernel, workers: Workers, rng: np.random.Generator
) -> tuple[Points, Training]:
    """A coreset, and a larger summary of the loss that includes it."""
    most = max(_POOL_PER_CENTRE * size, _LEAST_POOL)
    sample = rows.with_few_targets().sampled(8 * most, rng)
    halved = sample.halved(most, kernel, workers, rng).with_total(rows.total)
    own, theirs = rows.find(halved)
    pool = rows.take(own, halved.row_weights[theirs])  # with all its targets again
    candidates = halved if rows.classes is None else pool  # so that every class has a centre
    effort = _EFFORT_FOR_FEW if size <= _FEW_CENTRES else 1
    return candidates.thinned(size, kernel, "ridge", workers, rng, effort).x, pool
