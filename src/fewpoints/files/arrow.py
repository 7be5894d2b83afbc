"""Between NumPy and PyArrow without `pyarrow.array`, which spends half a second on pandas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from fewpoints.workers import Workers

_ROWS_IN_CACHE = 2048


def arrow_buffer(contents: Any) -> pa.Buffer:
    # Copied, as a PyArrow thread that frees Python's bytes while Python exits aborts it.
    source = pa.py_buffer(contents)
    buffer = pa.allocate_buffer(source.size)
    pa.FixedSizeBufferWriter(buffer).write(source)
    return buffer


def arrow_numbers(values: NDArray[Any]) -> pa.Array:
    buffers = [None, arrow_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), len(values), buffers)


def arrow_repeated(text: str, count: int) -> pa.Array:
    encoded = text.encode(errors="backslashreplace")
    buffers = [None, arrow_buffer(np.array([0, len(encoded)], np.int32)), arrow_buffer(encoded)]
    return pa.repeat(pa.Array.from_buffers(pa.string(), 1, buffers)[0], count)


def as_table(values: Any, names: Sequence[str]) -> pa.Table:
    if isinstance(values, pa.Table):
        return values
    return pa.table([arrow_numbers(column) for column in values.T.astype(float)], names=names)


def as_array(values: Any) -> NDArray[Any]:
    if isinstance(values, np.ndarray):
        return values
    batches, rows = values.to_batches(_ROWS_IN_CACHE), np.empty(values.shape)
    starts = np.cumsum([0, *map(len, batches)])

    def fill(i: int) -> None:
        columns = batches[i].to_tensor(null_to_nan=True, row_major=False).to_numpy()
        rows[starts[i] : starts[i + 1]] = columns

    with Workers() as workers:
        workers.map(fill, range(len(batches)))
    return rows


def null_where(condition: pa.Array, column: pa.Array) -> pa.Array:
    return pc.if_else(condition, pa.nulls(1, column.type)[0], column)


def first_true(condition: pa.Array) -> int | None:
    return int(pc.indices_nonzero(condition)[0].as_py()) if pc.any(condition).as_py() else None
