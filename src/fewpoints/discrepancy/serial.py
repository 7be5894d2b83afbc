"""Whether a sample's rows depend on their neighbours, and for how many rows.

Sorting makes neighbours alike too, but takes nothing from what the rows are worth. It shows as
columns that are in order, or as a steady trend beneath noise that is new in every row.
"""

import math
from dataclasses import dataclass
from itertools import chain, compress
from typing import Literal, NamedTuple, Self

import numpy as np

from fewpoints.arrays import Floats, Integers, Points
from fewpoints.discrepancy.cells import Cells
from fewpoints.normal import normal_scores
from fewpoints.report.autocorrelation import variance_of_mean
from fewpoints.report.holdings import wanders
from fewpoints.workers import Workers

Order = Literal["independent", "sorted", "dependent"]

_BATCHES = 256
_LEAST_ROWS = 16  # to tell anything from
_FALSE_FLAGS = 0.02  # cost little: independent rows may be permuted in stretches too
_TREND_BATCHES, _LEAST_BATCH = 64, 8
_ROUGHNESS = 0.25  # of a trend's variance, at most, lies between neighbouring batches
_CLEAR = 4  # standard errors
_OUT_OF_STEP = 0.4  # of two samples' swings, at most, is not shared; for independent chains all is
_MEDIAN_SQUARE, _MEDIAN_SLACK = 0.455, 10  # of a normal variable, and 4 standard errors of that
_LEAST_GROUP = 16  # rows, on average, that agree in the columns that they are sorted by
_MANY_GROUPS, _FOLLOWS = 4, 0.15  # a correlation within them


