"""What is to be predicted: numbers, or classes with any labels."""

import math
from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from fewpoints.arrays import Integers, Points, scattered_rows
from fewpoints.devices import is_tensor
from fewpoints.samples.checks import as_points, check_choice
from fewpoints.samples.columns import Column, array_column
from fewpoints.samples.conversion import check_same_order, plain_array
from fewpoints.samples.kinds import labelled_rows
from fewpoints.samples.rows import Rows
from fewpoints.samples.selection import are_names, named

Task = Literal["auto", "regression", "classification"]

_MOST_NUMBERED_CLASSES = 20


@dataclass(frozen=True)
class Targets:
    """y as the user gave it: an array or table of its own, or some columns of X."""

    rows: Rows
    names: tuple[str, ...]
    is_in_x: bool

    @classmethod
    def of(cls, y: Any, x: Rows) -> Self:
        if x.has_names and are_names(y) and (isinstance(y, str) or len(y) != len(x)):
            return cls(x, tuple(named(y, x)), is_in_x=True)
        if isinstance(y, str):
            raise TypeError(f"y is {y!r}, but the columns of X have no names; give the targets.")
        check_same_order(x.native, y, "y")
        rows = own if (own := labelled_rows(y, "y")) is not None else _TargetArray(y)
        return cls(rows, tuple(rows.names), is_in_x=False)

    def values(self) -> Points:
        """Numbers or labels, as `as_targets` takes them."""
        if isinstance(self.rows, _TargetArray):
            return self.rows.values
        columns = [(name, self.rows.column(name)) for name in self.names]
        if all(column.kind != "category" for _, column in columns):
            return np.column_stack([column.as_numbers(name).values for name, column in columns])
        labels = [column.as_labels() for _, column in columns]
        return np.column_stack(
            [np.array([s or None for s in c.spellings], object)[c.codes] for c in labels]
        )

    def take(self, indices: Integers) -> Any:
        return (
            self.rows.take_columns(indices, self.names) if self.is_in_x else self.rows.take(indices)
        )


class _TargetArray(Rows):
    """Unlike a sample's array, it may hold labels."""

    has_names = False

    def __init__(self, y: Any) -> None:
        self.values = plain_array(y)
        self.native = y if is_tensor(y) else self.values
        self.names = [str(place) for place in range(math.prod(self.values.shape[1:]))]

    def column(self, name: str) -> Column:
        return array_column(self.values.reshape(len(self.values), -1)[:, int(name)], name)

    def take(self, indices: Integers) -> Any:
        return self.native[indices]


def as_targets(y: ArrayLike, n_rows: int, task: Task, size: int) -> tuple[Points, bool]:
    """Rows x outputs of numbers, or one column of class numbers; and whether they are classes."""
    check_choice(task, Task, "task")
    values = plain_array(y)
    if values.ndim not in (1, 2) or len(values) != n_rows:
        raise ValueError(f"y has shape {values.shape}; give one target for each of {n_rows} rows.")
    values = values.reshape(n_rows, -1)
    has_labels = values.dtype.kind in "OSTU" and any(
        isinstance(value, str | bytes) for value in values[scattered_rows(n_rows, 256)].flat
    )
    if has_labels and task != "regression":
        return _class_numbers(values), True
    numbers = as_points(values, "y")
    if task == "classification" or (task == "auto" and _has_few_values(numbers, size)):
        return _class_numbers(numbers), True
    return numbers, False


def _has_few_values(numbers: Points, size: int) -> bool:
    most = min(_MOST_NUMBERED_CLASSES, size, len(numbers) // 2)
    looks = (numbers[:1000], numbers)  # the first look settles nearly every regression
    return numbers.shape[1] == 1 and all(len(np.unique(look)) <= most for look in looks)


def _class_numbers(labels: Any) -> Integers:
    """Number the classes. With several outputs, each combination of labels is a class."""
    if labels.dtype == object:
        for row, column in np.argwhere(np.frompyfunc(_is_missing, 1, 1)(labels))[:1]:
            raise ValueError(f"y has no label in row {row}, column {column}; remove that row.")
    numbers = np.zeros(len(labels), np.int64)
    for column in labels.T:
        codes = _sorted_codes(column)
        combined = numbers * (codes.max() + 1) + codes
        numbers = np.unique(combined, return_inverse=True)[1] if numbers.any() else codes
    return numbers[:, None]


def _sorted_codes(column: Points) -> Integers:
    if column.dtype.kind in "OTU":
        return array_column(column, "y").as_labels().distinct[1]
    return np.unique(column, return_inverse=True)[1]


def _is_missing(label: object) -> bool:
    return label is None or (not isinstance(label, str) and str(label) in ("nan", "<NA>"))
