"""A few rows of a categorical column still list every row's label, which must not be stored."""

import sys
from collections.abc import Sized
from typing import Any

_FEW = 64  # so few labels name classes and not rows, and a column's type may depend on them all


def without_unused_labels(rows: Any) -> Any:
    """The same rows, with any long list of labels cut down to those in use."""
    pandas, arrow = sys.modules.get("pandas"), sys.modules.get("pyarrow")
    if pandas and isinstance(rows, pandas.DataFrame):
        rows = rows.set_axis(_pruned_index(rows.index))
        for place in range(rows.shape[1]):
            rows.isetitem(place, without_unused_labels(rows.iloc[:, place]))
    elif pandas and isinstance(rows, pandas.Series):
        rows = rows.set_axis(_pruned_index(rows.index))
        return rows.cat.remove_unused_categories() if _is_long(rows.dtype) else rows
    elif arrow and isinstance(rows, arrow.Table):
        for place, field in enumerate(rows.schema):
            rows = rows.set_column(place, field, without_unused_labels(rows.column(place)))
    elif arrow and isinstance(rows, arrow.ChunkedArray):
        if any(len(getattr(chunk, "dictionary", ())) > _FEW for chunk in rows.chunks):
            rows = rows.cast(rows.type.value_type).dictionary_encode().cast(rows.type)
    elif (polars := sys.modules.get("polars")) and isinstance(rows, polars.DataFrame):
        return polars.DataFrame([without_unused_labels(column) for column in rows])
    elif polars and isinstance(rows, polars.Series) and _is_long(rows.dtype):
        return rows.cast(polars.Enum(rows.unique().drop_nulls().sort().cast(polars.String)))
    return rows


def _is_long(dtype: Any) -> bool:
    labels = getattr(dtype, "categories", ())
    return isinstance(labels, Sized) and len(labels) > _FEW


def _pruned_index(index: Any) -> Any:
    if index.nlevels > 1:
        return index.remove_unused_levels()
    return index.remove_unused_categories() if _is_long(index.dtype) else index
