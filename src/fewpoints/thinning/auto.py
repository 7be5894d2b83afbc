"""The default method: round the input down to a pool, then swap within the pool."""

from dataclasses import dataclass, replace

import numpy as np

from fewpoints.arrays import Floats, Integers, Points
from fewpoints.backends import KernelMatrix, kernel_matrix
from fewpoints.thinning.goal import Goal, Plan
from fewpoints.thinning.imbalance import NormEstimator, merged, weights_on
from fewpoints.thinning.rounding import Masses, Rounding
from fewpoints.thinning.swapping import Slots, anneal, best_candidate
from fewpoints.thinning.tally import Tally, copies_before
from fewpoints.workers import Workers

_DETAIL = 64  # of the estimates that choose among starts too large to be measured


def thin_auto(rounding: Rounding, target: Tally, goal: Goal, plan: Plan) -> Integers:
    """Ascending row numbers, with each value as often as its share, rounded up or down."""
    size = plan.size
    rounding = replace(rounding, is_final=not plan.swaps_all)
    pool = rounding.pool(target, size, plan.pool)
    rows, every_kth = merged(pool.rows, target.every_kth(size))
    least, most = target.bounds(rows, size)
    # Ordinary thinning is a second start, unless it would waste rows on repeats, or lose some.
    counts = np.bincount(every_kth, minlength=len(rows))
    others = [every_kth] * bool(((least <= counts) & (counts <= most)).all())
    search = Search(rounding, goal, plan, pool, rows, least, most, Aim(pool, rows[:0]))
    if plan.swaps_all:
        return target.spread(rows[search.swap_all(others)])
    _, start = merged(rows, rounding.condense(pool).entries)
    return target.spread(rows[search.swap_some(np.array([start, *others]))])


@dataclass(frozen=True)
class Aim:
    """What new rows must add to the kept ones, for all of them together to match the target."""

    target: Masses
    kept: Integers

    def wanted(
        self, points: Points, rows: Integers, goal: Goal, count: int, workers: Workers
    ) -> Floats:
        """What the kernels of `count` new rows should sum to, at each of `rows`."""
        wanted = (count + len(self.kept)) * goal.embedding(points, rows, self.target, workers)
        if not len(self.kept):
            return wanted
        held = Masses(self.kept, np.ones_like(self.kept), unit=1, step=1)
        return wanted - len(held) * Goal(goal.kernel).embedding(points, rows, held, workers)


@dataclass(frozen=True)
class Search:
    """Lowers a coreset's error against its aim. A coreset is given as places in `rows`."""

    rounding: Rounding
    goal: Goal
    plan: Plan
    pool: Masses
    rows: Integers  # the pool's, and then any others that a start holds
    least: Integers  # how often each must appear
    most: Integers  # and how often it may
    aim: Aim

    def swap_all(self, others: list[Integers]) -> Integers:
        """Round the pool, and improve the best of that and other starts by swapping every slot.

        The aim must be the pool itself.
        """
        pool, everyone = self.pool, np.arange(len(self.rows))[None]
        matrix = self._matrix(self.rows)
        starts = np.array([self._rounded(matrix), *others])
        matrix.expect_swaps(starts[0], self.plan.passes(len(self.rows)))
        if self.goal.stein is None:  # the same matrix serves, and its rounding errors then cancel
            embedding = matrix.sums(everyone, everyone[:, : len(pool)], pool.weights[None])[0]
        else:
            points, workers = self.rounding.points, self.rounding.workers
            embedding = self.goal.embedding(points, self.rows, pool, workers)
        (start,), (score,) = best_candidate(matrix, everyone, embedding[None], starts[None])
        squared_error = score + embedding[: len(pool)] @ pool.weights

        staying, moving = self._split(start, len(start))
        wanted = len(start) * embedding
        if len(staying):
            wanted -= matrix.sums(everyone, staying[None], 1.0)[0]
        return self._anneal(matrix, everyone[0], wanted, staying, moving, squared_error)

    def swap_some(self, starts: Integers) -> Integers:
        """The same for a random part of the slots and rows, which makes up for the rest's error."""
        start, squared_error = self._nearest(starts)
        staying, moving = self._split(start, self.plan.moving)
        count = min(self.plan.candidates, len(self.rows))
        candidates = np.union1d(moving, self.rounding.rng.choice(len(self.rows), count, False))
        rows = self.rows[candidates]
        aim = replace(self.aim, kept=np.append(self.aim.kept, self.rows[staying]))
        points, workers = self.rounding.points, self.rounding.workers
        wanted = aim.wanted(points, rows, self.goal, len(moving), workers)
        matrix = self._matrix(rows)
        matrix.expect_swaps(np.searchsorted(candidates, moving), self.plan.passes(len(rows)))
        return self._anneal(matrix, candidates, wanted, staying, moving, squared_error)

    def _rounded(self, matrix: KernelMatrix) -> Integers:
        """A start from the pool. The swaps' matrix serves, if it is of the kernel that halves."""
        rounding, pool = replace(self.rounding, is_rough=True), self.pool
        if rounding.kernel is not self.goal.kernel:
            return merged(self.rows, rounding.condense(pool).entries)[1]
        mass = np.append(pool.mass, np.zeros(len(matrix) - len(pool), np.int64))
        return rounding.condense_on(
            matrix, replace(pool, rows=np.arange(len(mass)), mass=mass)
        ).entries

    def _split(self, start: Integers, most_moving: int) -> tuple[Integers, Integers]:
        """The slots that stay and those that may move. A value's floor always stays."""
        start = np.sort(start)
        free = np.flatnonzero(copies_before(start) >= self.least[start])
        free = self.rounding.rng.permutation(free)[:most_moving]
        return np.delete(start, free), start[free]

    def _anneal(
        self,
        matrix: KernelMatrix,
        candidates: Integers,
        wanted: Floats,
        staying: Integers,
        moving: Integers,
        squared_error: float,
    ) -> Integers:
        """`matrix` is the candidates'. At each, the moving rows' kernels should sum to `wanted`."""
        if not len(moving):
            return staying
        room = (self.most - np.bincount(staying, minlength=len(self.rows)))[candidates]
        everyone, places = np.arange(len(candidates)), np.searchsorted(candidates, moving)
        slots = Slots(matrix, everyone[None], wanted[None] / len(moving), places[None], room)
        passes = self.plan.passes(len(candidates))
        error, churn = self.plan.size * squared_error, self.plan.churn(passes)
        chosen = anneal(slots, error, passes, churn, self.rounding.rng)
        return np.append(staying, candidates[chosen[0]])

    def _nearest(self, starts: Integers) -> tuple[Integers, float]:
        """The start of least estimated error, and that error's square."""
        estimate = NormEstimator(self._matrix(self.rows, exact=True))
        wanted = np.pad(self.pool.weights, (0, len(self.rows) - len(self.pool)))
        squares = [estimate(weights_on(start, len(wanted)) - wanted, _DETAIL) for start in starts]
        return starts[np.argmin(squares)], min(squares)

    def _matrix(self, rows: Integers, exact: bool = False) -> KernelMatrix:
        points, workers = self.rounding.points, self.rounding.workers
        return kernel_matrix(self.goal.kernel, points, workers, rows, exact=exact)
