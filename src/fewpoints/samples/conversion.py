"""To NumPy arrays, without losing a mask or an index on the way as `np.asarray` would."""

import math
import sys
from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from fewpoints.arrays import Points
from fewpoints.devices import on_host
from fewpoints.limits import require_memory

_LONGEST_PADDED_TEXT = 256  # NumPy pads every string of an array to the length of the longest


def plain_array(values: Any) -> Points:
    """Masked cells become blanks, and a sparse matrix gets its zeros."""
    values = on_host(values)
    if isinstance(values, np.ma.MaskedArray):
        return _unmasked(values)
    if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(values):
        n_bytes = math.prod(values.shape) * values.dtype.itemsize
        require_memory(n_bytes, f"A sparse matrix of shape {values.shape}, once made dense,")
        return np.asarray(values.toarray())
    return _from_lists(values) if isinstance(values, list | tuple) else np.asarray(values)


def shape_of(values: Any) -> tuple[int, ...]:
    return np.shape(_from_lists(values) if isinstance(values, list | tuple) else values)


def check_same_order(sample: Any, values: Any, name: str) -> None:
    """Rows are paired by position, so refuse a pandas index that shows another order.

    Aligning would be a guess: a series made from an array has an index that means nothing.
    """
    pandas = sys.modules.get("pandas")
    if not (
        pandas and all(isinstance(v, pandas.Series | pandas.DataFrame) for v in (sample, values))
    ):
        return
    ours, theirs = sample.index, values.index
    if len(ours) != len(theirs) or ours.equals(theirs):
        return
    if not (ours.is_monotonic_increasing and theirs.is_monotonic_increasing):
        raise ValueError(
            f"The index of {name} is not the sample's, or is in another order. Give "
            f"{name}.loc[sample.index] to pair rows by label, or {name}.to_numpy() by position."
        )


def _unmasked(values: Any) -> Points:
    if not np.ma.is_masked(values):
        return np.asarray(values.data)
    if values.dtype.kind in "biuf":
        return np.asarray(values.astype(float).filled(np.nan))
    blank: Any = np.array("NaT", values.dtype) if values.dtype.kind in "mM" else None
    return np.where(values.mask, blank, values.data)


def _from_lists(values: Sequence[Any]) -> Points:
    items = values
    while types := set(map(type, items)):
        if any(issubclass(kind, np.ma.MaskedArray) for kind in types):
            return np.asarray([plain_array(item) for item in values])
        if any(issubclass(kind, str | bytes) for kind in types):
            longest = max(len(item) for item in items if isinstance(item, str | bytes))
            return np.asarray(values, object if longest > _LONGEST_PADDED_TEXT else None)
        if not types <= {list, tuple}:
            break
        items = list(chain.from_iterable(items))
    return np.asarray(values)
