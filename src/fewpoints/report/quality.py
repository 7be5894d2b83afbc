"""A coreset's error beside that of ordinary thinning, in near-linear time."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, every_kth_row, scattered_rows
from fewpoints.backends import KernelMatrix, kernel_matrix
from fewpoints.kernels import Gaussian, Kernel
from fewpoints.kernels.stein import Stein
from fewpoints.report.autocorrelation import effective_size
from fewpoints.samples import Sample
from fewpoints.thinning.imbalance import NormEstimator, merged, squared_norm, weights_on
from fewpoints.thinning.rounding import Masses, Rounding
from fewpoints.thinning.target import Target
from fewpoints.workers import Workers

_LEAST_REFERENCE, _REFERENCE_PER_ROW = 2**15, 32
_MOST_ROWS_TO_SUM = 2**16  # beyond this even the reference is too long for a double sum


@dataclass(frozen=True)
class Report:
    """Errors are MMDs to the whole input, under the kernel that was thinned with.

    Attributes
    ----------
    mmd, every_kth_mmd, random_mmd
        The error of the coreset, of as many evenly spaced rows, and the root mean square error of
        as many rows drawn at random without replacement.
    worth
        How many independent draws from the input have this error, but at most `input_worth`.
    input_worth
        How many independent draws the input holds, given its repeats and its autocorrelation.
    exact
        False if the errors are estimates.
    measure
        "KSD" after thinning with scores: errors and draws then refer to the density itself.
    """

    n_rows: int
    size: int
    mmd: float
    every_kth_mmd: float
    random_mmd: float
    worth: int
    input_worth: int
    exact: bool
    measure: Literal["MMD", "KSD"] = "MMD"

    def __str__(self) -> str:
        worth = f"Worth about {self.worth:,} random draws"
        if self.worth == self.input_worth:
            worth += ", which is all that the input holds, given its repeats and autocorrelation"
        reference = "all rows" if self.measure == "MMD" else "the density"
        how = "exact" if self.exact else "estimated"
        return "\n".join(
            [
                f"Kept {self.size:,} of {self.n_rows:,} rows.",
                f"Error against {reference} ({self.measure}, {how}):",
                f"  these rows      {self.mmd:.2e}",
                f"  every k-th row  {self._beside(self.every_kth_mmd)}",
                f"  random rows     {self._beside(self.random_mmd)}",
                f"{worth}.",
            ]
        )

    def _beside(self, error: float) -> str:
        return f"{error:.2e}" + (f"  ({error / self.mmd:.1f} times as large)" if self.mmd else "")


def assess(
    sample: Sample,
    indices: Integers,
    weights: Floats,
    kernel: Kernel,
    workers: Workers,
    rng: np.random.Generator,
) -> Report:
    """Measure against the input, or if that is long, against a fresh and far larger summary of it.

    That summary is unbiased and shares no randomness with the coreset, so on average its own
    error can only add to the figure.
    """
    if isinstance(kernel, Stein):
        return _assess_debiased(sample.points, indices, weights, kernel, workers)
    points, n_rows, size = sample.points, len(sample.points), len(indices)
    whole = Target.of(points, sample.weights, size, workers, rng)
    totals = np.bincount(whole.first, sample.weights)
    reference = np.flatnonzero(totals > 0)
    shares, n_distinct = totals[reference] / totals.sum(), len(reference)
    if n_distinct > (most := max(_LEAST_REFERENCE, _REFERENCE_PER_ROW * size)):
        summary = Rounding(points, kernel, 0.5, workers, rng).condense(Masses.of(whole, size), most)
        reference, shares = summary.rows, summary.weights
    rows, places = merged(reference, np.append(whole.first[indices], whole.every_kth(size)))
    matrix = kernel_matrix(kernel, points, workers, rows, exact=True)
    target = weights_on(np.arange(len(reference)), len(rows), shares)
    thinned = weights_on(places[:size], len(rows), weights), weights_on(places[size:], len(rows))
    small = len(reference) <= _MOST_ROWS_TO_SUM
    own, ordinary, variance = np.maximum(
        (_measure if small else _estimate)(matrix, target, thinned), 0
    )
    held, unspent = effective_size(points, kernel, workers), (n_rows - size) / max(n_rows - 1, 1)
    if sample.weights is not None:  # Kish's effective size; random rows may then repeat
        relative = sample.weights / sample.weights.max()
        held, unspent = min(held, n_rows) * relative.mean() ** 2 / np.square(relative).mean(), 1
    input_worth = max(round(min(n_distinct, held)), 1)
    return Report(
        n_rows=n_rows,
        size=size,
        mmd=math.sqrt(own),
        every_kth_mmd=math.sqrt(ordinary),
        random_mmd=math.sqrt(variance / size * unspent),
        worth=max(round(min(variance / own if own else math.inf, input_worth)), 1),
        input_worth=input_worth,
        exact=small and len(reference) == n_distinct,
    )


def _assess_debiased(
    joined: Points, indices: Integers, weights: Floats, kernel: Stein, workers: Workers
) -> Report:
    n_rows, size = len(joined), len(indices)

    def norm_and_height(rows: Integers, shares: Floats | None = None) -> tuple[float, float]:
        shares = np.full(len(rows), 1 / len(rows)) if shares is None else shares
        matrix, places = (
            kernel_matrix(kernel, joined, workers, rows, exact=True),
            np.arange(len(rows)),
        )
        return max(squared_norm(matrix, places, shares), 0), float(matrix.diagonal(places) @ shares)

    own, variance = norm_and_height(indices, weights)
    probe = scattered_rows(n_rows, 4096)
    bias, height = norm_and_height(probe)
    # Random rows have the input's own error, and the noise of choosing so few of it.
    noise = (height - bias) * (1 / size - 1 / len(probe)) * len(probe) / max(len(probe) - 1, 1)
    x = joined[:, : joined.shape[1] // 2]
    input_worth = max(round(min(effective_size(x, Gaussian().fitted_to(x), workers), n_rows)), 1)
    return Report(
        n_rows=n_rows,
        size=size,
        mmd=math.sqrt(own),
        every_kth_mmd=math.sqrt(norm_and_height(every_kth_row(n_rows, size))[0]),
        random_mmd=math.sqrt(max(bias + noise, 0)),
        worth=max(round(min(variance / own if own else math.inf, input_worth)), 1),
        input_worth=input_worth,
        exact=True,
        measure="KSD",
    )


def _measure(matrix: KernelMatrix, target: Floats, thinned: tuple[Floats, ...]) -> list[float]:
    """The squared MMD of each thinning, then of one random row, sharing the quadratic part."""
    rows = np.arange(len(matrix))
    own = squared_norm(matrix, rows, target)

    def square(weights: Floats) -> float:
        if np.allclose(weights, target, rtol=1e-12, atol=0):
            return 0.0
        support = np.flatnonzero(weights)
        sums = matrix.sums(support[None], rows[None], (weights - 2 * target)[None])
        return own + float(weights[support] @ sums[0])

    return [*map(square, thinned), float(matrix.diagonal(rows) @ target) - own]


def _estimate(matrix: KernelMatrix, target: Floats, thinned: tuple[Floats, ...]) -> list[float]:
    estimate = NormEstimator(matrix, 512)
    variance = float(matrix.diagonal(np.arange(len(matrix))) @ target) - estimate(target)
    return [*(estimate(weights - target) for weights in thinned), variance]
