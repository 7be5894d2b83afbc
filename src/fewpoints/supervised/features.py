"""From a table as it comes to finite numbers. `samples` says what kind each column is.

A table is first read as *cells*, with one number for each: NaN for a blank, seconds for a date,
and a label's place in a list. Their expansion is wider, so it is made a chunk at a time.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
from sklearn.utils import check_array

from fewpoints.arrays import Floats, Integers, Points, scattered_rows
from fewpoints.samples import as_rows
from fewpoints.samples.columns import Column, Labels, array_column
from fewpoints.samples.frames import is_frame
from fewpoints.samples.stacking import side_by_side
from fewpoints.workers import Workers

_MOST_INDICATORS = 64  # for one column; with more labels it gets their mean targets instead,
_INDICATORS_BESIDE_MEANS = 12  # and indicators for only the commonest
_MEAN_FOLDS = 5
_LEAST_SIGNAL = 0.01  # the share of the targets' variance that labels are assumed to explain
_ROWS_FOR_FILLS = 1024
_TRUTH = {"False": 0.0, "True": 1.0, "": np.nan}
_DAY = 86_400


@dataclass(frozen=True)
class RawTable:
    values: Points
    labels: dict[int, list[str]]  # of the columns that hold categories, commonest first
    times: dict[int, str | None]  # with the format of those that are spelled as text

    @classmethod
    def of(cls, X: Any, estimator: Any, known: "Features | None" = None) -> Self:
        """Read a table, with the kinds and labels that are `known` if it is not the first."""
        labels: dict[int, list[str]] = {}
        times: dict[int, str | None] = {}
        if columns := _columns(X, has_labels=bool(known and known.categories)):
            if known is not None:
                labels, times = {c.column: c.labels for c in known.categories}, known.times
            else:
                labels = {j: _commonest(c) for j, (_, c) in enumerate(columns) if _is_category(c)}
                times = {j: c.date_format for j, (_, c) in enumerate(columns) if c.kind == "time"}
            numbers = [_numbers(*c, labels.get(j), times.get(j)) for j, c in enumerate(columns)]
            X = side_by_side(numbers, estimator.n_jobs)
        elif has_only_numbers(X):  # scikit-learn is slow to look through many columns
            X = np.asarray(X)
        values = check_array(
            X,
            dtype=[np.float64, np.float32],
            ensure_all_finite="allow-nan",
            estimator=estimator,
            input_name="X",
        )
        return cls(values, labels, times)


@dataclass(frozen=True)
class Category:
    """An indicator for each common label. Any other label is the average of those."""

    column: int
    labels: list[str]
    shares: Floats  # of the labels that have indicators
    means: Floats  # labels, then the unseen, x targets; of no width if the labels are few

    @classmethod
    def fit(cls, cells: RawTable, column: int, y: Floats, weights: Floats) -> Self:
        codes, labels = cells.values[:, column].astype(np.int64), cells.labels[column]
        has_means = len(labels) > _MOST_INDICATORS
        counts = np.bincount(codes)[: _INDICATORS_BESIDE_MEANS if has_means else len(labels)]
        means = _means(codes, len(labels), y if has_means else y[:, :0], weights)
        return cls(column, labels, counts / (counts.sum() or 1), means)

    def indicators(self, codes: Floats) -> Floats:
        by_code = np.vstack([np.eye(len(self.shares)), self.shares])
        return by_code.take(codes.astype(np.int64), axis=0, mode="clip")


@dataclass(frozen=True)
class Features:
    """Numbers, then marks for blanks, parts of dates, indicators of labels, and label means."""

    fills: Floats  # each column's median
    flagged: list[int]
    times: dict[int, str | None]
    categories: list[Category]

    @classmethod
    def fit(cls, cells: RawTable, y: Floats, weights: Floats) -> Self:
        """`y` is a few centred summaries of the targets."""
        values = cells.values
        flagged = np.flatnonzero(np.isnan(values.min(axis=0))).tolist()
        fills = np.sort(values[scattered_rows(len(values), _ROWS_FOR_FILLS)], axis=0)
        fills = fills[len(fills) // 2].astype(np.float64)
        for j in flagged:
            seen = values[~np.isnan(values[:, j]), j]
            fills[j] = np.median(seen) if len(seen) else 0
        categories = [Category.fit(cells, column, y, weights) for column in cells.labels]
        return cls(fills, flagged, cells.times, categories)

    @property
    def is_plain(self) -> bool:
        return not (self.flagged or self.times or self.categories)

    @cached_property
    def sources(self) -> Integers:
        """The table's column behind each column of `with_means`."""
        of_means = [c.column for c in self.categories for _ in c.means.T]
        return np.array([*range(len(self.fills)), *of_means])

    def with_means(self, cells: Points) -> Points:
        """The cells, and then the mean targets of their labels."""
        means = [c.means[cells[:, c.column].astype(np.int64)] for c in self._with_means]
        return np.hstack([cells, *means]) if means else cells

    def with_unseen_means(
        self, cells: Points, y: Floats, weights: Floats, workers: Workers, rng: np.random.Generator
    ) -> Points:
        """The same for the training rows, none of which may see its own target."""
        out, place = self.with_means(cells), cells.shape[1]
        for category in self._with_means:
            codes = cells[:, category.column].astype(np.int64)
            folds = rng.permutation(len(cells)) % _MEAN_FOLDS
            means = partial(_means_without, codes, len(category.labels), y, weights, folds)
            by_fold = np.array(workers.map(means, range(_MEAN_FOLDS)))
            out[:, place : place + y.shape[1]] = by_fold[folds, codes]
            place += y.shape[1]
        return out

    def expand(self, rows: Points) -> Points:
        """Finite numbers for rows from `with_means`. Plain ones pass through without a copy."""
        cells, means = rows[:, : len(self.fills)], rows[:, len(self.fills) :]
        filled = np.where(np.isnan(cells), self.fills, cells) if np.isnan(cells.min()) else cells
        if self.is_plain:
            return filled
        return np.hstack(
            [
                np.delete(filled, [category.column for category in self.categories], axis=1),
                np.isnan(cells[:, self.flagged]),
                *(_calendar(filled[:, j]) for j in self.times),
                *(category.indicators(cells[:, category.column]) for category in self.categories),
                means,
            ]
        )

    @property
    def _with_means(self) -> list[Category]:
        return [category for category in self.categories if category.means.size]


