"""The views of a row that the default kernel compares, fitted to a sample.

Arrays here are columns x rows, so that arithmetic runs along the long axis however few the columns.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fewpoints.arrays import Floats
from fewpoints.backends.curves import fit_ranks, interpolate
from fewpoints.devices import beside, namespace
from fewpoints.kernels.scales import Scales
from fewpoints.normal import normal_scores

# Past the values that were seen, a score goes on rising at these multiples of the column's scale.
# So the tails keep their order, and a mode too rare to have been seen stays apart.
_BEYOND = np.array([1.0, 10.0, 1e3])
_RISE_BEYOND = np.array([0.7, 1.4, 2.1])
_LARGEST = np.finfo(float).max / 2  # so that the distance between two knots is finite

_ABSURD = 100  # fences; a value so far out is a code or a fault, and would hide all the others
_HEADROOM = 1.5  # over the farthest value seen. Farther ones would bend all rows to offset them.
_NARROW, _ROUNDING = 0.6, 1e-7  # variances; below the second, columns depend on others exactly
_ROWS_PER_COLUMN = 8  # with fewer, directions look narrow by chance
_MOST_DIRECTIONS = 64
_MOST_WHITENED = 8.0  # standard deviations


@dataclass(frozen=True, eq=False)
class Ranks:
    """A rising curve for each column, from values to the standardised normal scores of ranks."""

    knots: Floats
    heights: Floats

    @classmethod
    def of(cls, columns: Floats, scale: Floats, n_knots: int) -> Self:
        """`n_knots` is a power of two."""
        ascending, n_rows = np.sort(columns).clip(-_LARGEST, _LARGEST), columns.shape[1]
        scores = normal_scores(np.arange(1, 2 * n_rows) / (2 * n_rows))
        knots, heights = fit_ranks(ascending, scores, n_knots - 2 * len(_BEYOND))
        with np.errstate(over="ignore"):
            knots = _extended(knots, scale[:, None] * _BEYOND).clip(-_LARGEST, _LARGEST)
        return cls(knots, _extended(heights, _RISE_BEYOND[None]))

    def __call__(self, columns: Floats) -> Floats:
        return interpolate(columns, self.knots, self.heights)


@dataclass(frozen=True, eq=False)
class Standardised:
    """Each column in standard deviations, and then each narrow direction among the columns.

    In a posterior such a direction is what the data pinned down, and so what a simulator's output
    often turns on.
    """

    by_column: Floats  # the mean, the standard deviation, and the least and greatest result
    whitening: Floats  # narrow directions x columns

    @classmethod
    def of(cls, columns: Floats, scales: Scales) -> Self:
        centre, scale = scales.centre[:, None], scales.scale[:, None]
        with np.errstate(over="ignore"):
            scaled = (columns - centre) / scale
        absurd = np.abs(scaled) > _ABSURD * (scales.fence[:, None] / scale)
        scaled[absurd] = 0
        mean, sd = scaled.mean(axis=1, keepdims=True), scaled.std(axis=1, keepdims=True)
        sd[sd == 0] = 1
        z = (scaled - mean) / sd
        low, high = (_HEADROOM * end(z, axis=1, keepdims=True) for end in (np.min, np.max))
        by_column = np.array([centre + mean * scale, sd * scale, low - 1, high + 1])
        return cls(by_column, _whitening(z[:, ~absurd.any(axis=0)]))

    def __call__(self, columns: Floats) -> Floats:
        mean, sd, low, high = beside(columns, self.by_column)
        z = ((columns - mean) / sd).clip(low, high)
        if not len(self.whitening):
            return z
        whitened = (beside(z, self.whitening) @ z).clip(-_MOST_WHITENED, _MOST_WHITENED)
        return namespace(z).vstack([z, whitened])


def _extended(ascending: Floats, steps: Floats) -> Floats:
    return np.hstack([ascending[:, :1] - steps[:, ::-1], ascending, ascending[:, -1:] + steps])


def _whitening(z: Floats) -> Floats:
    d, n_rows = z.shape
    if d == 1 or n_rows < _ROWS_PER_COLUMN * d:
        return np.empty((0, d))
    variances, vectors = np.linalg.eigh(np.cov(z))
    narrow = np.flatnonzero((variances > _ROUNDING) & (variances < _NARROW))[:_MOST_DIRECTIONS]
    return vectors.T[narrow] / np.sqrt(variances[narrow, None])
