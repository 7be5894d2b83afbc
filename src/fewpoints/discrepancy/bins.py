"""Cutting two samples into bins that may be permuted, and compressing each bin on its own."""

import math
from dataclasses import dataclass

import numpy as np

from fewpoints.arrays import Floats, Integers
from fewpoints.backends import KernelMatrix
from fewpoints.thinning.rounding import directions

_BINS, _LEAST_BINS_EACH, _MOST_BINS_EACH = 32, 4, 252
_PAIRS_PER_BLOCK = 32


@dataclass(frozen=True)
class Bins:
    """Rows of the pooled sample, in which x comes before y."""

    equal: Integers  # bins x rows, those of x first
    n_from_x: int
    rest_of_x: Integers
    rest_of_y: Integers


def cut(order_x: Integers, order_y: Integers, single_rows: bool) -> Bins:
    """Bins of one length from both samples, in the given orders. What is left over stays put."""
    shorter, total = min(len(order_x), len(order_y)), len(order_x) + len(order_y)
    length = (
        1
        if single_rows
        else max(shorter // max(round(_BINS * shorter / total), _LEAST_BINS_EACH), 1)
    )
    most = total if single_rows else _MOST_BINS_EACH
    (x, rest_of_x), (y, rest_of_y) = (
        np.split(order, [min(len(order) // length, most) * length]) for order in (order_x, order_y)
    )
    return Bins(np.append(x, y).reshape(-1, length), len(x) // length, rest_of_x, rest_of_y)


def compress(
    matrix: KernelMatrix, bins: Integers, effort: float, rng: np.random.Generator
) -> tuple[Integers, Floats]:
    """Halve every bin alike and independently, to about 4 sqrt(effort * length) rows.

    Returns the kept rows of each bin, and how many rows each stands for. An odd row out is kept.
    """
    enough = max(4 * math.sqrt(effort * bins.shape[1]), 1)
    kept, counts, count = [], [], 1
    while bins.shape[1] >= 1.5 * enough:
        even = bins.shape[1] // 2 * 2
        kept.append(bins[:, even:])
        counts += [count] * (bins.shape[1] - even)
        pairs = bins[:, :even].reshape(len(bins), -1, 2)
        longest = _PAIRS_PER_BLOCK * min(count, 4)
        signs = directions(matrix, pairs, np.ones(pairs.shape[:2]), longest, 0.5, rng)
        bins, count = np.where(signs > 0, pairs[..., 1], pairs[..., 0]), 2 * count
    return np.hstack([*kept, bins]), np.array(counts + [count] * bins.shape[1], float)