def has_only_numbers(frame: Any) -> bool:
    """Whether a frame's columns all have one of NumPy's numeric types."""
    dtypes = set(getattr(frame, "dtypes", [None]))
    return all(isinstance(dtype, np.dtype) and dtype.kind in "iuf" for dtype in dtypes)


def _columns(X: Any, has_labels: bool) -> Sequence[tuple[str, Column]]:
    """Each column with its name, or none if scikit-learn can read the table as it is."""
    if isinstance(X, list | np.ndarray):
        array = X if isinstance(X, np.ndarray) else np.array(X, object)
        has_text = array.dtype.kind in "MSTU" or (
            array.dtype == object and any(isinstance(cell, str) for cell in array.flat)
        )
        is_read = array.ndim == 2 and array.size and (has_text or has_labels)
        columns = enumerate(array.T) if is_read else ()
        return [(str(j), array_column(column, str(j))) for j, column in columns]
    if not is_frame(X) or len(X.shape) != 2 or (has_only_numbers(X) and not has_labels):
        return []
    rows = as_rows(X, "X")
    return [(name, rows.column(name)) for name in rows.names]


def _is_boolean(column: Column) -> bool:
    return isinstance(column, Labels) and _TRUTH.keys() >= set(column.spellings)


def _is_category(column: Column) -> bool:
    return column.kind == "category" and not _is_boolean(column)


def _commonest(column: Column) -> list[str]:
    """Labels that occur once teach nothing, and may be private, so they count as unseen."""
    spellings, places = column.as_labels().distinct
    counts = np.bincount(places)
    common = [spellings[place] for place in np.argsort(-counts, kind="stable") if counts[place] > 1]
    return common or [""]  # so that the column has a feature


def _numbers(
    name: str, column: Column, labels: list[str] | None, date_format: str | None
) -> Floats:
    if labels is None and not _is_boolean(column):
        return np.asarray(column.as_numbers(name, date_format).values, np.float64)
    places = _TRUTH if labels is None else {label: place for place, label in enumerate(labels)}
    own = column.as_labels()
    return np.array([places.get(text, len(places)) for text in own.spellings], float)[own.codes]


def _means(codes: Integers, n_labels: int, y: Floats, weights: Floats) -> Floats:
    """Each label's mean, shrunk toward 0 by as much as it may be noise. The variance of y is 1."""
    weights = weights / (np.average(weights, weights=weights) if weights.any() else 1)
    sums, totals = np.zeros((n_labels + 1, y.shape[1])), np.bincount(codes, weights, n_labels + 1)
    for own, target in zip(sums.T, y.T, strict=True):
        own[:] = np.bincount(codes, weights * target, n_labels + 1)
    # Products of different rows with one label estimate the variance between labels.
    products = np.square(sums).sum(axis=0) - weights**2 @ y**2
    pairs = max(totals @ totals - weights @ weights, n_labels)
    signal = np.clip(products / pairs, _LEAST_SIGNAL, 1 - _LEAST_SIGNAL)
    return sums / (totals[:, None] + (1 - signal) / signal)


def _means_without(
    codes: Integers, n_labels: int, y: Floats, weights: Floats, folds: Integers, fold: int
) -> Floats:
    return _means(codes, n_labels, y, weights * (folds != fold))


def _calendar(seconds: Floats) -> Floats:
    """The hour, and the day of the week, of the month and of the year."""
    days = (seconds // _DAY).astype(np.int64)
    dates = days.astype("datetime64[D]")
    within = [(dates - dates.astype(f"datetime64[{unit}]")).astype(float) for unit in "MY"]
    weekdays = (days + 3) % 7  # 1970 began on a Thursday
    return np.column_stack([seconds % _DAY / 3600, weekdays, *within])
