"""What a coreset is to minimise, and how hard to try."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fewpoints.arrays import Floats, Integers, Points
from fewpoints.backends import kernel_matrix
from fewpoints.kernels import Kernel
from fewpoints.kernels.categories import is_balanced
from fewpoints.thinning.rounding import Masses
from fewpoints.thinning.rulers import spacing
from fewpoints.workers import Workers

_LEAST_POOL, _MOST_POOL, _MOST_POOL_EVER = 3072, 24576, 2**18
_POOL_PER_ROW, _LEAST_POOL_PER_ROW = 24, 4  # beyond which the pool's own error hardly shows
_FEW = 3  # columns; in so few, swaps come so close to the pool that it must be twice as large
_PASSES, _LEAST_PASSES = ((_FEW, 14), (16, 12), (math.inf, 8)), 3  # up to so many columns
# Powers of the effort. Passes shrink again as the pool grows, so time is about proportional to it.
_POOL_GROWTH, _PASS_GROWTH = 0.55, 1.35
_HIGH_EFFORT, _FURTHER_GROWTH = 10, 0.25  # past it, more candidates pay better than more passes
_CHURN, _ALWAYS_WARM = 0.5, 5  # columns; with more, a long search gains most while it is cool
_CHURN_BY_PASSES = (120, 240), (_CHURN, 0.3)
_WIDE, _MOST_WIDE_POOL = 80, 2**14  # beyond so many columns, swaps need a matrix that can be stored
# A small pool loses a few percent at most among thousands of columns, or where no row is near
# another. The work is pairs x columns.
_SMALL_POOL_PER_ROW, _POOL_WORK = 12, 5e10
_SPARSE, _NARROW, _LONG_PER_ROW = 0.72, 32, 32  # spacing; and inputs that are too small to ask
# The sizes up to which every slot is swapped. That takes about a second at either.
_LARGEST_SWAP, _LARGEST_BALANCED_SWAP = 4096, 1024
_SHORT, _MOST_BONUS = 12_000, 1.7  # fewer rows than this get more effort, by up to so much


@dataclass(frozen=True)
class Goal:
    """The squared MMD to the sample under `toward`, plus the squared KSD under `stein`."""

    toward: Kernel | None
    stein: Kernel | None = None

    @property
    def kernel(self) -> Kernel:
        first, *rest = (part for part in (self.toward, self.stein) if part is not None)
        return sum(rest, first)

    @property
    def measure(self) -> Kernel:
        """The kernel that a result is judged by. A tie to the sample only guides the search."""
        return self.stein or self.kernel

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
    largest_swap: int = _LARGEST_SWAP
    most_pool: float = _MOST_POOL_EVER

    @classmethod
    def of(cls, size: int, points: Points, goal: Goal, effort: float) -> Self:
        """The default kernel repays a longer search on short inputs, and little at large sizes."""
        n_rows, d = points.shape
        most_pool = min(_pool_that_pays(size, points, goal) * _growth(effort), _MOST_POOL_EVER)
        if is_balanced(goal.kernel):
            bonus = min(max(_SHORT / n_rows - 1, 0), _MOST_BONUS)
            return cls(size, d, effort + bonus, _LARGEST_BALANCED_SWAP, most_pool)
        return cls(size, d, effort, _LARGEST_SWAP // (1 if d <= _WIDE else 2), most_pool)

    @property
    def pool(self) -> int:
        """The most rows in the pool."""
        return max(
            int(min(self._usual_pool * _growth(self.effort), self.most_pool)),
            _LEAST_POOL_PER_ROW * self.size,
        )

    @property
    def swaps_all(self) -> bool:
        """False if the size is too large for the quadratic cost of swapping every slot."""
        return self.moving == self.size

    @property
    def moving(self) -> int:
        """The slots that are swapped. Past the limit they dwindle, so that no size is a cliff."""
        limit = self.largest_swap * self.effort**0.5
        return min(self.size, math.ceil(limit**2 / self.size))

    @property
    def candidates(self) -> int:
        """The rows that may enter those slots."""
        return self.pool * self.moving // self.size

    def passes(self, pool: int) -> int:
        usual = next(passes for d, passes in _PASSES if self.d <= d)
        share = min(self._usual_pool / pool, max(1 / self.effort, 1))
        share *= (self.moving / self.size) ** 0.5
        return max(round(usual * self.effort**_PASS_GROWTH * share), _LEAST_PASSES)

    def churn(self, passes: int) -> float:
        """The share of the slots that should change in the first pass."""
        return _CHURN if self.d <= _ALWAYS_WARM else float(np.interp(passes, *_CHURN_BY_PASSES))

    @property
    def _usual_pool(self) -> int:
        most = _MOST_WIDE_POOL if self.d > _WIDE else _MOST_POOL
        return min(max(_POOL_PER_ROW * (2 if self.d <= _FEW else 1) * self.size, _LEAST_POOL), most)


def _growth(effort: float) -> float:
    return float(effort**_POOL_GROWTH * max(effort / _HIGH_EFFORT, 1) ** _FURTHER_GROWTH)


def _pool_that_pays(size: int, points: Points, goal: Goal) -> float:
    (n_rows, d), small = points.shape, _SMALL_POOL_PER_ROW * size
    affordable = max(math.sqrt(_POOL_WORK / d), small)
    is_large = d > _NARROW and n_rows > _LONG_PER_ROW * size
    is_plain = goal.stein is None and not is_balanced(goal.kernel)
    if is_large and is_plain and spacing(goal.kernel, points) > _SPARSE:
        return min(affordable, max(small, _LEAST_POOL))
    return affordable
