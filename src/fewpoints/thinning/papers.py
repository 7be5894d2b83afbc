"""Kernel thinning, Compress and Compress++ as published, widened to any n and size."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self, TypeAlias

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, every_kth_row
from fewpoints.backends import KernelMatrix, kernel_matrix
from fewpoints.kernels import Kernel
from fewpoints.limits import require_quadratic_time
from fewpoints.thinning.halving import split
from fewpoints.thinning.swapping import swap
from fewpoints.workers import Workers

# From blocks of rows and a failure probability to the places of half of each block.
Halver: TypeAlias = Callable[[Integers, float], Integers]

_BINS_LOG4 = 1  # Compress++ compresses four bins and joins them in its last stage


@dataclass(frozen=True)
class KernelThinning:
    """The algorithms of the papers, for one target kernel and one split kernel on the same rows."""

    matrix: KernelMatrix
    split_matrix: KernelMatrix
    rng: np.random.Generator

    @classmethod
    def of(
        cls,
        points: Points,
        kernel: Kernel,
        split_kernel: Kernel,
        workers: Workers,
        rng: np.random.Generator,
    ) -> Self:
        matrix = kernel_matrix(kernel, points, workers)
        same = split_kernel is kernel
        return cls(matrix, matrix if same else kernel_matrix(split_kernel, points, workers), rng)

    def thin(
        self, rows: Integers, size: int, delta: float, weights: Floats | None = None
    ) -> Integers:
        """KT-SPLIT, then KT-SWAP. The swap sees every row, also those that the split cannot."""
        require_quadratic_time(len(rows), "Kernel thinning", 'use method="auto"')
        levels = (len(rows) // size).bit_length() - 1
        in_the_paper = size == len(rows) >> levels
        used = every_kth_row(size << levels if in_the_paper else len(rows), size << levels)
        candidates = used[split(self.split_matrix, rows[None, used], levels, delta, self.rng)]
        target = None if weights is None else weights[None]
        return rows[swap(self.matrix, rows[None], candidates, distinct=False, weights=target)[0]]

    def halve(self, blocks: Integers, delta: float) -> Integers:
        """Kernel halving, then KT-SWAP with distinct rows. Four rows are solved exactly."""
        if blocks.shape[1] != 4:
            candidates = split(self.split_matrix, blocks, 1, delta, self.rng)
            return swap(self.matrix, blocks, candidates, distinct=True)
        # Of the three ways to pair them, the best has the least k(p, q) + k(u, v).
        first, second, third = (
            self.matrix.sums(blocks[:, i + 1 :], blocks[:, i : i + 1], 1.0) for i in range(3)
        )
        partner = 1 + (first + np.hstack([third, second[:, ::-1]])).argmin(axis=1)
        return np.column_stack([np.zeros_like(partner), partner])

    def compress_then_thin(self, size: int, g: int, delta: float) -> Integers:
        """Compress++: Compress down to 2^(g + 1) times the size, then kernel thinning."""
        n_rows, levels = len(self.matrix), g + _BINS_LOG4
        rounds = max((n_rows // size).bit_length() - 1 - levels, 0)
        last_share = levels / (levels + 2**levels * rounds) if rounds else 1
        rows, weights = compress(
            n_rows, self.halve, g, rounds, delta * (1 - last_share), self.matrix.workers, self.rng
        )
        return self.thin(rows, size, delta * last_share, weights)


def compress(
    n_rows: int,
    halve: Halver,
    g: int,
    rounds: int,
    delta: float,
    workers: Workers,
    rng: np.random.Generator,
) -> tuple[Integers, Floats]:
    """Compress, from the bottom up: the surviving rows in input order, and their weights.

    When a round meets an odd number of rows, the last one stays on at the weight it has.
    """
    rows, weights = np.arange(n_rows), np.full(n_rows, 1 / n_rows)
    for level in workers.track(range(rounds), rounds, "Compressing"):
        length = 4 ** (g + 1) << level
        whole, even = len(rows) // length * length, len(rows) // 2 * 2
        weights[rows[:even]] = 0
        kept = []
        for blocks in (rows[:whole].reshape(-1, length), rows[None, whole:even]):
            if blocks.size:
                budget = delta * blocks.shape[1] / (rounds * len(rows))
                kept.append(_symmetrised(blocks, halve(blocks, budget), rng))
        rows = np.concatenate(kept)
        weights[rows] = 2 ** (level + 1) / n_rows
    survivors = np.flatnonzero(weights)
    return survivors, weights[survivors]


def _symmetrised(blocks: Integers, halves: Integers, rng: np.random.Generator) -> Integers:
    """Each block's half or the rest of it, by a fair coin, so that errors have mean zero."""
    chosen = np.zeros(blocks.shape, bool)
    chosen[np.arange(len(blocks))[:, None], halves] = True
    return blocks[chosen ^ (rng.random((len(blocks), 1)) < 0.5)]
