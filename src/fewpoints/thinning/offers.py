"""The candidates for the free slots of a coreset, and their chances of being chosen."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np

from fewpoints.arrays import Floats, Integers, spans
from fewpoints.thinning.tally import Tally, resampled_counts
from fewpoints.workers import Workers

_CERTAIN = 1e-3  # prior chances stay so far from 1, so that a tilt can still move them
FINENESS = 1024  # steps in one row, when chances are rounded
_ROWS_PER_TASK = 2**15


@dataclass(frozen=True)
class Offer:
    """The distinct candidates, how often each may still be chosen, and its log-odds each time."""

    rows: Integers
    room: Integers
    odds: Floats
    owed: Integers  # rows that must be added, so that their values reach their floors

    @classmethod
    def of_shares(cls, target: Tally, kept: Integers, size: int, workers: Workers) -> Self:
        """Each value as often as its share, rounded up or down, so far as the kept rows allow."""

        def of_rows(rows: Integers, held: Integers, has_floors: bool = True) -> Offer:
            least, most = ((bound - held).clip(0) for bound in target.bounds(rows, size))
            least, most = (least, most) if has_floors else (0 * least, least)
            prior = target.counts[rows] * size / target.total - held - least
            return cls._of(rows, most - least, prior, np.repeat(rows, least))

        offer = cls._joined(of_rows, target, kept, workers)
        if len(offer.owed) <= size - len(kept):
            return offer
        return cls._joined(partial(of_rows, has_floors=False), target, kept, workers)

    @classmethod
    def of_copies(cls, supply: Tally, kept: Integers, size: int, workers: Workers) -> Self:
        """Each row once, unless there are too few."""

        def of_rows(rows: Integers, held: Integers) -> Offer:
            room = (supply.counts[rows] * -(-size // supply.total) - held).clip(0)
            return cls._of(rows, room, room / 2, rows[:0])

        return cls._joined(of_rows, supply, kept, workers)

    @classmethod
    def _of(cls, rows: Integers, room: Integers, expected: Floats, owed: Integers) -> Self:
        free = room > 0
        chances = (expected[free] / room[free]).clip(max=1 - _CERTAIN)
        return cls(rows[free], room[free], np.log(chances / (1 - chances)), owed)

    @classmethod
    def _joined(
        cls,
        of_rows: Callable[[Integers, Integers], Offer],
        supply: Tally,
        kept: Integers,
        workers: Workers,
    ) -> Self:
        """From the offers of some distinct rows at a time, given how often each is kept."""
        values = np.sort(supply.first[kept])

        def of_span(span: slice) -> Offer:
            places = np.flatnonzero(supply.counts[span] > 0)
            own = values[slice(*np.searchsorted(values, [span.start, span.stop]))] - span.start
            held = np.bincount(own, minlength=span.stop - span.start)
            return of_rows(span.start + places, held[places])

        parts = workers.map(of_span, spans(len(supply.counts), _ROWS_PER_TASK))
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))

    def expected(self, workers: Workers) -> Floats:
        pieces = spans(len(self.rows), _ROWS_PER_TASK)
        return np.hstack(workers.map(lambda s: self.room[s] * _chances(self.odds[s]), pieces))

    def levelled(self, count: float, workers: Workers) -> Self:
        """With all odds shifted alike, so that `count` rows are expected."""
        odds, shift = self.odds, 0.0
        low, high = -odds.max() - 40, -odds.min() + 40

        def total_and_slope(span: slice) -> Floats:
            chances = _chances(odds[span] + shift)
            expected = self.room[span] * chances
            return np.array([expected.sum(), expected @ (1 - chances)])

        while low < shift < high or low < (shift := (low + high) / 2) < high:
            total, slope = _summed(total_and_slope, len(odds), workers).tolist()
            if abs(total - count) < 1e-7:
                break
            low, high = (low, shift) if total > count else (shift, high)
            # Newton's step for the logarithm, which is nearly linear while chances are small.
            shift -= math.log(max(total, 1e-300) / count) * total / max(slope, 1e-300)
        return replace(self, odds=odds + shift)

    def rise(self, change: Floats, workers: Workers) -> float:
        """How much a change in the odds adds to the logarithm of the chances' normaliser."""

        def of_piece(span: slice) -> Floats:
            odds = self.odds[span]
            return self.room[span] @ (np.logaddexp(0, odds + change[span]) - np.logaddexp(0, odds))

        return float(_summed(of_piece, len(change), workers))


def drawn(expected: Floats, size: int, rng: np.random.Generator) -> tuple[Integers, Integers]:
    """Places, and counts on them that make up `size` rows, in proportion to what is expected."""
    total, cumulative = size * FINENESS, np.cumsum(expected)
    # One draw from each stretch spares a shuffle of many rows, but could overfill a likely one.
    if len(expected) > 2 * total and size * expected.max() < cumulative[-1] / 2:
        marks = (np.arange(total) + rng.random(total)) * (cumulative[-1] / total)
        return np.unique(np.searchsorted(cumulative[:-1], marks, "right"), return_counts=True)
    counts = resampled_counts(expected, size, FINENESS, rng)
    return np.flatnonzero(counts), counts[counts > 0]


def _summed(function: Callable[[slice], Floats], n_rows: int, workers: Workers) -> Floats:
    return np.sum(workers.map(function, spans(n_rows, _ROWS_PER_TASK)), axis=0)


def _chances(odds: Floats) -> Floats:
    return 1 / (1 + np.exp(-odds.clip(-700)))
