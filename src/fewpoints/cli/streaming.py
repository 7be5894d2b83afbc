"""Thinning files that do not fit in memory, here or on a cluster."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from fewpoints.cli.options import as_sample
from fewpoints.cli.weighting import Weighing
from fewpoints.coreset import Coreset
from fewpoints.distributed import thin_parts
from fewpoints.files.arrow import as_table
from fewpoints.files.source import Kinds
from fewpoints.files.table import Table
from fewpoints.limits import BOOKKEEPING_BYTES_PER_ROW, fits_comfortably
from fewpoints.samples import Selection, as_rows, as_size
from fewpoints.settings import Inputs, Settings
from fewpoints.streaming import Stream
from fewpoints.workers import Workers

_MOST_CELLS_FOR_A_WORKER = 1 << 27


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


def _load(part: Table, kinds: Kinds, weighing: Weighing) -> Inputs:
    values, weights = weighing.split(part.values(kinds | weighing.kinds))
    return weighing.of_batch(as_table(values, list(kinds)), weights)


def _sized(settings: Settings, table: Table, weighing: Weighing) -> Settings:
    """Counting a text file's rows takes a pass of its own, which a given size saves."""
    if weighing.is_kept is not None:
        return replace(settings, size=as_size(settings.size, int(weighing.is_kept.sum())))
    return replace(settings, size=as_size(None, len(table))) if settings.size is None else settings
