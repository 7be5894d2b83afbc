"""Kernel halving and KT-SPLIT (Dwivedi and Mackey, 2024), on batches of blocks."""

import math

import numpy as np

from fewpoints.arrays import Floats, Integers, spans
from fewpoints.backends import KernelMatrix, Walk
from fewpoints.devices import beside, namespace

LONGEST_STRETCH = 512  # pairs whose inner products are held at once


def balance(
    matrix: KernelMatrix,
    pairs: Integers,
    steps: Floats,
    delta: float,
    rng: np.random.Generator,
    sweeps: int = 0,
) -> Floats:
    """Sign each pair's step by the self-balancing walk, spending `delta` on each block.

    A positive step favours the pair's second row. `sweeps` of descent then lower the imbalance
    further. A long block is walked in stretches, which changes memory and not the result.
    """
    (n_blocks, n_pairs), xp = steps.shape, namespace(steps)
    uniforms = beside(steps, rng.uniform(-1, 1, steps.shape))
    confidence = 2 * math.log(2 * 2 * n_pairs / delta)
    moves, variance = xp.zeros_like(uniforms), xp.zeros_like(uniforms[:, 0])
    stretches = spans(n_pairs, LONGEST_STRETCH)
    for span in matrix.workers.track(stretches, len(stretches), "Halving"):
        done, lean = np.s_[:, : span.start], xp.zeros_like(uniforms[:, span])
        if span.start:
            weights = (moves[done][..., None] * beside(moves, [1, -1])).reshape(n_blocks, -1)
            rows, earlier = pairs[:, span].reshape(n_blocks, -1), pairs[done].reshape(n_blocks, -1)
            pull = matrix.sums(rows, earlier, weights)
            lean = pull[:, ::2] - pull[:, 1::2]
        moves[:, span] = matrix.walk(
            Walk(
                pairs[:, span],
                steps[:, span],
                uniforms[:, span],
                confidence,
                lean,
                variance,
                sweeps,
            )
        )
    return moves


def split(
    matrix: KernelMatrix, blocks: Integers, levels: int, delta: float, rng: np.random.Generator
) -> Integers:
    """KT-SPLIT: places in each block for 2^levels candidates, as blocks x candidates x size."""
    n_blocks, size = len(blocks), blocks.shape[1] >> levels
    block = np.arange(n_blocks)[:, None]
    places = np.arange(size << levels)[None].repeat(n_blocks, axis=0)
    for level in range(levels):
        pairs = blocks[block, places].reshape(n_blocks << level, -1, 2)
        swapped = balance(matrix, pairs, np.ones(pairs.shape[:2]), delta / levels, rng) > 0
        both = places.reshape(pairs.shape)
        halves = np.where(swapped[..., None], both[..., ::-1], both)
        places = halves.swapaxes(1, 2).reshape(n_blocks, -1)
    return places.reshape(n_blocks, 1 << levels, size)
