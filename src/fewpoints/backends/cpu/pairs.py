"""A compiled loop that pairs rows with near ones."""

import math

from fewpoints.arrays import Integers, Points
from fewpoints.backends.cpu.jit import compiled


@compiled
def pair_off(columns: Points, rows: Integers, ends: Integers, distances: Points) -> None:
    """Reorder `rows` and `columns` alike, so that partners lie side by side.

    A row's is the nearest of the next ``len(distances)`` rows. `ends` says where each class stops.
    """
    for first in range(0, len(rows), 2):
        second = first + 1
        count = min(ends[first] - second, len(distances))
        for j in range(count):
            distances[j] = 0
        for c in range(len(columns)):
            own, others = columns[c, first], columns[c, second:]
            for j in range(count):
                distances[j] += (others[j] - own) * (others[j] - own)
        nearest, least = second, math.inf
        for j in range(count):
            if distances[j] < least:
                nearest, least = second + j, distances[j]
        rows[second], rows[nearest] = rows[nearest], rows[second]
        for c in range(len(columns)):
            columns[c, second], columns[c, nearest] = columns[c, nearest], columns[c, second]
