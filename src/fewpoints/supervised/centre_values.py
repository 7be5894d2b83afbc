"""The values at a smoother's centres, fitted so that its means match the targets of many rows.

A kept row's own target is noisy, and averaging flattens peaks. Least squares undoes both.
"""

import numpy as np

from fewpoints.arrays import Floats, Points, spans
from fewpoints.backends import KernelBasis, kernel_basis
from fewpoints.kernels import Kernel
from fewpoints.supervised.ridge_tuning import centres_and_pool
from fewpoints.supervised.solvers import Inverse
from fewpoints.supervised.training import Training
from fewpoints.supervised.validation import descend, squared_error
from fewpoints.workers import Workers

# Each value is pulled toward the mean of the rows about its centre, as if by 8^step rows.
_PULL_FACTOR, _PULL_STEPS, _FIRST_PULL_STEP = 8.0, range(-5, 3), -1
_ROWS_AT_ONCE = 2048
_LEAST_SHARE = 1e-12  # smaller ones would make subnormal products, which are slow


class CentreValues:
    """Scores kernels on held-out rows, each with its best values."""

    def __init__(
        self,
        rows: Training,
        held_out: Training,
        size: int,
        usual_kernel: Kernel,
        workers: Workers,
        rng: np.random.Generator,
    ) -> None:
        self._centres, pool = centres_and_pool(rows, size, usual_kernel, workers, rng)
        self._pool, self._held_out, self._workers = pool.without(held_out), held_out, workers
        self._mean = np.average(rows.y, axis=0, weights=rows.weights)
        self._weight = rows.mean_weight
        self._unit = np.square(rows.units)
        self._step = _FIRST_PULL_STEP
        self._fits: dict[Kernel, tuple[Floats, Floats]] = {}

    def score(self, kernel: Kernel) -> float:
        basis, held_out = (
            kernel_basis(kernel, self._centres, self._workers, exact=True),
            self._held_out,
        )
        moments, sums = self._moments(basis, self._pool)
        shares = self._shares(basis, held_out.x)

        def predicted(step: int) -> Floats:
            return shares @ self._values(moments, sums, step)

        def error(step: int) -> float:
            return float(np.sum(squared_error(predicted(step), held_out) / self._unit))

        self._step, least = descend(error, self._step, _PULL_STEPS)
        more_moments, more_sums = self._moments(basis, held_out)
        values = self._values(moments + more_moments, sums + more_sums, self._step)
        self._fits[kernel] = values, predicted(self._step)
        return least

    def fitted(self, kernel: Kernel) -> tuple[Training, Floats]:
        """The centres with their values, and predictions of the held-out rows made without them."""
        if kernel not in self._fits:
            self.score(kernel)
        values, predicted = self._fits[kernel]
        return Training(self._centres, values, None, None), predicted

    def _shares(self, basis: KernelBasis, points: Points) -> Floats:
        gram = basis.gram(points, self._workers)
        gram += 1e-250
        gram /= gram.sum(axis=1, keepdims=True)
        return np.maximum(gram, _LEAST_SHARE, out=gram)

    def _moments(self, basis: KernelBasis, rows: Training) -> tuple[Floats, Floats]:
        size = len(self._centres)
        moments, sums = np.zeros((size, size)), np.zeros((size, rows.y.shape[1]))
        for span in spans(len(rows), _ROWS_AT_ONCE):
            root = np.sqrt(rows.row_weights[span, None] / self._weight)
            shares = self._shares(basis, rows.x[span])
            shares *= root
            moments += shares.T @ shares
            sums += shares.T @ ((rows.y[span] - self._mean) * root)
        return moments, sums

    def _values(self, moments: Floats, sums: Floats, step: int) -> Floats:
        pull, nearby = _PULL_FACTOR**step, sums / (moments.sum(axis=1, keepdims=True) + 1e-6)
        return self._mean + Inverse(moments + pull * np.eye(len(sums)))(sums + pull * nearby)
