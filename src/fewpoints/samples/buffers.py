"""Between NumPy and Arrow by their buffers, as PyArrow's own conversions import pandas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fewpoints.arrays import Floats, Points

_TICKS_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def arrow_buffer(contents: Any) -> pa.Buffer:
    # Copied, as a PyArrow thread that frees Python's bytes while Python exits aborts it.
    source = pa.py_buffer(contents)
    buffer = pa.allocate_buffer(source.size)
    pa.FixedSizeBufferWriter(buffer).write(source)
    return buffer


def arrow_numbers(values: Points) -> pa.Array:
    buffers = [None, arrow_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def arrow_strings(texts: Sequence[str]) -> pa.Array:
    encoded = [text.encode(errors="backslashreplace") for text in texts]
    buffers = [None, *map(arrow_buffer, (np.cumsum([0, *map(len, encoded)]), b"".join(encoded)))]
    return pa.Array.from_buffers(pa.large_string(), len(texts), buffers)


def arrow_repeated(text: str, count: int) -> pa.Array:
    return pa.repeat(arrow_strings([text]).cast(pa.string())[0], count)


def numpy_values(array: pa.Array, dtype: type, blank: float) -> Points:
    array = array.cast(pa.from_numpy_dtype(dtype), safe=False)
    values: Points = np.frombuffer(array.buffers()[1], dtype, array.offset + len(array))
    if not array.null_count:
        return values[array.offset :]
    is_null = np.from_dlpack(array.is_null().cast(pa.uint8()))
    return np.where(is_null, blank, values[array.offset :]).astype(dtype, copy=False)


def numpy_floats(array: pa.Array) -> Floats:
    """Times and durations are counted in seconds, and a null is NaN."""
    if pa.types.is_date(array.type):
        array = array.cast(pa.timestamp("s"))
    if not pa.types.is_temporal(array.type):
        return numpy_values(array, np.float64, np.nan)
    ticks = array.view(pa.int32() if array.type.bit_width == 32 else pa.int64())
    return numpy_values(ticks, np.float64, np.nan) / _TICKS_PER_SECOND[array.type.unit]
