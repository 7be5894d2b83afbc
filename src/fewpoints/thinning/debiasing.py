"""Aiming at a density, known by its scores, instead of at the sample."""

from dataclasses import dataclass

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, resampled_rows, scattered_rows
from fewpoints.backends import kernel_basis, kernel_matrix
from fewpoints.kernels import Gaussian, KernelLike
from fewpoints.kernels.scales import Scales
from fewpoints.kernels.stein import Stein
from fewpoints.thinning.goal import Goal
from fewpoints.thinning.imbalance import whitening
from fewpoints.workers import Workers

_TYPICAL_ROWS = 2048
_LEAST_FITTED_ROWS, _MOST_FITTED_ROWS = 4096, 2**16
_NEWTON_STEPS = 30
ANCHOR = 0.3
RIDGE = 1.0


@dataclass(frozen=True)
class Debiased:
    """Weights that turn a biased sample into one of the density, and the kernel that suits it."""

    weights: Floats
    kernel: Stein
    goal: Goal


def debias(
    joined: Points, weights: Floats | None, size: int, kernel: KernelLike, workers: Workers
) -> Debiased:
    """Change the weights as little as will satisfy Stein's identities.

    No Stein kernel can see how well-separated modes share their mass, but the least change leaves
    those shares alone. The goal therefore ties the coreset loosely to the reweighted sample.
    """
    count = min(max(8 * size, _LEAST_FITTED_ROWS), _MOST_FITTED_ROWS)
    rows = scattered_rows(len(joined), count) if weights is None else resampled_rows(weights, count)
    fitted = joined[rows].astype(np.float64)
    tilt = _least_tilt(fitted, joined, workers)
    weights = tilt if weights is None else tilt * weights

    typical = joined[resampled_rows(weights, _TYPICAL_ROWS)]
    stein, d = Stein.fitted_on(kernel, typical), joined.shape[1] // 2
    strength = kernel_matrix(stein, typical, workers).diagonal(np.arange(len(typical))).mean()
    anchor = Gaussian().fitted(Scales(typical[:, :d])).on(slice(0, d))
    return Debiased(weights, stein, Goal(ANCHOR * float(strength) * anchor, stein))


def _least_tilt(fitted: Floats, joined: Points, workers: Workers) -> Floats:
    """A factor max(1 + f(row), 0) for every row, with f spanned by Stein kernels at landmarks."""
    d = fitted.shape[1] // 2
    calm = _calm_half(fitted)
    stein = Stein.fitted_on(None, fitted[calm])
    each = max(min(32 + d, len(fitted) // 16), 1)
    landmarks = fitted[
        np.union1d(calm[scattered_rows(len(calm), each)], scattered_rows(len(fitted), each))
    ]
    basis = kernel_basis(stein, landmarks, workers, exact=True)
    gram = basis.gram(landmarks, workers)
    heights = np.sqrt(gram.diagonal())
    to_features = whitening(gram / heights / heights[:, None]) / heights[:, None]
    features = basis.gram(fitted, workers) @ to_features

    ridge = RIDGE * np.square(features[calm]).sum(axis=1).mean()
    theta = _fit_tilt(features, ridge)
    seen = (1 + features @ theta).clip(0)
    if len(fitted) == len(joined) and np.array_equal(fitted, joined):
        return seen
    tilt = 1 + basis.evaluate(joined, (to_features @ theta)[:, None], workers)[:, 0]
    return tilt.clip(0, seen.max())


def _calm_half(rows: Floats) -> Integers:
    """The rows with the smaller scores, which leaves out most of any burn-in."""
    sizes = np.abs(rows[:, rows.shape[1] // 2 :])
    typical = np.median(sizes, axis=0)
    norms = (sizes / np.where(typical > 0, typical, 1)).sum(axis=1)
    return np.sort(np.argsort(norms)[: (len(rows) + 1) // 2])


def _fit_tilt(features: Floats, ridge: float) -> Floats:
    """Minimise |max(1 + F theta, 0)|^2 + ridge |theta|^2 by Newton's method."""

    def cost(theta: Floats) -> float:
        return float(np.square((1 + features @ theta).clip(0)).sum() + ridge * theta @ theta)

    def newton(rows: Floats) -> Floats:
        return -np.linalg.solve(rows.T @ rows + ridge * np.eye(rows.shape[1]), rows.sum(axis=0))

    theta = np.zeros(features.shape[1])
    least = cost(theta)
    for _ in range(_NEWTON_STEPS):
        step = newton(features[features @ theta > -1]) - theta
        trials = [theta + step * length for length in (2, 1, 0.5, 0.1)]
        theta = min([theta, *trials], key=cost)
        least, before = cost(theta), least
        if least > 0.999 * before:
            break
    return theta
