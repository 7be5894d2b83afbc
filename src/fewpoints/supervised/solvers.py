"""Kernel ridge regression: least weighted squared error plus alpha times the squared kernel norm.

Coefficients come as (centres + 1) x outputs, with the intercept in the last row.
"""

import warnings
from contextlib import suppress

import numpy as np
from scipy import linalg
from sklearn.exceptions import ConvergenceWarning

from fewpoints.arrays import Floats, Points, scattered_rows
from fewpoints.backends import kernel_basis
from fewpoints.kernels import Kernel
from fewpoints.supervised.training import Training
from fewpoints.workers import Workers

_MOST_PASSES = 100
_TOLERANCE = 3e-4  # of the squared error: the least gain that earns another pass
_ROWS_FOR_LEVERAGE, _SLIGHT_LEVERAGE = 128, 0.1  # below it, their mean serves for every row


class Inverse:
    """Solves with a positive semidefinite matrix, adding no more to it than Cholesky needs."""

    def __init__(self, matrix: Floats) -> None:
        diagonal = matrix.diagonal().copy()
        for jitter in np.logspace(-15, -5, 6):
            raised = diagonal * (1 + jitter * len(diagonal))
            np.fill_diagonal(matrix, np.where(diagonal > 0, raised, 1))
            with suppress(linalg.LinAlgError):
                self._factor = linalg.cho_factor(matrix.T, lower=True, check_finite=False)
                return
        raise ValueError("The kernel is not positive semidefinite on these rows; choose another.")

    def __call__(self, right: Floats) -> Floats:
        return linalg.cho_solve(self._factor, right, check_finite=False)

    def quadratic(self, rows: Floats) -> Floats:
        """``row @ inverse @ row`` for each."""
        halves = linalg.solve_triangular(self._factor[0], rows.T, lower=True, check_finite=False)
        return np.einsum("ij,ij->j", halves, halves)


class RidgeOnCentres:
    """The exact fit to a set of rows that are themselves the centres."""

    def __init__(self, kernel: Kernel, rows: Training, intercept: bool, workers: Workers) -> None:
        self._rows, self._intercept, self._workers = rows, intercept, workers
        self.basis = kernel_basis(kernel, rows.x, workers, exact=True)
        self._gram = self.basis.gram(rows.x, workers)

    def solve(self, alpha: float) -> Floats:
        y, root = self._rows.y, np.sqrt(self._rows.row_weights)[:, None]
        self._inverse = inverse = Inverse(root * self._gram * root.T + alpha * np.eye(len(y)))
        solved = root * inverse(root * np.hstack([y, np.ones((len(y), 1))]))
        for_y, for_ones = solved[:, :-1], solved[:, -1:]
        intercept = for_y.sum(axis=0) / for_ones.sum() * self._intercept
        return np.vstack([for_y - for_ones * intercept, intercept])

    def left_out(self, probe: Training, solution: Floats) -> Floats:
        """What the latest solution would predict for each row, had it been fitted without it."""
        predicted = self.basis.evaluate(probe.x, solution[:-1], self._workers) + solution[-1]
        own, theirs = self._rows.find(probe)
        weights = self._rows.row_weights
        diagonal = self._inverse.quadratic(1.0 * (own[:, None] == np.arange(len(weights))))
        if self._intercept:
            for_ones = self._inverse(np.sqrt(weights))
            diagonal -= np.square(for_ones[own]) / (for_ones @ np.sqrt(weights))
        errors = _ratio(solution[own], (weights[own] * diagonal)[:, None])
        predicted[theirs] = probe.y[theirs] - errors
        return predicted


