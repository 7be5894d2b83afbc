"""What a sample records about the sampler's run: which rows form each chain, and divergences."""

import re
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from fewpoints.arrays import Integers, spans
from fewpoints.samples.columns import Column, Labels
from fewpoints.samples.rows import Rows

CHAIN = re.compile(r"(?i)\.?chain(__)?")
DIVERGENT = re.compile(r"divergent__|diverging")


@dataclass(frozen=True)
class Chains:
    members: dict[str, Integers] = field(default_factory=dict)  # by label; empty if none are known
    n_divergent: int = 0

    @classmethod
    def of(cls, rows: Rows) -> Self:
        flags = [rows.column(name) for name in rows.names if DIVERGENT.fullmatch(name)]
        n_divergent = max([rows.count_divergent(), *map(count_true, flags)])
        if labels := rows.chain_labels():
            pieces = spans(len(rows), len(rows) // len(labels))
            members = [np.arange(piece.start, piece.stop) for piece in pieces]
            return cls(dict(zip(labels, members, strict=True)), n_divergent)
        for name in filter(CHAIN.fullmatch, rows.names):
            return cls(members_by_label(rows.column(name)), n_divergent)
        return cls({}, n_divergent)


def members_by_label(column: Column) -> dict[str, Integers]:
    labels = column.as_labels()
    ends = np.cumsum(np.bincount(labels.codes, minlength=len(labels.labels)))
    members = np.split(np.argsort(labels.codes, kind="stable"), ends[:-1])
    return {name: rows for name, rows in zip(labels.spellings, members, strict=True) if len(rows)}


def count_true(column: Column) -> int:
    if isinstance(column, Labels):
        is_true = [text.lower() in ("1", "true") for text in column.spellings]
        return int(np.array(is_true)[column.codes].sum())
    return int((column.values > 0).sum())
