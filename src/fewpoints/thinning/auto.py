"""The default method: round the input down to a pool, then swap within the pool."""

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, every_kth_row
from fewpoints.backends import KernelMatrix, kernel_matrix
from fewpoints.kernels import Kernel
from fewpoints.thinning.duplicates import Copies
from fewpoints.thinning.imbalance import NormEstimator, merged, weights_on
from fewpoints.thinning.rounding import Masses, Rounding
from fewpoints.thinning.swapping import best_candidate, refine
from fewpoints.workers import Workers

_POOL_PER_ROW, _LEAST_POOL, _MOST_POOL = 24, 3072, 24576
_PASSES = 10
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
    rounding = Rounding(points, split_kernel, delta, workers)
    most = min(max(_POOL_PER_ROW * size, _LEAST_POOL), max(_MOST_POOL, 4 * size))
    pool = rounding.condense(Masses.of(copies, size), most, rng)
    rounded = rounding.condense(pool, 0, rng).entries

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
        chosen = _swap(kernel_matrix(kernel, points, workers, rows), pool.weights, starts, capacity)
    return copies.spread(rows[chosen])


def _swap(matrix: KernelMatrix, target: Floats, starts: Integers, capacity: Integers) -> Integers:
    everyone = np.arange(len(matrix))[None]
    embedding = matrix.sums(everyone, everyone[:, : len(target)], target[None])
    best = best_candidate(matrix, everyone, embedding, starts[None])
    return refine(matrix, everyone, embedding, best, capacity, _PASSES).ravel()
