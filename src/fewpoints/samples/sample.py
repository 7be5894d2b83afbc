"""A user's sample: plain rows for the algorithms, and the way back to the user's own type."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fewpoints.arrays import Floats, Integers, Points
from fewpoints.samples.checks import as_points, as_sample_weight

_TYPICAL_ROWS = 4096


@dataclass(frozen=True)
class Sample:
    points: Points  # what the kernel reads
    weights: Floats | None
    rows: Points  # the user's own rows, flat if they came flat
    is_list: bool

    @classmethod
    def of(cls, sample: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        points, is_list = as_points(sample), isinstance(sample, list | tuple)
        is_flat = np.ndim(sample[:1] if isinstance(sample, list | tuple) else sample) == 1
        if sample_weight is not None and np.ndim(sample_weight) == 2:  # chain x draw
            sample_weight = np.ravel(sample_weight)
        weights = as_sample_weight(sample_weight, len(points))
        return cls(points, weights, points[:, 0] if is_flat else points, is_list)

    @cached_property
    def typical_points(self) -> Points:
        """Rows to take scales from: with weights, a systematic resample."""
        if self.weights is None:
            return self.points
        cumulative = np.cumsum(self.weights / self.weights.max())
        marks = (np.arange(_TYPICAL_ROWS) + 0.5) / _TYPICAL_ROWS * cumulative[-1]
        return self.points[np.searchsorted(cumulative, marks)]

    def take(self, indices: Integers) -> Any:
        return self.rows[indices].tolist() if self.is_list else self.rows[indices]
