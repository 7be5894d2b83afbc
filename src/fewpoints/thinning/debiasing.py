"""Aiming at a density, known by its scores, instead of at the sample."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fewpoints.arrays import Floats, Points, float_chunks, resampled_rows, scattered_rows
from fewpoints.backends import KernelBasis, kernel_basis, kernel_matrix
from fewpoints.kernels import Balanced, Kernel, KernelLike
from fewpoints.kernels.scales import Scales
from fewpoints.kernels.stein import Stein
from fewpoints.thinning.imbalance import whitening
from fewpoints.workers import Workers

_TYPICAL_ROWS = 2048
_LEAST_FITTED_ROWS, _MOST_FITTED_ROWS = 4096, 2**16
_NEWTON_STEPS = 30
_HEIGHT_CAP = 30.0
_HEADROOM = 3.0  # above the steepest row that keeps a fair weight
# The tie to the sample, against the Stein kernel's own height. In many dimensions the new weights
# leave some bias, so it is looser there.
_ANCHOR, _LEAST_ANCHOR, _FEW = 0.05, 0.01, 7


class Debiased(NamedTuple):
    kernel: Stein
    weights: Floats  # which turn a biased sample into one of the density
    anchor: Kernel  # ties a coreset loosely to the reweighted sample


def debias(
    joined: Points, weights: Floats | None, size: int, kernel: KernelLike, workers: Workers
) -> Debiased:
    """Change the weights as little as will satisfy Stein's identities.

    No Stein kernel can see how well-separated modes share their mass, but the least change leaves
    those shares alone, and the anchor holds a coreset to them and to the quantiles.
    """
    count = min(max(8 * size, _LEAST_FITTED_ROWS), _MOST_FITTED_ROWS)
    rows = scattered_rows(len(joined), count) if weights is None else resampled_rows(weights, count)
    fitted = joined[rows].astype(np.float64)
    tilt = _least_tilt(fitted, joined, workers)
    weights = tilt if weights is None else tilt * weights

    typical = joined[resampled_rows(weights, _TYPICAL_ROWS)]
    stein, d = Stein.fitted_on(kernel, typical), joined.shape[1] // 2
    strength = kernel_matrix(stein, typical, workers).diagonal(np.arange(len(typical))).mean()
    anchor = Balanced().fitted(Scales(typical[:, :d])).on(slice(0, d))
    tie = max(_ANCHOR * min(_FEW / d, 1), _LEAST_ANCHOR)
    return Debiased(stein, weights, tie * float(strength) * anchor)


def _least_tilt(fitted: Floats, joined: Points, workers: Workers) -> Floats:
    """A factor max(1 + f(row), 0) for every row, with f spanned by Stein kernels at landmarks."""
    d = fitted.shape[1] // 2
    unit = np.median(np.abs(fitted[:, d:]), axis=0)
    per_unit = 1 / np.where(unit > 0, unit, 1)
    steepness = np.abs(fitted[:, d:]) @ per_unit
    # Far, steep rows would swamp the fit. So first cap them, see whether they keep a fair weight
    # as a narrow mode would, and drop them if not.
    while True:
        span = _Span.of(fitted, steepness, workers)
        excess = (np.linalg.norm(span.features, axis=1) / (_HEIGHT_CAP * span.height)).clip(1)
        theta, tilts = _fit_tilt(span.features / excess[:, None], span.height**2)
        ceiling = _HEADROOM * steepness[tilts >= np.median(tilts[tilts > 0]) / 2].max()
        if (plausible := steepness <= ceiling).all():
            break
        fitted, steepness = fitted[plausible], steepness[plausible]
    if excess.max() > 1:
        theta, tilts = _fit_tilt(span.features, span.height**2)
    everywhere = 1 + span.basis.evaluate(joined, span.to_features @ theta[:, None], workers)[:, 0]
    steep = np.concatenate([np.abs(rows[:, d:]) @ per_unit for _, rows in float_chunks(joined)])
    return np.where(steep <= ceiling, np.nan_to_num(everywhere).clip(0, tilts.max()), 0)


@dataclass(frozen=True)
class _Span:
    """Orthonormal functions with mean zero under the density, and their values on some rows."""

    basis: KernelBasis
    to_features: Floats
    features: Floats
    height: float  # the usual length of a row's features

    @classmethod
    def of(cls, rows: Floats, steepness: Floats, workers: Workers) -> Self:
        calm = np.sort(np.argsort(steepness)[: (len(rows) + 1) // 2])  # little burn-in is here
        each = max(min(32 + rows.shape[1] // 2, len(rows) // 16), 1)
        chosen = np.union1d(calm[scattered_rows(len(calm), each)], scattered_rows(len(rows), each))
        basis = kernel_basis(Stein.fitted_on(None, rows[calm]), rows[chosen], workers, exact=True)
        values = basis.gram(rows, workers)
        heights = np.sqrt(values[chosen].diagonal())[:, None]
        to_features = whitening(values[chosen] / heights / heights.T) / heights
        features = values @ to_features
        return cls(basis, to_features, features, np.linalg.norm(features[calm]) / len(calm) ** 0.5)


def _fit_tilt(features: Floats, ridge: float) -> tuple[Floats, Floats]:
    """Minimise |t|^2 + ridge |theta|^2, where t = max(1 + F theta, 0). Returns theta and t."""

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
        if least > 0.9999 * before:
            break
    return theta, (1 + features @ theta).clip(0)
