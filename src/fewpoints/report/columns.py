"""Each column before and after thinning."""

import math
from dataclasses import astuple, dataclass, field

import numpy as np

from fewpoints.arrays import Floats, Integers, Points
from fewpoints.samples import Sample
from fewpoints.samples.columns import Column, Kind, Labels, Numbers
from fewpoints.thinning.reference import Choice
from fewpoints.workers import Workers

_LEVELS = np.array([0.05, 0.5, 0.95])
_MOST_CATEGORIES = 50


@dataclass(frozen=True)
class Statistics:
    """Of the cells that are not blank. Times are in seconds since 1970."""

    mean: float
    sd: float
    q05: float
    q50: float
    q95: float


@dataclass(frozen=True)
class ColumnReport:
    """One column in the input and in the coreset.

    Attributes
    ----------
    shift
        The largest change in a statistic or share, in the input's standard deviations.
    before, after
        None for categories, and where every cell is blank.
    shares
        Before and after, for the 50 commonest categories. Blank cells have the label "".
    """

    name: str
    kind: Kind
    shift: float
    before: Statistics | None = None
    after: Statistics | None = None
    shares: dict[str, tuple[float, float]] = field(default_factory=dict)


def columns_of(sample: Sample) -> list[tuple[str, Column]]:
    """The targets, if any, and the columns that were thinned on."""
    kinds = [(sample.targets, sample.target_encoder), (sample.rows, sample.encoder)]
    return [
        (name if rows is sample.rows or rows.has_names else f"y[{name}]", encoder.read(rows, name))
        for rows, encoder in kinds
        if rows is not None and encoder is not None
        for name in encoder.names
    ]


def compare_columns(sample: Sample, choice: Choice, workers: Workers) -> list[ColumnReport]:
    """Worst first."""

    def compare(named: tuple[str, Column]) -> ColumnReport:
        name, column = named
        if isinstance(column, Labels):
            shares, shift = _compare_shares(column, sample.weights, choice)
            return ColumnReport(name, "category", shift, shares=shares)
        return _compare_numbers(name, column, sample.weights, choice)

    reports = workers.map(compare, columns_of(sample), "Comparing columns")
    return sorted(reports, key=lambda report: -report.shift)


def _compare_numbers(
    name: str, column: Numbers, weights: Floats | None, choice: Choice
) -> ColumnReport:
    values = np.array(column.values, np.float64)
    shares: dict[str, tuple[float, float]] = {}
    shift, blank = 0.0, np.isnan(values)
    if blank.any():
        shares, shift = _compare_shares(Labels(blank.astype(int), ["filled", ""]), weights, choice)
        shares.pop("filled", None)
    after, before = _statistics(values[choice[0]], choice[1]), _statistics(values, weights)
    if before and after and before.sd:
        shift = max(shift, np.abs(np.subtract(astuple(after), astuple(before))).max() / before.sd)
    return ColumnReport(name, column.kind, float(shift), before, after, shares)


def _statistics(values: Floats, weights: Floats | None) -> Statistics | None:
    """Overwrites `values`. Quantiles put each value at the middle of its weight."""
    if weights is None:
        values.sort()
        values = values[: np.searchsorted(values, np.nan)]
    else:
        kept = np.flatnonzero(~np.isnan(values) & (weights != 0))
        kept = kept[np.argsort(values[kept])]
        values, weights = values[kept], weights[kept] / np.abs(weights).max()
    if not len(values) or (weights is not None and weights.sum() <= 0):
        return None
    quantiles = _quantiles(values, weights)
    # From the median and in units of the reach, so that nothing overflows or cancels.
    values -= quantiles[1]
    reach = max(-values[0], values[-1]) or 1.0
    values /= reach
    mean = np.average(values, weights=weights)
    variance = np.average(np.square(values, out=values), weights=weights) - mean**2
    sd = reach * math.sqrt(max(variance, 0))
    return Statistics(float(quantiles[1] + reach * mean), float(sd), *quantiles.tolist())


def _quantiles(ascending: Floats, weights: Floats | None) -> Floats:
    if weights is None:
        places = (_LEVELS * len(ascending) - 0.5).clip(0, len(ascending) - 1)
        low, high = (ascending[end(places).astype(int)] for end in (np.floor, np.ceil))
        return low + places % 1 * (high - low)
    middles = np.maximum.accumulate(np.cumsum(weights) - weights / 2)  # weights may be negative
    return np.interp(_LEVELS * weights.sum(), middles, ascending)


def _compare_shares(
    column: Labels, weights: Floats | None, choice: Choice
) -> tuple[dict[str, tuple[float, float]], float]:
    labels, merged = np.unique(column.spellings, return_inverse=True)

    def shares(codes: Integers, weights: Points | None) -> Floats:
        totals = np.bincount(merged, np.bincount(codes, weights, len(merged)))
        return totals / totals.sum()

    before, after = shares(column.codes, weights), shares(column.codes[choice[0]], choice[1])
    shown = np.argsort(-before, kind="stable")[: min(np.count_nonzero(before), _MOST_CATEGORIES)]
    spread = np.sqrt(before * (1 - before))[shown]
    shift = (np.abs(after - before)[shown] / np.where(spread > 0, spread, 1)).max()
    return {str(labels[i]): (float(before[i]), float(after[i])) for i in shown}, float(shift)
