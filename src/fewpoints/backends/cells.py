"""Halving that needs no kernel: rows pair off within fixed cells, and balance their moments."""

import threading
from dataclasses import dataclass
from typing import Self

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, chunk_length, float_chunks

_VALUES_SIDE_BY_SIDE, _LEAST_SIDE_BY_SIDE = 640, 8  # values, rows


@dataclass(frozen=True)
class Tree:
    """Cuts on the rows' own columns. Node i has children 2i and 2i + 1, and the root is 1."""

    columns: Integers
    cuts: Floats

    @classmethod
    def of(cls, values: Floats, coordinates: Points, columns: Integers, depth: int) -> Self:
        """From a few rows' `values` in these columns, and coordinates that rise with them."""
        from fewpoints.backends.cpu import cells  # importing llvmlite is slow

        own, cuts = np.zeros(1 << depth, np.int64), np.zeros(1 << depth)
        cells.grow_tree(
            np.ascontiguousarray(coordinates, np.float32),
            np.ascontiguousarray(values),
            *(np.arange(len(values)), np.empty((2 << depth, 2), np.int64), own, cuts),
        )
        return cls(columns[own], cuts)


class CellHalver(threading.local):
    """Halves chunks of up to `length` rows. Each thread has buffers of its own, which it reuses."""

    def __init__(
        self, tree: Tree, centre: Floats, scale: Floats, weight: Floats, length: int, most: int
    ) -> None:
        height = max(_VALUES_SIDE_BY_SIDE // len(centre), _LEAST_SIDE_BY_SIDE)
        self._tree = tree.columns.astype(np.uint32), tree.cuts
        self._scales = np.tile([centre, 1 / scale, weight], height)
        self._most = most
        self._chunk = np.empty((chunk_length(len(centre)), len(centre)))
        self._z = np.empty((length, len(centre)), np.float32)
        self._leaves, self._order = np.empty((2, length + 1), np.uint32)
        self._starts = np.empty(2 * len(tree.cuts), np.uint32)
        self._sums = np.empty((2, len(centre)), np.float32)
        self._counts = np.empty(length, np.int64)

    def __call__(
        self,
        points: Points,
        rows: Integers | slice,
        counts: Integers,
        step: int,
        flips: Integers,
    ) -> tuple[Integers, Integers]:
        """Clear a binary digit of the counts for each flip, from `step` up.

        Returns the places among `rows` that still have a count, and those counts.
        """
        from fewpoints.backends.cpu import cells, scratch

        for span, chunk in float_chunks(points, rows, self._chunk):
            out = self._leaves[span], self._z[span].reshape(-1)
            values = scratch.read_only(chunk)
            cells.place_rows(values, values.reshape(-1), *self._tree, self._scales, *out)
        own = self._counts[: len(counts)]
        own[:] = counts
        left = cells.order_by_leaf(self._leaves, own, self._starts, self._order)
        for digit, flip in enumerate(flips.tolist()):
            order, move = self._order[:left], step << digit
            left = cells.halve_neighbours(self._z, order, own, move, self._most, flip, self._sums)
        places = np.sort(self._order[:left]).astype(np.int64)
        return places, own[places]
