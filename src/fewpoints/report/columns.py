"""Each column before and after thinning."""

from dataclasses import astuple, dataclass, field, replace

import numpy as np

from fewpoints.arrays import Floats, Integers, every_kth_row, resampled_rows
from fewpoints.samples import Sample
from fewpoints.samples.columns import Column, Kind, Labels, Numbers
from fewpoints.thinning.marginal import Marginal, category_shares, commonest, share_error
from fewpoints.thinning.reference import Choice
from fewpoints.workers import Workers

_LEVELS = np.array([0.05, 0.5, 0.95])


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
    distance, every_kth_distance
        The largest error in the share of rows below any value, or in any category: for the
        coreset, and for as many evenly spaced rows.
    shift
        The largest change in a statistic or share, in the input's standard deviations.
    before, after
        None for categories, and where every cell is blank.
    shares
        Before and after, for the 50 commonest categories. Blank cells have the label "".
    """

    name: str
    kind: Kind
    distance: float
    every_kth_distance: float
    shift: float
    before: Statistics | None = None
    after: Statistics | None = None
    shares: dict[str, tuple[float, float]] = field(default_factory=dict)


def columns_of(sample: Sample) -> list[tuple[str, Column]]:
    """The targets, if any, and the columns that were thinned on, as long as its points."""
    if sample.like is not None:
        sides = (sample.encoder.read_all(rows) for rows in (sample.rows, sample.like))
        return list(zip(sample.encoder.names, map(_end_to_end, *sides), strict=True))
    kinds = [(sample.targets, sample.target_encoder), (sample.rows, sample.encoder)]
    return [
        (name if rows is sample.rows or rows.has_names else f"y[{name}]", encoder.read(rows, name))
        for rows, encoder in kinds
        if rows is not None and encoder is not None
        for name in encoder.names
    ]


def _end_to_end(first: Column, second: Column) -> Column:
    if isinstance(first, Numbers) and isinstance(second, Numbers):
        return Numbers(np.append(first.values, second.values), first.kind)
    first, second = first.as_labels(), second.as_labels()
    codes = np.append(first.codes, second.codes.astype(np.int64) + len(first.labels))
    return Labels(codes, [*first.spellings, *second.spellings], is_declared=True)


def compare_columns(
    sample: Sample, choice: Choice, workers: Workers
) -> tuple[list[ColumnReport], Floats]:
    """The columns, worst first, and their `Marginal.squared_errors`."""
    size, weights = len(choice[0]), sample.weights
    n_rows = len(sample.points)
    every_kth = every_kth_row(n_rows, size) if weights is None else resampled_rows(weights, size)

    def compare(named: tuple[str, Column]) -> tuple[ColumnReport, Floats]:
        name, column = named
        if isinstance(column, Labels):
            return _compare_shares(name, column, weights, choice, every_kth)
        return _compare_numbers(name, column, weights, choice, every_kth)

    reports, errors = zip(
        *workers.map(compare, columns_of(sample), "Comparing columns"), strict=True
    )
    return sorted(reports, key=lambda report: -report.distance), np.array(errors)


def _compare_numbers(
    name: str, column: Numbers, weights: Floats | None, choice: Choice, every_kth: Integers
) -> tuple[ColumnReport, Floats]:
    values, report = column.values, ColumnReport(name, column.kind, 0.0, 0.0, 0.0)
    whole = Marginal.of(values, weights)
    if whole is None or whole.presence < 1 - 1e-12:
        blanks = Labels(np.isnan(values).astype(int), ["filled", ""])
        report = replace(
            _compare_shares(name, blanks, weights, choice, every_kth)[0], kind=column.kind
        )
        report.shares.pop("filled", None)
    if whole is None:
        return report, np.full(3, np.nan)

    chosen, ordinary = (
        Marginal.of(values[choice[0]], choice[1]),
        Marginal.of(values[every_kth], None),
    )
    # As shares of all the rows, blank ones included.
    own, other = (
        whole.presence * (whole.distance(few) if few else 1) for few in (chosen, ordinary)
    )
    before, after, shift = _statistics(whole), _statistics(chosen) if chosen else None, report.shift
    if after and before.sd:
        shift = max(shift, np.abs(np.subtract(astuple(after), astuple(before))).max() / before.sd)
    report = replace(
        report,
        distance=float(max(report.distance, own)),
        every_kth_distance=float(max(report.every_kth_distance, other)),
        shift=float(shift),
        before=before,
        after=after,
    )
    return report, whole.squared_errors(chosen)


def _statistics(marginal: Marginal) -> Statistics:
    return Statistics(marginal.mean, marginal.sd, *marginal.quantiles(_LEVELS).tolist())


def _compare_shares(
    name: str, column: Labels, weights: Floats | None, choice: Choice, every_kth: Integers
) -> tuple[ColumnReport, Floats]:
    labels, codes = column.distinct
    before = category_shares(codes, weights, len(labels))
    after = category_shares(codes[choice[0]], choice[1], len(labels))
    ordinary, shown = category_shares(codes[every_kth], None, len(labels)), commonest(before)
    spread = np.sqrt((before * (1 - before)).clip(0))[shown]
    report = ColumnReport(
        name,
        "category",
        distance=float(np.abs(after - before).max()),
        every_kth_distance=float(np.abs(ordinary - before).max()),
        shift=float((np.abs(after - before)[shown] / np.where(spread > 0, spread, 1)).max()),
        shares={labels[i]: (float(before[i]), float(after[i])) for i in shown},
    )
    return report, np.full(3, share_error(before[shown], after[shown]))
