"""The distribution to be matched: distinct rows with whole counts, and the way back to rows."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, every_kth_row, spans
from fewpoints.thinning.duplicates import first_copies, totals_of_copies
from fewpoints.workers import Workers

NO_ROWS: Integers = np.zeros(0, np.int64)
_ROWS_PER_TASK = 2**16


@dataclass(frozen=True)
class Tally:
    first: Integers  # for each row that has weight, the first such row with the same values
    counts: Integers  # for each first copy, the count of all its copies; zero for other rows
    row_counts: Integers | None  # each row's own count; None if they are all 1
    total: int

    @classmethod
    def of(
        cls,
        points: Points,
        weights: Floats | None,
        size: int,
        workers: Workers,
        rng: np.random.Generator,
        *,
        kept: Integers = NO_ROWS,
        per_row: int | None = None,
    ) -> Self:
        """`kept` rows are matched to their copies even if they have no weight.

        Given `per_row`, the weights are resampled to so many counts for each of `size` rows.
        """
        present = None
        if weights is not None and not weights.all():
            present = np.flatnonzero((weights > 0) | (np.bincount(kept, None, len(points)) > 0))
        first, own = first_copies(points, workers, present), None
        if weights is not None and per_row:
            own = resampled_counts(weights, size, per_row, rng, first)
        elif weights is not None:
            own = whole_counts(weights, size, rng, first)
        total = len(first) if own is None else int(own.sum())
        return cls(first, totals_of_copies(first, own, workers), own, total)

    @property
    def distinct(self) -> Integers:
        return np.flatnonzero(self.counts > 0)

    def bounds(self, rows: Integers, size: int) -> tuple[Integers, Integers]:
        """How often each of these first copies must appear among `size` rows, and how often may."""
        scaled = self.counts[rows] * size
        return scaled // self.total, -(-scaled // self.total)

    def every_kth(self, size: int) -> Integers:
        """Ordinary thinning, as first copies. With weights it is systematic resampling."""
        places = every_kth_row(self.total, size)
        if self.row_counts is not None:
            places = np.searchsorted(np.cumsum(self.row_counts), places, side="right")
        return self.first[places]

    def spread(self, chosen: Integers, kept: Integers = NO_ROWS) -> Integers:
        """Ascending rows for the chosen first copies, using other copies before any row twice.

        The `kept` rows count as used already, and are not in the result.
        """
        if not len(chosen):
            return chosen
        if self.row_counts is None and not len(kept) and len(np.unique(chosen)) == len(chosen):
            return np.sort(chosen)
        needed = np.bincount(chosen, minlength=len(self.first))
        rows = np.flatnonzero(needed[self.first])
        if self.row_counts is not None:
            repeats = -(-self.row_counts[rows] * (len(chosen) + len(kept)) // self.total)
            # The published Stein methods may choose a value that resampling left out.
            rows = np.repeat(rows, np.where(self.counts[self.first[rows]], repeats, needed[rows]))
        uses = copies_before(rows) + np.bincount(kept, minlength=len(self.first))[rows]
        rows = rows[np.lexsort((uses, self.first[rows]))]
        return np.sort(rows[copies_before(self.first[rows]) < needed[self.first[rows]]])


def copies_before(ascending: Integers) -> Integers:
    """How many equal values come before each one."""
    return np.arange(len(ascending)) - np.searchsorted(ascending, ascending)


def places_among(ascending: Integers, rows: Integers) -> Integers:
    """A place of its own for each of `rows`, so repeats get neighbouring ones."""
    order, places = np.argsort(rows, kind="stable"), np.searchsorted(ascending, rows)
    places[order] += copies_before(rows[order])
    return places


def whole_counts(
    weights: Floats, size: int, rng: np.random.Generator, first: Integers | None = None
) -> Integers:
    """Weights as counts, rounded without bias and finely enough not to show in the coreset."""
    if weights.min() == weights.max():
        return np.broadcast_to(np.int64(1), len(weights))
    is_modest = weights.sum() <= min(len(weights) * 2**24, 2**62 // size)
    if is_modest and all((w == w.round()).all() for w in (weights[:64], weights)):
        return weights.astype(np.int64)
    per_row = max(4 * len(weights) // size, 16 * math.isqrt(len(weights)), 1024)
    return resampled_counts(weights, size, min(per_row, 2**62 // size**2), rng, first)


def resampled_counts(
    weights: Floats,
    size: int,
    per_row: int,
    rng: np.random.Generator,
    first: Integers | None = None,
) -> Integers:
    """Systematic resampling in a random order, to a multiple of `size` so no row passes its cap.

    Rows with the same `first` copy lie side by side, so that their value keeps its floor too.
    """
    tasks, order = spans(len(weights), _ROWS_PER_TASK), None
    has_copies = first is not None and first.sum() < len(first) * (len(first) - 1) // 2
    if has_copies or len(tasks) == 1:
        order = rng.permutation(len(weights))
        order = np.argsort(order[first], kind="stable") if has_copies else order
    workers, peak, counts = Workers.of_this_call(), weights.max(), np.empty(len(weights), np.int64)
    sums = workers.map(lambda s: (weights[s if order is None else order[s]] / peak).sum(), tasks)
    edges = np.cumsum([0, *sums])
    edges = edges / edges[-1] * (size * per_row) + rng.uniform(0.001, 0.999)
    seeds = rng.integers(2**63, size=len(tasks) * (order is None))

    def count(i: int) -> None:
        """Without copies, it is random enough to shuffle each task's own rows."""
        start, stop = tasks[i].start, tasks[i].stop
        if order is None:
            rows = start + np.random.default_rng(seeds[i]).permutation(stop - start)
        else:
            rows = order[start:stop]
        cumulative = np.cumsum(weights[rows] / peak)
        marks = np.floor(np.interp(cumulative, [0, cumulative[-1]], edges[i : i + 2]))
        counts[rows] = np.diff(marks, prepend=math.floor(edges[i]))

    workers.map(count, range(len(tasks)))
    return counts
