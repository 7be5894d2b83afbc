"""Compiled loops that sort rows into the cells of a k-d tree, and halve them within the cells."""

import numpy as np
from numpy.typing import NDArray

from fewpoints.arrays import Floats, Integers, Points
from fewpoints.backends.cpu.jit import compiled, compiled_with_free_sums, helper

Nodes = NDArray[np.uint32]  # unsigned, which spares the checks for negative indices

_ROWS_TO_CHOOSE_A_CUT = 16
_MOST_DEVIATIONS = 4.0  # so that no outlier steers a whole round
_SQUARE_WEIGHT = np.float32(0.25)
_GOLDEN = 0x9E3779B1


@helper
def _partition(coordinates: Points, cell: Integers, sampled: int) -> tuple[int, int]:
    """Split a cell at the mean of its widest column. Returns that, and the lower part's size."""
    stride = max(len(cell) // sampled, 1)
    count = min(len(cell), sampled)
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
    return column, lower


@helper
def _cut(coordinates: Points, cell: Integers) -> int:
    """Partition a cell so that pairs stay whole, and return the size of the lower part."""
    column, lower = _partition(coordinates, cell, _ROWS_TO_CHOOSE_A_CUT)
    if lower % 2 == 0:
        return lower
    # Move the row nearest to the cut across it.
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


@compiled
def grow_tree(
    coordinates: Points,
    values: Floats,
    order: Integers,
    bounds: Integers,
    columns: Integers,
    cuts: Floats,
) -> None:
    """Record each node's column, and the least of its `values` on the upper side.

    Node i has children 2i and 2i + 1. The coordinates must rise with the values.
    """
    bounds[1, 0], bounds[1, 1] = 0, len(order)
    for node in range(1, len(cuts)):
        start, end = bounds[node, 0], bounds[node, 1]
        cell = order[start:end]
        column, lower = _partition(coordinates, cell, len(cell)) if len(cell) else (0, 0)
        columns[node], cuts[node] = column, np.inf
        for i in range(start + lower, end):
            cuts[node] = min(cuts[node], values[order[i], column])
        bounds[2 * node, 0], bounds[2 * node, 1] = start, start + lower
        bounds[2 * node + 1, 0], bounds[2 * node + 1, 1] = start + lower, end


@compiled
def place_rows(
    rows: Floats,
    flat: Floats,
    columns: Nodes,
    cuts: Floats,
    scales: Floats,
    leaves: Nodes,
    z: Points,
) -> None:
    """Find each row's leaf, and standardise it.

    `scales` holds the columns' centres, inverse scales and weights, repeated for several rows.
    """
    centre, inverse_scale, weight = scales[0], scales[1], scales[2]
    height = len(centre) // rows.shape[1]
    for top in range(0, len(rows), height):
        values, out = flat[top * rows.shape[1] :], z[top * rows.shape[1] :]
        for j in range(min(len(centre), len(values))):
            deviations = (values[j] - centre[j]) * inverse_scale[j]
            out[j] = weight[j] * min(max(deviations, -_MOST_DEVIATIONS), _MOST_DEVIATIONS)
        strip, nodes, reached = rows[top : top + height], leaves[top:], 1
        for i in range(len(strip)):
            nodes[i] = 1
        while reached < len(cuts):  # the rows descend together, so none waits for its last step
            for i in range(len(strip)):
                node = nodes[i]
                nodes[i] = 2 * node + (strip[i, columns[node]] >= cuts[node])
            reached *= 2


@compiled
def order_by_leaf(leaves: Nodes, counts: Integers, starts: Nodes, order: Nodes) -> int:
    """A counting sort of the rows that have a count. Returns their number."""
    for leaf in range(len(starts)):
        starts[leaf] = 0
    for i in range(len(counts)):
        starts[leaves[i]] += counts[i] > 0
    total = 0
    for leaf in range(len(starts)):
        starts[leaf], total = total, total + starts[leaf]
    for i in range(len(counts)):
        place = starts[leaves[i]]
        order[place if counts[i] > 0 else total] = i  # the last place is spare
        starts[leaves[i]] += counts[i] > 0
    return total


@compiled_with_free_sums
def halve_neighbours(
    z: Points, order: Nodes, counts: Integers, step: int, most: int, flip: int, sums: Points
) -> int:
    """Clear the binary digit `step` of the counts, by moving it within pairs of neighbours.

    Each move lowers the imbalance so far in the sums of z and of its squares, and `flip` then
    reverses them all. No count rises past `most`. Returns how many rows are left in `order`.
    """
    waiting, linear, square = -1, sums[0], sums[1]
    for j in range(len(linear)):
        linear[j] = square[j] = 0
    for i in range(len(order)):
        if not counts[order[i]] & step or counts[order[i]] + step > most:
            continue
        if waiting < 0:
            waiting = i
            continue
        first, second, waiting = order[waiting], order[i], -1
        a, b, lean = z[first], z[second], np.float32(0)
        for j in range(len(a)):
            lean += (a[j] - b[j]) * (linear[j] + square[j] * (a[j] + b[j]))
        favours_first = (lean < 0) | ((lean == 0) & (i * _GOLDEN >> 31 & 1))
        sign = np.float32(2 * favours_first - 1)
        for j in range(len(a)):
            linear[j] += sign * (a[j] - b[j])
            square[j] += sign * _SQUARE_WEIGHT * (a[j] - b[j]) * (a[j] + b[j])
        move = step * (2 * (favours_first ^ flip) - 1)
        counts[first] += move
        counts[second] -= move
    left = 0
    for i in range(len(order)):
        order[left] = order[i]
        left += counts[order[i]] > 0
    return left
