"""Turning arguments into plain arrays and numbers, or saying what is wrong with them."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence, Set
from numbers import Integral, Real
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike

from fewpoints.arrays import Floats, Integers, Points, Seed, first_non_finite, spans
from fewpoints.limits import BOOKKEEPING_BYTES_PER_ROW, require_memory
from fewpoints.samples.conversion import plain_array
from fewpoints.workers import Workers

_VALUES_PER_TASK = 2**19


def as_points(sample: ArrayLike, name: str = "sample", columns: Sequence[str] = ()) -> Points:
    """A rows x columns view of finite numbers. Chains are laid end to end."""
    try:
        array = plain_array(sample)
        if array.dtype == object:
            array = array.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be rows of numbers, all of one length: {error}") from None
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{name} holds {array.dtype} values; give an array of real numbers.")
    if not 1 <= array.ndim <= 3:
        raise ValueError(
            f"{name} has shape {array.shape}; give rows x columns, or chain x draw x parameter."
        )
    if array.size == 0:
        raise ValueError(f"{name} has shape {array.shape}; it needs at least one row and column.")
    n_rows = len(array) if array.ndim < 3 else array.shape[0] * array.shape[1]
    require_memory(n_rows * BOOKKEEPING_BYTES_PER_ROW, f"{name}, with {n_rows:,} rows,")
    points = array.reshape(n_rows, -1)
    if points.dtype.kind == "f" and (place := _first_non_finite(points)):
        row, column = place
        where = f"row {row}"
        if array.ndim == 3:
            where += " (chain {}, draw {})".format(*divmod(row, array.shape[1]))
        where += f", column {columns[column]!r}" if columns else f", column {column}"
        raise ValueError(
            f"{name} has {points[place]} in {where} (counting from 0); "
            "remove or replace values that are not finite."
        )
    return points


def _first_non_finite(points: Points) -> tuple[int, int] | None:
    def search(span: slice) -> tuple[int, int] | None:
        place = first_non_finite(points[span])
        return place and (span.start + place[0], place[1])

    if points.size <= _VALUES_PER_TASK:
        return first_non_finite(points)
    tasks = spans(len(points), _VALUES_PER_TASK // points.shape[1])
    return next(filter(None, Workers.of_this_call().map(search, tasks)), None)


def check_distinct(names: Iterable[object], label: str) -> None:
    """Columns go by their names as text, so 1 and "1" are the same name."""
    for name, uses in Counter(map(str, names)).items():
        if uses > 1:
            raise ValueError(f"{label} has {uses} columns named {name!r}; give each its own name.")


def same_columns(x: Points, y: Points) -> None:
    if x.shape[1] != y.shape[1]:
        raise ValueError(
            f"x has {x.shape[1]} columns and y has {y.shape[1]}; they must have the same number."
        )


def as_weights(weights: ArrayLike | None, n_rows: int, name: str) -> Floats:
    """One weight for each row, scaled to sum to 1. Single weights may be negative."""
    if weights is None:
        return np.full(n_rows, 1 / n_rows)
    values = _one_for_each_row(weights, n_rows, name)
    total = values.sum()
    if not 0 < total < math.inf:
        raise ValueError(f"{name} sum to {total}; their sum must be positive.")
    return values / float(total)


def as_sample_weight(weights: ArrayLike | None, n_rows: int) -> Floats | None:
    """Importance weights, on the scale that they were given in."""
    if weights is None:
        return None
    values = _one_for_each_row(weights, n_rows, "sample_weight")
    if values.min() < 0:
        raise ValueError(
            f"sample_weight is {values.min()} in row {values.argmin()}; weights cannot be negative."
        )
    if not values.any():
        raise ValueError(
            "sample_weight is zero in every row; at least one weight must be positive."
        )
    return values


def _one_for_each_row(weights: ArrayLike, n_rows: int, name: str) -> Floats:
    values = plain_array(weights)
    if values.shape != (n_rows,):
        raise ValueError(f"{name} has shape {values.shape}; give one for each of {n_rows} rows.")
    return as_points(values, name)[:, 0].astype(np.float64)


def as_row_numbers(rows: Any, n_rows: int, name: str) -> Integers:
    """From whole numbers that count from 0, or from a flag for each row."""
    values = np.atleast_1d(plain_array(sorted(rows) if isinstance(rows, Set) else rows))
    if values.dtype == bool and values.shape == (n_rows,):
        return np.flatnonzero(values)
    if values.ndim > 1 or (values.size and values.dtype.kind not in "iu"):
        raise TypeError(
            f"{name} holds {values.dtype} values in shape {values.shape}; give whole row numbers, "
            f"such as core.indices, or True or False for each of {n_rows:,} rows."
        )
    for row in values[(values < 0) | (values >= n_rows)][:1]:
        raise ValueError(f"{name} names row {row}; the sample's rows are 0 to {n_rows - 1}.")
    return values.astype(np.int64)


def as_count(value: object, name: str, least: float = 0) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral):
        raise TypeError(f"{name} is {value!r}; give a whole number.")
    if int(value) < least:
        raise ValueError(f"{name} is {value}; it must be at least {least}.")
    return int(value)


def as_positive(value: object, name: str) -> float:
    if not isinstance(value, Real):
        raise TypeError(f"{name} is {value!r}; give a number.")
    if not 0 < float(value) < math.inf:
        raise ValueError(f"{name} is {value}; it must be positive and finite.")
    return float(value)


def as_probability(value: object, name: str) -> float:
    if as_positive(value, name) >= 1:
        raise ValueError(f"{name} is {value}; it must lie between 0 and 1.")
    return as_positive(value, name)


def check_choice(value: object, choices: object, name: str) -> None:
    """Refuse a value that is not among those of a `Literal` type."""
    if not isinstance(value, str) or value not in get_args(choices):
        raise ValueError(f"{name} is {value!r}; choose one of {', '.join(get_args(choices))}.")


def as_generator(rng: Seed | np.random.RandomState) -> np.random.Generator:
    try:
        return np.random.default_rng(rng)
    except (TypeError, ValueError):
        raise ValueError(f"rng is {rng!r}; give a seed of 0 or more, or a Generator.") from None


def as_size(size: int | None, n_rows: int) -> int:
    if size is None:
        return math.isqrt(n_rows - 1) + 1
    if not 1 <= as_count(size, "size", least=-math.inf) <= n_rows:
        raise ValueError(f"size is {size}; choose 1 to {n_rows}, the number of rows.")
    return int(size)
