"""Halving as rounding: from weighted rows to any number of equally weighted ones, without bias.

Each row holds an integer mass, and one row of the output is worth `unit` of it. A round pairs up
rows and moves mass within each pair, in the direction that kernel halving chooses. The step
doubles from round to round, which clears one binary digit of the masses each time. For 2^m equal
rows that is exactly repeated halving. No move crosses a multiple of the unit, so a row that holds
a share p of the whole ends up ``floor(size * p)`` or ``ceil(size * p)`` times.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, spans
from fewpoints.backends import KernelMatrix, kernel_matrix
from fewpoints.backends.chunks import Chunking, chunking
from fewpoints.devices import beside, namespace, nonzero, on_host
from fewpoints.kernels import Kernel
from fewpoints.kernels.categories import is_balanced
from fewpoints.thinning.coarsening import Counts, coarsened
from fewpoints.thinning.halving import balance
from fewpoints.thinning.tally import Tally, whole_counts
from fewpoints.workers import Workers

_ROUNDS_PER_CHUNK = 3  # after which the survivors of all chunks meet again
_SMALL_STEPS_PER_UNIT = 16  # coarser steps need all rows side by side, or the chunks' errors show
_LEAST_PER_GROUP = 64  # rows of a summary, so that a rare class still has some to choose from
_SWEEPS = 8  # of descent, which has nearly always settled by then
# Pairs in a block. Its cost is quadratic in them, and is spent where the steps are large.
_SHORTEST_BLOCK, _LONGEST_BLOCK, _PAIRS_FOR_WHOLE_STEPS = 32, 256, 4096
_VALUES_PER_BLOCK = 2**19  # pairs x columns; no block could balance thousands of columns anyway
_FINAL_WORK = 2**29  # kernel values for a last round whose result few swaps will mend


@dataclass(frozen=True)
class Masses:
    rows: Integers
    mass: Integers
    unit: int
    step: int  # of the next round

    @classmethod
    def of(cls, target: Tally, size: int) -> Self:
        """The distinct rows of a sample, on their way to `size` output rows."""
        rows, unit = target.distinct, target.total
        counts = target.counts[rows]
        step = size * (1 if counts.min() == 1 else int(np.gcd.reduce(counts)))
        return cls(rows, counts * size, unit, min(step, unit))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: slice | Integers) -> Self:
        return replace(self, rows=self.rows[which], mass=self.mass[which])

    @property
    def room(self) -> Integers:
        """How far each mass is from a whole number of units."""
        excess = self.mass - self.mass // self.unit * self.unit
        return namespace(excess).minimum(excess, self.unit - excess)

    @property
    def steps_per_unit(self) -> int:
        return self.unit // self.step

    @property
    def weights(self) -> Floats:
        return self.mass / int(self.mass.sum())

    @property
    def entries(self) -> Integers:
        """The output, once every mass is whole."""
        return np.repeat(self.rows, self.mass // self.unit)


@dataclass(frozen=True)
class Rounding:
    points: Points
    kernel: Kernel
    delta: float
    workers: Workers
    rng: np.random.Generator
    is_final: bool = False  # few swaps will follow, so the last rounds deserve long blocks
    is_rough: bool = False  # every slot will be swapped, so short blocks will do

    @property
    def _chunking(self) -> Chunking:
        return chunking(self.points.shape[1], is_balanced(self.kernel), self.workers)

    def pool(self, target: Tally, size: int, most: int) -> Masses:
        """At most `most` of a sample's distinct rows, on their way to `size` output rows."""
        counts = self._coarsened(Counts.of(None, target.counts), target.total // size, most, most)
        if counts.rows is None:
            return self.condense(Masses.of(target, size), most)
        masses = Masses(counts.rows, counts.values * size, target.total, counts.step * size)
        return self.condense(masses, most)

    def condense(self, masses: Masses, most: int = 0) -> Masses:
        """Make rounds until at most `most` rows hold mass, or every mass is whole."""
        while (
            len(masses) > max(self._chunking.threshold, most)
            and masses.steps_per_unit >= _SMALL_STEPS_PER_UNIT
        ):
            masses = self._condense_in_chunks(masses, most)
        return masses if len(masses) <= most else self._condense_together(masses, most)

    def summarise(
        self, groups: list[Integers] | None, weights: Floats, size: int, most: int, pool: float
    ) -> tuple[Integers, Floats]:
        """About `most` ascending rows or fewer, and weights fine enough for a coreset of `size`.

        They will make up so many rows of its `pool`. Each group keeps its total, so no class is
        lost. Whole weights stay whole, so summaries merge exactly. Equal rows stay apart, so a
        later coreset has several to choose from.
        """
        if groups is None:
            parts = [self._summarise(None, weights, size, most, pool)]
        else:
            parts = []
            for group in groups:
                share = len(group) / len(weights)
                own = max(int(size * share), 1), max(int(most * share), _LEAST_PER_GROUP)
                parts.append(self._summarise(group, weights[group], *own, pool * share))
        rows, kept = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(rows)
        return rows[order], kept[order]

    def _summarise(
        self, rows: Integers | None, weights: Floats, size: int, most: int, pool: float
    ) -> tuple[Integers, Floats]:
        if np.count_nonzero(weights) <= most:
            present = np.flatnonzero(weights)
            return present if rows is None else rows[present], weights[present]
        counts = Counts.of(rows, whole_counts(weights, size, self.rng))
        total = int(counts.values.sum())
        unit = 1 << (max(total // size, 1).bit_length() - 1)
        counts = self._coarsened(counts, unit, most, pool)
        present = np.flatnonzero(counts.values)
        step = min(counts.step, unit)
        masses = Masses(counts.numbers(present), counts.values[present], unit, step)
        masses = self.condense(masses, most)
        return masses.rows, masses.mass * (weights.sum() / total)

    def _coarsened(self, counts: Counts, unit: int, most: int, pool: float) -> Counts:
        return coarsened(self.points, self.kernel, counts, unit, most, pool, self.workers, self.rng)

    def _condense_in_chunks(self, masses: Masses, most: int) -> Masses:
        surplus = (len(masses) - 1) // max(most, 1)
        useful = min(surplus, masses.steps_per_unit // _SMALL_STEPS_PER_UNIT).bit_length()
        rounds = min(useful, _ROUNDS_PER_CHUNK)
        chunks = spans(len(masses), self._chunking.length)
        seeds = self.rng.integers(2**63, size=len(chunks))

        def condense(i: int) -> Masses:
            alone = replace(self, workers=self.workers.alone(), rng=np.random.default_rng(seeds[i]))
            return alone._condense_together(masses[chunks[i]], rounds=rounds)

        parts = self._chunking.workers.map(condense, range(len(chunks)), "Halving")
        rows, mass = np.hstack([p.rows for p in parts]), np.hstack([p.mass for p in parts])
        return Masses(rows, mass, masses.unit, masses.step << rounds)

    def _condense_together(self, masses: Masses, most: int = 0, rounds: int = -1) -> Masses:
        matrix = kernel_matrix(self.kernel, self.points, self.workers, masses.rows)
        return self.condense_on(matrix, masses, most, rounds)

    def condense_on(
        self, matrix: KernelMatrix, masses: Masses, most: int = 0, rounds: int = -1
    ) -> Masses:
        """Make rounds among the matrix's neighbouring rows. Negative `rounds` set no limit."""
        order = matrix.neighbourly_order()  # on a GPU, the rounds stay there with it
        local = replace(masses, rows=order, mass=beside(order, masses.mass)[order])
        while len(local) > most and rounds and (room := local.room).any():
            local, rounds = self._make_round(matrix, local, room), rounds - 1
        return replace(local, rows=masses.rows[on_host(local.rows)], mass=on_host(local.mass))

    def _make_round(self, matrix: KernelMatrix, masses: Masses, room: Integers) -> Masses:
        step, mass, xp = masses.step, masses.mass + 0, namespace(room)
        # Rows with less room than a step pair off among themselves, so as not to hold others back.
        cramped = (room > 0) & (room < step)
        movers = xp.hstack([nonzero(room // step & 1 == 1), nonzero(cramped)])
        first, second = movers[:-1:2], movers[1::2]
        if len(first):
            steps = xp.minimum(room[first], room[second]).clip(max=step)
            pairs = masses.rows[movers[: 2 * len(first)]].reshape(1, -1, 2)
            longest = self._pairs_per_block(len(first), masses.steps_per_unit)
            signs = directions(matrix, pairs, steps[None] / step, longest, self.delta, self.rng)
            mass[first] -= steps * signs[0]
            mass[second] += steps * signs[0]
        moved = Masses(masses.rows, mass, masses.unit, min(2 * step, masses.unit))
        return moved[nonzero(mass > 0)]

    def _pairs_per_block(self, n_pairs: int, steps_per_unit: int) -> int:
        """Early rounds move little mass, so short blocks are enough for them."""
        if self.is_rough:
            return _SHORTEST_BLOCK
        longest = min(_VALUES_PER_BLOCK // self.points.shape[1], _LONGEST_BLOCK)
        usual = max(min(_PAIRS_FOR_WHOLE_STEPS // steps_per_unit, longest), _SHORTEST_BLOCK)
        return max(usual, _FINAL_WORK // n_pairs // steps_per_unit**2) if self.is_final else usual


def directions(
    matrix: KernelMatrix,
    pairs: Integers,
    steps: Floats,
    longest: int,
    delta: float,
    rng: np.random.Generator,
) -> Integers:
    """+1 or -1 for each pair: the walk, then descent, then a fair coin for each block.

    Each run of pairs along the first axis is cut into blocks of its own, all in the same way.
    """
    (n_runs, n_pairs), xp = steps.shape, namespace(steps)
    n_blocks = -(-n_pairs // longest)
    length = -(-n_pairs // n_blocks)
    padding = n_blocks * length - n_pairs  # pairs that move nothing
    blocks = xp.hstack([pairs, pairs[:, :padding]]).reshape(-1, length, 2)
    padded = xp.hstack([steps, 0 * steps[:, :padding]]).reshape(-1, length)
    moves = balance(matrix, blocks, padded, delta / len(blocks), rng, _SWEEPS)
    coins = beside(moves, rng.random((len(blocks), 1)) < 0.5)
    return (2 * ((moves > 0) ^ coins) - 1).reshape(n_runs, -1)[:, :n_pairs]
