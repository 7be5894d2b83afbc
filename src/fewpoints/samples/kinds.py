"""Recognising what a user passed, without importing a library that they have not."""

import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fewpoints.arrays import Integers
from fewpoints.devices import is_tensor
from fewpoints.samples.conversion import shape_of
from fewpoints.samples.draws import DatasetRows, DictRows, TreeRows, as_taken, read_like
from fewpoints.samples.rows import ArrayRows, Named, NamedRows, Rows
from fewpoints.samples.samplers import sampler_rows


def as_rows(data: Any, label: str = "sample", group: str = "posterior") -> Rows:
    rows = data if isinstance(data, Rows) else labelled_rows(data, label, group)
    rows = ArrayRows(data, label) if rows is None else rows
    if not (len(rows) and rows.names):
        raise ValueError(
            f"{label} has {len(rows)} rows and {len(rows.names)} columns; it needs at least one "
            "row and column."
        )
    return rows


def as_pair(x: Any, y: Any, group: str) -> tuple[Rows, Rows]:
    """Two samples of the same variables. The larger shows how to read a dict of a few draws."""

    def size(data: Any) -> float:
        return sum(math.prod(shape_of(a)) for a in data.values()) if type(data) is dict else np.inf

    if size(x) >= size(y):
        first = as_rows(x, "x", group)
        return first, as_rows(read_like(y, first, "y"), "y", group)
    second = as_rows(y, "y", group)
    return as_rows(read_like(x, second, "x"), "x", group), second


def take(data: Any, indices: Integers, group: str = "posterior") -> Any:
    """Some of the rows that were taken from a sample earlier, in their own type."""
    return as_rows(as_taken(data), group=group).take(indices)


def concatenate(parts: Sequence[Any], group: str = "posterior") -> Any:
    """Rows that were taken from samples of one kind, end to end."""
    first, *rest = (as_rows(as_taken(part), group=group) for part in parts)
    for other in rest:
        if type(other) is not type(first) or set(other.names) != set(first.names):
            raise ValueError("The chunks must all be of one kind, and have the same columns.")
    return first.joined(rest)


def labelled_rows(data: Any, label: str, group: str = "posterior") -> Rows | None:
    """None for a plain array, or for whatever else only NumPy could make sense of."""
    if isinstance(data, np.ndarray | list | tuple | range) or is_tensor(data):
        return None
    if isinstance(data, Named):
        return NamedRows(data, label)
    if (rows := sampler_rows(data, label)) is not None:
        return rows
    if (zarr := sys.modules.get("zarr")) and isinstance(data, zarr.Group):
        raise TypeError(
            f"{label} is a Zarr group; give one of its arrays, or open it with "
            'xarray.open_datatree(path, engine="zarr").'
        )
    if xarray := sys.modules.get("xarray"):
        if isinstance(data, xarray.Dataset | xarray.DataArray):
            return DatasetRows(data, label)
        if isinstance(data, xarray.DataTree) and data.is_leaf:
            return DatasetRows(data.to_dataset(), label)
        if isinstance(data, xarray.DataTree) or callable(getattr(type(data), "groups", None)):
            return TreeRows(data, label, group)
    if isinstance(data, Mapping) and not hasattr(data, "toarray"):  # as SciPy's dok_array has
        return DictRows(data, label)
    if (arrow := sys.modules.get("pyarrow")) and isinstance(data, arrow.RecordBatch):
        data = arrow.Table.from_batches([data])
    from fewpoints.samples.frames import FrameRows, is_frame

    return FrameRows(data, label) if is_frame(data) else None