class RidgeOnPool:
    """The fit of a few centres to a pool of rows, by its normal equations."""

    def __init__(
        self, kernel: Kernel, centres: Points, pool: Training, intercept: bool, workers: Workers
    ) -> None:
        self._kernel, self._centres, self._pool, self._workers = kernel, centres, pool, workers
        self.basis = kernel_basis(kernel, centres, workers, exact=True)
        self._penalty = np.pad(self.basis.gram(centres, workers), (0, 1))
        moments = self.basis.normal_equations(pool.x, pool.y, pool.row_weights, workers)
        self._free = np.append(np.ones(len(centres)), intercept)[:, None]
        count = len(centres) + 1
        self._normal = moments[:count, :count] * self._free * self._free.T
        self._right = moments[:count, count:] * self._free

    def solve(self, alpha: float) -> Floats:
        self._inverse = Inverse(self._normal + alpha * self._penalty)
        return self._solved(self._right)

    def solve_on(self, rows: Training, alpha: float) -> tuple[Floats, int]:
        """The fit to all rows by conjugate gradients, which the pool starts and preconditions.

        Also returns the number of passes that were made over the rows.
        """
        coefficients = self.solve(alpha)
        if len(self._pool) == rows.count:
            return coefficients, 1
        exact = not self._float32_is_enough(coefficients, rows.mean_weight)
        one_pass = rows.passes(self._kernel, self._centres, exact, self._workers)

        def half_gradient(at: Floats, with_targets: bool) -> tuple[Floats, Floats]:
            sums, squares = one_pass(at, with_targets)
            return sums + alpha * (self._penalty @ at), squares

        gradient, loss = half_gradient(coefficients, with_targets=True)
        loss = loss + alpha * (coefficients * (self._penalty @ coefficients)).sum(axis=0)
        floor = 1e-12 * rows.total * np.square(self._pool.y).mean(axis=0)  # for noiseless targets
        direction, slope = np.zeros_like(coefficients), np.zeros_like(loss)
        for passes in range(1, _MOST_PASSES):
            step, earlier = -self._solved(gradient), slope
            slope = -(step * gradient).sum(axis=0)  # about what is left to gain
            if (slope <= _TOLERANCE * loss + floor).all():
                return coefficients, passes
            direction = step + _ratio(slope, earlier) * direction
            curvature = half_gradient(direction, with_targets=False)[0]
            length = _ratio(slope, (direction * curvature).sum(axis=0))
            coefficients, gradient = (
                coefficients + length * direction,
                gradient + length * curvature,
            )
            loss = np.maximum(loss - length * slope, 0)
        warnings.warn(
            f"The fit was still improving after {_MOST_PASSES} passes; try a larger alpha.",
            ConvergenceWarning,
            stacklevel=2,
        )
        return coefficients, _MOST_PASSES

    def left_out(self, probe: Training, solution: Floats) -> Floats:
        """What the latest solution would predict for each row, had it been fitted without it.

        The pool's normal equations stand for those of all the rows.
        """
        gram = self.basis.gram(probe.x, self._workers)
        design = np.hstack([gram, np.full((len(gram), 1), self._free[-1])])
        # A summary's row has the weight of many, but its own target counted only once.
        weights = (
            probe.row_weights
            if probe.whole is None
            else np.full(len(probe), self._pool.mean_weight)
        )
        few = design[scattered_rows(len(design), _ROWS_FOR_LEVERAGE)]
        leverages = self._inverse.quadratic(few).mean() * weights
        if leverages.max() > _SLIGHT_LEVERAGE:
            leverages = self._inverse.quadratic(design) * weights
        errors = probe.y - design @ solution
        return probe.y - errors / np.maximum(1 - leverages, 1e-3)[:, None]

    def _solved(self, right: Floats) -> Floats:
        return self._inverse(right * self._free)

    def _float32_is_enough(self, coefficients: Floats, weight: float) -> bool:
        """False if its rounding would show in the fit, or would steer the steps toward it."""
        probe, workers = self._pool.take(scattered_rows(len(self._pool), 512)), self._workers
        bases = kernel_basis(self._kernel, self._centres, workers), self.basis
        with np.errstate(over="ignore", invalid="ignore"):
            rough, fine = (
                b.residuals(probe.x, coefficients, probe.y, None, workers) for b in bases
            )
            drift = np.subtract(*(b.evaluate(probe.x, coefficients[:-1], workers) for b in bases))
            noise = rough.sums - fine.sums
            harm = np.square(drift).sum(0) + weight * (noise * self._solved(noise)).sum(0)
            return bool((harm <= _TOLERANCE / 10 * fine.squares).all())


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """Zero for an output that has nothing left to gain."""
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)
