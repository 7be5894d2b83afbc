"""The compiled pass of swaps, and the rows of the Gram matrix that it keeps at hand."""

import math
from typing import NamedTuple, Self

import numpy as np

from fewpoints.arrays import Floats, Integers, Points
from fewpoints.backends.cpu.jit import call_tile, compiled, helper
from fewpoints.backends.cpu.loops import STRIP, add_rows, pack
from fewpoints.backends.cpu.scratch import values_for

FEWEST_LINES = 2 * STRIP
_STRETCH = 128  # costs that are compared at once
_USUALLY_KEPT, _MOST_KEPT, _KEPT_PER_FEATURE = 2**27, 1_400_000_000, 64  # bytes, bytes, values
_WORK_TO_KEEP = 64  # what a value costs to store, beside the work of computing it for a slot
_LINES_PER_SLOT = 2  # so that a row which left a slot is often still at hand when it returns


def lines_worth_keeping(features: Points, n_slots: int, work: int) -> int:
    """All, if that costs less than the swaps' `work` for each row; else the slots', if they fit."""
    n_rows, line = len(features), len(features) * features.itemsize
    room = min(max(_KEPT_PER_FEATURE * features.nbytes, _USUALLY_KEPT), _MOST_KEPT)
    if work > _WORK_TO_KEEP * n_rows and n_rows * line <= room:
        return n_rows
    count = min(max(_LINES_PER_SLOT * n_slots, FEWEST_LINES), _USUALLY_KEPT // line, n_rows)
    return count if count >= max(n_slots, FEWEST_LINES) else 0


class Lines(NamedTuple):
    """Rows of one pool's Gram matrix. When there is no room for another, the oldest makes way."""

    values: Points
    line_of: Integers  # for each place in the pool, or -1
    owner: Integers  # each line's place, and last the line to fill next
    panel: Points

    @classmethod
    def empty(cls, features: Points, length: int, count: int, panel: Points) -> Self:
        values = values_for(features, count, length)
        return cls(values, np.full(length, -1), np.zeros(count + 1, np.int64), panel)

    def note(self, places: Integers) -> None:
        """Record that the first lines have been filled with these distinct places' rows."""
        self.line_of[places] = np.arange(len(places))
        self.owner[: len(places)], self.owner[-1] = places, len(places)

    def hold(self, places: Integers) -> bool:
        """Whether all these places' rows are here, and are enough of the lines to add them all."""
        lines = self.line_of[places]
        return bool(lines.min() >= 0 and lines.max() < 16 * len(places))

    def total(self, places: Integers, weights: Points) -> Floats:
        totals, dense = np.zeros(len(self.line_of)), np.bincount(self.line_of[places], weights)
        add_rows(totals, dense.astype(weights.dtype), self.values)
        return totals


@helper
def _fetch(
    tile: int,
    features: Points,
    pool: Integers,
    places: Integers,
    in_use: int,
    strip: Integers,
    values: Points,
    line_of: Integers,
    owner: Integers,
    panel: Points,
) -> None:
    """Compute together the lines that these places lack, without overwriting line `in_use`."""
    count = 0
    for i in range(len(places)):
        strip[count] = places[i]
        count += line_of[places[i]] < 0
    if not count:
        return
    top = owner[-1]
    while top + count > len(values) or top <= in_use < top + count:
        top = 0 if top + count > len(values) else in_use + 1
    for i in range(count):
        if line_of[owner[top + i]] == top + i:
            line_of[owner[top + i]] = -1
        owner[top + i], line_of[strip[i]], strip[i] = strip[i], top + i, pool[strip[i]]
    owner[-1] = top + count
    call_tile(tile, features, strip[:count], panel, len(pool), values[top:])


@helper
def _cheapest(prices: Points, leaving: Points, bar: float) -> int:
    """The first row of least price, less its kernel with the row leaving; -1 unless below `bar`."""
    choice = -1
    for start in range(0, len(prices), _STRETCH):
        own, values, is_lower = prices[start : start + _STRETCH], leaving[start:], False
        for j in range(len(own)):
            is_lower |= own[j] - values[j] < bar
        if is_lower:
            for j in range(len(own)):
                if own[j] - values[j] < bar:
                    choice, bar = start + j, own[j] - values[j]
    return choice


@compiled
def swap_slots(
    tile: int,
    features: Points,
    pools: Integers,
    slots: Integers,
    first: int,
    last: int,
    cost: Floats,
    room: Integers,
    is_ready: bool,
    prices: Points,
    strip: Integers,
    values: Points,
    line_of: Integers,
    owner: Integers,
    panel: Points,
) -> int:
    """Prices are the costs in the kernel's precision, and infinite for rows that may not enter."""
    changes = 0
    for b in range(len(pools)):
        pool, held, costs, free = pools[b], slots[b], cost[b], room[b]
        if not is_ready:
            pack(features, pool, panel)
            for j in range(len(pool)):
                line_of[j] = -1
        for j in range(len(pool)):
            prices[j] = costs[j] if free[j] > 0 else math.inf
        for slot in range(first, last):
            old = held[slot]
            if line_of[old] < 0:
                coming = held[slot : min(slot + STRIP, last)]
                _fetch(tile, features, pool, coming, -1, strip, values, line_of, owner, panel)
            line = line_of[old]
            leaving = values[line]
            new = _cheapest(prices, leaving, prices.dtype.type(costs[old]) - leaving[old])
            if new < 0 or new == old:
                continue
            held[slot] = new
            alone = held[slot : slot + 1]
            _fetch(tile, features, pool, alone, line, strip, values, line_of, owner, panel)
            entering = values[line_of[new]]
            for j in range(len(costs)):
                costs[j] += np.float64(entering[j]) - np.float64(leaving[j])
                prices[j] += entering[j] - leaving[j]
            free[old] += 1
            free[new] -= 1
            prices[old] = costs[old] if free[old] > 0 else math.inf
            prices[new] = costs[new] if free[new] > 0 else math.inf
            changes += 1
    return changes
