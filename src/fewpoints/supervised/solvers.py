"""Kernel ridge regression: least weighted squared error plus alpha times the squared kernel norm.

Coefficients come as (centres + 1) x outputs, with the intercept in the last row.
"""

import copy
import warnings
from contextlib import suppress
from typing import Self

import numpy as np
from scipy import linalg
from sklearn.exceptions import ConvergenceWarning

from fewpoints.arrays import Floats, Points, scattered_rows, spans
from fewpoints.backends import kernel_basis
from fewpoints.kernels import Kernel
from fewpoints.supervised.training import Training
from fewpoints.workers import Workers

_MOST_PASSES = 100
_TOLERANCE = 3e-4  # of the squared error: the least gain that earns another pass
_PATIENCE, _FAR = 4, 10  # passes, and times the tolerance, that call for a better preconditioner
_CENTRES_PER_PASS = 60  # with so many, building it takes as long for each row as a pass does
_JITTER_LEFT = 1e-8  # of what Cholesky first needed, so that rounding is still not magnified
_SKETCH, _ROWS_AT_ONCE = 4, 2**11  # random directions, which give rough leverages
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
        halves = self.whiten(rows.T)
        return np.einsum("ij,ij->j", halves, halves)

    def whiten(self, columns: Floats, transposed: bool = False) -> Floats:
        lower = self._factor[0]
        return linalg.solve_triangular(lower, columns, int(transposed), True, check_finite=False)

    def sharpened(self, whitened: Floats) -> Self:
        """For a like matrix that was built from whitened rows, and so needs far less added.

        This is the second step of shifted Cholesky QR (Fukaya and others, 2020).
        """
        sharper = copy.copy(self)
        with suppress(linalg.LinAlgError):
            second = linalg.cholesky(whitened + _JITTER_LEFT * np.eye(len(whitened)), lower=True)
            sharper._factor = np.tril(self._factor[0]) @ second, True
        return sharper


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
        inverse, price = self._inverse, len(self._pool) * len(self._centres) // _CENTRES_PER_PASS
        patience = max(_PATIENCE, price // rows.count)
        for passes in range(1, _MOST_PASSES):
            step, earlier = -inverse(gradient * self._free), slope
            slope = -(step * gradient).sum(axis=0)  # about what is left to gain
            if (slope <= _TOLERANCE * loss + floor).all():
                return coefficients, passes
            if exact and passes == patience and (slope > _FAR * _TOLERANCE * loss + floor).any():
                inverse, earlier = self._better_inverse(rows, alpha), np.zeros_like(slope)
                step = -inverse(gradient * self._free)
                slope = -(step * gradient).sum(axis=0)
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
        design = self._design(probe.x)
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

    def _design(self, points: Points) -> Floats:
        gram = self.basis.gram(points, self._workers)
        return np.hstack([gram, np.full((len(gram), 1), self._free[-1])])

    def _better_inverse(self, rows: Training, alpha: float) -> Inverse:
        """From rows drawn by their leverage, and with less jitter.

        Smooth targets with little noise take a tiny penalty. The fit then turns on directions that
        the pool's jitter hides, and on far rows that the pool lacks.
        """
        whiten, rng = self._inverse.whiten, np.random.default_rng(0)
        sketch = whiten(rng.normal(size=(len(self._free), _SKETCH)), transposed=True) * self._free
        projected = self.basis.evaluate(rows.x, sketch[:-1], self._workers) + sketch[-1]
        leverages = np.linalg.norm(projected, axis=1) ** 2 * rows.row_weights
        chances = _chances(leverages, rows.row_weights, len(self._pool) / len(rows))
        drawn = np.flatnonzero(rng.random(len(rows)) < chances)
        roots = np.sqrt(rows.row_weights[drawn] / chances[drawn])
        whitened = whiten(whiten(alpha * self._penalty).T)
        for span in spans(len(drawn), _ROWS_AT_ONCE):
            columns = whiten(self._design(rows.x[drawn[span]]).T * roots[span])
            whitened += columns @ columns.T
        return self._inverse.sharpened(whitened)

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


def _chances(leverages: Floats, weights: Floats, share: float) -> Floats:
    """For about this share of the rows: half by leverage, and half by weight."""
    most = np.quantile(leverages, max(1 - share / 8, 0))  # so that a few do not crowd out the rest
    relative = leverages / (leverages.clip(max=most).mean() or 1) + weights / weights.mean()
    return np.minimum(relative * share / 2, 1)


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """Zero for an output that has nothing left to gain."""
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom > 0)
