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
    pool: int  # the most rows in it
    passes: int  # of swaps over the pool; none if the size is too large for their quadratic cost

    @classmethod
    def of(cls, size: int, d: int, effort: float) -> "Plan":
        """Pools and passes share the effort, and both pay best in few dimensions."""
        per_row, passes = (48, 14) if d <= 3 else (24, 12) if d <= 16 else (24, 8)
        usual = min(max(per_row * size, _LEAST_POOL), _MOST_POOL)
        pool = min(usual * effort**0.55, _MOST_POOL_EVER)
        passes = max(round(passes * effort**1.15 * usual / pool), 3)
        swaps = size <= _LARGEST_SWAP * effort**0.5
        return cls(max(int(pool), 4 * size), passes if swaps else 0)
