"""Files that do not fit in memory: thinning them, here or on a cluster, and resampling them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pyarrow as pa

from fewpoints.arrays import Integers
from fewpoints.cli.options import as_sample
from fewpoints.cli.weighting import Weighing
from fewpoints.coreset import Coreset
from fewpoints.distributed import thin_parts
from fewpoints.files.arrow import as_table
from fewpoints.files.source import Kinds, rows_within
from fewpoints.files.table import Table
from fewpoints.limits import BOOKKEEPING_BYTES_PER_ROW, fits_comfortably
from fewpoints.samples import Selection, as_rows, as_size
from fewpoints.samples.weighting import Weights
from fewpoints.settings import Inputs, Settings
from fewpoints.streaming import Stream
from fewpoints.workers import Workers

_MOST_CELLS_FOR_A_WORKER = 1 << 27
_RESAMPLED_CELLS, _RESAMPLED_ROWS = 1 << 24, 1 << 20  # at most


def is_needed(table: Table, kinds: Kinds, needs: Sequence[str]) -> bool:
    """Values are held twice, as columns and as rows. An option that `needs` them gets more room."""
    n_bytes = table.expected_rows * (2 * 8 * len(kinds) + BOOKKEEPING_BYTES_PER_ROW)
    return not fits_comfortably(n_bytes // 3 if needs else n_bytes)


def in_batches(
    table: Table, kinds: Kinds, weighing: Weighing, settings: Settings, seed: int
) -> Coreset:
    stream = Stream.of(_sized(settings, table, weighing), seed)
    batches = table.batches(kinds | weighing.kinds)
    with Workers(settings.n_jobs, settings.progress) as workers:
        for batch in filter(len, workers.track(batches, table.expected_batches, "Reading")):
            values, weights = weighing.split(batch)
            own = weighing.within(stream.n_rows, len(batch))
            chunk = own.of_batch(as_sample(values, kinds), weights)
            stream.update(
                chunk.sample, sample_weight=chunk.sample_weight, log_weight=chunk.log_weight
            )
    as_size(settings.size, stream.n_rows)
    table.remarks.append("read the rows in batches")
    return stream.coreset(weights=settings.weights)


def on_cluster(
    table: Table, kinds: Kinds, weighing: Weighing, settings: Settings, scheduler: str, seed: int
) -> Coreset:
    # Only the first rows show which columns number the rows.
    names = settings.selection.of(as_rows(as_sample(next(table.batches(kinds)), kinds)))
    kinds, parts = {name: kinds[name] for name in names}, table.parts()
    largest = max(parts, key=lambda part: part.expected_rows)
    if largest.expected_rows * len(kinds) > _MOST_CELLS_FOR_A_WORKER:
        raise ValueError(
            f"{largest.sources[0].label} cannot be shared among workers. "
            "Decompress it to UTF-8, split it into smaller files or row groups, or use --stream."
        )
    loaders, start = [], 0
    for part in parts:
        length = 0 if weighing.is_kept is None else len(part)  # counting may read it
        loaders.append(partial(_load, part, kinds, weighing.within(start, length)))
        start += length
    settings = replace(_sized(settings, table, weighing), selection=Selection(names))
    return thin_parts(loaders, settings, scheduler, seed)


def resample(
    table: Table, kinds: Kinds, weighing: Weighing, needed: Integers, rng: np.random.Generator
) -> tuple[Inputs, Integers, float]:
    """The `needed` rows with a stratified resample of the others, and the number of each.

    Last is Kish's effective size of the whole.
    """
    # Only the weights are wanted, so any column of the right length can stand for the rows.
    whole = weighing.of_batch(as_rows(np.zeros(len(table), np.float32)), weighing.read(table))
    weights = Weights.of(whole.sample, whole.sample_weight, whole.log_weight).values
    weights = np.ones(len(table)) if weights is None else weights
    if not weights.any():
        raise ValueError("No row of the input has any weight.")
    count = min(_RESAMPLED_CELLS // len(kinds), _RESAMPLED_ROWS)
    others = weights / weights.max()
    worth = float(others.sum() ** 2 / (others @ others))
    others[needed] = 0
    if count < np.count_nonzero(others):
        totals = np.cumsum(others)
        step = totals[-1] / count
        drawn = np.searchsorted(totals, (np.arange(count) + rng.random(count)) * step)
        own = weights[needed] / weights.max() / step
        weights = np.bincount(drawn, minlength=len(table)).astype(np.float64)
        weights[needed] = own
        table.remarks.append(f"read a resample of {count:,} rows, which the errors allow for")
    held, parts, start = np.union1d(np.flatnonzero(weights), needed), [], 0
    for batch in table.batches(kinds):
        own = rows_within(held, start, len(batch))
        parts.append(as_table(batch, list(kinds)).take(own))
        start += len(batch)
    return Inputs(as_sample(pa.concat_tables(parts), kinds), weights[held]), held, worth


def _load(part: Table, kinds: Kinds, weighing: Weighing) -> Inputs:
    values, weights = weighing.split(part.values(kinds | weighing.kinds))
    return weighing.of_batch(as_table(values, list(kinds)), weights)


def _sized(settings: Settings, table: Table, weighing: Weighing) -> Settings:
    """Counting a text file's rows takes a pass of its own, which a given size saves."""
    if weighing.is_kept is not None:
        return replace(settings, size=as_size(settings.size, int(weighing.is_kept.sum())))
    return replace(settings, size=as_size(None, len(table))) if settings.size is None else settings
