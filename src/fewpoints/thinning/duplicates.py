"""Finding rows with identical values, such as the rejections of a Metropolis sampler."""

import numpy as np

from fewpoints.arrays import Integers, Points, spans, take_rows
from fewpoints.backends import sorted_row_keys
from fewpoints.workers import Workers


def first_copies(points: Points, workers: Workers, rows: Integers | None = None) -> Integers:
    """For each row, the first row with the same values. Given `rows`, the others stand alone."""
    first, attempt = np.arange(len(points)), 0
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
    salts = np.frombuffer(np.random.default_rng(attempt).bytes(8 * points.shape[1]), np.uint64)
    # With the row's place in its low bits, one plain sort both groups and orders the keys.
    low = (1 << len(points if rows is None else rows).bit_length()) - 1
    keys = sorted_row_keys(points, rows, salts, low, workers)
    repeats = np.flatnonzero((keys[1:] ^ keys[:-1]) <= low) + 1
    starts_a_run = np.diff(repeats, prepend=-1) > 1
    heads = np.maximum.accumulate(np.where(starts_a_run, repeats - 1, 0))
    later, earlier = ((keys[places] & low).view(np.int64) for places in (repeats, heads))
    return (later, earlier) if rows is None else (rows[later], rows[earlier])


def _equal(points: Points, rows: Integers, others: Integers, workers: Workers) -> Points:
    if own_way := getattr(points, "are_equal", None):
        return own_way(rows, others)
    equal = np.ones(len(rows), bool)

    def compare(span: slice) -> None:
        these, those = (
            take_rows(points, r[span]).astype(float, copy=False) for r in (rows, others)
        )
        if not np.array_equal(these, those):
            equal[span] = (these == those).all(axis=1)

    workers.map(compare, spans(len(rows), 2**17 // points.shape[1]))
    return equal
