"""What is to be predicted: numbers, or classes with any labels."""

from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from fewpoints.arrays import Integers, Points, scattered_rows
from fewpoints.devices import on_host
from fewpoints.samples.checks import as_points, check_choice

Task = Literal["auto", "regression", "classification"]

_MOST_NUMBERED_CLASSES = 20


def as_targets(y: ArrayLike, n_rows: int, task: Task, size: int) -> tuple[Points, bool]:
    """Rows x outputs of numbers, or one column of class numbers; and whether they are classes."""
    check_choice(task, Task, "task")
    values = np.asarray(on_host(y))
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
        labels = labels.astype(str)
    numbers = np.zeros(len(labels), np.int64)
    for column in labels.T:
        names, codes = np.unique(column, return_inverse=True)
        combined = numbers * len(names) + codes
        numbers = np.unique(combined, return_inverse=True)[1] if numbers.any() else codes
    return numbers[:, None]


def _is_missing(label: object) -> bool:
    return label is None or (not isinstance(label, str) and str(label) in ("nan", "<NA>"))
