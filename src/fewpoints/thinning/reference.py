"""Measuring coresets against a sample, in near-linear time."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, every_kth_row, scattered_rows
from fewpoints.backends import KernelMatrix, kernel_matrix
from fewpoints.kernels import Kernel
from fewpoints.kernels.stein import Stein
from fewpoints.thinning.imbalance import NormEstimator, merged, squared_norm, weights_on
from fewpoints.thinning.rounding import Rounding
from fewpoints.thinning.tally import Tally
from fewpoints.workers import Workers

Choice: TypeAlias = tuple[Integers, Floats]  # rows and their weights

_MOST_EXACT_ROWS, _MOST_ROWS_TO_SUM = 2**16, 2**15  # for a double sum: of a sample, of a summary
_FLOAT32_FLOOR = 5e-7  # of the kernel's height; a squared error below it would show the rounding
_ROWS_FOR_RANDOM_ERROR = 4096
_COARSE, _FINE = 32, 512  # the detail of estimates


def side_by_side(first: Choice, second: Choice) -> tuple[Integers, Floats, Floats]:
    """The rows that either holds, and the weights of each on them. The first repeats no row."""
    rows, places = merged(first[0], second[0])
    padded = np.pad(first[1], (0, len(rows) - len(first[1])))
    return rows, padded, weights_on(places, len(rows), second[1])


class Reference:
    """The sample itself or, if it has over `most` distinct rows, a fresh summary of it.

    Up to `exact_up_to` of them are kept even so. The summary is unbiased and shares no randomness
    with a coreset, so on average its own error can only add to a figure.
    """

    def __init__(
        self,
        points: Points,
        weights: Floats | None,
        kernel: Kernel,
        size: int,
        most: int,
        workers: Workers,
        rng: np.random.Generator,
        rough: bool = False,
        exact_up_to: int = 0,
    ) -> None:
        self._points, self._kernel, self._workers = points, kernel, workers
        self._whole = Tally.of(points, weights, size, workers, rng)
        self._is_weighted = weights is not None
        # The tally's counts round the weights, and may leave out the least of them.
        totals = self._whole.counts if weights is None else np.bincount(self._whole.first, weights)
        n_distinct = int(np.count_nonzero(totals))
        if n_distinct > max(most, exact_up_to):
            summary = Rounding(points, kernel, 0.5, workers, rng).pool(self._whole, size, most)
            self._rows, self._shares = summary.rows, summary.weights
        else:
            self._rows = np.flatnonzero(totals)
            self._shares = totals[self._rows] / totals.sum()
        self.is_exact = len(self._rows) == n_distinct <= _MOST_EXACT_ROWS
        self._can_sum = self.is_exact or len(self._rows) <= _MOST_ROWS_TO_SUM
        self._is_precise = self.is_exact and not rough
        # Mostly 1, which float32 holds exactly, unless most weights are next to nothing.
        self._units = self._shares / max(np.median(self._shares), 1e-9 * self._shares.max())
        self._norms: dict[bool, float] = {}

    def beside(self, choice: Choice) -> tuple[Integers, Floats, Floats]:
        """Rows, with their shares in the sample and in the coreset."""
        return side_by_side((self._rows, self._shares), (self._whole.first[choice[0]], choice[1]))

    def squared_error(self, choice: Choice, coarse_above: float = math.inf) -> float:
        """Where it must be estimated, a coarse estimate will do if it exceeds `coarse_above`."""
        rows, target, chosen = self.beside(choice)
        if np.allclose(chosen, target, rtol=1e-12, atol=0):
            return 0.0
        if not self._can_sum:
            return self._estimate(rows, chosen - target, coarse_above)
        support = np.flatnonzero(chosen)

        def square(exact: bool) -> float:
            matrix, own = self._matrix(rows, exact), chosen[support]
            sums = matrix.sums(support[None], np.arange(len(self._rows))[None], self._units[None])
            cross = float(own @ sums[0]) / self._units.sum()
            return self._squared_norm(exact) - 2 * cross + squared_norm(matrix, support, own)

        if not self._is_precise and (rough := square(False)) > _FLOAT32_FLOOR * self._height:
            return rough
        return max(square(True), 0)

    def every_kth(self, size: int) -> float:
        """The squared error of ordinary thinning."""
        choice = self._whole.every_kth(size), np.full(size, 1 / size)
        return self.squared_error(choice, coarse_above=self.random(size) / 4)

    def random(self, size: int) -> float:
        """The mean squared error of so many random rows."""
        n_rows = len(self._points)  # weighted rows are drawn with replacement
        unspent = 1 if self._is_weighted else (n_rows - size) / max(n_rows - 1, 1)
        return self.variance() / size * unspent

    def variance(self, choice: Choice | None = None) -> float:
        """The mean squared error of one random row."""
        return max(self._height - self._squared_norm(any(self._norms) or self._is_precise), 0)

    def _estimate(self, rows: Integers, imbalance: Floats, coarse_above: float) -> float:
        is_own = len(rows) == len(self._rows)
        estimator = self._estimator if is_own else NormEstimator(self._matrix(rows, True))
        if coarse_above < math.inf and (coarse := estimator(imbalance, _COARSE)) > coarse_above:
            return coarse
        return max(estimator(imbalance, _FINE, unbiased=True), 0)

    @cached_property
    def _estimator(self) -> NormEstimator:
        return NormEstimator(self._matrix(self._rows, True))

    @cached_property
    def _height(self) -> float:
        matrix = self._matrix(self._rows, True) if self._can_sum else self._estimator.matrix
        return float(matrix.diagonal(np.arange(len(matrix))) @ self._shares)

    def _squared_norm(self, exact: bool) -> float:
        if exact in self._norms:
            return self._norms[exact]
        if self._can_sum:
            matrix = self._matrix(self._rows, exact)
            square = squared_norm(matrix, np.arange(len(matrix)), self._units)
            self._norms[exact] = square / self._units.sum() ** 2
        else:
            self._norms[exact] = self._estimator(self._shares, _COARSE)
        return self._norms[exact]

    def _matrix(self, rows: Integers, exact: bool) -> KernelMatrix:
        return kernel_matrix(self._kernel, self._points, self._workers, rows, exact=exact)


@dataclass(frozen=True)
class Density:
    """The density that the scores belong to, under whose Stein kernel no sample is needed."""

    joined: Points
    kernel: Kernel
    workers: Workers
    is_exact: bool = True

    def squared_error(self, choice: Choice) -> float:
        matrix = self._matrix(choice[0])
        return max(squared_norm(matrix, np.arange(len(matrix)), choice[1]), 0)

    def every_kth(self, size: int) -> float:
        return self.squared_error((every_kth_row(len(self.joined), size), np.full(size, 1 / size)))

    def random(self, size: int) -> float:
        """Random rows have the input's own error, and the noise of choosing so few of it."""
        count, bias, height = self._probe
        return max(bias + (height - bias) * (1 / size - 1 / count) * count / max(count - 1, 1), 0)

    def variance(self, choice: Choice) -> float:
        """The mean squared error of one draw from the density, which `choice` stands in for."""
        return float(self._matrix(choice[0]).diagonal(np.arange(len(choice[0]))) @ choice[1])

    @cached_property
    def _probe(self) -> tuple[int, float, float]:
        rows = scattered_rows(len(self.joined), _ROWS_FOR_RANDOM_ERROR)
        probe = rows, np.full(len(rows), 1 / len(rows))
        return len(rows), self.squared_error(probe), self.variance(probe)

    def _matrix(self, rows: Integers) -> KernelMatrix:
        return kernel_matrix(self.kernel, self.joined, self.workers, rows, exact=True)


Judge: TypeAlias = Reference | Density


def judge_for(
    points: Points,
    weights: Floats | None,
    kernel: Kernel,
    size: int,
    most: int,
    workers: Workers,
    rng: np.random.Generator,
    *,
    rough: bool = False,
    exact_up_to: int = 0,
) -> Judge:
    """With `rough`, two digits are enough even where all of them could be had."""
    if isinstance(kernel, Stein):
        return Density(points, kernel, workers)
    return Reference(points, weights, kernel, size, most, workers, rng, rough, exact_up_to)
