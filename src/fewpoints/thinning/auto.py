"""The default method: round the input down to a pool, then swap within the pool."""

from dataclasses import replace

import numpy as np

from fewpoints.arrays import Floats, Integers
from fewpoints.backends import KernelMatrix, kernel_matrix
from fewpoints.kernels import Kernel
from fewpoints.thinning.imbalance import NormEstimator, merged, weights_on
from fewpoints.thinning.rounding import Masses, Rounding
from fewpoints.thinning.swapping import Slots, anneal, best_candidate
from fewpoints.thinning.target import Target

_LEAST_POOL, _MOST_POOL = 3072, 24576
# Swapping is quadratic in the size. Beyond this, rounding alone gives the answer.
_LARGEST_SWAP = 4096


def thin_auto(rounding: Rounding, target: Target, size: int, kernel: Kernel) -> Integers:
    """Ascending row numbers, with no value more often than its share rounded up."""
    points, workers = rounding.points, rounding.workers
    rounding = replace(rounding, is_final=size > _LARGEST_SWAP)
    most, passes = _plan(size, points.shape[1])
    pool = rounding.condense(Masses.of(target, size), most)
    rounded = rounding.condense(pool).entries

    rows, places = merged(pool.rows, np.append(rounded, target.every_kth(size)))
    capacity, starts = target.capacity(rows, size), places.reshape(2, size)
    if (np.bincount(starts[1], minlength=len(rows)) > capacity).any():
        starts = starts[:1]  # every k-th row would waste rows on repeats

    matrix = kernel_matrix(kernel, points, workers, rows, exact=rounding.is_final)
    if rounding.is_final:
        estimate = NormEstimator(matrix, 64)
        wanted = weights_on(np.arange(len(pool)), len(rows), pool.weights)
        chosen = min(starts, key=lambda start: estimate(weights_on(start, len(rows)) - wanted))
    else:
        chosen = _swap(matrix, pool.weights, starts, capacity, passes, rounding.rng)
    return target.spread(rows[chosen])


def _plan(size: int, d: int) -> tuple[int, int]:
    """The most rows in the pool, and the passes over it. Both pay best in few dimensions."""
    per_row, passes = (48, 10) if d <= 3 else (24, 12) if d <= 16 else (24, 8)
    return min(max(per_row * size, _LEAST_POOL), max(_MOST_POOL, 4 * size)), passes


def _swap(
    matrix: KernelMatrix,
    wanted: Floats,
    starts: Integers,
    capacity: Integers,
    passes: int,
    rng: np.random.Generator,
) -> Integers:
    """Anneal from the best start toward the `wanted` weights on the matrix's leading rows."""
    everyone = np.arange(len(matrix))[None]
    embedding = matrix.sums(everyone, everyone[:, : len(wanted)], wanted[None])
    best = best_candidate(matrix, everyone, embedding, starts[None])
    slots = Slots(matrix, everyone, embedding, best, capacity)
    squared_error = slots.score() + (embedding[0, : len(wanted)] * wanted).sum()
    return anneal(slots, len(matrix), squared_error, passes, rng).ravel()
