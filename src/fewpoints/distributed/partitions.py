"""Dask collections as lists of delayed partitions."""

from collections.abc import Callable
from importlib.util import find_spec
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from fewpoints.samples.conversion import plain_array
from fewpoints.samples.selection import are_names


def is_dask(data: object) -> bool:
    """True for Dask's own arrays and frames; xarray objects are read into memory instead."""
    return type(data).__module__.startswith("dask.")


def load_dask() -> Any:
    if not (find_spec("dask") and find_spec("distributed")):
        raise ValueError('This needs Dask: pip install "dask[array,dataframe,distributed]"')
    import dask

    return dask


def partitions(data: Any) -> list[Any]:
    """Whole rows, in order."""
    if hasattr(data, "rechunk"):
        if data.npartitions > data.numblocks[0]:
            data = data.rechunk(dict.fromkeys(range(1, data.ndim), -1))
        return list(data.to_delayed().ravel())
    return list(data.to_delayed())


def lengths(data: Any) -> list[float]:
    """The rows of each partition, or NaN where Dask does not know them."""
    return list(data.chunks[0]) if hasattr(data, "chunks") else [np.nan] * data.npartitions


def count_rows(data: Any) -> list[int]:
    known = lengths(data)
    if np.isnan(known).any():
        dask = load_dask()
        known = dask.compute(*map(dask.delayed(len), partitions(data)))
    return list(map(int, known))


def aligned(values: Any, data: Any, name: str) -> list[Any]:
    """The part of `values` for each partition of the data. Column names go to all of them."""
    count = len(lengths(data))
    if values is None or are_names(values):
        return [values] * count
    own = lengths(values) if is_dask(values) else []
    if len(own) == count and (np.isnan(own + lengths(data)).any() or own == lengths(data)):
        return partitions(values)  # unknown lengths are checked in the tasks
    import dask.array

    rows = count_rows(data)
    if hasattr(values, "loc") and hasattr(data, "loc"):
        return _cut_with_index(values, rows, name)
    if hasattr(values, "to_dask_array"):
        values = values.to_dask_array(lengths=True)
    values = (
        values.copy().compute_chunk_sizes()
        if is_dask(values)
        else dask.array.from_array(plain_array(values))
    )
    if data.ndim == 3 and len(values) != sum(rows):  # flat, with the chains end to end
        rows = [n_chains * data.shape[1] for n_chains in rows]
    _check_length(len(values), sum(rows), name)
    return partitions(values.rechunk({0: tuple(rows)}))


def _cut_with_index(values: Any, rows: list[int], name: str) -> list[Any]:
    """Stretches of a series or frame, whose index each task compares with its partition's."""
    delayed = load_dask().delayed
    parts = partitions(values) if is_dask(values) else [delayed(values)]
    edges = np.cumsum([0, *(count_rows(values) if is_dask(values) else [len(values)])])
    _check_length(edges[-1], sum(rows), name)
    stretches = []
    for start, stop in pairwise(accumulate(rows, initial=0)):
        first = int(edges[:-1].searchsorted(start, "right")) - 1
        last = max(int(edges.searchsorted(stop)), first + 1)
        span = start - edges[first], stop - edges[first]
        stretches.append(delayed(_stretch)(parts[first:last], *span))
    return stretches


def _stretch(parts: list[Any], start: int, stop: int) -> Any:
    import pandas

    return (pandas.concat(parts) if len(parts) > 1 else parts[0]).iloc[start:stop]


def _check_length(length: int, n_rows: int, name: str) -> None:
    if length != n_rows:
        raise ValueError(f"{name} has {length:,} rows; give one for each of {n_rows:,}.")


def map_rows(function: Callable[[Any], Any], data: Any, example: Any) -> Any:
    """A lazy array of the function's results on each partition, which are rows like `example`."""
    import dask.array

    def on_partition(part: Any) -> Any:
        return function(part) if len(part) else example[:0]

    task = dask.delayed(on_partition)
    pieces = [
        dask.array.from_delayed(task(part), (length, *example.shape[1:]), example.dtype)
        for part, length in zip(partitions(data), lengths(data), strict=True)
    ]
    return dask.array.concatenate(pieces, allow_unknown_chunksizes=True)
