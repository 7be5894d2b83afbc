"""Summarising partitions where they lie, and merging the summaries in a tree."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from fewpoints.arrays import Seed, spans
from fewpoints.coreset import Coreset
from fewpoints.distributed.partitions import load_dask
from fewpoints.kernels import KernelLike
from fewpoints.samples import as_count, as_generator, as_sample_weight, as_size
from fewpoints.samples.encoding import Encoder
from fewpoints.samples.kinds import as_rows
from fewpoints.samples.sample import weights_in
from fewpoints.samples.selection import Names, Selection, are_names
from fewpoints.samples.targets import Targets
from fewpoints.streaming import Recipe, Summary
from fewpoints.workers import Workers

_FAN_IN = 8


def summarise(
    recipe: Recipe,
    parts: Sequence[Any],
    targets: Sequence[Any],
    weights: Sequence[Any],
    rng: np.random.Generator,
) -> Summary:
    """One summary of delayed partitions, on Dask's current scheduler.

    Each task has one thread and its own seed, so a task that is run again gives the same rows.
    """
    delayed, seed = load_dask().delayed, int(rng.integers(2**63))

    def task(function: Callable[..., Summary | None], *place: int) -> Any:
        return delayed(partial(function, recipe, (seed, *place)))

    nodes = [
        task(_leaf, 0, i)(*part) for i, part in enumerate(zip(parts, targets, weights, strict=True))
    ]
    while len(nodes) > 1:
        nodes = [task(_merge, len(nodes), s.start)(*nodes[s]) for s in spans(len(nodes), _FAN_IN)]
    if not nodes or (summary := nodes[0].compute()) is None:
        raise ValueError("The sample has no rows; it needs at least one.")
    return summary


def thin_parts(
    loaders: Sequence[Callable[[], Any]],
    size: int,
    *,
    kernel: KernelLike = None,
    columns: Names = None,
    exclude: Names = None,
    effort: float = 1.0,
    scheduler: str | None = None,
    rng: Seed = None,
    **options: Any,
) -> Coreset:
    """Thin the chunks that these functions return, calling them on the cluster at `scheduler`."""
    dask, rng = load_dask(), as_generator(rng)
    from distributed import Client, KilledWorker

    recipe = Recipe(as_count(size, "size", 1), kernel, Selection(columns, exclude), effort)
    parts, nothing = (
        [dask.delayed(load, traverse=False)() for load in loaders],
        [None] * len(loaders),
    )
    with Client(scheduler) if scheduler else nullcontext():
        try:
            summary = summarise(recipe, parts, nothing, nothing, rng)
        except KilledWorker as error:
            raise MemoryError(
                "One part of the input killed every worker that took it; give the workers more "
                "memory, or split the input into smaller files."
            ) from error
    return finish(recipe, summary, rng=rng, **options)


def finish(recipe: Recipe, summary: Summary, **options: Any) -> Coreset:
    as_size(recipe.size, summary.n_rows)
    return recipe.coreset(summary, **options)


def _leaf(recipe: Recipe, seed: tuple[int, ...], part: Any, y: Any, weights: Any) -> Summary | None:
    if hasattr(part, "__len__") and not len(part):
        return None
    rows = as_rows(part, f"partition {seed[-1]}")
    weights, reserved = weights_in(rows, weights, "sample_weight")
    is_weightless = np.shape(weights) == (len(rows),) and not np.any(
        weights
    )  # others may have some
    weights = np.zeros(len(rows)) if is_weightless else as_sample_weight(weights, len(rows))
    weights = np.ones(len(rows)) if weights is None else weights
    if y is not None:
        given = Targets.of(y, rows)
        reserved += given.names if given.is_in_x else ()
        y = np.asarray(given.take(np.arange(len(rows))) if are_names(y) else y)
        if len(y) != len(rows):
            raise ValueError(f"y has {len(y)} rows in {rows.label}, where X has {len(rows)}.")
    names = Encoder.fit(rows, recipe.selection, reserved=reserved).names if rows.has_names else None
    return _condensed(
        recipe, seed, Summary(rows, np.arange(len(rows)), weights, len(rows), y, names)
    )


def _merge(recipe: Recipe, seed: tuple[int, ...], *children: Summary | None) -> Summary | None:
    present = [child for child in children if child is not None]
    starts = accumulate((child.n_rows for child in present), initial=0)
    shifted = [child.shifted(start) for child, start in zip(present, starts, strict=False)]
    return _condensed(recipe, seed, recipe.joined(shifted)) if present else None


def _condensed(recipe: Recipe, seed: tuple[int, ...], summary: Summary) -> Summary:
    summary = recipe.condensed(summary, recipe.enough, Workers(1), np.random.default_rng(seed))
    return replace(summary, rows=getattr(summary.rows, "native", summary.rows))
