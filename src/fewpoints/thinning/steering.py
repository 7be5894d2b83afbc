"""Choosing rows where the candidates are not themselves what is wanted.

The new rows must match what the kept rows leave of a target, which may be another sample. Each
candidate gets a chance of being chosen, the chances are rounded to a start, and swaps improve it.
"""

from dataclasses import replace

import numpy as np

from fewpoints.arrays import Floats, Integers, resampled_rows, scattered_rows
from fewpoints.backends import KernelMatrix, kernel_matrix
from fewpoints.thinning.auto import Aim, Search
from fewpoints.thinning.goal import Goal, Plan
from fewpoints.thinning.offers import FINENESS, Offer, drawn
from fewpoints.thinning.rounding import Masses, Rounding
from fewpoints.thinning.tally import Tally

_FEW_LANDMARKS, _MANY_LANDMARKS = 64, 384  # to find the candidates for swaps, or to do their job
_ROWS_PER_LANDMARK = 16  # from which the curvature is estimated
_RIDGE = 0.1  # of one random row's squared error; what is left unmatched is then less than a row
_JITTER = 1e-5  # of the kernel's height, which hides the rounding of float32
_NEWTON_STEPS, _SETTLED = 25, 0.3  # a step must gain so much log-likelihood for another to follow
_STEP_LENGTHS = 4.0 ** -np.arange(6)
_FEW_SLOTS, _MOST_BONUS = 600, 3  # fewer slots than this are cheap, and get more effort
_ROWS_PER_BLOCK = 2**15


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
    expected = offer.levelled(max(count, plan.size), rounding.workers).expected(rounding.workers)
    places, counts = drawn(expected, plan.size, rounding.rng)
    pool = rounding.condense(Masses(offer.rows[places], counts, FINENESS, 1), plan.pool)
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
    offer, heights = offer.levelled(plan.size, workers), np.zeros(len(marks))

    for _ in workers.track(range(_NEWTON_STEPS), _NEWTON_STEPS, "Weighing the candidates"):
        expected = offer.expected(workers)
        spread = expected * (1 - expected / offer.room) + 1e-9 / len(rows)
        values = matrix.block(resampled_rows(spread, _ROWS_PER_LANDMARK * len(marks)), marks)
        centre = values.mean(axis=0)
        curvature = (values - centre).T @ (values - centre) * (spread.sum() / len(values))
        missing = wanted - ridge @ heights
        slope = missing - _sums_at(matrix, marks, expected)
        step = np.linalg.lstsq(curvature + ridge, slope)[0]
        if step @ slope < _SETTLED:
            break
        change = matrix.sums(rows[None], marks[None], step[None])[0] - centre @ step
        pull = step @ (missing - plan.size * centre)
        for length in _STEP_LENGTHS:
            rise = offer.rise(length * change, workers)
            if rise + length**2 / 2 * step @ ridge @ step < length * pull:
                break
        else:
            break
        heights += length * step
        offer = replace(offer, odds=offer.odds + length * change).levelled(plan.size, workers)
    return offer


def _sums_at(matrix: KernelMatrix, marks: Integers, weights: Floats) -> Floats:
    """Over the matrix's first rows, in blocks, since so few landmarks would make one task."""
    n_blocks = -(-len(weights) // _ROWS_PER_BLOCK)
    padded = np.pad(weights, (0, -len(weights) % n_blocks)).reshape(n_blocks, -1)
    sources = np.arange(padded.size).reshape(padded.shape)
    sources.flat[len(weights) :] = 0
    return matrix.sums(np.tile(marks, (n_blocks, 1)), sources, padded).sum(axis=0)
