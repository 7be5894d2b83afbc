"""Piecewise-linear curves, one for each column, on the host or on a GPU."""

from typing import Any

import numpy as np

from fewpoints.arrays import Floats
from fewpoints.devices import beside, is_tensor, namespace

_SEARCHES_AT_ONCE = 64  # so that none waits for its own last step


def interpolate(columns: Any, knots: Floats, heights: Floats) -> Any:
    """`np.interp` along each of these contiguous columns. Its knots number a power of two."""
    if is_tensor(columns):
        return _interpolate_tensor(columns, beside(columns, knots), beside(columns, heights))
    from fewpoints.backends.cpu import curves  # importing llvmlite is slow

    places, out = np.empty(_SEARCHES_AT_ONCE, np.uint64), np.empty(columns.shape)
    curves.interpolate(columns, knots, heights, places, out)
    return out


def fit_ranks(ascending: Floats, scores: Floats, count: int) -> tuple[Floats, Floats]:
    """Knots and heights for the map from each sorted column's values to their ranks' scores.

    `scores` is indexed by twice the rank, since equal values share the middle of their ranks.
    """
    from fewpoints.backends.cpu import curves

    knots, heights = np.empty((2, len(ascending), count))
    x, y = np.empty((2, ascending.shape[1]))
    pieces, misses = np.empty((count, 3), np.int64), np.empty(count)
    ascending = np.ascontiguousarray(ascending)  # so that the loop is compiled only once
    curves.fit_ranks(ascending, scores, x, y, pieces, misses, knots, heights)
    return np.sort(knots), np.sort(heights)


def _interpolate_tensor(columns: Any, knots: Any, heights: Any) -> Any:
    high = namespace(columns).searchsorted(knots, columns, right=True).clip(1, knots.shape[1] - 1)
    x, y = knots.gather(1, high - 1), heights.gather(1, high - 1)
    share = ((columns - x) / (knots.gather(1, high) - x)).nan_to_num(0).clip(0, 1)
    return y + share * (heights.gather(1, high) - y)
