"""What files record about the sampler's run, for the report's warnings."""

import numpy as np

from fewpoints.cli.options import as_sample
from fewpoints.files.source import Source
from fewpoints.files.table import Table
from fewpoints.samples import as_rows
from fewpoints.samples.chains import CHAIN, DIVERGENT, Chains


def chains_in(table: Table, in_memory: bool) -> Chains:
    """A sampler's file is one chain, unless a column tells several apart.

    Rows that were only summarised cannot be told by chain, but their divergences still count.
    """
    members, n_divergent, start = {}, 0, 0
    for source in table.sources:
        own = _chains_in(source, in_memory)
        n_divergent += own.n_divergent
        if in_memory and table.is_chain:
            for label, rows in (own.members or {"": np.arange(len(source))}).items():
                parts = [label, source.label] if len(table.sources) > 1 or not label else [label]
                name = " of ".join(filter(None, parts))
                members[f"{name} (again)" if name in members else name] = start + rows
            start += len(source)
    return Chains(members, n_divergent)


def _chains_in(source: Source, in_memory: bool) -> Chains:
    patterns = [DIVERGENT, CHAIN] if in_memory else [DIVERGENT]
    names = [name for name in source.names if any(p.fullmatch(name) for p in patterns)]
    file = Table([source])
    if not (kinds := file.kinds(names)):
        return Chains({}, source.n_divergent)
    batches = [file.values(kinds)] if in_memory else file.batches(kinds)
    found = [Chains.of(as_rows(as_sample(batch, kinds))) for batch in batches if len(batch)]
    n_divergent = max(sum(part.n_divergent for part in found), source.n_divergent)
    return Chains(found[0].members if found else {}, n_divergent)
