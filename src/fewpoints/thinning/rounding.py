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
from fewpoints.kernels import Kernel
from fewpoints.thinning.halving import balance
from fewpoints.thinning.target import Target
from fewpoints.workers import Workers

CHUNK = 2**15  # rows whose features are held at once, while the steps are still small
_VALUES_PER_CHUNK = 2**19  # wide rows come in shorter chunks, which stay in the cache
_ROUNDS_PER_CHUNK = 3
_SMALL_STEPS_PER_UNIT = 16
_SWEEPS = 8


@dataclass(frozen=True)
class Masses:
    rows: Integers
    mass: Integers
    unit: int
    step: int  # of the next round

    @classmethod
    def of(cls, target: Target, size: int) -> Self:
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
        return np.minimum(excess, self.unit - excess)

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
    is_final: bool = False  # no swaps will follow, so the last rounds deserve long blocks

    def condense(self, masses: Masses, most: int = 0) -> Masses:
        """Make rounds until at most `most` rows hold mass, or every mass is whole."""
        while len(masses) > max(CHUNK, most) and masses.steps_per_unit >= _SMALL_STEPS_PER_UNIT:
            masses = self._condense_in_chunks(masses, most)
        return masses if len(masses) <= most else self._condense_together(masses, most)

    def _condense_in_chunks(self, masses: Masses, most: int) -> Masses:
        surplus = (len(masses) - 1) // max(most, 1)
        useful = min(surplus, masses.steps_per_unit // _SMALL_STEPS_PER_UNIT).bit_length()
        rounds = min(useful, _ROUNDS_PER_CHUNK)
        length = min(CHUNK, max(_VALUES_PER_CHUNK // self.points.shape[1], 2048))
        chunks = spans(len(masses), length)
        seeds = self.rng.integers(2**63, size=len(chunks))

        def condense(i: int) -> Masses:
            alone = replace(self, workers=Workers(1), rng=np.random.default_rng(seeds[i]))
            return alone._condense_together(masses[chunks[i]], rounds=rounds)

        parts = self.workers.map(condense, range(len(chunks)), "Halving")
        rows, mass = np.hstack([p.rows for p in parts]), np.hstack([p.mass for p in parts])
        return Masses(rows, mass, masses.unit, masses.step << rounds)

    def _condense_together(self, masses: Masses, most: int = 0, rounds: int = -1) -> Masses:
        """Make rounds among neighbouring rows. A negative number of `rounds` sets no limit."""
        matrix = kernel_matrix(self.kernel, self.points, self.workers, masses.rows)
        local = replace(masses, rows=np.arange(len(masses)))[matrix.neighbourly_order()]
        while len(local) > most and rounds and (room := local.room).any():
            local, rounds = self._make_round(matrix, local, room), rounds - 1
        return replace(local, rows=masses.rows[local.rows])

    def _make_round(self, matrix: KernelMatrix, masses: Masses, room: Integers) -> Masses:
        step, mass = masses.step, masses.mass.copy()
        # Rows with less room than a step pair off among themselves, so as not to hold others back.
        cramped = (room > 0) & (room < step)
        movers = np.append(np.flatnonzero(room // step & 1 == 1), np.flatnonzero(cramped))
        first, second = movers[:-1:2], movers[1::2]
        if len(first):
            steps = np.minimum(np.minimum(room[first], room[second]), step)
            pairs = masses.rows[movers[: 2 * len(first)]].reshape(-1, 2)
            longest = self._pairs_per_block(len(pairs), masses.steps_per_unit)
            moves = steps * self._directions(matrix, pairs, steps / step, longest)
            mass[first] -= moves
            mass[second] += moves
        moved = Masses(masses.rows, mass, masses.unit, min(2 * step, masses.unit))
        return moved[np.flatnonzero(mass > 0)]

    def _pairs_per_block(self, n_pairs: int, steps_per_unit: int) -> int:
        """Early rounds move little mass, so short blocks are enough for them."""
        usual = min(max(4096 // steps_per_unit, 32), 256)
        return max(usual, 2**29 // n_pairs // steps_per_unit**2) if self.is_final else usual

    def _directions(
        self, matrix: KernelMatrix, pairs: Integers, steps: Floats, longest: int
    ) -> Integers:
        """+1 or -1 for each pair: the walk, then descent, then a fair coin for each block."""
        n_blocks = -(-len(pairs) // longest)
        length = -(-len(pairs) // n_blocks)
        padding = n_blocks * length - len(pairs)  # pairs that move nothing
        blocks = np.concatenate([pairs, pairs[:padding]]).reshape(n_blocks, length, 2)
        padded = np.append(steps, np.zeros(padding)).reshape(n_blocks, length)
        moves = balance(matrix, blocks, padded, self.delta / n_blocks, self.rng, _SWEEPS)
        coins = self.rng.random((n_blocks, 1)) < 0.5
        return (2 * ((moves > 0) ^ coins) - 1).ravel()[: len(pairs)]
