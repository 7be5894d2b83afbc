"""A file's values, which come as an array or as an Arrow table, in the other form."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fewpoints.arrays import Points
from fewpoints.samples.buffers import arrow_numbers
from fewpoints.samples.stacking import ROWS_PER_BLOCK, stacked


def as_table(values: Any, names: Sequence[str]) -> pa.Table:
    if isinstance(values, pa.Table):
        return values
    return pa.table([arrow_numbers(column) for column in values.T.astype(float)], names=names)


def as_array(values: Any) -> Points:
    """Like all reading of files, this uses as many threads as Arrow is allowed."""
    if isinstance(values, np.ndarray):
        return values

    def read(batch: pa.RecordBatch) -> Points:
        return batch.to_tensor(null_to_nan=True, row_major=False).to_numpy()

    return stacked(values.to_batches(ROWS_PER_BLOCK), read, values.num_columns, pa.cpu_count())
