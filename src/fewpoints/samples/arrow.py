"""Arrow columns to NumPy and back, by their buffers: PyArrow's own conversions import pandas."""

from typing import Any

import numpy as np
import pyarrow as pa

from fewpoints.arrays import Integers, Points
from fewpoints.samples.columns import Column, Labels, Numbers

_TICKS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def arrow_column(column: Any) -> Column:
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    if pa.types.is_date(array.type):
        array = array.cast(pa.timestamp("s"))
    kind = array.type
    if pa.types.is_timestamp(kind) or pa.types.is_duration(kind) or pa.types.is_time(kind):
        ticks = array.view(pa.int32() if kind.bit_width == 32 else pa.int64())
        seconds = _filled(ticks, np.float64, np.nan) / _TICKS_PER_SECOND[kind.unit]
        return Numbers(seconds, "time" if pa.types.is_timestamp(kind) else "number")
    if pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_decimal(kind):
        return Numbers(_filled(array, np.float64, np.nan))
    encoded = array.dictionary_encode()
    labels = [*encoded.dictionary.to_pylist(), None]
    return Labels(_filled(encoded.indices, np.int64, len(labels) - 1), labels)


def take_from_arrow(table: Any, indices: Integers) -> Any:
    buffer = pa.py_buffer(np.ascontiguousarray(indices, np.int64))
    return table.take(pa.Array.from_buffers(pa.int64(), len(indices), [None, buffer]))


def _filled(array: Any, dtype: type, blank: float) -> Points:
    array = array.cast(pa.from_numpy_dtype(dtype), safe=False)
    values: Points = np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))
    if not array.null_count:
        return values[array.offset :]
    is_null = np.from_dlpack(array.is_null().cast(pa.uint8()))
    return np.where(is_null, blank, values[array.offset :]).astype(dtype, copy=False)
