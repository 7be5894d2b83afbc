"""How unlike two samples are in each column and each pair of columns, under every relabelling.

Differences are measured against the spread of the pooled rows, which no relabelling changes. A
rough scale costs only power, since the level comes from the relabellings.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import NamedTuple

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, scattered_rows
from fewpoints.discrepancy.bins import Bins
from fewpoints.discrepancy.cells import Cells
from fewpoints.discrepancy.serial import chi_squared_deviate
from fewpoints.workers import Workers

_MOST_PAIRED = 48  # scores, of which every two are compared
_MOST_SEARCHED = 1024  # for those, which takes quadratic time
# How much of a column's chance of a false alarm each kind of difference gets.
_LOCATION, _SPREAD, _BLANKS, _ALL_CELLS, _ANY_CUT, _ANY_CELL = 0.4, 0.15, 0.2, 0.1, 0.3, 0.15
_DISTINCT_CUTS = 10  # neighbouring cuts say much the same


class Contrast(NamedTuple):
    evidence: Floats  # for each relabelling, about -log p
    shift: Floats  # a chi-squared variable of one degree of freedom, or as spread out as one
    spread: Floats  # about normal, and above 0 where x is more spread out
    cells: Integers  # those whose share differs most clearly
    aspect: str  # "location", "spread", "cut" or "cell"


@dataclass(frozen=True)
class Contrasts:
    bins: Bins
    worths: Floats  # 2 x columns: the independent rows that each sample's bins are worth

    @cached_property
    def _weights(self) -> Points:
        return self.bins.weights.astype(np.float32).T

    def of_column(self, place: int, column: Cells) -> Contrast:
        marks, kinds = _marks(column)
        centred = marks - (marks @ column.shares)[:, None]
        squared = np.square(centred)
        variance, third = squared @ column.shares, (squared * centred) @ column.shares
        scaled = centred / _scale(variance, third, self.worths[:, place])[:, None]
        by_bin = scaled @ self.bins.shares(column.codes, column.count).T
        squares = by_bin.astype(np.float32) @ self._weights
        spread = squares[1].copy() if not column.labels else np.zeros(squares.shape[1])
        squares *= squares

        freedom = max(int(np.count_nonzero(column.shares)) - 1, 1)
        pearson = (1 - column.shares) @ squares[-column.count :]
        overall = np.square(chi_squared_deviate(pearson / freedom, freedom).clip(0))
        shift = (pearson - freedom) / math.sqrt(freedom) if column.labels else squares[0].copy()
        twice, strongest = overall + 2 * math.log(_ALL_CELLS), []
        for aspect, rows, chance in kinds:
            if rows.stop > rows.start:
                np.maximum(twice, squares[rows].max(axis=0) + 2 * math.log(chance), out=twice)
                best = rows.start + int(squares[rows, 0].argmax())
                strongest.append((squares[best, 0] + 2 * math.log(chance), best, aspect))
        _, best, aspect = max(strongest)
        return Contrast(twice / 2, shift, spread, np.flatnonzero(marks[best]), aspect)

    def of_pairs(
        self, columns: list[Cells], probe: Integers, workers: Workers
    ) -> tuple[Integers, Floats]:
        """Pairs of columns, and the evidence that each varies together differently."""
        owners = np.repeat(range(len(columns)), [len(column.scores) for column in columns])
        seen = np.vstack([column.scored(probe) for column in columns])
        kept = _most_related(seen, owners)
        read = np.unique(owners[kept])
        is_kept = np.isin(np.flatnonzero(np.isin(owners, read)), kept)
        owners, seen = owners[kept], seen[kept]
        first, second = np.nonzero(owners[:, None] < owners)
        if not len(first):
            return np.empty((0, 2), np.int64), np.empty((0, len(self.bins.weights)))

        def mean_products(values: Floats) -> Floats:
            return (values @ values.mT)[..., first, second].astype(float) / values.shape[-1]

        mean, square, cube = map(mean_products, [seen, seen * seen, seen * seen * seen])
        variance, third = square - mean**2, cube - 3 * mean * square + 2 * mean**3
        worths = np.maximum(self.worths[:, owners[first]], self.worths[:, owners[second]])
        # The probe may have missed a rare pair of labels.
        scale = _scale(variance.clip(0.25), third, worths)

        def in_bins(bins: Integers) -> Floats:
            scores = (row for place in read for row in columns[place].scored(bins))
            return mean_products(np.stack([*compress(scores, is_kept)], axis=1))

        by_bin = np.vstack(workers.map(in_bins, self.bins.in_pieces()))
        squares = np.square((by_bin / scale).T.astype(np.float32) @ self._weights)
        return np.column_stack([owners[first], owners[second]]), squares / 2


def _marks(column: Cells) -> tuple[Floats, list[tuple[str, slice, float]]]:
    """Functions of the cells whose means are compared, ending in one for each cell.

    With them come their kinds: an aspect, its rows, and each row's chance of a false alarm.
    """
    count = column.count
    if column.labels:
        return np.eye(count), [("cell", slice(0, count), (1 - _ALL_CELLS) / count)]
    scores, n_cuts = column.scores[0], len(column.edges)
    spread = np.append(np.square(scores[:-1]), 1)
    marks = np.vstack([scores, spread, np.tri(n_cuts, count), np.eye(count)])
    return marks, [
        ("location", slice(0, 1), _LOCATION),
        ("spread", slice(1, 2), _SPREAD),
        ("cut", slice(2, 2 + n_cuts), _ANY_CUT / _DISTINCT_CUTS),
        ("cell", slice(2 + n_cuts, len(marks) - 1), _ANY_CELL / count),
        ("cell", slice(len(marks) - 1, len(marks)), _BLANKS),
    ]


def _scale(variance: Floats, third: Floats, worths: Floats) -> Floats:
    """The standard error of a difference in means, from a row's central moments.

    It is widened for skew, by Cornish and Fisher's first term at about 3 standard errors. Or else
    one rare row in the smaller sample would outweigh all other evidence.
    """
    varies = variance > 1e-12
    square = np.where(varies, variance, 1) * (1 / worths[0] + 1 / worths[1])
    cube = third * (1 / worths[0] ** 2 - 1 / worths[1] ** 2)
    return np.where(varies, np.sqrt(square) + 0.5 * np.abs(cube) / square, np.inf)


def _most_related(scores: Floats, owners: Integers) -> Integers:
    """The scores that go most closely with another column's, which have most to lose."""
    if len(scores) <= _MOST_PAIRED:
        return np.arange(len(scores))
    searched = scattered_rows(len(scores), _MOST_SEARCHED)
    products = np.abs(scores[searched] @ scores[searched].T)
    closest = (products * (owners[searched, None] != owners[searched])).max(axis=1)
    return searched[np.sort(np.argsort(-closest, kind="stable")[:_MOST_PAIRED])]
