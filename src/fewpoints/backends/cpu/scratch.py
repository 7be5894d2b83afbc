"""Arrays in the forms that the compiled loops take."""

import ctypes
import math

import numpy as np
from numpy.typing import DTypeLike

from fewpoints.arrays import Points
from fewpoints.backends.cpu.tiles import GROUP


def plain(array: Points, dtype: DTypeLike = np.int64) -> Points:
    """The one kind of array that the loops are compiled for: contiguous and writable."""
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.writeable else array.copy()


def read_only(array: Points) -> Points:
    """A view for a loop that only reads, so that it is not compiled once more for mapped files."""
    view = array.view()
    view.flags.writeable = False
    return view


def panel_for(features: Points, n_columns: int) -> Points:
    return _aligned(features.dtype, -(-n_columns // GROUP), features.shape[1], GROUP)


def values_for(like: Points, n_rows: int, n_columns: int) -> Points:
    return _aligned(like.dtype, n_rows, -(-n_columns // GROUP) * GROUP)


def _aligned(dtype: DTypeLike, *shape: int) -> Points:
    """Zeros that start on a cache line, so that no vector straddles two."""
    space = np.zeros(math.prod(shape) + 16, dtype)
    offset = -ctypes.addressof(ctypes.c_char.from_buffer(space.data)) % 64
    return np.ndarray(shape, dtype, space, offset)
