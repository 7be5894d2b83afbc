"""What files record about the sampler's run, for the burn-in and the report's warnings."""

from collections import Counter

import numpy as np

from fewpoints.arrays import Integers
from fewpoints.cli.options import as_sample
from fewpoints.files.table import Table
from fewpoints.samples import as_rows
from fewpoints.samples.chains import DIVERGENT, chain_column, count_true, members_by_label


def members_in(table: Table, is_one_run: bool) -> dict[str, Integers]:
    """A sampler's file is one chain, unless a column tells several apart.

    The files of one run, such as the parts of a Parquet folder, are told by that column alone.
    """
    runs = [table] if is_one_run else [Table([source]) for source in table.sources]
    members, uses, start = {}, Counter[str](), 0
    for run in runs:
        for label, rows in _members_of(run).items():
            parts = [label, run.sources[0].label] if len(runs) > 1 or not label else [label]
            name = " of ".join(filter(None, parts))
            uses[name] += 1
            members[name if uses[name] == 1 else f"{name} ({uses[name]})"] = start + rows
        start += len(run)
    return members


def count_divergent(table: Table) -> int:
    total = 0
    for source in table.sources:
        file = Table([source])
        kinds = file.kinds(list(filter(DIVERGENT.fullmatch, source.names)))
        batches = filter(len, file.batches(kinds) if kinds else ())
        rows = (as_rows(as_sample(batch, kinds)) for batch in batches)
        flagged = sum(max(count_true(part.column(name)) for name in kinds) for part in rows)
        total += max(flagged, source.n_divergent)
    return total


def _members_of(run: Table) -> dict[str, Integers]:
    name = chain_column(run.names, run.roles)
    if getattr(run.sources[0], "is_draw_first", False):
        run.sources[0].notes.append("read the array as draw x walker x parameter")
        name = "draw"
    if name is None or not (kinds := run.kinds([name])):
        return {"": np.arange(len(run))}
    return members_by_label(as_rows(as_sample(run.values(kinds), kinds)).column(name))
