"""The default method: round the input down to a pool, then swap within the pool."""

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, every_kth_row
from fewpoints.backends import KernelMatrix, kernel_matrix
from fewpoints.kernels import Kernel
from fewpoints.thinning.duplicates import Copies
from fewpoints.thinning.imbalance import NormEstimator, merged, weights_on
from fewpoints.thinning.rounding import Masses, Rounding
from fewpoints.thinning.swapping import Slots, anneal, best_candidate
from fewpoints.workers import Workers

_LEAST_POOL, _MOST_POOL = 3072, 24576
# Swapping is quadratic in the size. Beyond this, rounding alone gives the answer.
_LARGEST_SWAP = 4096


def thin_auto(
    points: Points,
    size: int,
    kernel: Kernel,
    split_kernel: Kernel,
    delta: float,
    workers: Workers,
    rng: np.random.Generator,
) -> Integers:
    """Ascending, distinct row numbers, with no value more often than its share rounded up."""
    copies = Copies.find(points, workers)
    rounding = Rounding(points, split_kernel, delta, workers, rng, is_final=size > _LARGEST_SWAP)
    most, passes = _plan(size, points.shape[1])
    pool = rounding.condense(Masses.of(copies, size), most)
    rounded = rounding.condense(pool).entries

    ordinary = copies.first[every_kth_row(len(points), size)]
    rows, places = merged(pool.rows, np.append(rounded, ordinary))
    capacity = -(-copies.counts[rows] * size // len(points))
    starts = places.reshape(2, size)
    if (np.bincount(starts[1], minlength=len(rows)) > capacity).any():
        starts = starts[:1]  # every k-th row would waste rows on repeats

    if size > _LARGEST_SWAP:
        estimate = NormEstimator(kernel_matrix(kernel, points, workers, rows, exact=True), 64)
        target = weights_on(np.arange(len(pool)), len(rows), pool.weights)
        chosen = min(starts, key=lambda start: estimate(weights_on(start, len(rows)) - target))
    else:
        chosen = _swap(
            kernel_matrix(kernel, points, workers, rows),
            pool.weights,
            starts,
            capacity,
            passes,
            rng,
        )
    return copies.spread(rows[chosen])


def _plan(size: int, d: int) -> tuple[int, int]:
    """The most rows in the pool, and the passes over it. Both pay best in few dimensions."""
    per_row, passes = (48, 10) if d <= 3 else (24, 12) if d <= 16 else (24, 8)
    return min(max(per_row * size, _LEAST_POOL), max(_MOST_POOL, 4 * size)), passes


def _swap(
    matrix: KernelMatrix,
    target: Floats,
    starts: Integers,
    capacity: Integers,
    passes: int,
    rng: np.random.Generator,
) -> Integers:
    everyone = np.arange(len(matrix))[None]
    embedding = matrix.sums(everyone, everyone[:, : len(target)], target[None])
    best = best_candidate(matrix, everyone, embedding, starts[None])
    slots = Slots(matrix, everyone, embedding, best, capacity)
    squared_error = slots.score() + (embedding[0, : len(target)] * target).sum()
    return anneal(slots, len(matrix), squared_error, passes, rng).ravel()
