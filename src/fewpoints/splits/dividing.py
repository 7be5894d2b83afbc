"""Which rows go to which part, given how many of each class do.

The parts are cut in two, and each side again. At a cut, a row's mass is its chance of the first
side, and rounds move mass between neighbours, in the directions that `thinning.rounding` chooses,
until all are whole. Each move is as likely as its reverse, so no row's chance ever changes.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, spans, take_rows
from fewpoints.backends import KernelMatrix, kernel_matrix
from fewpoints.backends.pairs import near_order, near_pairs
from fewpoints.splits.geometry import Energy, Geometry
from fewpoints.thinning.rounding import directions
from fewpoints.workers import Workers

_MOST_ROWS, _MOST_VALUES, _LEAST_ROWS = 2**17, 2**23, 2**12  # of a chunk, which is divided alone
_WINDOW = 128  # pairs among which a row finds its partner
_SHORTEST_BLOCK = 128  # pairs
_WORK = 2**23  # pairs times the length of their blocks, in a round; so short inputs get long blocks
_MOST_REVERSALS = 64  # in a round; a row 50 standard deviations out needs about so many
# Of the root of the number of rows, in each column's sum. Chance leaves some 30 times as much
# in the worst one, and reversing more moves would spoil the shape.
_TOLERANCE = 0.025
_TOTALS = 2.0  # an error in a part's total weight counts as a row so many times the usual length
_DELTA = 0.5


def divide(
    geometry: Geometry | Points,
    weights: Floats | None,
    classes: Integers,
    dealt: Integers,
    effort: float,
    workers: Workers,
    rng: np.random.Generator,
) -> Integers:
    """The parts that were `dealt`, passed round within each class until they are alike."""
    chunks = spans(len(dealt), min(max(_MOST_VALUES // geometry.shape[1], _LEAST_ROWS), _MOST_ROWS))
    seeds = rng.integers(2**63, size=len(chunks))

    def divide_chunk(i: int) -> Integers:
        span, points = chunks[i], geometry[chunks[i]]
        order = near_order(points)
        order = order[np.argsort(classes[span][order], kind="stable")]
        points = moments = take_rows(points, order)
        spread = float(np.linalg.norm(points)) / math.sqrt(len(points)) or 1.0
        if weights is not None:
            points, moments = _weighted(points, weights[span][order], spread)
        own = workers if len(chunks) == 1 else workers.alone()
        matrix = kernel_matrix(Energy(spread, weights is not None), points, own)
        own_rng = np.random.default_rng(seeds[i])
        chunk = _Chunk(points, moments, matrix, classes[span][order], effort, own_rng)
        return chunk.divide(dealt[span][order])[np.argsort(order)]

    return np.concatenate(workers.map(divide_chunk, range(len(chunks)), "Splitting"))


def _weighted(points: Points, weights: Floats, spread: float) -> tuple[Points, Points]:
    """The points beside their weights, so that like weights pair off, and their moments."""
    relative = weights / (weights.max() or 1)
    relative = (relative / (math.sqrt(np.square(relative).mean()) or 1)).astype(np.float32)[:, None]
    moments = np.hstack([points * relative, _TOTALS * spread * relative])
    return np.hstack([points, spread * relative]), moments


@dataclass(frozen=True)
class _Chunk:
    """Its rows run through the classes in turn, with near rows together in each."""

    points: Points
    moments: Points  # whose sums give a part's means
    matrix: KernelMatrix
    classes: Integers
    effort: float
    rng: np.random.Generator

    def divide(self, dealt: Integers) -> Integers:
        members = self._by_halves(dealt)
        # A part now holds the errors of all the cuts above it. Pooling it with a distant part and
        # cutting again leaves each with half of what the two share.
        numbers = sorted(members)
        partners = np.roll(numbers, (len(numbers) - 1) // 2) if len(numbers) > 2 else ()
        for one, other in zip(numbers, partners, strict=False):
            rows = np.sort(np.append(members[one], members[other]))
            chosen = self._cut(rows, np.isin(rows, members[one]))
            members[one], members[other] = rows[chosen], rows[~chosen]
        parts = np.empty_like(dealt)
        for number, rows in members.items():
            parts[rows] = number
        return parts

    def _by_halves(self, dealt: Integers) -> dict[int, Integers]:
        """Each part's rows."""
        members, waiting = {}, [(np.arange(len(dealt)), dealt)]
        while waiting:
            rows, owed = waiting.pop()
            if owed.min() == owed.max():
                members[int(owed[0])] = rows
                continue
            is_first = owed < max(np.median(owed), owed.min() + 1)
            chosen = self._cut(rows, is_first)
            waiting += [(rows[chosen], owed[is_first]), (rows[~chosen], owed[~is_first])]
        return members

    def _cut(self, rows: Integers, is_first: Points) -> Points:
        """Flag as many rows of each class as `is_first` does. A whole mass is the class's size."""
        classes = np.cumsum(np.diff(self.classes[rows], prepend=-1) > 0, dtype=np.int64) - 1
        unit = np.bincount(classes)[classes]
        mass = np.bincount(classes, is_first).astype(np.int64)[classes]
        live = np.arange(len(rows))
        while len(live := live[mass[live] % unit[live] > 0]):
            movers = np.delete(live, _odd_ones_out(classes[live], self._lengths[rows[live]]))
            points = take_rows(self.points, rows[movers])
            pairs = movers[near_pairs(points, classes[movers], self._scaled(_WINDOW))]
            steps = np.minimum(mass[pairs], unit[pairs] - mass[pairs]).min(axis=1)
            moves = steps * self._signs(rows[pairs], steps / unit[pairs[:, 0]])
            mass[pairs] += np.outer(moves, [-1, 1])
        return mass > 0

    def _signs(self, pairs: Integers, steps: Floats) -> Integers:
        """+1 where mass moves to the second row. The opposite signs are just as likely."""
        longest = self._scaled(max(_WORK // len(pairs), _SHORTEST_BLOCK))
        signs = directions(self.matrix, pairs[None], steps[None], longest, _DELTA, self.rng)[0]
        first, second = (take_rows(self.moments, rows) for rows in pairs.T)
        moves = (second - first) * (signs * steps).astype(np.float32)[:, None]
        return signs * _reversals(moves, _TOLERANCE * math.sqrt(len(self.points)))

    def _scaled(self, work: int) -> int:
        return math.ceil(self.effort * work)

    @cached_property
    def _lengths(self) -> Floats:
        return np.linalg.norm(self.points, axis=1)


def _odd_ones_out(classes: Integers, lengths: Floats) -> Integers:
    """The most central row of each class of odd size, since nothing will make up for its error."""
    starts = np.flatnonzero(np.diff(classes, prepend=-1))
    sizes = np.diff(starts, append=len(classes))
    central = np.flatnonzero(lengths == np.repeat(np.minimum.reduceat(lengths, starts), sizes))
    return central[np.searchsorted(central, starts[sizes % 2 == 1])]


def _reversals(moves: Points, tolerance: float) -> Integers:
    """-1 for a few moves, whose reversal cancels what the blocks left over in the means."""
    signs = np.ones(len(moves), np.int64)
    total, squares = moves.sum(axis=0), np.einsum("ij,ij->i", moves, moves)
    for _ in range(_MOST_REVERSALS):
        if np.abs(total).max() < tolerance:
            break
        gains = signs * (moves @ total) - squares
        if gains[best := gains.argmax()] <= 0:
            break
        total -= 2 * signs[best] * moves[best]
        signs[best] *= -1
    return signs
