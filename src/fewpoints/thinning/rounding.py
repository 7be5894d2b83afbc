"""Halving as rounding: from weighted rows to any number of equally weighted ones, without bias.

Each row holds an integer mass, and one row of the output is worth `unit` of it. A round pairs up
rows and moves the same mass within each pair, in the direction that kernel halving chooses. The
step doubles from round to round, which clears one binary digit of the masses each time. For
2^m equal rows that is exactly repeated halving. No move crosses a multiple of the unit, so a row
that holds a share p of the whole ends up ``floor(size * p)`` or ``ceil(size * p)`` times.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, spans
from fewpoints.backends import KernelMatrix, kernel_matrix
from fewpoints.kernels import Kernel
from fewpoints.thinning.duplicates import Copies
from fewpoints.thinning.halving import balance
from fewpoints.workers import Workers

CHUNK = 2**15  # rows whose features are held at once, while the steps are still small
_ROUNDS_PER_CHUNK = 3
_SWEEPS = 8


@dataclass(frozen=True)
class Masses:
    rows: Integers
    mass: Integers
    unit: int
    step: int  # of the next round

    @classmethod
    def of(cls, copies: Copies, size: int) -> Self:
        """The distinct rows of a sample, on their way to `size` output rows."""
        rows = copies.distinct
        counts = copies.counts[rows]
        step = size * (1 if counts.min() == 1 else int(np.gcd.reduce(counts)))
        return cls(rows, counts * size, len(copies.first), min(step, len(copies.first)))

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, which: slice | Points) -> Self:
        return replace(self, rows=self.rows[which], mass=self.mass[which])

    @property
    def room(self) -> Integers:
        """How far each mass is from a whole number of units."""
        excess = self.mass - self.mass // self.unit * self.unit
        return np.minimum(excess, self.unit - excess)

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

    def condense(self, masses: Masses, most: int, rng: np.random.Generator) -> Masses:
        """Make rounds until at most `most` rows hold mass, or every mass is whole."""
        while len(masses) > max(CHUNK, most) and masses.step * 16 <= masses.unit:
            masses = self._condense_in_chunks(masses, most, rng)
        if len(masses) <= most:
            return masses
        return self._condense_together(masses, most, None, self.workers, rng)

    def _condense_in_chunks(self, masses: Masses, most: int, rng: np.random.Generator) -> Masses:
        needed = min(-(-len(masses) // max(most, 1)) - 1, masses.unit // masses.step // 16)
        rounds = min(needed.bit_length(), _ROUNDS_PER_CHUNK)
        chunks = spans(len(masses), CHUNK)

        def condense(task: tuple[slice, int]) -> Masses:
            own_rng = np.random.default_rng(task[1])
            return self._condense_together(masses[task[0]], 0, rounds, Workers(1), own_rng)

        tasks = list(zip(chunks, rng.integers(2**63, size=len(chunks)), strict=True))
        parts = self.workers.map(condense, tasks, "Halving")
        rows, mass = np.hstack([p.rows for p in parts]), np.hstack([p.mass for p in parts])
        return Masses(rows, mass, masses.unit, masses.step << rounds)

    def _condense_together(
        self,
        masses: Masses,
        most: int,
        rounds: int | None,
        workers: Workers,
        rng: np.random.Generator,
    ) -> Masses:
        matrix = kernel_matrix(self.kernel, self.points, workers, masses.rows)
        local = replace(masses, rows=np.arange(len(masses)))[matrix.neighbourly_order()]
        local = make_rounds(matrix, local, self.delta, rng, most, rounds)
        return replace(local, rows=masses.rows[local.rows])


def make_rounds(
    matrix: KernelMatrix,
    masses: Masses,
    delta: float,
    rng: np.random.Generator,
    most: int = 0,
    rounds: int | None = None,
) -> Masses:
    """Halve neighbouring rows of the matrix until `most` are left, or for so many `rounds`."""
    while len(masses) > most and rounds != 0 and (room := masses.room).any():
        masses = _make_round(matrix, masses, room, delta, rng)
        rounds = rounds and rounds - 1
    return masses


def _make_round(
    matrix: KernelMatrix, masses: Masses, room: Integers, delta: float, rng: np.random.Generator
) -> Masses:
    step, mass = masses.step, masses.mass.copy()
    # Rows with less room than a step pair off among themselves, so as not to hold others back.
    movers = np.append(np.flatnonzero(room // step & 1), np.flatnonzero((room > 0) & (room < step)))
    first, second = movers[:-1:2], movers[1::2]
    if len(first):
        steps = np.minimum(np.minimum(room[first], room[second]), step)
        pairs = masses.rows[movers[: 2 * len(first)]].reshape(-1, 2)
        moves = steps * _directions(matrix, pairs, steps / step, masses.unit // step, delta, rng)
        mass[first] -= moves
        mass[second] += moves
    return Masses(masses.rows, mass, masses.unit, min(2 * step, masses.unit))[np.flatnonzero(mass)]


def _directions(
    matrix: KernelMatrix,
    pairs: Integers,
    steps: Points,
    steps_per_unit: int,
    delta: float,
    rng: np.random.Generator,
) -> Integers:
    """+1 or -1 for each pair: the walk, then descent, then a fair coin for each block."""
    # Early rounds move little mass, so short blocks are enough for them.
    longest = min(max(8192 // steps_per_unit, 32), 256)
    n_blocks = -(-len(pairs) // longest)
    length = -(-len(pairs) // n_blocks)
    padding = n_blocks * length - len(pairs)  # pairs that move nothing
    blocks = np.concatenate([pairs, pairs[:padding]]).reshape(n_blocks, length, 2)
    padded = np.append(steps, np.zeros(padding)).reshape(n_blocks, length)
    moves = balance(matrix, blocks, padded, delta / n_blocks, rng, _SWEEPS)
    coins = rng.random((n_blocks, 1)) < 0.5
    return np.where((moves > 0) ^ coins, 1, -1).ravel()[: len(pairs)]
