"""A user's sample: plain rows for the algorithms, and the way back to the user's own type."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fewpoints.arrays import Integers, Points
from fewpoints.samples.checks import as_points


@dataclass(frozen=True)
class Sample:
    points: Points
    is_flat: bool
    is_list: bool

    @classmethod
    def of(cls, sample: ArrayLike) -> Self:
        points, is_list = as_points(sample), isinstance(sample, list | tuple)
        is_flat = (
            np.ndim(sample[0]) == 0 if isinstance(sample, list | tuple) else np.ndim(sample) == 1
        )
        return cls(points, is_flat, is_list)

    def take(self, indices: Integers) -> Any:
        rows = self.points[indices, 0] if self.is_flat else self.points[indices]
        return rows.tolist() if self.is_list else rows
