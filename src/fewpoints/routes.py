"""Sending Dask collections and large memory maps down the route that suits them."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import numpy as np

from fewpoints import api
from fewpoints.arrays import spans
from fewpoints.coreset import Coreset
from fewpoints.distributed.partitions import aligned, count_rows, is_dask, partitions
from fewpoints.distributed.tree import finish, summarise
from fewpoints.limits import fits_comfortably
from fewpoints.samples import as_count, as_generator, as_positive, as_size
from fewpoints.samples.selection import Selection
from fewpoints.streaming import Recipe, Stream
from fewpoints.workers import Workers

Arguments = ParamSpec("Arguments")

# What each route honours, or has no use for. Any other option needs all the rows in memory.
_FOR_A_STREAM = {"sample", "size", "kernel", "effort", "weights", "columns", "exclude", "n_jobs"}
_FOR_A_STREAM |= {"progress", "rng", "g", "group"}
_FOR_DASK = _FOR_A_STREAM | {
    "X",
    "y",
    "loss",
    "task",
    "sample_weight",
    "var_names",
    "delta",
    "device",
}


def _routed(function: Callable[Arguments, Coreset]) -> Callable[Arguments, Coreset]:
    signature = inspect.signature(function)
    first = next(iter(signature.parameters))

    @wraps(function)
    def route(*arguments: Arguments.args, **options: Arguments.kwargs) -> Coreset:
        data = arguments[0] if arguments else options.get(first)
        if not (is_dask(data) or _is_large_map(data)):
            return function(*arguments, **options)
        bound = signature.bind(*arguments, **options)
        bound.apply_defaults()
        given = bound.arguments
        changed = [name for name in given if not _is_default(signature, name, given[name])]
        if is_dask(data):
            for name in changed:
                if name not in _FOR_DASK:
                    raise ValueError(
                        f"{name} needs all rows in memory; leave it out, or compute them."
                    )
            return _thin_collection(data, given)
        if _FOR_A_STREAM.issuperset(changed):
            return _thin_map(data, given)
        return function(*arguments, **options)  # which reads the map in place

    route.__module__ = __name__  # where pickle will look for it
    return route


def _is_default(signature: inspect.Signature, name: str, value: object) -> bool:
    default = signature.parameters[name].default
    return value is default or (isinstance(value, str | float) and value == default)


def _is_large_map(data: object) -> bool:
    return isinstance(data, np.memmap) and not fits_comfortably(data.nbytes)


def _thin_collection(data: Any, given: dict[str, Any]) -> Coreset:
    size, rng = given["size"], as_generator(given["rng"])
    if size is None:
        size = as_size(None, sum(count_rows(data)) * (data.shape[1] if data.ndim == 3 else 1) or 1)
    recipe = Recipe(
        as_count(size, "size", 1),
        given["kernel"],
        Selection(given["columns"], given["exclude"], var_names=given.get("var_names")),
        as_positive(given["effort"], "effort"),
        **{name: given[name] for name in ("loss", "task") if name in given},
    )
    targets, weights = (aligned(given.get(name), data, name) for name in ("y", "sample_weight"))
    summary = summarise(recipe, partitions(data), targets, weights, rng)
    passed_on = ("weights", "delta", "device", "n_jobs", "progress")
    core = finish(recipe, summary, rng=rng, **{n: given[n] for n in passed_on if n in given})
    return core._noting(given["rng"], source="a Dask collection")


def _thin_map(data: Any, given: dict[str, Any]) -> Coreset:
    rows = np.asarray(data.reshape(-1, data.shape[-1]) if data.ndim == 3 else data)
    shared = {n: given[n] for n in ("kernel", "rng", "effort", "columns", "exclude", "n_jobs")}
    stream = Stream(as_size(given["size"], len(rows)), **shared)
    pieces = spans(len(rows), 2**24 // (rows.size // len(rows)))
    with Workers(1, given["progress"]) as workers:
        for span in workers.track(pieces, len(pieces), "Reading"):
            try:
                stream.update(rows[span])
            except ValueError as error:
                raise ValueError(f"In the chunk that starts at row {span.start}: {error}") from None
    return stream.coreset(weights=given["weights"])._noting(given["rng"], source="a memory map")


thin = _routed(api.thin)
thin_supervised = _routed(api.thin_supervised)
