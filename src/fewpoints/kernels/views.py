"""The views of a row that the default kernel compares, fitted to a sample.

Arrays here are columns x rows, so that arithmetic runs along the long axis however few the columns.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fewpoints.arrays import Floats, Integers, spans
from fewpoints.backends.curves import fit_ranks, interpolate
from fewpoints.devices import beside, is_tensor, namespace, nonzero, on_host
from fewpoints.kernels.scales import Scales
from fewpoints.normal import normal_scores
from fewpoints.workers import Workers

# Past the values that were seen, a score goes on rising at these multiples of the column's scale.
# So the tails keep their order, and a mode too rare to have been seen stays apart.
_BEYOND = np.array([1.0, 10.0, 1e3])
_RISE_BEYOND = np.array([0.7, 1.4, 2.1])
_LARGEST = np.finfo(float).max / 2  # so that the distance between two knots is finite

_ABSURD = 1e4  # fences; a value so far out is a code or a fault, and would hide all the others
_HEADROOM = 1.5  # over the farthest value in the sample; all rows are searched for farther ones
_VALUES_AT_ONCE, _VALUES_ON_A_GPU, _STEPS_PER_TASK = 2**15, 2**27, 64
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

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(np.vstack([p.knots for p in parts]), np.vstack([p.heights for p in parts]))

    def __getitem__(self, columns: slice) -> Self:
        return type(self)(self.knots[columns], self.heights[columns])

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

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """Of parts that have no narrow directions."""
        by_column = np.hstack([part.by_column for part in parts])
        return cls(by_column, np.empty((0, by_column.shape[1])))

    def __getitem__(self, columns: slice) -> Self:
        return type(self)(self.by_column[:, columns], self.whitening[:, columns])

    def __call__(self, columns: Floats) -> Floats:
        mean, sd, low, high = beside(columns, self.by_column)
        xp, z = namespace(columns), columns - mean
        z /= sd
        xp.minimum(xp.maximum(z, low, out=z), high, out=z)  # which is quicker than clip
        if not len(self.whitening):
            return z
        whitened = (beside(z, self.whitening) @ z).clip(-_MOST_WHITENED, _MOST_WHITENED)
        return xp.vstack([z, whitened])


def _extended(ascending: Floats, steps: Floats) -> Floats:
    return np.hstack([ascending[:, :1] - steps[:, ::-1], ascending, ascending[:, -1:] + steps])


def _values_beyond(scales: Scales, low: Floats, high: Floats) -> list[tuple[Integers, Floats]]:
    """The columns and values of all cells outside these limits, in units of the scales."""
    points, d = getattr(scales.points, "tensor", scales.points), scales.dimension
    with np.errstate(over="ignore"):
        limits = (scales.centre + scales.scale * np.array([low, high]))[:, None]
    if is_tensor(points):  # on a GPU, search them there
        step, (least, most), workers = _VALUES_ON_A_GPU // d, beside(points, limits), Workers(1)
    else:  # NumPy compares arrays of one shape much faster than it broadcasts short rows
        step, workers = min(max(_VALUES_AT_ONCE // d, 1), len(points)), Workers.of_this_call()
        least, most = limits.repeat(step, axis=1)

    def search(task: slice) -> tuple[Integers, Floats]:
        found = []
        for span in spans(task.stop - task.start, step):
            chunk = points[task][span]
            cells = nonzero(((chunk < least[: len(chunk)]) | (chunk > most[: len(chunk)])).ravel())
            found.append((on_host(cells % d), on_host(chunk[cells // d, cells % d])))
        which, values = map(np.concatenate, zip(*found, strict=True))
        with np.errstate(over="ignore"):
            return which, (values - scales.centre[which]) / scales.scale[which]

    return workers.map(search, spans(len(points), _STEPS_PER_TASK * step))


def _whitening(z: Floats) -> Floats:
    d, n_rows = z.shape
    if d == 1 or n_rows < _ROWS_PER_COLUMN * d:
        return np.empty((0, d))
    variances, vectors = np.linalg.eigh(np.cov(z))
    narrow = np.flatnonzero((variances > _ROUNDING) & (variances < _NARROW))[:_MOST_DIRECTIONS]
    return vectors.T[narrow] / np.sqrt(variances[narrow, None])
