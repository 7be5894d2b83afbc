"""Telling draw x walker, as emcee's arrays lie, from chain x draw."""

from collections.abc import Callable, Sequence

import numpy as np

from fewpoints.arrays import Integers, Points, scattered_rows

_ROWS, _COLUMNS = 256, 16  # that are read
_ODDS, _HEAD_START = 3, 40  # in rows; between independent chains the odds are even, or against


def lies_draw_first(shape: Sequence[int], take: Callable[[Integers], Points]) -> bool:
    """Whether the first axis is the longer, and clearly the one that takes small steps.

    `take` gives ascending rows of the array, with its first two axes laid end to end.
    """
    first, second, width = shape
    if not first > second > 1:
        return False
    rows, columns = scattered_rows((first - 1) * second, _ROWS), scattered_rows(width, _COLUMNS)
    here, beside, below = (
        np.asarray(take(rows + step), np.float64)[:, columns] / 2 for step in (0, 1, second)
    )
    votes = np.sign(np.abs(beside - here) - np.abs(below - here)).sum(axis=1)
    return bool((votes > 0).sum() > _ODDS * (votes < 0).sum() + _HEAD_START)
