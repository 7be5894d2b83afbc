"""The default method: round the input down to a pool, then swap within the pool."""

from dataclasses import replace

import numpy as np

from fewpoints.arrays import Floats, Integers
from fewpoints.backends import KernelMatrix, kernel_matrix
from fewpoints.thinning.goal import Goal, Plan
from fewpoints.thinning.imbalance import NormEstimator, merged, weights_on
from fewpoints.thinning.rounding import Masses, Rounding
from fewpoints.thinning.swapping import Slots, anneal, best_candidate
from fewpoints.thinning.target import Target

_DETAIL = 64  # of the estimates that choose a start where there are no swaps


def thin_auto(rounding: Rounding, target: Target, goal: Goal, plan: Plan) -> Integers:
    """Ascending row numbers, with no value more often than its share rounded up."""
    points, workers, size = rounding.points, rounding.workers, plan.size
    rounding = replace(rounding, is_final=not plan.swaps)
    pool = rounding.condense(Masses.of(target, size), plan.pool)
    rounded = rounding.condense(pool).entries

    rows, places = merged(pool.rows, np.append(rounded, target.every_kth(size)))
    capacity, starts = target.capacity(rows, size), places.reshape(2, size)
    if (np.bincount(starts[1], minlength=len(rows)) > capacity).any():
        starts = starts[:1]  # every k-th row would waste rows on repeats
    matrix = kernel_matrix(goal.kernel, points, workers, rows, exact=not plan.swaps)
    if not plan.swaps:
        return target.spread(rows[_nearest(matrix, starts, pool.weights)])

    matrix.expect_swaps()
    everyone = np.arange(len(rows))[None]
    if goal.stein is None:  # the same matrix serves, and its rounding errors then cancel
        embedding = matrix.sums(everyone, everyone[:, : len(pool)], pool.weights[None])
    else:
        embedding = goal.embedding(points, rows, pool, workers)[None]
    best = best_candidate(matrix, everyone, embedding, starts[None])
    slots = Slots(matrix, everyone, embedding, best, capacity)
    squared_error = slots.score() + (embedding[0, : len(pool)] * pool.weights).sum()
    chosen = anneal(slots, squared_error, plan.passes(len(pool)), rounding.rng)
    return target.spread(rows[chosen[0]])


def _nearest(matrix: KernelMatrix, starts: Integers, weights: Floats) -> Integers:
    """The start of least estimated MMD to these weights on the first rows."""
    estimate, wanted = NormEstimator(matrix), np.pad(weights, (0, len(matrix) - len(weights)))
    return min(starts, key=lambda start: estimate(weights_on(start, len(matrix)) - wanted, _DETAIL))
