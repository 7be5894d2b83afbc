"""Rows that were copied, as by oversampling, a bootstrap or a careless join."""

from dataclasses import replace

import numpy as np

from fewpoints.arrays import scattered_rows
from fewpoints.supervised.training import Training
from fewpoints.thinning.duplicates import first_copies
from fewpoints.workers import Workers

_HARMLESS = 0.01  # of the rows
_AGREEING = 0.95  # of the rows with an earlier row's features must have its targets too
_ROWS_READ, _LEAST_DISTINCT, _CONTINUOUS = 2048, 30, 0.5
_BLANK = np.float32(-1.2345678e37)  # stands for NaN, which equals nothing


def without_copies(rows: Training, workers: Workers) -> Training:
    """Each row once, with its copies' weight. Else a model that only memorised would validate best.

    Rows of a few coarse features are equal by chance, as new rows will be, and so are left alone.
    """
    has_blanks = np.isnan(rows.x.min())
    first = first_copies(np.nan_to_num(rows.x, nan=_BLANK) if has_blanks else rows.x, workers)
    places = np.arange(len(rows))
    later, distinct = np.flatnonzero(first != places), np.flatnonzero(first == places)
    if len(later) <= _HARMLESS * len(rows) or len(distinct) < _LEAST_DISTINCT:
        return rows
    agrees = (rows.y[later] == rows.y[first[later]]).all(axis=1)
    read = rows.x[distinct[scattered_rows(len(distinct), _ROWS_READ)]]
    most_values = max(len(np.unique(column)) for column in read.T)
    if agrees.mean() < _AGREEING or most_values < _CONTINUOUS * len(read):
        return rows
    first[later[~agrees]] = later[~agrees]
    weights = np.bincount(first, rows.row_weights, len(rows)).astype(np.float64)
    return replace(rows.take(np.flatnonzero(weights), weights[weights > 0]), origins=None)
