"""The views of a row that the default kernel compares, fitted to a sample.

Arrays here are columns x rows, so that arithmetic runs along the long axis however few the columns.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from fewpoints.arrays import Floats, Integers, spans
from fewpoints.backends.curves import fit_ranks, interpolate
from fewpoints.devices import beside, is_tensor, namespace, nonzero, on_host
from fewpoints.kernels.scales import Scales
from fewpoints.normal import normal_scores

# Past the values that were seen, a score goes on rising at these multiples of the column's scale.
# So the tails keep their order, and a mode too rare to have been seen stays apart.
_BEYOND = np.array([1.0, 10.0, 1e3])
_RISE_BEYOND = np.array([0.7, 1.4, 2.1])
_LARGEST = np.finfo(float).max / 2  # so that the distance between two knots is finite

_ABSURD = 1e4  # fences; a value so far out is a code or a fault, and would hide all the others
_HEADROOM = 1.5  # over the farthest value in the sample; all rows are searched for farther ones
_VALUES_AT_ONCE, _VALUES_ON_A_GPU = 2**17, 2**27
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
    def of(cls, columns: Floats, scales: Scales) -> tuple[Self, Floats]:
        """From a sample of the rows that `scales` holds. Also gives each column's kurtosis."""
        centre, scale = scales.centre[:, None], scales.scale[:, None]
        limit = _ABSURD * (scales.fence[:, None] / scale)
        with np.errstate(over="ignore"):
            scaled = (columns - centre) / scale
        absurd = np.abs(scaled) > limit
        scaled[absurd] = 0
        low, high = (_HEADROOM * end(scaled, axis=1, keepdims=True) for end in (np.min, np.max))
        low, high, squares = low - 1, high + 1, np.square(scaled)
        powers = [scaled, squares, squares * scaled, np.square(squares)]
        moments = np.array([power.mean(axis=1, keepdims=True) for power in powers])

        # A few far values can hold most of a column's variance, and the sample will miss most.
        # One that it holds overstates the spread, which only weakens the terms for the moments.
        if columns.shape[1] < len(scales.points):
            for which, far in _values_beyond(scales, low[:, 0], high[:, 0]):
                sane = np.abs(far) <= limit[which, 0]
                which, far = which[sane], far[sane]
                np.minimum.at(low[:, 0], which, far)
                np.maximum.at(high[:, 0], which, far)
                for power, moment in enumerate(moments, 1):
                    np.add.at(moment[:, 0], which, far**power / len(scales.points))

        mean, second, third, fourth = moments
        variance = np.where(second > mean**2, second - mean**2, 1)
        kurtosis = (fourth - 4 * mean * third + 6 * mean**2 * second - 3 * mean**4) / variance**2
        sd = np.sqrt(variance)
        by_column = [centre + mean * scale, sd * scale, (low - mean) / sd, (high - mean) / sd]
        whitening = _whitening(((scaled - mean) / sd)[:, ~absurd.any(axis=0)])
        return cls(np.array(by_column), whitening), kurtosis

    def __call__(self, columns: Floats) -> Floats:
        mean, sd, low, high = beside(columns, self.by_column)
        z = ((columns - mean) / sd).clip(low, high)
        if not len(self.whitening):
            return z
        whitened = (beside(z, self.whitening) @ z).clip(-_MOST_WHITENED, _MOST_WHITENED)
        return namespace(z).vstack([z, whitened])


def _extended(ascending: Floats, steps: Floats) -> Floats:
    return np.hstack([ascending[:, :1] - steps[:, ::-1], ascending, ascending[:, -1:] + steps])


def _values_beyond(scales: Scales, low: Floats, high: Floats) -> Iterator[tuple[Integers, Floats]]:
    """The columns and values of all cells outside these limits, in units of the scales."""
    points = getattr(scales.points, "tensor", scales.points)  # on a GPU, search them there
    with np.errstate(over="ignore"):
        least, most = beside(points, scales.centre + scales.scale * np.array([low, high]))
    step = (_VALUES_ON_A_GPU if is_tensor(points) else _VALUES_AT_ONCE) // scales.dimension
    for span in spans(len(points), step):
        chunk = points[span]
        cells = nonzero(((chunk < least) | (chunk > most)).ravel())
        if len(cells):
            which = on_host(cells) % scales.dimension
            with np.errstate(over="ignore"):
                far = (on_host(chunk.ravel()[cells]) - scales.centre[which]) / scales.scale[which]
            yield which, far


def _whitening(z: Floats) -> Floats:
    d, n_rows = z.shape
    if d == 1 or n_rows < _ROWS_PER_COLUMN * d:
        return np.empty((0, d))
    variances, vectors = np.linalg.eigh(np.cov(z))
    narrow = np.flatnonzero((variances > _ROUNDING) & (variances < _NARROW))[:_MOST_DIRECTIONS]
    return vectors.T[narrow] / np.sqrt(variances[narrow, None])
