"""A user's sample: plain rows for the algorithms, and the way back to the user's own type."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fewpoints.arrays import Floats, Integers, Points, resampled_rows
from fewpoints.devices import is_tensor
from fewpoints.samples.checks import as_points, as_sample_weight
from fewpoints.samples.tensors import tensor_points, tensor_rows

_TYPICAL_ROWS = 4096


@dataclass(frozen=True)
class Sample:
    points: Points  # what the kernel reads
    weights: Floats | None
    rows: Any  # the user's own rows, flat if they came flat
    is_list: bool

    @classmethod
    def of(cls, sample: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        is_list = isinstance(sample, list | tuple)
        if is_tensor(sample):
            points, rows = tensor_points(sample), tensor_rows(sample)
        else:
            points = as_points(sample)
            is_flat = np.ndim(sample[:1] if isinstance(sample, list | tuple) else sample) == 1
            rows = points[:, 0] if is_flat else points
        if sample_weight is not None and np.ndim(sample_weight) == 2:  # chain x draw
            sample_weight = np.ravel(sample_weight)
        weights = as_sample_weight(sample_weight, len(points))
        return cls(points, weights, rows, is_list)

    @cached_property
    def typical_points(self) -> Points:
        """Rows to take scales from: with weights, a systematic resample."""
        if self.weights is None:
            return self.points
        return self.points[resampled_rows(self.weights, _TYPICAL_ROWS)]

    def take(self, indices: Integers) -> Any:
        return self.rows[indices].tolist() if self.is_list else self.rows[indices]
