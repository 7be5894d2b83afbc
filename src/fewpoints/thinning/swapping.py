"""KT-SWAP (Dwivedi and Mackey, 2024), on batches of blocks."""

import numpy as np

from fewpoints.arrays import Floats, Integers
from fewpoints.backends import KernelMatrix


def best_candidate(
    matrix: KernelMatrix, pools: Integers, embedding: Floats, candidates: Integers
) -> Integers:
    """Each block's candidate of least MMD to its target, whose mean `embedding` is given.

    Candidates are places in the pool, as blocks x candidates x size.
    """
    n_blocks, _, size = candidates.shape
    block = np.arange(n_blocks)[:, None, None]
    rows = pools[block, candidates].reshape(-1, size)
    own = matrix.sums(rows, rows, 1 / size).reshape(candidates.shape)
    scores = (own - 2 * embedding[block, candidates]).sum(axis=2)
    return candidates[np.arange(n_blocks), scores.argmin(axis=1)]


def refine(
    matrix: KernelMatrix,
    pools: Integers,
    embedding: Floats,
    slots: Integers,
    capacity: Integers | int,
    passes: int = 1,
) -> Integers:
    """Replace each slot in turn by the row of the pool that most lowers the MMD.

    No row enters more slots than its `capacity`. Passes stop early once nothing changes.
    """
    slots, size = np.array(slots, np.int64, order="C"), slots.shape[1]
    places = slots + pools.shape[1] * np.arange(len(pools))[:, None]
    room = capacity - np.bincount(places.ravel(), minlength=pools.size).reshape(pools.shape)
    held = matrix.sums(pools, np.take_along_axis(pools, slots, axis=1), 1.0)
    cost = matrix.diagonal(pools) / 2 + held - size * embedding
    for _ in range(passes):
        if not matrix.swap(pools, slots, cost, room):
            break
    return slots


def swap(
    matrix: KernelMatrix,
    pools: Integers,
    candidates: Integers,
    *,
    distinct: bool,
    weights: Floats | None = None,
) -> Integers:
    """KT-SWAP: the best of the candidates and the baseline, refined by one pass."""
    (n_blocks, length), size = pools.shape, candidates.shape[2]
    embedding = matrix.sums(pools, pools, 1 / length if weights is None else weights)
    from_the_end = length - 1 - length // size * np.arange(size)[::-1]
    baseline = np.broadcast_to(from_the_end, (n_blocks, 1, size))
    best = best_candidate(matrix, pools, embedding, np.hstack([baseline, candidates]))
    return refine(matrix, pools, embedding, best, capacity=1 if distinct else size)
