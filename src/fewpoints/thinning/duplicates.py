"""Finding rows with identical values, such as the rejections of a Metropolis sampler."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fewpoints.arrays import Integers, Points, float_chunks, spans, take_rows
from fewpoints.workers import Workers


@dataclass(frozen=True)
class Copies:
    first: Integers  # for each row, the first row with the same values
    counts: Integers  # for each first copy, how many rows it stands for; zero for other rows

    @classmethod
    def find(cls, points: Points, workers: Workers) -> Self:
        first = _first_copies(points, workers)
        return cls(first, np.bincount(first, minlength=len(first)))

    @property
    def distinct(self) -> Integers:
        return np.flatnonzero(self.counts > 0)

    def spread(self, chosen: Integers) -> Integers:
        """Ascending row numbers for the chosen first copies, with another copy for each repeat."""
        needed = np.bincount(chosen, minlength=len(self.first))
        if needed.max() == 1:
            return np.sort(chosen)
        rows = np.flatnonzero(needed[self.first])
        rows = rows[np.argsort(self.first[rows], kind="stable")]
        groups = self.first[rows]
        return np.sort(
            rows[np.arange(len(rows)) - np.searchsorted(groups, groups) < needed[groups]]
        )


def _first_copies(points: Points, workers: Workers) -> Integers:
    first = np.arange(len(points))
    rows, attempt = None, 0
    # Rows whose hashes collided by chance go round again with another hash.
    while rows is None or len(rows):
        later, earlier = _alike(points, rows, attempt, workers)
        equal = _equal(points, later, earlier, workers)
        first[later[equal]] = earlier[equal]
        rows, attempt = np.sort(later[~equal]), attempt + 1
    return first


def _alike(
    points: Points, rows: Integers | None, attempt: int, workers: Workers
) -> tuple[Integers, Integers]:
    """The rows that share a hash with an earlier row, and the first row with each one's hash."""
    from fewpoints.backends.cpu.rows import hash_rows  # importing Numba is slow

    keys = np.empty(len(points if rows is None else rows), np.uint64)
    salts = np.random.default_rng(attempt).integers(2**63, size=points.shape[1]).astype(np.uint64)
    # With the row's place in its low bits, one plain sort both groups and orders the keys.
    low = np.uint64((1 << len(keys).bit_length()) - 1)

    def fill(span: slice) -> None:
        for piece, chunk in float_chunks(points, span if rows is None else rows[span]):
            hash_rows((chunk + 0.0).view(np.uint64), salts, keys[span][piece])  # -0.0 becomes 0.0
        keys[span] &= ~low
        keys[span] |= np.arange(span.start, span.stop, dtype=np.uint64)

    workers.map(fill, spans(len(keys), 2**19 // points.shape[1]), "Finding repeated rows")
    keys.sort()
    repeats = np.flatnonzero((keys[1:] ^ keys[:-1]) <= low) + 1
    starts_a_run = np.diff(repeats, prepend=-1) > 1
    heads = np.maximum.accumulate(np.where(starts_a_run, repeats - 1, 0))
    later, earlier = ((keys[places] & low).view(np.int64) for places in (repeats, heads))
    return (later, earlier) if rows is None else (rows[later], rows[earlier])


def _equal(points: Points, rows: Integers, others: Integers, workers: Workers) -> Points:
    equal = np.ones(len(rows), bool)

    def compare(span: slice) -> None:
        these, those = (
            take_rows(points, r[span]).astype(float, copy=False) for r in (rows, others)
        )
        if not np.array_equal(these, those):
            equal[span] = (these == those).all(axis=1)

    workers.map(compare, spans(len(rows), 2**17 // points.shape[1]))
    return equal
