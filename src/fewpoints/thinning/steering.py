"""Choosing rows where the candidates are not themselves what is wanted.

The new rows must match what the kept rows leave of a target, which may be another sample. Each
candidate gets a chance of being chosen, the chances are rounded to a start, and swaps improve it.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fewpoints.arrays import Floats, Integers, resampled_rows, scattered_rows
from fewpoints.backends import kernel_matrix
from fewpoints.thinning.auto import Aim, Search
from fewpoints.thinning.goal import Goal, Plan
from fewpoints.thinning.rounding import Masses, Rounding
from fewpoints.thinning.tally import Tally, resampled_counts

_FEW_LANDMARKS, _MANY_LANDMARKS = 64, 384  # to find the candidates for swaps, or to do their job
_ROWS_PER_LANDMARK = 16  # from which the curvature is estimated
_RIDGE = 0.1  # of one random row's squared error; what is left unmatched is then less than a row
_JITTER = 1e-5  # of the kernel's height, which hides the rounding of float32
_NEWTON_STEPS, _SETTLED = 25, 0.3  # a step must gain so much log-likelihood for another to follow
_STEP_LENGTHS = 4.0 ** -np.arange(6)
_CERTAIN = 1e-3  # prior chances stay so far from 1, so that a tilt can still move them
_FEW_SLOTS, _MOST_BONUS = 600, 3  # fewer slots than this are cheap, and get more effort
_FINENESS = 1024  # steps in one row, when chances are rounded


@dataclass(frozen=True)
class Offer:
    """The distinct candidates, how often each may still be chosen, and its log-odds each time."""

    rows: Integers
    room: Integers
    odds: Floats
    owed: Integers  # rows that must be added, so that their values reach their floors

    @classmethod
    def of_shares(cls, target: Tally, kept: Integers, size: int) -> Self:
        """Each value as often as its share, rounded up or down, so far as the kept rows allow."""
        rows = target.distinct
        held = np.bincount(target.first[kept], minlength=len(target.first))[rows]
        least, most = ((bound - held).clip(0) for bound in target.bounds(rows, size))
        if least.sum() > size - len(kept):
            least, most = 0 * least, least
        prior = target.counts[rows] * size / target.total - held - least
        return cls._of(rows, most - least, prior, np.repeat(rows, least))

    @classmethod
    def of_copies(cls, supply: Tally, kept: Integers, size: int) -> Self:
        """Each row once, unless there are too few."""
        rows = supply.distinct
        held = np.bincount(supply.first[kept], minlength=len(supply.first))[rows]
        room = (supply.counts[rows] * -(-size // supply.total) - held).clip(0)
        return cls._of(rows, room, room / 2, rows[:0])

    @classmethod
    def _of(cls, rows: Integers, room: Integers, expected: Floats, owed: Integers) -> Self:
        free = room > 0
        chances = (expected[free] / room[free]).clip(max=1 - _CERTAIN)
        return cls(rows[free], room[free], np.log(chances / (1 - chances)), owed)

    def expected(self) -> Floats:
        return self.room * _chances(self.odds)

    def levelled(self, count: float) -> Self:
        """With all odds shifted alike, so that `count` rows are expected."""
        odds = self.odds
        low, high = -odds.max() - 40, -odds.min() + 40
        shift = 0.0
        while low < shift < high or low < (shift := (low + high) / 2) < high:
            chances = _chances(odds + shift)
            surplus = float(self.room @ chances) - count
            if abs(surplus) < 1e-7:
                break
            low, high = (low, shift) if surplus > 0 else (shift, high)
            shift -= surplus / max(float(self.room @ (chances * (1 - chances))), 1e-300)
        return replace(self, odds=odds + shift)


def thin_steered(
    rounding: Rounding, offer: Offer, target: Tally, kept: Integers, goal: Goal, whole: Plan
) -> tuple[Integers, Integers]:
    """The values to add to the kept rows, and the candidates that they were chosen among."""
    held = np.append(kept, offer.owed)
    plan = replace(whole, size=whole.size - len(held))
    if not plan.size:
        return offer.owed, offer.rows[scattered_rows(len(offer.rows), whole.pool)]
    plan = replace(plan, effort=plan.effort * min(max(_FEW_SLOTS / plan.size, 1), _MOST_BONUS))
    rounding = replace(rounding, is_final=not plan.swaps_all)
    aim = Aim(rounding.pool(target, whole.size, whole.pool), held)
    is_own_target = target.counts[offer.rows].all()
    if not plan.swaps_all or not (is_own_target or len(offer.rows) <= plan.pool):
        offer = _tilted(offer, aim, rounding, goal, plan)
    # Swaps can mend a loose start, and gain from having many rows to choose from.
    count = min(plan.pool, int(offer.room.sum())) / 2 if plan.swaps_all else 0
    expected = offer.levelled(max(count, plan.size)).expected()
    counts = resampled_counts(expected, plan.size, _FINENESS, rounding.rng)
    masses = Masses(offer.rows, counts, _FINENESS, 1)[np.flatnonzero(counts)]
    pool = rounding.condense(masses, plan.pool)
    pool = pool[np.argsort(pool.rows)]
    start = np.searchsorted(pool.rows, rounding.condense(pool).entries)
    most = offer.room[np.searchsorted(offer.rows, pool.rows)]
    search = Search(rounding, goal, plan, pool, pool.rows, 0 * most, most, aim)
    return np.append(offer.owed, pool.rows[search.swap_some(start[None])]), pool.rows


def _tilted(offer: Offer, aim: Aim, rounding: Rounding, goal: Goal, plan: Plan) -> Offer:
    """The least change in the odds under which the expected rows match the aim at some landmarks.

    That is the dual of a maximum-entropy problem: a logistic fit, which Newton's method solves.
    """
    count = _FEW_LANDMARKS if plan.swaps_all else _MANY_LANDMARKS
    landmarks = np.union1d(
        aim.target.rows[resampled_rows(aim.target.weights, count)],
        aim.kept[scattered_rows(len(aim.kept), count // 4)],
    )
    points, workers = rounding.points, rounding.workers
    matrix = kernel_matrix(goal.kernel, points, workers, np.append(offer.rows, landmarks))
    rows, marks = np.split(np.arange(len(matrix)), [len(offer.rows)])
    gram = matrix.block(marks, marks)
    variance = gram.diagonal().mean() - gram.mean() + _JITTER * gram.diagonal().mean()
    ridge = _RIDGE * variance * (gram + _JITTER * gram.diagonal().mean() * np.eye(len(gram)))
    wanted = aim.wanted(points, landmarks, goal, plan.size, workers)
    offer, heights = offer.levelled(plan.size), np.zeros(len(marks))

    for _ in workers.track(range(_NEWTON_STEPS), _NEWTON_STEPS, "Weighing the candidates"):
        expected = offer.expected()
        spread = expected * _chances(-offer.odds) + 1e-9 / len(rows)
        values = matrix.block(resampled_rows(spread, _ROWS_PER_LANDMARK * len(marks)), marks)
        centre = values.mean(axis=0)
        curvature = (values - centre).T @ (values - centre) * (spread.sum() / len(values))
        missing = wanted - ridge @ heights
        slope = missing - matrix.sums(marks[None], rows[None], expected[None])[0]
        step = np.linalg.lstsq(curvature + ridge, slope)[0]
        if step @ slope < _SETTLED:
            break
        change = matrix.sums(rows[None], marks[None], step[None])[0] - centre @ step
        pull, before = step @ (missing - plan.size * centre), np.logaddexp(0, offer.odds)
        for length in _STEP_LENGTHS:
            rise = offer.room @ (np.logaddexp(0, offer.odds + length * change) - before)
            if rise + length**2 / 2 * step @ ridge @ step < length * pull:
                break
        else:
            break
        heights += length * step
        offer = replace(offer, odds=offer.odds + length * change).levelled(plan.size)
    return offer


def _chances(odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-odds.clip(-700)))
