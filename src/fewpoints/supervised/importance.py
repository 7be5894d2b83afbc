"""How much a model's predictions depend on each column of the table."""

from collections.abc import Callable

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, resampled_rows
from fewpoints.supervised.training import Training

_PREDICTIONS = 2**13  # in all, shared among the columns
_LEAST_ROWS, _MOST_ROWS = 32, 1024


def importances(
    predict: Callable[[Points], Floats],
    table: Training,
    sources: Integers,
    rng: np.random.Generator,
) -> Floats:
    """Each column's share of the squared change in the predictions when it alone is shuffled."""
    width = int(sources.max()) + 1
    count = min(max(_PREDICTIONS // width, _LEAST_ROWS), _MOST_ROWS, 2 * len(table))
    rows = table.x[resampled_rows(table.row_weights, count)]
    others, before = rng.permutation(rows), predict(rows)
    unit = table.units
    changes = np.empty(width)
    for column in range(width):
        after = predict(np.where(sources == column, others, rows))
        changes[column] = np.square((after - before) / unit).sum()
    return changes / (changes.sum() or 1)
