"""How many rows of each class go to each part: a table that is rounded without bias."""

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from fewpoints.arrays import Integers


def deal(classes: Integers, shares: Sequence[Fraction], rng: np.random.Generator) -> Integers:
    """A part for each row, blind to its values, with exactly the part's share as its chance.

    Every stretch of a class's rows holds nearly the right number for each part.
    """
    sizes, dealt = np.bincount(classes), np.empty(len(classes), np.int64)
    members = np.split(np.argsort(classes, kind="stable"), np.cumsum(sizes)[:-1])
    for rows, counts in zip(members, quotas(sizes.tolist(), shares, rng), strict=True):
        parts = np.repeat(np.arange(len(shares)), counts)
        within = np.arange(len(rows)) - (np.cumsum(counts) - counts)[parts]
        in_turn = parts[np.argsort((within + 0.5) / counts[parts], kind="stable")]
        dealt[rows] = np.roll(in_turn, rng.integers(max(len(rows), 1)))
    return dealt


def quotas(sizes: Sequence[int], shares: Sequence[Fraction], rng: np.random.Generator) -> Integers:
    """Classes x parts. Each count, and each part's total, is its due rounded down or up.

    This is controlled rounding. The cells that are not whole form cycles, and adding and
    subtracting in turn along one changes no total. A last class makes the parts' totals whole.
    """
    unit = math.lcm(*(share.denominator for share in shares))
    dues = [[size * int(share * unit) for share in shares] for size in sizes]
    dues.append([-sum(column) % unit for column in zip(*dues, strict=True)])
    table = _Table(dues, unit)
    for row in range(len(sizes)):
        while cycle := table.cycle_from(row):
            table.shift(cycle, rng)
    return np.array([[due // unit for due in row] for row in dues[:-1]])


Cell = tuple[int, int]


class _Table:
    """Amounts whose rows and columns each sum to whole units."""

    def __init__(self, amounts: list[list[int]], unit: int) -> None:
        self._amounts, self._unit = amounts, unit
        rows, columns = range(len(amounts)), range(len(amounts[0]))
        self._lines = (
            [[(row, column) for column in columns] for row in rows],
            [[(row, column) for row in rows] for column in columns],
        )

    def cycle_from(self, row: int) -> list[Cell]:
        """Walk along rows and columns in turn, over cells that are not whole, until a line recurs.

        No line holds just one such cell, so the walk can only fail to start.
        """
        path: list[Cell] = []
        axis, line, reached = 0, row, {}
        while (axis, line) not in reached:
            reached[axis, line] = len(path)
            cell = self._open_cell(self._lines[axis][line], other_than=path[-1:])
            if cell is None:
                return []
            path.append(cell)
            axis, line = 1 - axis, cell[1 - axis]
        return path[reached[axis, line] :]

    def shift(self, cycle: list[Cell], rng: np.random.Generator) -> None:
        """Move one way or the other until a cell is whole, at odds that make the mean move zero."""
        signed = [(cell, (-1) ** place) for place, cell in enumerate(cycle)]
        up = min(-sign * self._amounts[r][c] % self._unit for (r, c), sign in signed)
        down = min(sign * self._amounts[r][c] % self._unit for (r, c), sign in signed)
        move = up if rng.random() < down / (up + down) else -down
        for (row, column), sign in signed:
            self._amounts[row][column] += sign * move

    def _open_cell(self, line: list[Cell], other_than: list[Cell]) -> Cell | None:
        """Whole cells are dropped from the line as they are met, so none is looked at twice."""
        for place in reversed(range(len(line))):
            row, column = cell = line[place]
            if self._amounts[row][column] % self._unit == 0:
                del line[place]
            elif cell not in other_than:
                return cell
        return None
