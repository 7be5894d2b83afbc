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
_COMMON = 0.05  # of the rows, for a value such as zero or a blank that many share by chance
_BLANK = -1.2345678e37  # stands for NaN, which equals nothing


def without_copies(rows: Training, workers: Workers) -> Training:
    """Each row once, with its copies' weight. Else a model that only memorised would validate best.

    Rows of a few coarse features are equal by chance, as new rows will be, and so are left alone.
    """
    has_blanks = np.isnan(rows.x.min())
    filled = np.where(np.isnan(rows.x), _BLANK, rows.x) if has_blanks else rows.x
    first = first_copies(filled, workers)
    places = np.arange(len(rows))
    later, distinct = np.flatnonzero(first != places), np.flatnonzero(first == places)
    if len(later) <= _HARMLESS * len(rows) or len(distinct) < _LEAST_DISTINCT:
        return rows
    agrees = (rows.y[later] == rows.y[first[later]]).all(axis=1)
    read = rows.x[distinct[scattered_rows(len(distinct), _ROWS_READ)]]
    n_values = [len(np.unique(column)) for column in read.T]
    if max(n_values) < _CONTINUOUS * len(read):
        return rows
    finest = rows.x[:, np.argmax(n_values)]
    _, values, counts = np.unique(finest, return_inverse=True, return_counts=True)
    by_chance = (np.isnan(finest) | (counts[values] > _COMMON * len(rows)))[later]
    if by_chance.all() or agrees[~by_chance].mean() < _AGREEING:
        return rows
    apart = later[by_chance | ~agrees]
    first[apart] = apart
    weights = np.bincount(first, rows.row_weights, len(rows)).astype(np.float64)
    return replace(rows.take(np.flatnonzero(weights), weights[weights > 0]), origins=None)
