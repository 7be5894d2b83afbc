"""Thinning files that do not fit in memory, here or on a cluster."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from fewpoints.cli.options import as_sample
from fewpoints.coreset import Coreset
from fewpoints.distributed import thin_parts
from fewpoints.files.arrow import as_table
from fewpoints.files.source import Kinds
from fewpoints.files.table import Table
from fewpoints.limits import BOOKKEEPING_BYTES_PER_ROW, fits_comfortably
from fewpoints.samples import Selection, as_rows, as_size
from fewpoints.settings import Settings
from fewpoints.streaming import Stream
from fewpoints.workers import Workers

_MOST_CELLS_FOR_A_WORKER = 1 << 27


def is_needed(table: Table, kinds: Kinds, needs: Sequence[str]) -> bool:
    """Values are held twice, as columns and as rows. An option that `needs` them gets more room."""
    n_bytes = table.expected_rows * (2 * 8 * len(kinds) + BOOKKEEPING_BYTES_PER_ROW)
    return not fits_comfortably(n_bytes // 3 if needs else n_bytes)


def in_batches(table: Table, kinds: Kinds, settings: Settings, seed: int) -> Coreset:
    stream = Stream.of(_sized(settings, table), seed)
    with Workers(settings.n_jobs, settings.progress) as workers:
        for batch in workers.track(table.batches(kinds), table.expected_batches, "Reading"):
            stream.update(as_sample(batch, kinds))
    as_size(settings.size, stream.n_rows)
    table.remarks.append("read the rows in batches")
    return stream.coreset(weights=settings.weights)


def on_cluster(
    table: Table, kinds: Kinds, settings: Settings, scheduler: str, seed: int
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
    loaders = [partial(_load, part, kinds) for part in parts]
    return thin_parts(
        loaders, replace(_sized(settings, table), selection=Selection(names)), scheduler, seed
    )


def _load(part: Table, kinds: Kinds) -> Any:
    return as_table(part.values(kinds), list(kinds))


def _sized(settings: Settings, table: Table) -> Settings:
    """Counting a text file's rows takes a pass of its own, which a given size saves."""
    return replace(settings, size=as_size(None, len(table))) if settings.size is None else settings
