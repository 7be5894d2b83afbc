"""pandas, Polars and PyArrow frames and series, through narwhals."""

from collections.abc import Sequence
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from narwhals.dependencies import is_pandas_dataframe, is_pandas_series

from fewpoints.arrays import Integers
from fewpoints.samples.checks import check_distinct
from fewpoints.samples.columns import Column, Numbers, array_column, not_scalars
from fewpoints.samples.rows import Rows

_BEYOND_ARROW = ("object", "complex64", "complex128", "Sparse")  # how pandas dtypes start


class FrameRows(Rows):
    is_table = True

    def __init__(self, native: Any, label: str) -> None:
        self.native, self.label = native, label
        # A shallow copy keeps these rows where they are, if the user's are sorted in place.
        is_pandas = is_pandas_dataframe(native) or is_pandas_series(native)
        wrapped = nw.from_native(
            native.copy(deep=False) if is_pandas else native, allow_series=True
        )
        if isinstance(wrapped, nw.LazyFrame):
            raise TypeError(f"{label} is a lazy frame; collect it first.")
        self._is_series = isinstance(wrapped, nw.Series)
        self._frame: nw.DataFrame[Any] = wrapped.to_frame() if self._is_series else wrapped
        self._wrapped = wrapped
        check_distinct(self._frame.columns, label)
        self._keys = {str(key): key for key in self._frame.columns}
        self._columns: dict[str, Column] = {}
        self.names = list(self._keys)

    def __len__(self) -> int:
        return len(self._frame)

    def column(self, name: str) -> Column:
        if name not in self._columns:
            self._columns[name] = self._read(name, self._frame.get_column(self._keys[name]))
        return self._columns[name]

    def take(self, indices: Integers) -> Any:
        if self._frame.implementation.is_pyarrow():
            from fewpoints.samples.arrow import take_from_arrow

            return take_from_arrow(self.native, indices)
        return self._wrapped[indices].to_native()

    def take_columns(self, indices: Integers, names: Sequence[str]) -> Any:
        chosen, places = nw.from_native(self.take(indices)), [*map(self.names.index, names)]
        return (chosen[:, places] if len(places) > 1 else chosen[:, places[0]]).to_native()

    def joined(self, others: Sequence[Any]) -> Any:
        frame = _joined([self._frame, *(other._in_order(self.names) for other in others)])
        return (frame[:, 0] if self._is_series else frame).to_native()

    def _in_order(self, names: list[str]) -> nw.DataFrame[Any]:
        return (
            self._frame if names == self.names else self._frame[:, [*map(self.names.index, names)]]
        )

    def _read(self, name: str, series: nw.Series[Any]) -> Column:
        dtype, library = series.dtype, series.implementation
        if dtype.is_nested():
            raise not_scalars(name)
        if library.is_pandas_like() and str(series.to_native().dtype).startswith("period"):
            return array_column(series.to_native().dt.start_time.to_numpy(), name)
        is_plain = dtype.is_numeric() and dtype != nw.Decimal
        if is_plain and not library.is_pyarrow():
            return Numbers(np.asarray(series.to_numpy(), None if dtype.is_integer() else float))
        if library.is_pandas_like() and str(series.to_native().dtype).startswith(_BEYOND_ARROW):
            return array_column(series.to_native().to_numpy(), name)
        from fewpoints.samples.arrow import arrow_column

        cells = series.to_native() if library.is_pyarrow() else series.to_arrow()
        return arrow_column(cells, name)


def _joined(frames: Sequence[nw.DataFrame[Any]]) -> nw.DataFrame[Any]:
    """Readers type each chunk by its own cells, so a column's dtype may differ between them."""
    library = frames[0].implementation
    if any(frame.implementation != library for frame in frames):
        raise ValueError("The chunks must all be frames of one library.")
    if library.is_pandas_like():
        return nw.from_native(_joined_in_pandas(frames))
    if not library.is_pyarrow() and all(frame.schema == frames[0].schema for frame in frames):
        return nw.concat(frames)
    from fewpoints.samples.arrow import join_tables

    return nw.from_arrow(join_tables([frame.to_arrow() for frame in frames]), backend=library)


def _joined_in_pandas(frames: Sequence[nw.DataFrame[Any]]) -> Any:
    """Left to itself, pandas turns booleans into numbers and categories into plain values."""
    natives, pandas = [frame.to_native() for frame in frames], nw.get_native_namespace(frames[0])
    joined = pandas.concat(natives)
    for name, *dtypes in zip(joined.columns, *(native.dtypes for native in natives), strict=True):
        if len(set(dtypes)) == 1 or all(dtype.kind in "iuf" for dtype in dtypes):
            continue
        cells = pandas.concat([native[name].astype(object) for native in natives]).infer_objects()
        if any(dtype.name == "category" for dtype in dtypes):
            cells = cells.map(str, na_action="ignore") if cells.dtype == object else cells
            cells = cells.astype("category")
        joined[name] = cells
    return joined


def is_frame(data: object) -> bool:
    return nw.from_native(data, allow_series=True, pass_through=True) is not data
