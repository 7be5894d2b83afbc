"""Cheap stand-ins for a kernel: how far it moves along each column, and between rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, scattered_rows, take_rows
from fewpoints.backends import kernel_matrix
from fewpoints.backends.curves import interpolate
from fewpoints.kernels import Kernel
from fewpoints.workers import Workers

_KNOTS_IN_ALL, _LEAST_KNOTS, _MOST_KNOTS = 512, 4, 32
_ROWS_FOR_SPACING = 64
_TAIL = 128  # one value in so many lies beyond each outer knot
_LARGEST = np.finfo(float).max / 4  # so that the distance between two knots is finite


@dataclass(frozen=True)
class Rulers:
    """For each column, some of its quantiles and the kernel's distance from the lowest to each."""

    knots: Floats
    marks: Floats
    is_stationary: bool  # k(x, x) is the same everywhere, so far rows count no more than near ones

    @staticmethod
    def cost(d: int) -> int:
        """The rows at which the kernel is probed."""
        knots = min(max(_KNOTS_IN_ALL // d, _LEAST_KNOTS), _MOST_KNOTS)
        return d << (knots.bit_length() - 1)

    @classmethod
    def of(cls, kernel: Kernel, rows: Floats, workers: Workers) -> Self | None:
        """Each column is walked along in turn, with the others at these rows' medians.

        None if the kernel might not take such made-up rows, as one for a sphere would not.
        """
        if not kernel.has_formula:
            return None
        (n_rows, d), edge = rows.shape, len(rows) // _TAIL
        places = np.linspace(edge, n_rows - 1 - edge, cls.cost(d) // d).round().astype(int)
        knots = np.sort(rows.T)[:, places].clip(-_LARGEST, _LARGEST)
        probes = np.tile(np.median(knots, axis=1), (*knots.shape, 1))
        probes[np.arange(d), :, np.arange(d)] = knots
        try:
            matrix = kernel_matrix(kernel, probes.reshape(-1, d), workers.alone(), exact=True)
        except ValueError:  # its values are not finite there
            return None
        ends = np.arange(len(matrix)).reshape(knots.shape)
        pairs = np.stack([ends[:, :-1], ends[:, 1:]], axis=2).reshape(-1, 2)
        squares = matrix.sums(pairs, pairs, np.array([1.0, -1.0])) @ [1, -1]
        if not np.isfinite(squares).all():
            return None
        steps = np.sqrt(squares.clip(0)).reshape(d, -1)
        marks = np.hstack([np.zeros((d, 1)), steps.cumsum(axis=1)])
        heights = matrix.diagonal(ends)
        return cls(knots, marks / (marks.max() or 1), bool(np.ptp(heights) < 1e-9 * heights.max()))

    @property
    def lengths(self) -> Floats:
        """Of each column, beside the longest."""
        return self.marks[:, -1]

    def __call__(self, values: Floats, columns: Integers) -> Floats:
        """The marks at rows x values of these columns."""
        return interpolate(values.T.copy(), self.knots[columns], self.marks[columns]).T


def spacing(kernel: Kernel, points: Points) -> float:
    """The squared distance to the nearest of a few rows, over that to a typical one.

    It is about 0.03 for normal rows of 2 columns, 0.35 for 10 and 0.8 for 100. Columns that follow
    from others, or that the kernel hardly reads, do not count.
    """
    few = take_rows(points, scattered_rows(len(points), _ROWS_FOR_SPACING))
    gram = kernel.gram(few, few)
    squares = gram.diagonal() + gram.diagonal()[:, None] - 2 * gram
    apart = squares > 1e-9 * squares.max()
    if not apart.any():
        return 0.0
    return float(
        np.median(squares.min(axis=1, initial=np.inf, where=apart)) / np.median(squares[apart])
    )
