"""A sample's weights: those that the caller gave, or else those that the sample itself shows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fewpoints.arrays import Floats, Integers
from fewpoints.devices import on_host
from fewpoints.samples.checks import as_sample_weight
from fewpoints.samples.rows import Named, Rows
from fewpoints.samples.sample import weights_in


@dataclass(frozen=True)
class Weights:
    """Each row weighs its value times ``exp(log_scale)``, which no float may be able to hold."""

    values: Floats | None = None  # all zero is allowed, since other chunks may have some weight
    log_scale: float = 0.0
    columns: tuple[str, ...] = ()  # that they were read from
    are_own: bool = False  # found in the sample, and not asked for
    is_log: bool = False  # as they were given

    @classmethod
    def of(cls, rows: Rows, sample_weight: Any = None, log_weight: Any = None) -> Self:
        if sample_weight is not None and log_weight is not None:
            raise ValueError("Give sample_weight or log_weight, not both.")
        are_own = sample_weight is None and log_weight is None
        given, is_log = sample_weight, False
        if are_own:
            given = rows.roles.weight if rows.weights is None else rows.weights
            is_log = rows.weights is None and rows.roles.convention.is_log
        elif log_weight is not None:
            given, is_log = log_weight, True
        if given is None or given is False:
            return cls()
        argument = "log_weight" if is_log else "sample_weight"
        values, columns = weights_in(rows.whole, given, argument)
        values, log_scale = rows.cut(values, argument), 0.0
        if is_log:
            values, log_scale = _exponentiated(values, len(rows))
        if np.shape(values) == (len(rows),) and not np.any(on_host(values)):
            return cls(np.zeros(len(rows)), 0.0, tuple(columns), are_own, is_log)
        return cls(as_sample_weight(values, len(rows)), log_scale, tuple(columns), are_own, is_log)

    def without(self, places: Integers, n_rows: int) -> Self:
        if not len(places):
            return self
        values = np.ones(n_rows) if self.values is None else self.values.copy()
        values[places] = 0
        return replace(self, values=values)

    @property
    def notes(self) -> tuple[str, ...]:
        """What a report should say of weights that nobody asked for."""
        return (f"Weighted by {self.source}.",) if self.are_own else ()

    @property
    def source(self) -> str:
        return f"column {self.columns[0]!r}" if self.columns else "the sampler's own weights"


def given_or_own(rows: Rows, weights: Any, argument: str) -> tuple[Any, list[str]]:
    """For measures, whose weights may be negative. Also the column that they came from."""
    if weights is not None and weights is not False:
        return weights_in(rows, weights, argument)
    own = Weights.of(rows, weights)
    return own.values, list(own.columns)


def refuse_weights(rows: Rows, function: str) -> None:
    own = Weights.of(rows)
    if own.values is not None and own.values.min() < own.values.max():
        raise ValueError(
            f"{rows.label} is weighted by {own.source}, and {function} takes no weights; "
            "give equally weighted draws."
        )


def _exponentiated(log_weight: Any, n_rows: int) -> tuple[Floats, float]:
    """Weights of at most 1, and the log of their scale."""
    logs = np.ma.filled(np.ma.asarray(on_host(log_weight), np.float64), np.nan)
    if logs.shape != (n_rows,):
        raise ValueError(f"log_weight has shape {logs.shape}; give one for each of {n_rows} rows.")
    for row in np.flatnonzero(~(logs < np.inf))[:1]:
        raise ValueError(
            f"log_weight is {logs[row]} in row {row}; give a number, or -inf for no weight."
        )
    largest = float(logs.max()) if logs.max() > -np.inf else 0.0
    return np.exp(logs - largest), largest


def take_weighted(rows: Rows, indices: Integers, weights: Floats) -> Any:
    """Chosen rows whose column of weights holds their new ones, lest the old be applied twice."""
    points, name = rows.chosen(indices, weights), rows.roles.weight
    if name is None:
        return points
    weights = spelled_as(weights, rows.roles.convention.is_log)
    if isinstance(points, Named):
        values = np.array(points.values, np.float64)
        values[:, rows.names.index(name)] = weights
        return Named(values, points.names)
    import narwhals.stable.v2 as nw

    frame = nw.from_native(points, eager_only=True)
    column = nw.new_series(name, weights, backend=frame.implementation)
    return frame.with_columns(column).to_native()


def spelled_as(weights: Floats, is_log: bool) -> Floats:
    """Weights as a layout holds them. A negative one has no log, and is NaN."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.log(weights) if is_log else weights
