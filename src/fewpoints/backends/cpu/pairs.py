"""Compiled loops that pair rows with near ones.

They reorder `rows` and the contiguous `columns` alike, so that partners lie side by side. A row
looks at the next ``distances.shape[1]`` rows, up to the place in `ends` where its class stops.
"""

import math

from fewpoints.arrays import Integers, Points
from fewpoints.backends.cpu.jit import compiled, helper


@helper
def _measure(columns: Points, row: int, start: int, squares: Points) -> None:
    for j in range(len(squares)):
        squares[j] = 0
    for c in range(len(columns)):
        own, others = columns[c, row], columns[c, start:]
        for j in range(len(squares)):
            squares[j] += (others[j] - own) * (others[j] - own)


@helper
def _exchange(columns: Points, rows: Integers, i: int, j: int) -> None:
    rows[i], rows[j] = rows[j], rows[i]
    for c in range(len(columns)):
        columns[c, i], columns[c, j] = columns[c, j], columns[c, i]


@compiled
def pair_off(columns: Points, rows: Integers, ends: Integers, distances: Points) -> None:
    """Give each row in turn the nearest one that has no partner yet."""
    for first in range(0, len(rows), 2):
        squares = distances[0, : ends[first] - first - 1]
        _measure(columns, first, first + 1, squares)
        nearest, least = 0, math.inf
        for j in range(len(squares)):
            if squares[j] < least:
                nearest, least = j, squares[j]
        _exchange(columns, rows, first + 1, first + 1 + nearest)


@compiled
def trade_partners(
    columns: Points, rows: Integers, ends: Integers, distances: Points, lengths: Points
) -> None:
    """Let each pair in turn trade with the one that shortens the two most.

    `lengths` holds the distance from each row to its partner, and is updated.
    """
    for first in range(0, len(rows), 2):
        start = first + 2
        left, right = distances[0, : ends[first] - start], distances[1, : ends[first] - start]
        _measure(columns, first, start, left)
        _measure(columns, first + 1, start, right)
        for j in range(len(left)):
            left[j], right[j] = math.sqrt(left[j]), math.sqrt(right[j])
        best, least, theirs = -1, lengths[first], lengths[start:]
        for j in range(len(left)):
            cost = left[j] + right[j ^ 1] - theirs[j]
            if cost < least:
                best, least = j, cost
        if best >= 0:
            _exchange(columns, rows, first + 1, start + best)
            lengths[first] = lengths[first + 1] = left[best]
            theirs[best] = theirs[best ^ 1] = right[best ^ 1]
