"""How many independent draws the input holds, which no coreset of it can exceed."""

from typing import NamedTuple

import numpy as np

from fewpoints.arrays import Floats, Points, scattered_rows, take_rows
from fewpoints.kernels import Kernel
from fewpoints.report.autocorrelation import effective_size
from fewpoints.thinning.duplicates import first_copies, totals_of_copies
from fewpoints.workers import Workers

_ROWS, _COLUMNS = 4096, 256  # that are read to tell what kind of sample it is
_LAG = 8
_COMMON = 0.05  # of the rows
_GRID = 1000  # values with no more than three decimals repeat by chance


class Holdings(NamedTuple):
    worth: int  # in independent draws
    is_chain: bool


def holdings(
    points: Points, weights: Floats | None, kernel: Kernel, is_chain: bool | None, workers: Workers
) -> Holdings:
    """Whether it `is_chain` is None if nothing says."""
    held: float = len(points)
    if weights is not None:  # Kish's effective size
        relative = weights / weights.max()
        held = relative.sum() ** 2 / np.square(relative).sum()
    is_chain = wanders(points) if is_chain is None else is_chain
    if is_chain:
        held = min(effective_size(points, kernel, workers, weights), held)
    if not _is_rounded(points):
        held = min(_count_originals(points, weights, workers), held)
    return Holdings(max(round(held), 1), is_chain)


def _count_originals(points: Points, weights: Floats | None, workers: Workers) -> float:
    """The number of rows, if each were not copied. A common value, such as zero, is no copy."""
    is_present = None if weights is None else (weights > 0).astype(np.int64)
    copies = totals_of_copies(first_copies(points, workers), is_present, workers)
    total = int(copies.sum())
    common = copies[copies > _COMMON * total]
    n_scarce = int(np.count_nonzero(copies)) - len(common)
    return total * n_scarce / (total - int(common.sum())) if n_scarce else total


def wanders(points: Points) -> bool:
    """Whether rows move by small random steps, as a chain does.

    Rows that are sorted, by a column or by anything else, are no further from a row a few places
    on than from the next one. Or else they move so steadily that a few steps come to very little.
    """
    if len(points) < 4 * _LAG:
        return False
    starts = scattered_rows(len(points) - _LAG, _ROWS)
    read = scattered_rows(points.shape[1], _COLUMNS)
    here, beside, further = (take_rows(points, starts + lag)[:, read].T for lag in (0, 1, _LAG))
    for column, near, far in zip(here, beside, further, strict=True):
        if (far >= column).all() or (far <= column).all():
            continue  # sorted
        ascending = np.sort(column)
        own, *others = (np.searchsorted(ascending, x) / len(starts) for x in (column, near, far))
        growth = np.square(others[1] - own) - np.square(others[0] - own)
        if growth.mean() > max(4.5 * growth.std() / len(starts) ** 0.5, 0.1 / len(points)):
            return True
    return False


def _is_rounded(points: Points) -> bool:
    sample = take_rows(points, scattered_rows(len(points), 256)).astype(np.float64)
    scaled = sample.clip(-1e9, 1e9) * _GRID
    return bool((np.abs(scaled - scaled.round()) <= 1e-7 * np.abs(scaled).clip(max=1e4)).all())
