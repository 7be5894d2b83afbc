"""Summarising partitions where they lie, and merging the summaries in a tree."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np

from fewpoints.arrays import Seed, spans
from fewpoints.coreset import Coreset
from fewpoints.distributed.partitions import aligned, count_rows, load_dask, partitions
from fewpoints.samples import as_generator, as_size
from fewpoints.samples.conversion import plain_array
from fewpoints.samples.encoding import Encoder, decisions
from fewpoints.samples.kinds import as_rows
from fewpoints.samples.selection import Decisions, Selection, are_names
from fewpoints.samples.targets import Targets
from fewpoints.samples.weighting import Weights
from fewpoints.settings import Inputs, Settings
from fewpoints.streaming import Summariser, Summary
from fewpoints.workers import Workers

_FAN_IN = 8


@dataclass(frozen=True)
class _Task:
    summariser: Summariser
    seed: tuple[int, ...]  # which ends in the task's place
    share: float  # of the input, taking the partitions to be alike

    def condensed(self, summary: Summary) -> Summary:
        rng, most = np.random.default_rng(self.seed), self.summariser.enough
        summary = self.summariser.condensed(summary, most, self.share, Workers(1), rng)
        return replace(summary, rows=getattr(summary.rows, "native", summary.rows))


def summarise(
    settings: Settings,
    parts: Sequence[Any],
    targets: Sequence[Any],
    weights: Sequence[Any],
    rng: np.random.Generator,
    log_weights: Sequence[Any] | None = None,
    decided: Any = (),
) -> Summary:
    """One summary of delayed partitions, on Dask's current scheduler.

    Each task has one thread and its own seed, so a task that is run again gives the same rows.
    """
    summariser, delayed = Summariser(settings), load_dask().delayed
    seed = int(rng.integers(2**63))

    def task(function: Callable[..., Summary | None], among: int, *place: int) -> Any:
        return delayed(partial(function, _Task(summariser, (seed, *place), share=1 / among)))

    leaves = zip(parts, targets, weights, log_weights or [None] * len(parts), strict=True)
    nodes = [task(_leaf, len(parts), 0, i)(decided, *leaf) for i, leaf in enumerate(leaves)]
    while len(nodes) > 1:
        groups = spans(len(nodes), _FAN_IN)
        nodes = [task(_merge, len(groups), len(nodes), s.start)(*nodes[s]) for s in groups]
    if not nodes or (summary := nodes[0].compute()) is None:
        raise ValueError("The sample has no rows; it needs at least one.")
    return summary


def thin_parts(
    loaders: Sequence[Callable[[], Inputs]], settings: Settings, scheduler: str | None, seed: Seed
) -> Coreset:
    """Thin the chunks that these functions return, calling them on the cluster at `scheduler`."""
    dask, rng = load_dask(), as_generator(seed)
    from distributed import Client, KilledWorker

    loaded = [dask.delayed(load, traverse=False)() for load in loaders]
    parts, weights, log_weights = (
        [getattr(inputs, name) for inputs in loaded]
        for name in ("sample", "sample_weight", "log_weight")
    )
    with Client(scheduler) if scheduler else nullcontext():
        try:
            summary = summarise(settings, parts, [None] * len(parts), weights, rng, log_weights)
        except KilledWorker as error:
            raise MemoryError(
                "One part of the input killed every worker that took it; give the workers more "
                "memory, or split the input into smaller files."
            ) from error
    return _finish(settings, summary, rng)


def thin_collection(inputs: Inputs, settings: Settings, seed: Seed) -> Coreset:
    data, rng = inputs.sample, as_generator(seed)
    if settings.size is None and settings.tolerance is None:
        n_rows = sum(count_rows(data)) * (data.shape[1] if data.ndim == 3 else 1)
        settings = replace(settings, size=as_size(None, n_rows or 1))
    targets = aligned(inputs.y, data, "y")
    parts = partitions(data)
    weights = [False] * len(parts)
    if inputs.sample_weight is not False:
        weights = aligned(inputs.sample_weight, data, "sample_weight")
    log_weights = aligned(inputs.log_weight, data, "log_weight")
    decided = ()
    if hasattr(data, "columns"):
        decided = load_dask().delayed(partial(_judged, settings.selection))(parts[0])
    summary = summarise(settings, parts, targets, weights, rng, log_weights, decided)
    return _finish(settings, summary, rng).noting(seed, "a Dask collection")


def _judged(selection: Selection, first: Any) -> Decisions:
    """As in a stream, the first rows settle which columns are categories and how dates read."""
    if not len(first):
        return ()
    rows = as_rows(first, "partition 0")
    return decisions(rows, selection.of(rows))


def _finish(settings: Settings, summary: Summary, rng: np.random.Generator) -> Coreset:
    as_size(settings.size, summary.n_rows)
    return Summariser(settings).coreset(summary, rng)


def _leaf(
    task: _Task,
    decided: Decisions,
    part: Any,
    y: Any,
    *given_weights: Any,
) -> Summary | None:
    if getattr(part, "shape", (1,))[0] == 0:
        return None
    rows = as_rows(part, f"partition {task.seed[-1]}")
    weights = Weights.of(rows, *given_weights)
    reserved = list(weights.columns)
    if y is not None:
        given = Targets.of(y, rows)
        reserved += given.names if given.is_in_x else ()
        y = plain_array(given.take(np.arange(len(rows))) if are_names(y) else y)
        if len(y) != len(rows):
            raise ValueError(f"y has {len(y)} rows in {rows.label}, where X has {len(rows)}.")
    names = None
    if rows.has_names:
        selection = replace(task.summariser.settings.selection, decided=decided)
        encoder = Encoder.fit(rows, selection, reserved=reserved, more_to_come=True)
        names, decided = encoder.names, encoder.decided
    values = np.ones(len(rows)) if weights.values is None else weights.values
    whole = Summary(
        rows, np.arange(len(rows)), values, len(rows), y, names, weights.log_scale, weights.notes
    )
    return task.condensed(replace(whole, decided=decided))


def _merge(task: _Task, *children: Summary | None) -> Summary | None:
    present = [child for child in children if child is not None]
    starts = accumulate((child.n_rows for child in present), initial=0)
    shifted = [child.shifted(start) for child, start in zip(present, starts, strict=False)]
    return task.condensed(task.summariser.joined(shifted)) if present else None
