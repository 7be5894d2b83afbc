"""What a sample says about its own units: robust centres, scales and a typical distance."""

import copy
from collections.abc import Callable
from functools import cached_property
from typing import Self

import numpy as np

from fewpoints.arrays import Floats, Points, float_chunks, scattered_rows, take_rows

_ROWS_FOR_SCALES = 1024
_PARTNERS = 4  # distances measured from each of those rows
_FENCE = 30  # times a column's 90th-percentile deviation; about 50 sd for a normal column


class Scales:
    """Estimates from a fixed scatter of rows, so they are cheap and never depend on a seed."""

    def __init__(self, points: Points, stretch: float = 1.0) -> None:
        self.points = points
        self.stretch = stretch  # of the bandwidths that are taken from these scales

    def stretched(self, stretch: float) -> Self:
        other = copy.copy(self)
        other.stretch = stretch
        return other

    def extended(self, append: Callable[[Floats], Floats]) -> "Scales":
        """The scales of rows to which `append` has added columns."""
        wider = Scales(append(self._sample), self.stretch)
        wider.fence[: self.dimension] = self.fence  # for which all the rows may have been read
        return wider

    @property
    def dimension(self) -> int:
        return int(self.points.shape[1])

    @cached_property
    def _sample(self) -> Floats:
        rows = scattered_rows(len(self.points), _ROWS_FOR_SCALES)
        return np.asfortranarray(take_rows(self.points, rows), np.float64)

    @cached_property
    def centre(self) -> Floats:
        """Each column's median."""
        return np.sort(self._sample, axis=0)[len(self._sample) // 2].copy()

    @cached_property
    def fence(self) -> Floats:
        """How far from its centre a value must be to count as an outlier; 0 if constant."""
        deviations = np.sort(np.abs(self._sample - self.centre), axis=0)
        # Ties at the centre are passed over, or every rare category would be an outlier.
        moving = np.count_nonzero(deviations, axis=0)
        rank = len(deviations) - moving + 9 * (moving - 1) // 10
        typical: Floats = deviations[rank, np.arange(self.dimension)]
        still = np.flatnonzero(moving == 0)
        if len(still):  # what the sample missed may still be there
            for _, chunk in float_chunks(self.points):
                seen = np.abs(chunk[:, still] - self.centre[still]).max(axis=0)
                typical[still] = np.maximum(typical[still], seen)
        return _FENCE * typical.clip(max=np.finfo(float).max / (4 * _FENCE))

    @cached_property
    def _inliers(self) -> Floats:
        """The sample in units of the fence, where squaring cannot overflow, less its outliers."""
        scaled = (self._sample - self.centre) / np.where(self.fence > 0, self.fence, 1)
        return np.where(np.abs(scaled) <= 1, scaled, 0)

    @cached_property
    def scale(self) -> Floats:
        """Each column's standard deviation without its outliers; 1 if it is constant."""
        spread = self._inliers.std(axis=0)
        return np.where(self.fence > 0, self.fence * np.where(spread > 0, spread, 1 / _FENCE), 1)

    @cached_property
    def standardised(self) -> Floats:
        """The sample, centred and scaled, with its outliers at zero."""
        return self._inliers * (self.fence / self.scale)

    @cached_property
    def median_distance(self) -> float:
        return median_distance(self.standardised)


def median_distance(rows: Floats) -> float:
    """The median distance between unequal rows, from a few partners for each."""
    shuffled = rows[np.random.default_rng(0).permutation(len(rows))]
    gaps = (shuffled - np.roll(shuffled, lag, axis=0) for lag in range(1, _PARTNERS + 1))
    squares = np.concatenate([np.einsum("ij,ij->i", gap, gap) for gap in gaps])
    squares = np.sort(squares[squares > 0])
    return float(np.sqrt(squares[len(squares) // 2])) if len(squares) else 1.0
