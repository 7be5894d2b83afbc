"""Compiled loops over the rows themselves: hashing them, and sorting them into a k-d tree."""

import numpy as np
from numpy.typing import NDArray

from fewpoints.arrays import Integers, Points, float_chunks, spans
from fewpoints.backends.cpu.jit import compiled, helper
from fewpoints.workers import Workers

_GOLDEN, _MIXER = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xBF58476D1CE4E5B9)
_HALF = np.uint64(32)
_ROWS_TO_CHOOSE_A_CUT = 16


def sorted_keys(
    points: Points, rows: Integers | None, salts: NDArray[np.uint64], low: int, workers: Workers
) -> NDArray[np.uint64]:
    keys = np.empty(len(points if rows is None else rows), np.uint64)

    def fill(span: slice) -> None:
        for piece, chunk in float_chunks(points, span if rows is None else rows[span]):
            hash_rows((chunk + 0.0).view(np.uint64), salts, keys[span][piece])  # -0.0 becomes 0.0
        keys[span] &= ~np.uint64(low)
        keys[span] |= np.arange(span.start, span.stop, dtype=np.uint64)

    workers.map(fill, spans(len(keys), 2**19 // points.shape[1]), "Finding repeated rows")
    keys.sort()
    return keys


@compiled
def hash_rows(bits: NDArray[np.uint64], salts: NDArray[np.uint64], out: NDArray[np.uint64]) -> None:
    for i in range(len(bits)):
        total = np.uint64(0)
        for j in range(len(salts)):
            mixed = (bits[i, j] ^ (bits[i, j] >> _HALF)) * _GOLDEN + salts[j]
            mixed = (mixed ^ (mixed >> _HALF)) * _MIXER
            total += mixed ^ (mixed >> _HALF)
        out[i] = total * _GOLDEN


@helper
def _cut(coordinates: Points, cell: Integers) -> int:
    """Partition a cell at the mean of its widest column, and return the size of the lower part."""
    stride = max(len(cell) // _ROWS_TO_CHOOSE_A_CUT, 1)
    count = min(len(cell), _ROWS_TO_CHOOSE_A_CUT)
    widest, column, pivot = 0.0, 0, 0.0
    for c in range(coordinates.shape[1]):
        anchor, total, squares = coordinates[cell[0], c], 0.0, 0.0
        for i in range(1, count):
            offset = coordinates[cell[i * stride], c] - anchor
            total += offset
            squares += offset * offset
        spread = squares - total * total / count
        if spread > widest:
            widest, column, pivot = spread, c, anchor + total / count
    lower = 0
    for i in range(len(cell)):  # without branches, which the processor could not predict
        row = cell[i]
        cell[i] = cell[lower]
        cell[lower] = row
        lower += coordinates[row, column] < pivot
    if lower % 2 == 0:
        return lower
    # Move the row nearest to the cut across it, so that pairs stay whole.
    side, sign = (cell[lower:], -1) if 2 * lower <= len(cell) else (cell[:lower], 1)
    nearest, reach = 0, -np.inf
    for i in range(len(side)):
        if sign * coordinates[side[i], column] > reach:
            nearest, reach = i, sign * coordinates[side[i], column]
    edge = 0 if sign < 0 else lower - 1
    side[edge], side[nearest] = side[nearest], side[edge]
    return lower - sign


@compiled
def sort_cells(coordinates: Points, order: Integers, leaf: int, ends: Integers) -> None:
    """Cut `order` until no cell is longer than `leaf`. ``ends[start]`` is where each one ends."""
    start, ends[0] = 0, len(order)
    while start < len(order):
        end = ends[start]
        if end - start <= leaf:
            start = end
            continue
        lower = _cut(coordinates, order[start:end])
        if not 0 < lower < end - start:
            lower = (end - start + 1) // 4 * 2
        ends[start], ends[start + lower] = start + lower, end
