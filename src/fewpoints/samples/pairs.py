"""Two samples of the same columns, read alike."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fewpoints.arrays import Points
from fewpoints.samples.checks import same_columns
from fewpoints.samples.encoding import Encoder, encoder_for_both
from fewpoints.samples.rows import Named, NamedRows, Rows
from fewpoints.samples.selection import Selection, named


@dataclass(frozen=True)
class Pair:
    x: Rows
    y: Rows
    encoder: Encoder
    identifiers: list[str]  # which were left out, although nobody asked

    @classmethod
    def of(cls, x: Rows, y: Rows, selection: Selection, reserved: Collection[str] = ()) -> Self:
        """Both are read as `thin` reads the longer. Neither may have a chosen column to itself."""
        if not (x.has_names or y.has_names):
            same_columns(*(np.empty((0, len(rows.names))) for rows in (x, y)))
        x, y = _named_like(x, y), _named_like(y, x)
        other, first = sorted([y, x], key=lambda rows: (rows.has_names, len(rows)))
        if other.has_names and (extra := set(other.names).difference(first.names, reserved)):
            for name in _for_one_side(selection, other, first).of(other, reserved):
                if name in extra and not other.is_blank(name):
                    raise ValueError(
                        f"{first.label} has no column {name!r}; add it, or exclude it."
                    )
            selection = _for_one_side(selection, first, other)
        encoder = encoder_for_both(first, other, selection, reserved)
        wanted, unwanted = selection.patterns
        settled = {*encoder.names, *named(unwanted, first), *reserved, *first.roles.bookkeeping}
        unread = [name for name in first.names if name not in settled and not wanted]
        return cls(x, y, encoder, [name for name in unread if not first.is_blank(name)])

    def points(self, n_jobs: int | None = None) -> tuple[Points, Points]:
        left = self.encoder.encode(self.x, n_jobs=n_jobs, beside=self.y)
        right = self.encoder.encode(self.y, n_jobs=n_jobs, beside=self.x)
        return np.asarray(left), np.asarray(right)


def _for_one_side(selection: Selection, rows: Rows, other: Rows) -> Selection:
    """What is excluded need only be on one side, so that it can be what the other lacks."""
    wanted, unwanted = selection.patterns
    kept = [p for p in unwanted if _is_in(p, rows) or not _is_in(p, other)]
    columns = wanted if wanted or selection.columns is not None else None
    return replace(selection, columns=columns, exclude=kept, var_names=None)


def _is_in(pattern: str | int, rows: Rows) -> bool:
    try:
        return bool(named(pattern, rows))
    except ValueError:
        return False


def _named_like(rows: Rows, other: Rows) -> Rows:
    """An array as wide as the other sample has the same columns."""
    if rows.has_names or not other.has_names or len(rows.names) != len(other.names):
        return rows
    return NamedRows(Named(rows.native, other.names), rows.label)
