"""Names for the plain arrays that pass between layers, and how to cut them up."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Points: TypeAlias = NDArray[Any]  # rows x columns, of any real dtype
Floats: TypeAlias = NDArray[np.float64]
Integers: TypeAlias = NDArray[np.int64]
Seed: TypeAlias = int | np.random.SeedSequence | np.random.Generator | None

_VALUES_IN_CACHE = 2**16
# Rows: enough to share what each column fetches, and few enough for all their features to fit.
_LEAST_CHUNK, _MOST_CHUNK = 64, 2**12
_ALL = slice(None)


def spans(length: int, most: int) -> list[slice]:
    """Cut ``range(length)`` into the fewest nearly equal pieces of at most `most` items."""
    if 0 < length <= most:
        return [slice(0, length)]
    count = -(-length // max(most, 1))
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]


def float_chunks(
    points: Points, rows: Integers | slice = _ALL, buffer: Floats | None = None
) -> Iterator[tuple[slice, Floats]]:
    """Yield the chosen rows in cache-sized float64 pieces, so the input is never copied whole.

    Any that must be copied go to the `buffer`, if there is one, and last only until the next.
    """
    if isinstance(rows, slice):
        points = points[rows]
    length = len(points if isinstance(rows, slice) else rows)
    is_plain = _is_contiguous(points) and points.dtype == np.float64
    for span in spans(length, chunk_length(points.shape[1])):
        out = None if buffer is None else buffer[: span.stop - span.start]
        if is_plain and not isinstance(rows, slice):  # only "clip" writes straight to `out`
            yield (
                span,
                np.asarray(points).take(rows[span], 0, out, "raise" if out is None else "clip"),
            )
            continue
        chunk = points[span] if isinstance(rows, slice) else take_rows(points, rows[span])
        if out is not None and not is_plain:
            out[:], chunk = chunk, out
        yield span, np.ascontiguousarray(chunk, np.float64)


def chunk_length(width: int) -> int:
    return min(max(_VALUES_IN_CACHE // width, _LEAST_CHUNK), _MOST_CHUNK)


def first_non_finite(points: Points) -> tuple[int, int] | None:
    """The row and column of the first NaN or infinity."""
    for span in spans(len(points), _VALUES_IN_CACHE // points.shape[1]):
        if not (finite := np.isfinite(points[span])).all():
            row, column = np.argwhere(~finite)[0]
            return span.start + int(row), int(column)
    return None


def take_rows(points: Points, rows: Integers) -> Points:
    """``points[rows]``, faster where `take` would not first copy the whole array."""
    return points.take(rows, axis=0) if _is_contiguous(points) else points[rows]


def _is_contiguous(points: Points) -> bool:
    return isinstance(points, np.ndarray) and points.flags.c_contiguous


def scattered_rows(n_rows: int, count: int) -> Integers:
    """Up to `count` rows, one from each stretch, offset so that no period in the data aliases."""
    return np.arange(n_rows) if n_rows <= count else _scattered_rows(n_rows, count).copy()


@lru_cache(maxsize=32)  # making a generator takes longer than the work that most callers do
def _scattered_rows(n_rows: int, count: int) -> Integers:
    edges = np.arange(count + 1) * n_rows // count
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])


def every_kth_row(n_rows: int, size: int) -> Integers:
    """Ordinary thinning, counted from the last row. The stride k need not be whole."""
    return n_rows - 1 - np.arange(size)[::-1] * n_rows // size


def resampled_rows(weights: Floats, count: int) -> Integers:
    """Rows in proportion to their weights, by systematic resampling."""
    cumulative = np.cumsum(weights / weights.max())
    return np.searchsorted(cumulative, (np.arange(count) + 0.5) / count * cumulative[-1])
