"""Greedy Stein thinning, and Stein kernel thinning (Li, Dwivedi and Mackey, 2024)."""

import numpy as np

from fewpoints.arrays import Integers, Points
from fewpoints.backends import kernel_basis, kernel_matrix
from fewpoints.kernels import Kernel
from fewpoints.limits import require_quadratic_time
from fewpoints.thinning.halving import split
from fewpoints.thinning.swapping import Slots, best_candidate
from fewpoints.workers import Workers


def stein_thinning(joined: Points, size: int, kernel: Kernel, workers: Workers) -> Integers:
    """Add the row that most lowers the KSD, `size` times. Rows may repeat."""
    cost = kernel_matrix(kernel, joined, workers, exact=True).diagonal(np.arange(len(joined))) / 2
    basis, chosen = kernel_basis(kernel, joined, workers, exact=True), np.empty(size, np.int64)
    for slot in workers.track(range(size), size, "Stein thinning"):
        row = chosen[slot] = cost.argmin()
        cost += basis.gram(joined[row : row + 1], workers)[0]
    return chosen


def stein_kernel_thinning(
    joined: Points,
    size: int,
    kernel: Kernel,
    delta: float,
    workers: Workers,
    rng: np.random.Generator,
) -> Integers:
    """Split a long Stein thinning, then refine its best candidate and a short one by KT-SWAP."""
    require_quadratic_time(len(joined), "Stein kernel thinning", 'use method="auto"')
    levels = (-(-len(joined) // size) - 1).bit_length()
    greedy = stein_thinning(joined, size << levels, kernel, workers)
    matrix, debiased = kernel_matrix(kernel, joined, workers), np.sort(greedy)
    candidates = debiased[split(matrix, debiased[None], levels, delta, rng)]
    everyone, zero = np.arange(len(joined))[None], np.zeros((1, len(joined)))
    starts = best_candidate(matrix, everyone, zero, candidates)[0], greedy[None, :size]
    refined = [Slots(matrix, everyone, zero, start, capacity=size) for start in starts]
    for slots in refined:
        slots.sweep()
    return min(refined, key=Slots.score).places[0]
