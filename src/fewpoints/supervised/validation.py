"""Choosing settings on rows that are held out before thinning."""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from fewpoints.arrays import Floats
from fewpoints.supervised.training import Training

_FOLDS = 5
_ENOUGH_HELD_OUT, _MOST_HELD_OUT = 2000, 16384


def folds(rows: Training, most: int, rng: np.random.Generator) -> list[tuple[Training, Training]]:
    """About `most` rows to fit and others to judge on: one pair, or up to five for small n."""
    mean_weight = rows.mean_weight
    rows = rows.sampled(most + min(most // 4, _MOST_HELD_OUT), rng)
    rows = rows.with_total(len(rows) * mean_weight)
    if len(rows) < _FOLDS:
        return []
    order, length = rng.permutation(len(rows)), min(len(rows) // _FOLDS, _MOST_HELD_OUT)
    held = [np.s_[i * length : (i + 1) * length] for i in range(_FOLDS)]
    return [
        (rows.take(np.sort(np.delete(order, span))), rows.take(order[span]))
        for span in held[: math.ceil(_ENOUGH_HELD_OUT / length)]
    ]


def squared_error(predictions: Floats, held_out: Training) -> Floats:
    """The weighted sum for each output."""
    return held_out.row_weights @ np.square(predictions - held_out.y)


def descend(score: Callable[[int], float], start: int, steps: range) -> tuple[int, float]:
    """The step of least score, found by walking downhill, and that score."""
    score = cache(score)
    best = start
    for direction in (-1, 1):
        while best + direction in steps and score(best + direction) < score(best):
            best += direction
    return best, score(best)
