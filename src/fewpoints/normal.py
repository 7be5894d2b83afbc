"""The normal distribution's quantiles, without the cost of importing SciPy."""

import math

import numpy as np

from fewpoints.arrays import Floats

_GRID = np.linspace(-6, 6, 481)
_LEVELS = np.array([math.erfc(-z / math.sqrt(2)) / 2 for z in _GRID])


def normal_scores(levels: Floats) -> Floats:
    """To about three decimals."""
    return np.interp(levels, _LEVELS, _GRID)
