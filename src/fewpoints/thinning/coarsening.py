"""The first rounds on a long input, which move too little weight to deserve the kernel.

They clear binary digits of the rows' counts, as `rounding.py` does. Rows pair off within the cells
of a tree, which keeps the shape, and each pair's direction balances the columns' means and spreads.
A fair coin then keeps or reverses all of a chunk's moves, so no row's expected count changes.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, scattered_rows, spans, take_rows
from fewpoints.backends.base import MOST_SORTED_FEATURES
from fewpoints.backends.cells import CellHalver, Tree
from fewpoints.kernels import Kernel
from fewpoints.thinning.rulers import Rulers, spacing
from fewpoints.workers import Workers

_ROUNDS_PER_CHUNK = 3  # after which the survivors of all chunks meet again
_VALUES_PER_CHUNK, _LEAST_CHUNK, _MOST_CHUNK = 2**20, 2**11, 2**15
_ROWS_PER_LEAF, _SAMPLED_PER_LEAF, _MOST_DEPTH = 128, 2, 12
_ROWS_FOR_SCALES, _ROWS_FOR_SURVIVORS = 256, 4096
_ROWS_PER_PROBE = 8  # with fewer, finding the rulers costs much of what these rounds save
_STEPS_PER_UNIT = 4  # longer steps leave too many rows without room to move
_LEAST_ROWS = 2**14
# The kernel takes over at so many times the pool. It does better than the tree where the rows fill
# few dimensions, and on far values, which the moments here leave out.
_MARGIN_BY_SPACING = (0.2, 0.35, 0.5, 0.6), (4, 2, 1, 0.5)
_MARGIN_FOR_TAILS = 8.0


@dataclass(frozen=True)
class Counts:
    """Whole counts on rows, some of which may be zero. Digits below `step` are nearly all clear."""

    rows: Integers | None  # None for all of them
    values: Integers
    step: int

    @classmethod
    def of(cls, rows: Integers | None, values: Integers) -> Self:
        """Starts at the lowest digit that many have, so a few odd ones out do not set the pace."""
        some = values[scattered_rows(len(values), _ROWS_FOR_SURVIVORS)]
        some = some[some > 0] if some.any() else np.ones(1, np.int64)
        return cls(rows, values, int(np.sort(some & -some)[len(some) // 10]))

    def numbers(self, places: Integers) -> Integers:
        return places if self.rows is None else self.rows[places]

    def sample(self, count: int) -> Integers:
        """About so many rows, which have counts unless nearly none does."""
        places = scattered_rows(len(self.values), 4 * count)
        places = places[self.values[places] > 0] if self.values[places].any() else places
        return self.numbers(places[scattered_rows(len(places), count)])

    def rounds_above(self, least: float, longest_step: int) -> int:
        """How many rounds would leave about `least` rows or more."""
        some = self.values[scattered_rows(len(self.values), _ROWS_FOR_SURVIVORS)]
        steps = self.step << np.arange(1, (longest_step // self.step).bit_length())
        survivors = len(self.values) * np.minimum(some / steps[:, None], 1).mean(axis=1)
        return int((survivors >= least).sum())


def coarsened(
    points: Points,
    kernel: Kernel,
    counts: Counts,
    unit: int,
    most: int,
    pool: float,
    workers: Workers,
    rng: np.random.Generator,
) -> Counts:
    """Halve toward `most` rows, for as long as that would not show in a `pool` of so many rows.

    No count passes a multiple of `unit`.
    """
    n_rows, d, longest_step = len(counts.values), points.shape[1], unit // _STEPS_PER_UNIT
    if workers.device is not None or n_rows < max(_ROWS_PER_PROBE * Rulers.cost(d), _LEAST_ROWS):
        return counts
    if not counts.rounds_above(max(pool, most / 2), longest_step):
        return counts
    few = take_rows(points, counts.sample(_ROWS_FOR_SCALES)).astype(np.float64)
    if (rulers := Rulers.of(kernel, few, workers)) is None:
        return counts
    margin = _MARGIN_FOR_TAILS
    if rulers.is_stationary:
        margin = float(np.interp(spacing(kernel, few), *_MARGIN_BY_SPACING))
    least = max(margin * pool, most / 2)
    if not (rounds := counts.rounds_above(least, longest_step)):
        return counts

    length = min(max(_VALUES_PER_CHUNK // d, _LEAST_CHUNK), _MOST_CHUNK, n_rows)
    tree, scales = _tree(points, counts, rulers), _centre_and_scale(few)
    halver = CellHalver(tree, *scales, rulers.lengths, length, unit)
    for done in range(0, rounds, _ROUNDS_PER_CHUNK):
        chunks = spans(len(counts.values), length)
        flips = rng.integers(2, size=(len(chunks), min(rounds - done, _ROUNDS_PER_CHUNK)))
        counts = _halved(points, counts, halver, chunks, flips, workers)
    return counts


def _halved(
    points: Points,
    counts: Counts,
    halver: CellHalver,
    chunks: list[slice],
    flips: Integers,
    workers: Workers,
) -> Counts:
    def halve(i: int) -> tuple[Integers, Integers]:
        span = chunks[i]
        rows = span if counts.rows is None else counts.rows[span]
        places, values = halver(points, rows, counts.values[span], counts.step, flips[i])
        return counts.numbers(span.start + places), values

    rows, values = zip(*workers.map(halve, range(len(chunks)), "Halving"), strict=True)
    return Counts(np.concatenate(rows), np.concatenate(values), counts.step << flips.shape[1])


def _tree(points: Points, counts: Counts, rulers: Rulers) -> Tree:
    depth = min(max(len(counts.values) // _ROWS_PER_LEAF, 1).bit_length() - 1, _MOST_DEPTH)
    columns = np.argsort(-rulers.lengths, kind="stable")[:MOST_SORTED_FEATURES]
    sample = take_rows(points, counts.sample(_SAMPLED_PER_LEAF << depth))
    values = sample[:, columns].astype(np.float64)
    return Tree.of(values, rulers(values, columns), columns, depth)


def _centre_and_scale(rows: Floats) -> tuple[Floats, Floats]:
    """The medians, and the deviations that two thirds of the other values stay within."""
    centre = np.sort(rows.T)[:, len(rows) // 2]
    deviations = np.sort(np.abs(rows / 2 - centre / 2).T)
    places = len(rows) - 1 - np.count_nonzero(deviations, axis=1) // 3
    return centre, 2 * deviations[np.arange(len(centre)), places].clip(1e-300, 1e307)
