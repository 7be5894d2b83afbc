"""What a coreset is to minimise, and how hard to try."""

from dataclasses import dataclass

import numpy as np

from fewpoints.arrays import Floats, Integers, Points
from fewpoints.backends import kernel_matrix
from fewpoints.kernels import Kernel
from fewpoints.thinning.rounding import Masses
from fewpoints.workers import Workers

_LEAST_POOL, _MOST_POOL, _MOST_POOL_EVER = 3072, 24576, 2**18
_LARGEST_SWAP = 4096
_WIDE, _MOST_WIDE_POOL = 80, 2**14  # beyond so many columns, swaps need a matrix that can be stored


@dataclass(frozen=True)
class Goal:
    """The squared MMD to the sample under `toward`, plus the squared KSD under `stein`."""

    toward: Kernel | None
    stein: Kernel | None = None

    @property
    def kernel(self) -> Kernel:
        first, *rest = (part for part in (self.toward, self.stein) if part is not None)
        return sum(rest, first)

    def embedding(
        self,
        points: Points,
        rows: Integers,
        target: Masses,
        workers: Workers,
        *,
        exact: bool = False,
    ) -> Floats:
        """The mean of `kernel` between each row and the target. A Stein kernel adds nothing."""
        if self.toward is None:
            return np.zeros(len(rows))
        matrix = kernel_matrix(
            self.toward, points, workers, np.append(rows, target.rows), exact=exact
        )
        places = np.arange(len(matrix))[None]
        return matrix.sums(places[:, : len(rows)], places[:, len(rows) :], target.weights[None])[0]


@dataclass(frozen=True)
class Plan:
    """How the pool and the passes share the effort. Both pay best in few dimensions."""

    size: int
    d: int
    effort: float

    @property
    def pool(self) -> int:
        """The most rows in the pool."""
        return max(int(min(self._usual_pool * self.effort**0.55, _MOST_POOL_EVER)), 4 * self.size)

    @property
    def swaps(self) -> bool:
        """False if the size is too large for their quadratic cost."""
        return self.size <= _LARGEST_SWAP / (2 if self.d > _WIDE else 1) * self.effort**0.5

    def passes(self, pool: int) -> int:
        usual = 14 if self.d <= 3 else 12 if self.d <= 16 else 8
        return max(round(usual * self.effort**1.2 * min(self._usual_pool / pool, 1)), 3)

    @property
    def _usual_pool(self) -> int:
        most = _MOST_WIDE_POOL if self.d > _WIDE else _MOST_POOL
        return min(max((48 if self.d <= 3 else 24) * self.size, _LEAST_POOL), most)
