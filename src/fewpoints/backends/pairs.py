"""Finding near rows by their own coordinates. The loops are imported on first use."""

import numpy as np

from fewpoints.arrays import Integers, Points

_MOST_COLUMNS = 64  # to sort by; a tree of any usual depth cuts no more


def near_order(points: Points) -> Integers:
    """All rows, in the order of a k-d tree's leaves."""
    from fewpoints.backends.cpu.cells import sort_cells

    widest = np.argsort(-points.var(axis=0), kind="stable")[:_MOST_COLUMNS]
    order, ends = np.arange(len(points)), np.zeros(len(points), np.int64)
    sort_cells(points.take(widest, axis=1).astype(np.float32, copy=False), order, 2, ends)
    return order


def near_pairs(points: Points, classes: Integers, window: int) -> Integers:
    """Pairs x 2. `classes` ascends, and each has an even number of rows, which pair off.

    A row looks for its partner among the next ``2 * window``.
    """
    from fewpoints.backends.cpu.pairs import pair_off, trade_partners

    order, ends = np.arange(len(points)), np.cumsum(np.bincount(classes))[classes]
    columns = np.array(points.T, np.float32, order="C")
    distances = np.empty((2, min(2 * window, len(points))), np.float32)
    pair_off(columns, order, ends, distances)
    lengths = np.linalg.norm(columns[:, ::2] - columns[:, 1::2], axis=0).repeat(2)
    trade_partners(columns, order, ends, distances, lengths)
    return order.reshape(-1, 2)
