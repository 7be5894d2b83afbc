"""The default method: round the input down to a pool, then swap within the pool."""

from dataclasses import replace

import numpy as np

from fewpoints.arrays import Integers
from fewpoints.backends import kernel_matrix
from fewpoints.thinning.goal import Goal, Plan
from fewpoints.thinning.imbalance import NormEstimator, merged, weights_on
from fewpoints.thinning.rounding import Masses, Rounding
from fewpoints.thinning.swapping import Slots, anneal, best_candidate
from fewpoints.thinning.target import Target


def thin_auto(
    rounding: Rounding, target: Target, size: int, goal: Goal, effort: float = 1.0
) -> Integers:
    """Ascending row numbers, with no value more often than its share rounded up."""
    points, workers = rounding.points, rounding.workers
    plan = Plan(size, points.shape[1], effort)
    if not plan.swaps:
        rounding = replace(rounding, is_final=True)
    elif goal.stein is not None and goal.toward is not None:
        rounding = replace(rounding, kernel=goal.toward)  # enough for candidates, and cheaper
    pool = rounding.condense(Masses.of(target, size), plan.pool)
    rounded = rounding.condense(pool).entries

    rows, places = merged(pool.rows, np.append(rounded, target.every_kth(size)))
    capacity, starts = target.capacity(rows, size), places.reshape(2, size)
    if (np.bincount(starts[1], minlength=len(rows)) > capacity).any():
        starts = starts[:1]  # every k-th row would waste rows on repeats
    matrix = kernel_matrix(goal.kernel, points, workers, rows, exact=not plan.swaps)
    wanted = weights_on(np.arange(len(pool)), len(rows), pool.weights)

    if not plan.swaps:
        estimate = NormEstimator(matrix, 64)
        chosen = min(starts, key=lambda start: estimate(weights_on(start, len(rows)) - wanted))
        return target.spread(rows[chosen])

    everyone = np.arange(len(rows))[None]
    if goal.stein is None:  # the same matrix serves, and its rounding errors then cancel
        embedding = matrix.sums(everyone, everyone[:, : len(pool)], pool.weights[None])
    else:
        embedding = goal.embedding(points, rows, pool, workers)[None]
    best = best_candidate(matrix, everyone, embedding, starts[None])
    slots = Slots(matrix, everyone, embedding, best, capacity)
    squared_error = slots.score() + (embedding * wanted).sum()
    return target.spread(
        rows[anneal(slots, squared_error, plan.passes(len(pool)), rounding.rng)[0]]
    )
