"""Recognising what a user passed, without importing a library that they have not."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fewpoints.arrays import Integers
from fewpoints.devices import is_tensor
from fewpoints.samples.draws import DatasetRows, DictRows, TreeRows
from fewpoints.samples.rows import ArrayRows, Named, NamedRows, Rows


def as_rows(data: Any, label: str = "sample", group: str = "posterior") -> Rows:
    rows = data if isinstance(data, Rows) else labelled_rows(data, label, group)
    rows = ArrayRows(data, label) if rows is None else rows
    if not (len(rows) and rows.names):
        raise ValueError(
            f"{label} has {len(rows)} rows and {len(rows.names)} columns; it needs at least one "
            "row and column."
        )
    return rows


def take(data: Any, indices: Integers, group: str = "posterior") -> Any:
    """Some rows of anything that `thin` takes, in its own type."""
    return as_rows(data, group=group).take(indices)


def concatenate(parts: Sequence[Any], group: str = "posterior") -> Any:
    """Objects of one kind, end to end."""
    first, *rest = (as_rows(part, group=group) for part in parts)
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
    if xarray := sys.modules.get("xarray"):
        if isinstance(data, xarray.Dataset | xarray.DataArray):
            return DatasetRows(data, label)
        if isinstance(data, xarray.DataTree) and data.is_leaf:
            return DatasetRows(data.to_dataset(), label)
        if isinstance(data, xarray.DataTree) or callable(getattr(type(data), "groups", None)):
            return TreeRows(data, label, group)
    if isinstance(data, Mapping):
        return DictRows(data, label)
    if (arrow := sys.modules.get("pyarrow")) and isinstance(data, arrow.RecordBatch):
        data = arrow.Table.from_batches([data])
    from fewpoints.samples.frames import FrameRows, is_frame

    return FrameRows(data, label) if is_frame(data) else None
