"""What a sample records about the sampler's run: which rows form each chain, and divergences."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fewpoints.arrays import Integers, spans
from fewpoints.samples.columns import Column, Labels
from fewpoints.samples.conventions import Roles
from fewpoints.samples.rows import Rows

CHAIN = re.compile(r"(?i)\.?chain(__)?")
DIVERGENT = re.compile(r"divergent__|diverging")


@dataclass(frozen=True)
class Chains:
    members: dict[str, Integers] = field(default_factory=dict)  # by label; empty if none are known
    n_divergent: int = 0
    burnt: float = 0.0  # the largest share of a chain that was left out as burn-in

    @classmethod
    def of(cls, rows: Rows) -> Self:
        flags = [rows.column(name) for name in rows.names if DIVERGENT.fullmatch(name)]
        n_divergent = max([rows.count_divergent(), *map(count_true, flags)])
        if rows.members is not None:
            return cls(rows.members, n_divergent, rows.burnt)
        if labels := rows.chain_labels():
            pieces = spans(len(rows), len(rows) // len(labels))
            members = [np.arange(piece.start, piece.stop) for piece in pieces]
            return cls(dict(zip(labels, members, strict=True)), n_divergent)
        if name := chain_column(rows.names, rows.roles):
            return cls(members_by_label(rows.column(name)), n_divergent)
        return cls({}, n_divergent)

    def in_turn(self) -> Integers | slice:
        """The rows, one chain after another. Walkers and replicates are saved interleaved."""
        order = np.concatenate([*self.members.values(), np.empty(0, np.int64)])
        return slice(None) if (np.diff(order) > 0).all() else order

    def after(self, burn_in: float, n_rows: int) -> tuple[Integers, Self]:
        """The rows left after a share or a count of each chain, and the chains among those.

        Rows with no chains marked are one chain.
        """
        is_kept, left, burnt = np.zeros(n_rows, bool), {}, 0.0
        for label, rows in (self.members or {"": np.arange(n_rows)}).items():
            count = round(burn_in * len(rows) if burn_in < 1 else burn_in)
            if count >= len(rows):
                whose = f"chain {label}" if self.members else "the sample"
                raise ValueError(
                    f"A burn-in of {burn_in:g} leaves none of the {len(rows):,} rows of {whose}; "
                    "give a smaller count, or a share such as 0.25."
                )
            left[label], burnt = rows[count:], max(burnt, count / len(rows))
            is_kept[left[label]] = True
        kept = np.flatnonzero(is_kept)
        members = {label: np.searchsorted(kept, left[label]) for label in self.members}
        return kept, replace(self, members=members, burnt=burnt)


def chain_column(names: Sequence[str], roles: Roles) -> str | None:
    return next(filter(CHAIN.fullmatch, names), roles.chain)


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
