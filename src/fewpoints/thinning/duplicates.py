"""Finding rows with identical values, such as the rejections of a Metropolis sampler."""

import numpy as np
from numpy.typing import NDArray

from fewpoints.arrays import Integers, Points, spans, take_rows
from fewpoints.backends import sorted_row_keys
from fewpoints.workers import Workers

_ROWS_PER_TASK, _VALUES_AT_ONCE = 2**17, 2**17


def first_copies(points: Points, workers: Workers, rows: Integers | None = None) -> Integers:
    """For each row, the first row with the same values. Given `rows`, the others stand alone."""
    first, attempt = np.empty(len(points), np.int64), 0

    def number(span: slice) -> None:
        first[span] = np.arange(span.start, span.stop)

    workers.map(number, spans(len(first), _ROWS_PER_TASK))
    # Rows whose hashes collided by chance go round again with another hash.
    while (rows is None or len(rows)) and _link_alike(points, rows, attempt, first, workers):
        rows, attempt = _unlink_unequal(points, rows, first, workers), attempt + 1
    return first


def totals_of_copies(first: Integers, values: Integers | None, workers: Workers) -> Integers:
    """For each first copy, the sum of these values over all its copies, or their number."""
    totals = np.empty(len(first), np.int64)

    def add(span: slice) -> tuple[Integers, Integers]:
        """Returns what is owed to rows in earlier spans."""
        own, heads = totals[span], first[span] - span.start
        own[:] = 1 if values is None else values[span]
        later = np.flatnonzero(heads != np.arange(len(heads)))
        heads, amounts, own[later] = heads[later], own[later], 0
        np.add.at(own, heads[heads >= 0], amounts[heads >= 0])
        return span.start + heads[heads < 0], amounts[heads < 0]

    for heads, amounts in workers.map(add, spans(len(first), _ROWS_PER_TASK)):
        np.add.at(totals, heads, amounts)
    return totals


def _link_alike(
    points: Points, rows: Integers | None, attempt: int, first: Integers, workers: Workers
) -> bool:
    """Point each row to the first with its hash, and tell whether any shares one."""
    salts = np.frombuffer(np.random.default_rng(attempt).bytes(8 * points.shape[1]), np.uint64)
    # With the row's place in its low bits, one plain sort both groups and orders the keys.
    low = (1 << len(points if rows is None else rows).bit_length()) - 1

    def link(keys: NDArray[np.uint64]) -> bool:
        repeats = np.flatnonzero((keys[1:] ^ keys[:-1]) <= low) + 1
        starts_a_run = np.diff(repeats, prepend=-1) > 1
        heads = np.maximum.accumulate(np.where(starts_a_run, repeats - 1, 0))
        later, earlier = ((keys[places] & low).view(np.int64) for places in (repeats, heads))
        first[later if rows is None else rows[later]] = earlier if rows is None else rows[earlier]
        return len(repeats) > 0

    return any(workers.map(link, sorted_row_keys(points, rows, salts, low, workers)))


def _unlink_unequal(
    points: Points, rows: Integers | None, first: Integers, workers: Workers
) -> Integers:
    """Let the rows that differ from the one they point to stand alone, and return them."""

    def unlink(span: slice) -> Integers:
        own = np.arange(span.start, span.stop) if rows is None else rows[span]
        later = own[first[span if rows is None else own] != own]
        unequal = later[~_equal(points, later, first[later])]
        first[unequal] = unequal
        return unequal

    tasks = spans(
        len(first if rows is None else rows),
        min(_ROWS_PER_TASK, 8 * _VALUES_AT_ONCE // points.shape[1]),
    )
    return np.concatenate(workers.map(unlink, tasks))


def _equal(points: Points, rows: Integers, others: Integers) -> Points:
    if own_way := getattr(points, "are_equal", None):
        return own_way(rows, others)
    equal = np.ones(len(rows), bool)
    for span in spans(len(rows), _VALUES_AT_ONCE // points.shape[1]):
        these, those = (
            take_rows(points, r[span]).astype(float, copy=False) for r in (rows, others)
        )
        if not np.array_equal(these, those):
            equal[span] = (these == those).all(axis=1)
    return equal
