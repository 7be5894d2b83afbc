"""Cutting two samples into bins that may be permuted, and compressing each bin on its own."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations, product
from typing import Self

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, spans, take_rows
from fewpoints.backends import KernelMatrix, kernel_matrix
from fewpoints.kernels import Kernel
from fewpoints.thinning.rounding import directions
from fewpoints.workers import Workers

_BINS, _LEAST_BINS_EACH, _MOST_BINS_EACH = 32, 4, 252
_LEAST_PAIRS, _MOST_PAIRS = 16, 32  # in a block of the first halving
_PERMUTATIONS = 999
_ROWS_PER_TASK, _MOST_PILES = 2**17, 64
_ROWS_PER_STRIP, _LEAST_STRIPS = 2**10, 4  # of the compressed rows
# With a gap of one autocorrelation time after two, neighbouring bins correlate by about 0.02.
_TIMES_PER_STRETCH = 3
_UNLIKE = 3  # times the worth, beyond which the samples' stretches are too unlike to mix freely


@dataclass(frozen=True)
class Bins:
    """Rows of the pooled sample, in which x comes before y."""

    groups: list[Integers]  # each is bins x rows
    weights: Floats  # relabellings x bins, the true one first: of each bin's mean, in x less y
    n_rows: int

    @cached_property
    def lengths(self) -> Integers:
        return np.concatenate([np.full(len(group), group.shape[1]) for group in self.groups])

    def every_other_row(self) -> Self:
        return replace(self, groups=[group[:, ::2] for group in self.groups])

    def shares(self, codes: Points, n_cells: int) -> Floats:
        """The share of each bin's rows in each cell."""
        n_bins = len(self.lengths)
        places = np.repeat(n_cells * np.arange(n_bins), self.lengths)
        places += np.concatenate([codes.take(group) for group in self.groups], axis=None)
        counts = np.bincount(places, minlength=n_bins * n_cells)
        return counts.reshape(-1, n_cells) / self.lengths[:, None]

    def in_pieces(self) -> list[Integers]:
        """The groups, cut between bins into tasks."""
        return [
            group[span]
            for group in self.groups
            for span in spans(len(group), _ROWS_PER_TASK // group.shape[1])
        ]


def shuffled(
    n_x: int, n_y: int, single_rows: bool, workers: Workers, rng: np.random.Generator
) -> Bins:
    """Bins of one length from both samples, for independent rows. What is left over stays put."""
    shorter, total = min(n_x, n_y), n_x + n_y
    in_shorter = max(round(_BINS * shorter / total), _LEAST_BINS_EACH)
    length = 1 if single_rows else max(shorter // in_shorter, 1)
    most = total if single_rows else _MOST_BINS_EACH
    (x, rest_of_x), (y, rest_of_y) = (
        np.split(permuted(rows, workers, rng), [min(len(rows) // length, most) * length])
        for rows in (range(n_x), range(n_x, total))
    )
    in_x = _relabellings(len(x) // length, len(y) // length, rng)
    groups = [np.append(x, y).reshape(-1, length)]
    weights = np.where(in_x, length / n_x, -length / n_y)
    for rest, count in [(rest_of_x, n_x), (rest_of_y, -n_y)]:
        if len(rest):
            groups.append(rest[None])
            weights = np.hstack([weights, np.full((len(in_x), 1), len(rest) / count)])
    return Bins(groups, weights, total)


def permuted(rows: range, workers: Workers, rng: np.random.Generator) -> Integers:
    """In a random order. Many are dealt at random into piles, which are shuffled apart."""
    count = min(len(rows) // _ROWS_PER_TASK, _MOST_PILES)
    if count < 2:
        return rows.start + rng.permutation(len(rows))
    pieces = [rows[span] for span in spans(len(rows), -(-len(rows) // count))]
    sizes = rng.multinomial([*map(len, pieces)], np.full(count, 1 / count))
    seeds, out = rng.integers(2**63, size=(2, count)), np.empty(len(rows), np.int64)
    piles = np.split(out, np.cumsum(sizes.sum(axis=0))[:-1])

    def deal(i: int) -> list[Integers]:
        own = pieces[i].start + np.random.default_rng(seeds[0, i]).permutation(len(pieces[i]))
        return np.split(own, np.cumsum(sizes[i])[:-1])

    def shuffle(i: int) -> None:
        np.concatenate([hand[i] for hand in hands], out=piles[i])
        np.random.default_rng(seeds[1, i]).shuffle(piles[i])

    hands = workers.map(deal, range(len(pieces)))
    workers.map(shuffle, range(count))
    return out


def stretches(orders: list[Integers], times: list[float], rng: np.random.Generator) -> Bins:
    """Runs of consecutive rows, with gaps of the two samples' autocorrelation `times` between.

    Each sample gives equally many, so that relabelling keeps the variance of a difference in
    means, even if one sample's are far noisier.
    """
    sides = list(zip(orders, times, strict=True))
    count = max(min(_BINS // 2, *(_stretches_in(len(order), time) for order, time in sides)), 1)
    groups = []
    for order, time in sides:
        gap = round(time) if time > 1 and count > 1 else 0
        length = (len(order) + gap) // count - gap
        groups.append(order[(length + gap) * np.arange(count)[:, None] + np.arange(length)])
    worths = [len(order) / time for order, time in sides]
    are_alike = max(worths) <= _UNLIKE * min(worths)
    in_x = _relabellings(count, count, rng) if are_alike else _swaps(count, rng)
    weights = np.where(in_x, 1 / count, -1 / count)
    return Bins(groups, weights, sum(map(len, orders)))


def _stretches_in(n_rows: int, time: float) -> int:
    """The most that are long enough. The last needs no gap."""
    return int((n_rows + time) / (_TIMES_PER_STRETCH * time)) if time > 1 else n_rows


def _relabellings(from_x: int, from_y: int, rng: np.random.Generator) -> Points:
    """Which bins count as x's, the true way first: all ways, if they are few."""
    count = from_x + from_y
    if math.comb(count, from_x) <= _PERMUTATIONS + 1:
        chosen = np.array(list(combinations(range(count), from_x)))
        in_x = np.zeros((len(chosen), count), bool)
        np.put_along_axis(in_x, chosen, True, axis=1)
        return in_x
    keys = rng.random((_PERMUTATIONS + 1, count))
    keys[0] = np.arange(count)
    return keys < np.partition(keys, from_x)[:, from_x, None]


def _swaps(count: int, rng: np.random.Generator) -> Points:
    """Relabellings that only exchange each of x's bins with its own partner in y."""
    if 2**count <= _PERMUTATIONS + 1:
        stays = np.array(list(product([True, False], repeat=count)))
    else:
        stays = np.vstack([np.ones(count, bool), rng.random((_PERMUTATIONS, count)) < 0.5])
    return np.hstack([stays, ~stays])


def take_pooled(sides: tuple[Points, Points], rows: Integers) -> Points:
    """Rows of x and y as if they lay end to end. They should come in a few runs from each."""
    x, y = sides
    runs = np.split(rows, np.flatnonzero(np.diff(rows < len(x))) + 1)
    return np.concatenate(
        [take_rows(x, r) if r[0] < len(x) else take_rows(y, r - len(x)) for r in runs]
    )


def _in_bins(sides: tuple[Points, Points], bins: Bins, workers: Workers) -> Points:
    """The rows of one bin after another."""
    pieces = bins.in_pieces()
    ends = np.cumsum([piece.size for piece in pieces])
    pooled = np.empty((ends[-1], sides[0].shape[1]), np.result_type(*sides))

    def fill(i: int) -> None:
        pooled[ends[i] - pieces[i].size : ends[i]] = take_pooled(sides, pieces[i].ravel())

    (workers if len(pooled) > _ROWS_PER_TASK else workers.alone()).map(fill, range(len(pieces)))
    return pooled


def squared_mmds(
    kernels: list[Kernel],
    sides: tuple[Points, Points],
    bins: Bins,
    effort: float,
    workers: Workers,
    rng: np.random.Generator,
) -> Floats:
    """Between the compressed samples, for each kernel and relabelling."""
    pooled = _in_bins(sides, bins, workers)
    places = np.split(np.arange(len(pooled)), np.cumsum([g.size for g in bins.groups[:-1]]))
    matrix = kernel_matrix(sum(kernels[1:], kernels[0]), pooled, workers)
    compressed = [
        _compress(matrix, own.reshape(group.shape), effort, rng)
        for own, group in zip(places, bins.groups, strict=True)
    ]
    sums = np.array([_bin_sums(kernel, pooled, compressed, workers) for kernel in kernels])
    means, sizes = sums / np.outer(bins.lengths, bins.lengths), np.abs(bins.weights[0])
    squares = np.einsum("kij,ij->ki", bins.weights @ means, bins.weights)
    grain = (
        1e-11 * (sizes @ np.abs(means) @ sizes)[:, None] + 1e-300
    )  # rounding must not break ties
    return np.where(np.abs(squares - squares[:, :1]) <= grain, squares[:, :1], squares)


def _compress(
    matrix: KernelMatrix, bins: Integers, effort: float, rng: np.random.Generator
) -> tuple[Integers, Floats]:
    """Halve every bin alike and independently, to about 4 sqrt(effort * length) rows.

    Returns the kept rows of each bin, and how many rows each stands for. An odd row out is kept.
    """
    enough = max(4 * math.sqrt(effort * bins.shape[1]), 1)
    first_block = min(max(int(enough / 4), _LEAST_PAIRS), _MOST_PAIRS)
    kept, counts, count = [], [], 1
    while bins.shape[1] >= 1.5 * enough:
        even = bins.shape[1] // 2 * 2
        kept.append(bins[:, even:])
        counts += [count] * (bins.shape[1] - even)
        pairs = bins[:, :even].reshape(len(bins), -1, 2)
        longest = first_block * min(count, 4)
        signs = directions(matrix, pairs, np.ones(pairs.shape[:2]), longest, 0.5, rng)
        bins, count = np.where(signs > 0, pairs[..., 1], pairs[..., 0]), 2 * count
    return np.hstack([*kept, bins]), np.array(counts + [count] * bins.shape[1], float)


def _bin_sums(
    kernel: Kernel, pooled: Points, compressed: list[tuple[Integers, Floats]], workers: Workers
) -> Floats:
    """The weighted sum of the kernel between every two bins."""
    rows = np.concatenate([kept.ravel() for kept, _ in compressed])
    matrix, start = kernel_matrix(kernel, pooled, workers.alone(), rows), 0
    strips = []  # of bins, each against itself and the later rows, since the sums are symmetric
    for kept, counts in compressed:
        places = start + np.arange(kept.size).reshape(kept.shape)
        count = max(kept.size // _ROWS_PER_STRIP, _LEAST_STRIPS)
        strips += [(places[span], counts) for span in spans(len(kept), len(kept) // count)]
        start += kept.size

    def from_strip(strip: tuple[Integers, Floats]) -> Floats:
        places, counts = strip
        sums = np.zeros((len(places), len(rows)))
        if places.size:
            later = np.arange(places[0, 0], len(rows))
            sums[:, later[0] :] = matrix.sums(np.tile(later, (len(places), 1)), places, counts)
        return sums

    ends = np.cumsum([kept.size for kept, _ in compressed])
    by_group = np.split(np.vstack(workers.map(from_strip, strips)), ends[:-1], axis=1)
    upper = np.hstack(
        [
            (sums.reshape(len(sums), *kept.shape) * counts).sum(axis=2)
            for sums, (kept, counts) in zip(by_group, compressed, strict=True)
        ]
    )
    return np.where(np.tri(len(upper), dtype=bool), upper.T, upper)