class Series(NamedTuple):
    """Columns' scores and their squares along the rows, each reduced to a few moments."""

    means: Floats  # series x batches
    length: int  # of a batch
    variance: Floats
    lagged: Floats  # the covariance of neighbouring rows
    owners: Integers  # each one's column

    @classmethod
    def of(cls, scores: list[Points], n_batches: int, workers: Workers) -> Self:
        n_rows = scores[0].shape[1]
        length = max(n_rows // n_batches, 1)
        ones = np.ones(length, np.float32)

        def moments(place: int) -> list[tuple[Points, float, float, int]]:
            found = []
            for row in [*scores[place], np.square(scores[place][0])]:
                centred = row - row.sum() / n_rows
                if (square := centred @ centred) > 1e-8 * n_rows:
                    sums = centred[: n_rows - n_rows % length].reshape(-1, length) @ ones
                    found.append((sums, square, centred[1:] @ centred[:-1], place))
            return found

        every = [*chain.from_iterable(workers.map(moments, range(len(scores))))]
        sums, squares, products, owners = ([own[i] for own in every] for i in range(4))
        means = np.array(sums, float).reshape(-1, n_rows // length) / length
        variance, lagged = np.array([squares, products], float) / n_rows
        return cls(means, length, variance, lagged, np.array(owners, int))

    @property
    def is_patterned(self) -> bool:
        """Whether neighbours are more alike, or batches less alike, than in a random order."""
        means, length = self.means, self.length
        deviates = [self.lagged / self.variance * math.sqrt(means.shape[1] * length)]
        while (count := means.shape[1]) >= 8:
            if length > 1:
                ratios = length * means.var(axis=1, ddof=1) / self.variance
                deviates.append(chi_squared_deviate(ratios, count - 1))
            whole = means[:, : count - count % 4]
            means, length = whole.reshape(len(means), count // 4, 4).mean(axis=2), 4 * length
        every = np.concatenate(deviates)
        return bool(
            len(every) and every.max() > -normal_scores(np.array(_FALSE_FLAGS / len(every)))
        )


@dataclass(frozen=True)
class Dependence:
    order: Order
    times: Floats  # for each column, the rows that are worth one independent row
    span: float = 1.0  # rows, after which even the slowest column has forgotten its past
    time: float = 1.0  # the longest of the times, apart from those of counters and clocks
    slowest: int = 0  # the place of the column with the longest span

    @classmethod
    def of(
        cls, columns: list[Cells], rows: Integers | slice, is_chain: bool | None, workers: Workers
    ) -> Self:
        """Whether it `is_chain` is None if nothing says."""
        times = np.ones(len(columns))
        n_rows = len(columns[0].codes[rows])
        if is_chain is False or n_rows < _LEAST_ROWS:
            return cls("dependent" if is_chain else "independent", times)
        scores = workers.map(lambda column: column.scored(rows), columns)
        series = Series.of(scores, _BATCHES, workers)
        if not series.is_patterned:
            return cls("dependent" if is_chain else "independent", times)
        values = workers.map(lambda column: column.values[rows], columns)
        keys, groups = _sort_keys(columns, values, workers)
        if not is_chain and _is_only_sorted(scores, values, keys, groups, workers):
            return cls("sorted", times)
        of_means = np.array([variance_of_mean(means[:, None]) for means in series.means])
        np.maximum.at(times, series.owners, n_rows * of_means / series.variance)
        # Noise in each row shortens those times, but not the memory of what lies beneath it.
        centred = series.means - series.means.mean(axis=1, keepdims=True)
        squares = np.vecdot(centred, centred).clip(1e-300)
        likeness = np.vecdot(centred[:, 1:], centred[:, :-1]) / squares
        count = centred.shape[1]
        in_batches = count**2 * of_means / squares - 1
        in_batches /= np.where(likeness > _CLEAR / math.sqrt(count), likeness, 1)
        spans = times.copy()
        np.maximum.at(spans, series.owners, series.length * in_batches)
        # A counter or a clock moves in most rows. A column that seldom moves may be stuck.
        counters = [k for k in keys if _changes(values[k]).sum() > n_rows / _LEAST_GROUP]
        spans[counters] = 1
        time = float(np.delete(times, counters).max(initial=1))
        return cls("dependent", times, float(spans.max()), time, int(spans.argmax()))


def are_sorted_alike(
    columns: list[Cells], orders: list[Integers], slowest: list[int], workers: Workers
) -> bool:
    """Whether two samples rise and fall in step, as rows drawn from one ordered table do.

    Independent chains do not. What is left between the samples must look like independent rows.
    """
    count = _TREND_BATCHES
    if min(map(len, orders)) < count * _LEAST_BATCH:  # shorter walks keep in step by chance
        return False
    shares_a_trend = np.zeros(len(columns), bool)
    means = workers.map(lambda c: [_batch_means(c.scored(o), count) for o in orders], columns)
    for place, ((x, x_noise), (y, y_noise)) in enumerate(means):
        noise, swing = x_noise + y_noise, x.var(axis=1) + y.var(axis=1)
        # A median, since one sample passes a jump a little before the other.
        gaps = x - y - np.median(x - y, axis=1, keepdims=True)
        typical = np.median(np.square(gaps), axis=1) / _MEDIAN_SQUARE
        is_in_step = gaps.var(axis=1) < _OUT_OF_STEP * swing
        if (typical > noise * (1 + _MEDIAN_SLACK / math.sqrt(count))).any():
            return False
        if ((swing > _CLEAR**2 * noise) & ~is_in_step).any():
            return False
        shares_a_trend[place] = ((swing > _CLEAR * noise) & is_in_step).any()
    return bool(shares_a_trend[slowest].all())


def _batch_means(scores: Points, count: int) -> tuple[Floats, Floats]:
    """With the variance that independent rows would give them."""
    edges = np.arange(count + 1) * scores.shape[1] // count
    means = np.add.reduceat(scores, edges[:-1], axis=1, dtype=float) / np.diff(edges)
    return means, scores.var(axis=1, dtype=float) * count / scores.shape[1] + 1e-12


def chi_squared_deviate(ratio: Floats, freedom: float) -> Floats:
    """A chi-squared variable over its mean, as a standard normal one (Wilson and Hilferty)."""
    variance = 2 / (9 * freedom)
    return (np.cbrt(ratio) - 1 + variance) / math.sqrt(variance)


def _sort_keys(
    columns: list[Cells], values: list[Points], workers: Workers
) -> tuple[list[int], Integers]:
    """The columns that are in order, or in order within long runs of those; and the runs."""
    keys: list[int] = []
    breaks = np.zeros(len(values[0]) - 1, bool)

    def is_in_order(place: int) -> bool:
        return _is_in_order(values[place], columns[place].kind, breaks, groups)

    while True:
        groups = np.append(0, np.cumsum(breaks))
        others = [place for place in range(len(columns)) if place not in keys]
        found = [*compress(others, workers.map(is_in_order, others))]
        keys += found
        for place in found:
            finer = breaks | _changes(values[place])
            breaks = finer if finer.sum() < len(groups) / _LEAST_GROUP else breaks
        if breaks.sum() == groups[-1]:
            return keys, groups


def _is_in_order(values: Points, kind: str, breaks: Points, groups: Integers) -> bool:
    moves = _changes(values) & ~breaks
    if not moves.any():
        return False
    if kind == "category":  # in any order of the labels, so long as none comes back
        starts = np.append(True, moves | breaks)
        return bool(
            len(np.unique(groups[starts] * (values.max() + 1) + values[starts])) == starts.sum()
        )
    before, after = values[:-1][moves], values[1:][moves]
    blanks = np.isnan(before) | np.isnan(after)  # which are sorted to one end
    return bool(
        blanks.sum() <= groups[-1] + 1 and not ((after > before).any() and (after < before).any())
    )


def _changes(values: Points) -> Points:
    return (values[1:] != values[:-1]) & ~(np.isnan(values[1:]) & np.isnan(values[:-1]))


def _is_only_sorted(
    scores: list[Points], values: list[Points], keys: list[int], groups: Integers, workers: Workers
) -> bool:
    rest = workers.map(lambda own: _within(own, groups), scores)
    others = [place for place in range(len(rest)) if place not in keys]
    inner = [rest[key][0] for key in keys if rest[key][0].std() > 0.5]  # which vary within groups
    is_nested = bool(inner) and groups[-1] + 1 >= _MANY_GROUPS
    if is_nested:  # what rises with a key in every group was sorted with it
        others = [p for p in others if all(abs((rest[p][0] * k).mean()) < _FOLLOWS for k in inner)]
    if not others:
        return True
    if wanders(np.array([rest[p][0] if groups[-1] else values[p] for p in others]).T):
        return False
    if is_nested:  # each group has a trend of its own, so no steady one can be asked for
        return True
    within = [rest[place] for place in others]
    series = Series.of(within, max(min(_TREND_BATCHES, len(groups) // _LEAST_BATCH), 4), workers)
    noise = (series.variance - series.lagged) / series.length  # in a batch's mean
    slow = series.means.var(axis=1, ddof=1) - noise
    rough = np.square(np.diff(series.means)).mean(axis=1) / 2 - noise
    is_trend = (rough < _ROUGHNESS * slow) & (slow > 4 * noise)
    if not (keys or (is_trend & _is_new_in_every_row(within, series)).any()):
        return False
    freedom = series.means.shape[1] / 1.5  # neighbouring differences share a batch
    ratios = (rough + noise - _ROUGHNESS * slow.clip(0)).clip(0) / noise.clip(1e-12)
    limit = -normal_scores(np.array(_FALSE_FLAGS / 4 / max(len(ratios), 1)))
    return bool((chi_squared_deviate(ratios, freedom) < limit).all())


def _is_new_in_every_row(scores: list[Points], series: Series) -> Points:
    """Whether a row is hardly further from the fourth after it than from the next."""
    near, far = (
        np.array([np.square(own[:, lag:] - own[:, :-lag]).mean() for own in scores])
        for lag in (1, 4)
    )
    return (far < 1.5 * near)[series.owners]


def _within(scores: Points, groups: Integers) -> Points:
    """Scores by the mean and the spread of their own group."""
    sizes = np.bincount(groups)

    def mean(values: Points) -> Floats:
        return (np.array([np.bincount(groups, row) for row in values]) / sizes)[:, groups]

    centred = scores - mean(scores)
    return centred / np.sqrt(mean(np.square(centred)) + 1e-6)
