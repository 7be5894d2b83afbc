"""From columns to rows."""

from collections.abc import Callable, Sequence, Sized
from typing import TypeVar

import numpy as np

from fewpoints.arrays import Floats, Points, spans
from fewpoints.limits import require_memory
from fewpoints.workers import Workers

Block = TypeVar("Block", bound=Sized)

ROWS_PER_BLOCK = 2**11  # so that a block is transposed within the cache
_CELLS_PER_TASK = 2**19  # enough to be worth waking a thread


def stacked(
    blocks: Sequence[Block], read: Callable[[Block], Points], width: int, n_jobs: int | None
) -> Floats:
    """One array of all the blocks, each of which `read` gives as rows x columns."""
    starts = np.cumsum([0, *map(len, blocks)]).tolist()
    require_memory(8 * starts[-1] * width, f"A table of {starts[-1]:,} x {width:,} values")
    rows = np.empty((starts[-1], width))

    def fill(task: slice) -> None:
        for i in range(task.start, task.stop):
            rows[starts[i] : starts[i + 1]] = read(blocks[i])

    with Workers(n_jobs) as workers:
        workers.map(fill, spans(len(blocks), _CELLS_PER_TASK // (ROWS_PER_BLOCK * width) + 1))
    return rows


def side_by_side(columns: Sequence[Points], n_jobs: int | None) -> Floats:
    def read(block: range) -> Floats:
        return np.array([column[block.start : block.stop] for column in columns], np.float64).T

    blocks = [range(span.start, span.stop) for span in spans(len(columns[0]), ROWS_PER_BLOCK)]
    return stacked(blocks, read, len(columns), n_jobs)
