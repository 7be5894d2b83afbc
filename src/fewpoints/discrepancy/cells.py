"""A column of two samples, cut into a few cells without regard to which sample a row is in."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray

from fewpoints.arrays import Floats, Integers, Points, spans
from fewpoints.normal import normal_scores
from fewpoints.samples.columns import Column, Kind, Labels
from fewpoints.thinning.marginal import category_shares

_TAIL = np.array([0.002, 0.006, 0.015, 0.03])
_LEVELS = np.hstack([_TAIL, np.arange(1, 20) / 20, 1 - _TAIL])  # of the quantiles that are edges
_MOST_ATOMS, _LEAST_COPIES = 4, 4  # repeated values, such as -9999, that get cells of their own
_MOST_LABELS = 254  # the rarer ones share a cell
_SCORED_LABELS = 4
_ROWS_AT_ONCE = 2**13


@dataclass(frozen=True)
class Cells:
    """Numbers lie in ranges, with blanks in a last cell. Labels are ranked, commonest first."""

    name: str
    kind: Kind
    codes: NDArray[np.uint8]  # each row's cell; x comes before y
    edges: Floats  # the upper end of each range but the last
    labels: list[str]
    sides: list[Points]  # the numbers themselves, or the labels' places, in x and in y
    shares: Floats  # of the rows, in each cell

    @classmethod
    def of(cls, name: str, x: Column, y: Column, probe: Integers) -> Self:
        """The edges come from the `probe` rows."""
        if isinstance(x, Labels) or isinstance(y, Labels):
            return cls._of_labels(name, x.as_labels(), y.as_labels())
        values = np.concatenate([x.values, y.values], dtype=np.float64)
        is_blank = np.isnan(values)
        seen = values[~is_blank] if is_blank[probe].mean() > 0.5 else values[probe]
        edges = _edges(np.sort(seen[~np.isnan(seen)]))
        codes = np.empty(len(values), np.uint8)
        for span in spans(len(values), _ROWS_AT_ONCE):  # several times faster than a search
            (values[span] > edges[:, None]).view(np.uint8).sum(0, np.uint8, out=codes[span])
        codes[is_blank] = len(edges) + 1
        shares = category_shares(codes, None, len(edges) + 2)
        return cls(name, x.kind, codes, edges, [], [x.values, y.values], shares)

    @classmethod
    def _of_labels(cls, name: str, x: Labels, y: Labels) -> Self:
        both = Labels(np.append(x.codes, len(x.labels) + y.codes), x.spellings + y.spellings)
        labels, places = both.distinct
        counts = np.bincount(places, minlength=len(labels))
        order = np.argsort(-counts, kind="stable")
        codes = np.argsort(order).clip(max=_MOST_LABELS).astype(np.uint8)[places]
        names = [labels[place] for place in order[: min(np.count_nonzero(counts), _MOST_LABELS)]]
        names += ["(all others)"] * (int(codes.max()) == _MOST_LABELS)
        sides, shares = np.split(places, [len(x.codes)]), category_shares(codes, None, len(names))
        return cls(name, "category", codes, np.empty(0), names, sides, shares)

    @property
    def values(self) -> Points:
        return np.concatenate(self.sides, dtype=np.float64)

    @property
    def count(self) -> int:
        return len(self.shares)

    @cached_property
    def scores(self) -> Floats:
        """A few numbers for each cell that stand for it, of mean 0 and variance 1, as rows.

        They are the normal score and whether it is blank, or marks for the commonest labels.
        """
        if self.labels:
            scores = np.eye(min(max(self.count - 1, 1), _SCORED_LABELS), self.count)
        else:
            filled = self.shares[:-1] / max(self.shares[:-1].sum(), 1e-300)
            scores = np.zeros((2 if self.shares[-1] else 1, self.count))
            scores[0, :-1] = normal_scores(np.cumsum(filled) - filled / 2)
            scores[0, :-1] -= scores[0, :-1] @ filled
            scores[1:, -1] = 1
        scores -= (scores @ self.shares)[:, None]
        spread = np.sqrt(np.square(scores) @ self.shares)[:, None]
        return scores / np.where(spread > 1e-9, spread, np.inf)

    def scored(self, rows: Integers | slice) -> Points:
        """The scores of these rows, along a new first axis."""
        return self.scores.astype(np.float32).take(self.codes[rows], axis=1, mode="clip")


def _edges(ascending: Floats) -> Floats:
    if not len(ascending):
        return ascending
    quantiles = ascending[(_LEVELS * len(ascending)).astype(int)]
    later = ascending[_LEAST_COPIES - 1 :]
    repeated = later[later == ascending[: len(later)]]
    if not len(repeated):
        return np.unique(quantiles)
    atoms, copies = np.unique(repeated, return_counts=True)
    atoms = atoms[np.argsort(-copies, kind="stable")[:_MOST_ATOMS]]
    return np.unique(np.hstack([quantiles, atoms, np.nextafter(atoms, -np.inf)]))
