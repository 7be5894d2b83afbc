"""Compiled loops that pair rows with near ones.

They reorder `rows` and the contiguous `columns` alike, so that partners lie side by side. A row
looks at the next ``distances.shape[1]`` rows, up to the place in `ends` where its class stops.
"""

import math

from fewpoints.arrays import Integers, Points
from fewpoints.backends.cpu.jit import compiled, helper, least


@helper
def _measure(columns: Points, row: int, start: int, squares: Points) -> None:
    for j in range(len(squares)):
        squares[j] = 0
    in_fours = len(columns) // 4 * 4  # which spares most loads and stores of the sums
    for c in range(0, in_fours, 4):
        w, ws = columns[c, row], columns[c, start:]
        x, xs = columns[c + 1, row], columns[c + 1, start:]
        y, ys = columns[c + 2, row], columns[c + 2, start:]
        z, zs = columns[c + 3, row], columns[c + 3, start:]
        for j in range(len(squares)):
            dw, dx, dy, dz = ws[j] - w, xs[j] - x, ys[j] - y, zs[j] - z
            squares[j] = squares[j] + dw * dw + dx * dx + dy * dy + dz * dz
    for c in range(in_fours, len(columns)):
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
        nearest, lowest = 0, squares[0]
        for j in range(len(squares)):
            lowest = least(lowest, squares[j])
        while squares[nearest] > lowest:
            nearest += 1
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
        lowest, theirs = lengths[first], lengths[start:]
        for pair in range(len(left) // 2):
            i, j = 2 * pair, 2 * pair + 1
            costs = left[i] + right[j] - theirs[i], left[j] + right[i] - theirs[j]
            lowest = least(lowest, least(costs[0], costs[1]))
        if lowest < lengths[first]:
            best = 0
            while left[best] + right[best ^ 1] - theirs[best] > lowest:
                best += 1
            _exchange(columns, rows, first + 1, start + best)
            lengths[first] = lengths[first + 1] = left[best]
            theirs[best] = theirs[best ^ 1] = right[best ^ 1]
