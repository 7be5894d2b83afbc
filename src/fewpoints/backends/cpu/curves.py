"""Compiled loops for piecewise-linear curves, one for each column."""

import numpy as np
from numpy.typing import NDArray

from fewpoints.arrays import Floats, Integers
from fewpoints.backends.cpu.jit import compiled, helper

_ONE = np.uint64(1)  # unsigned places spare the checks for negative indices


@compiled
def interpolate(
    columns: Floats, knots: Floats, heights: Floats, places: NDArray[np.uint64], out: Floats
) -> None:
    """`np.interp` for each column. Several binary searches advance together, without branches."""
    last = knots.shape[1] - 1
    for column in range(len(columns)):
        x, y = knots[column], heights[column]
        for top in range(0, columns.shape[1], len(places)):
            values, results = columns[column, top : top + len(places)], out[column, top:]
            for i in range(len(values)):
                places[i] = 0
            step = np.uint64((last + 1) // 2)
            while step:
                for i in range(len(values)):
                    further = places[i] + step
                    places[i] = further if x[further] <= values[i] else places[i]
                step >>= _ONE
            for i in range(len(values)):
                low = min(places[i], np.uint64(last - 1))
                share = (values[i] - x[low]) / (x[low + _ONE] - x[low])
                share = min(share, 1.0) if share > 0 else 0.0  # 0 / 0 between equal knots
                results[i] = y[low] + share * (y[low + _ONE] - y[low])


@helper
def _farthest(x: Floats, y: Floats, low: int, high: int) -> tuple[int, float]:
    """The point between two others that lies farthest above or below their chord."""
    place, reach = low, 0.0
    slope = (y[high] - y[low]) / (x[high] - x[low])
    for i in range(low + 1, high):
        miss = abs(y[low] + slope * (x[i] - x[low]) - y[i])
        if miss > reach:
            place, reach = i, miss
    return place, reach


@compiled
def fit_ranks(
    ascending: Floats,
    scores: Floats,
    x: Floats,
    y: Floats,
    pieces: Integers,
    misses: Floats,
    knots: Floats,
    heights: Floats,
) -> None:
    """Knots for the curve from each sorted column's values to ``scores[twice the mid-rank]``.

    The piece that fits worst is cut in two until the knots run out, so they go to repeated values
    and to the edges of gaps. They come back unsorted. A piece is its two ends and its worst point.
    """
    for column in range(len(ascending)):
        values, count, first = ascending[column], 0, 0
        for i in range(len(values)):
            if i + 1 == len(values) or values[i + 1] > values[i]:
                x[count], y[count] = values[i], scores[first + i]
                count, first = count + 1, i + 1
        knots[column, 0], heights[column, 0] = x[0], y[0]
        pieces[0, 0], pieces[0, 1] = 0, count - 1
        pieces[0, 2], misses[0] = _farthest(x, y, 0, count - 1)
        knots[column, 1], heights[column, 1] = x[count - 1], y[count - 1]
        for new in range(1, knots.shape[1] - 1):
            worst = 0
            for piece in range(new):
                worst = piece if misses[piece] > misses[worst] else worst
            low, high, cut = pieces[worst, 0], pieces[worst, 1], pieces[worst, 2]
            knots[column, new + 1], heights[column, new + 1] = x[cut], y[cut]
            pieces[worst, 1], pieces[new, 0], pieces[new, 1] = cut, cut, high
            pieces[worst, 2], misses[worst] = _farthest(x, y, low, cut)
            pieces[new, 2], misses[new] = _farthest(x, y, cut, high)
