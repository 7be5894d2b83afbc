"""Fitting to, and predicting on, Dask collections."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, wraps
from typing import Any, TypeVar, cast

import numpy as np
from sklearn.utils import check_array
from sklearn.utils.validation import check_is_fitted

from fewpoints.arrays import Floats, Points
from fewpoints.backends import kernel_basis
from fewpoints.backends.base import Residuals
from fewpoints.distributed.partitions import is_dask, load_dask, map_rows, partitions
from fewpoints.distributed.tree import summarise
from fewpoints.kernels import Kernel
from fewpoints.samples import Selection
from fewpoints.settings import Settings
from fewpoints.streaming import Summary
from fewpoints.workers import Workers

Method = TypeVar("Method", bound=Callable[..., Any])


@dataclass(frozen=True)
class Partitions:
    """All the training rows, where they lie. Only sums come back from them."""

    x: list[Any]
    y: list[Any]
    weights: list[Any]
    n_rows: int
    as_targets: Callable[[Any], Floats]

    def target_range(self) -> Floats:
        """The least and the greatest of each output, among rows that have weight."""

        def ends(y: Any, weights: Any) -> Floats:
            y = self.as_targets(y)[np.s_[:] if weights is None else np.asarray(weights) > 0]
            return np.vstack([y.min(axis=0), y.max(axis=0)]) if len(y) else y

        found = np.vstack(
            [e for e in load_dask().compute(*each(ends, self.y, self.weights)) if len(e)]
        )
        return np.vstack([found.min(axis=0), found.max(axis=0)])

    def residuals(
        self, kernel: Kernel, centres: Points, exact: bool, at: Floats, with_targets: bool
    ) -> Residuals:
        dask, to_targets = load_dask(), self.as_targets if with_targets else None
        task = dask.delayed(partial(_residuals, kernel, centres, exact, at, to_targets))
        total = np.sum(dask.compute(*map(task, self.x, self.y, self.weights)), axis=0)
        return Residuals(total[:-1], total[-1])


def _residuals(
    kernel: Kernel,
    centres: Points,
    exact: bool,
    at: Floats,
    as_targets: Callable[[Any], Floats] | None,
    x: Points,
    y: Any,
    weights: Any,
) -> Floats:
    if not len(x):
        return np.zeros((len(at) + 1, at.shape[1]))
    workers, weights = Workers(1), None if weights is None else np.asarray(weights, float)
    basis = kernel_basis(kernel, centres, workers, exact=exact)
    return np.vstack(basis.residuals(x, at, as_targets and as_targets(y), weights, workers))


def summary_of(
    X: Any,
    settings: Settings,
    y: list[Any],
    weights: list[Any],
    allows_blanks: bool,
    rng: np.random.Generator,
) -> Summary:
    """Some rows of a Dask frame or array, weighted to stand for all."""
    parts, is_frame = partitions(X), hasattr(X, "columns")
    if not (is_frame or allows_blanks):
        return summarise(settings, each(_checked, parts), y, weights, rng)
    # Every column counts, even one that looks like an identifier.
    names = list(map(str, X.columns if is_frame else range(X.shape[-1])))
    settings = replace(settings, selection=Selection(names))
    summary = summarise(settings, parts if is_frame else each(_as_table, parts), y, weights, rng)
    return summary if is_frame else replace(summary, rows=np.column_stack(summary.rows.columns))


def _checked(part: Any, finite: bool | str = True) -> Points:
    return check_array(
        part, dtype=[np.float64, np.float32], ensure_all_finite=finite, input_name="X"
    )


def _as_table(part: Any) -> Any:
    """Only a table may be thinned with blanks in it."""
    import pyarrow

    return pyarrow.table({str(j): column for j, column in enumerate(_checked(part, "allow-nan").T)})


def each(function: Callable[..., Any], *parts: list[Any]) -> list[Any]:
    """The function on each partition, delayed. An empty one is passed through."""

    def unless_empty(first: Any, *others: Any) -> Any:
        return function(first, *others) if len(first) else first

    return list(map(load_dask().delayed(unless_empty), *parts))


def by_partition(method: Method) -> Method:
    """Make a predicting method answer a Dask collection with a lazy Dask array."""

    @wraps(method)
    def predict(self: Any, X: Any) -> Any:
        if not is_dask(X):
            return method(self, X)
        check_is_fitted(self)
        model = copy.copy(self)
        model.n_jobs = 1
        unnamed = copy.copy(model)
        vars(unnamed).pop("feature_names_in_", None)
        example = method(unnamed, np.zeros((1, self.n_features_in_)))
        return map_rows(getattr(model, method.__name__), X, example)

    return cast(Method, predict)
