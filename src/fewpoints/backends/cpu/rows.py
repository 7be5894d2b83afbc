"""Hashing the rows themselves."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from fewpoints.arrays import Integers, Points, float_chunks, spans
from fewpoints.backends.cpu.jit import compiled
from fewpoints.backends.cpu.scratch import read_only
from fewpoints.workers import Workers

Keys = NDArray[np.uint64]

_GOLDEN, _MIXER = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)
_ONE, _HALF, _LOW_HALF = np.uint64(1), np.uint64(32), np.uint64(2**32 - 1)
_VALUES_PER_TASK, _ROWS_PER_TASK = 2**21, 2**17
_ROWS_PER_LOT, _MOST_LOT_BITS, _MARKS_PER_KEY = 2**16, 8, 8


def sorted_keys(
    points: Points, rows: Integers | None, salts: Keys, low: int, workers: Workers
) -> list[Keys]:
    """A long input's keys are dealt into lots, each of which drops most keys that have no twin."""
    keys = np.empty(len(points if rows is None else rows), np.uint64)
    lot_bits = min(((len(keys) - 1) // _ROWS_PER_LOT).bit_length(), _MOST_LOT_BITS)

    def fill(span: slice) -> list[Keys]:
        own = keys[span]
        for piece, chunk in float_chunks(points, span if rows is None else rows[span]):
            bits = read_only(chunk).view(np.uint64)
            hash_rows(bits, salts, span.start + piece.start, low, own[piece])
        if not lot_bits:
            return [own]
        ends = np.zeros(1 << lot_bits, np.uint64)
        deal(own.copy(), 64 - lot_bits, ends, own)
        return [own[start:end] for start, end in pairwise([0, *ends.tolist()])]

    def gather(pieces: tuple[Keys, ...]) -> Keys:
        lot = np.concatenate(pieces)
        if lot_bits:
            seen = np.zeros(_MARKS_PER_KEY << len(lot).bit_length(), np.uint8)
            lot = lot[: drop_singles(lot, low.bit_length(), seen)]
        return np.sort(lot)

    tasks = spans(len(keys), min(_VALUES_PER_TASK // points.shape[1], _ROWS_PER_TASK))
    dealt = workers.map(fill, tasks, "Finding repeated rows")
    return workers.map(gather, list(zip(*dealt, strict=True)))


@compiled
def hash_rows(bits: Keys, salts: Keys, first: int, low: int, out: Keys) -> None:
    """The NH hash of UMAC (Black et al., 1999), mixed, with the row's place in its `low` bits."""
    for i in range(len(bits)):
        total = np.uint64(0)
        for j in range(len(salts)):
            value = bits[i, j] if bits[i, j] << _ONE else np.uint64(0)  # -0.0 is 0.0
            salted = value + salts[j]
            total += (salted & _LOW_HALF) * (salted >> _HALF)
        total = (total ^ (total >> _HALF)) * _MIXER
        total = (total ^ (total >> _HALF)) * _GOLDEN
        out[i] = total & ~np.uint64(low) | np.uint64(first + i)


@compiled
def deal(keys: Keys, shift: int, ends: Keys, out: Keys) -> None:
    """A counting sort by the bits above `shift`. Each lot ends up before its place in `ends`."""
    for key in keys:
        ends[key >> np.uint64(shift)] += _ONE
    total = np.uint64(0)
    for lot in range(len(ends)):
        ends[lot], total = total, total + ends[lot]
    for key in keys:
        out[ends[key >> np.uint64(shift)]] = key
        ends[key >> np.uint64(shift)] += _ONE


@compiled
def drop_singles(keys: Keys, shift: int, seen: NDArray[np.uint8]) -> int:
    """Move to the front, and count, the keys that may share their bits above `shift`."""
    mask, left = np.uint64(len(seen) - 1), 0
    for key in keys:
        mark = key >> np.uint64(shift) & mask
        seen[mark] = seen[mark] << 1 | 1
    for key in keys:
        keys[left] = key
        left += seen[key >> np.uint64(shift) & mask] > 1
    return left
