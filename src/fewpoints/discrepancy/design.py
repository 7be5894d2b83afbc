"""What may be relabelled in two samples: any rows, or only long stretches of them."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fewpoints.arrays import Floats, Integers
from fewpoints.discrepancy.bins import Bins, permuted, shuffled, stretches
from fewpoints.discrepancy.cells import Cells
from fewpoints.discrepancy.result import LEVEL
from fewpoints.discrepancy.serial import Dependence, are_sorted_alike
from fewpoints.report.wording import column_name
from fewpoints.samples.chains import Chains
from fewpoints.samples.rows import Rows
from fewpoints.workers import Workers

_MOST_ROWS_TO_PERMUTE = 600


@dataclass(frozen=True)
class Design:
    bins: Bins
    worths: Floats  # 2 x columns: the independent rows that each sample's bins are worth
    sides: list[Dependence]
    sizes: list[int]
    names: list[str]

    @classmethod
    def of(
        cls,
        samples: tuple[Rows, Rows],
        in_turn: Integers,
        columns: list[Cells],
        autocorrelated: bool | None,
        effort: float,
        workers: Workers,
        rng: np.random.Generator,
    ) -> Self:
        sizes = n_x, n_y = [len(sample) for sample in samples]
        names, sides = [column.name for column in columns], []
        orders, ranges = np.split(in_turn, [n_x]), (range(n_x), range(n_x, n_x + n_y))
        for sample, order in zip(samples, orders, strict=True):
            is_chain = (_has_chains(sample) or None) if autocorrelated is None else autocorrelated
            rows = slice(order[0], order[-1] + 1) if (order[1:] > order[:-1]).all() else order
            sides.append(Dependence.of(columns, rows, is_chain, workers))
        slowest = [side.slowest for side in sides if side.order == "dependent"]
        is_open = autocorrelated is None and not any(map(_has_chains, samples))
        if slowest and is_open and are_sorted_alike(columns, orders, slowest, workers):
            sides = [Dependence("sorted", np.ones(len(columns)))] * 2
        if all(side.order != "dependent" for side in sides):
            single_rows = n_x + n_y <= _MOST_ROWS_TO_PERMUTE * effort**0.5
            worths = np.outer(sizes, np.ones(len(columns)))
            return cls(shuffled(n_x, n_y, single_rows, workers, rng), worths, sides, sizes, names)
        orders = [
            order if side.order == "dependent" else permuted(rows, workers, rng)
            for side, order, rows in zip(sides, orders, ranges, strict=True)
        ]
        bins = stretches(orders, [side.span for side in sides], rng)
        by_side = zip(bins.groups, sides, strict=True)
        worths = np.array([g.size / side.times.clip(max=g.shape[1]) for g, side in by_side])
        return cls(bins, worths, sides, sizes, names)

    @property
    def is_dependent(self) -> bool:
        return any(side.order == "dependent" for side in self.sides)

    @property
    def is_too_short(self) -> bool:
        # Where the two sides have equally many bins, exchanging them all changes nothing.
        mirrored = 2 if self.is_dependent or self.sizes[0] == self.sizes[1] else 1
        return mirrored / len(self.bins.weights) > LEVEL

    @property
    def assumed(self) -> str:
        x, y = (_in_words(side, size) for side, size in zip(self.sides, self.sizes, strict=True))
        if x == y:
            return f"The rows of x and of y were taken to be {x}."
        return f"The rows of x were taken to be {x}, and those of y {y}."

    @property
    def warnings(self) -> list[str]:
        if not self.is_too_short:
            return []
        place = min(range(2), key=lambda i: self.sizes[i] / self.sides[i].span)
        side, size = self.sides[place], self.sizes[place]
        if side.span == 1:
            return [f"With so few rows, no p-value can reach {LEVEL:.0%}."]
        slowest = column_name(self.names[side.slowest])
        return [
            f"In {'xy'[place]}, {slowest} moves too slowly for {size:,} rows to "
            "show its distribution. Collect several times as many, or exclude it. If the rows are "
            "independent, and merely sorted or grouped, give autocorrelated=False (--independent)."
        ]


def rows_in_turn(x: Rows, y: Rows) -> Integers:
    """The rows of x and then of y, one chain after another."""
    in_turn = np.arange(len(x) + len(y))
    for own, rows in zip(np.split(in_turn, [len(x)]), (x, y), strict=True):
        if not isinstance(order := Chains.of(rows).in_turn(), slice):
            own[:] = own[order]
    return in_turn


def _has_chains(sample: Rows) -> bool:
    return bool(sample.has_chains or sample.members)


def _in_words(side: Dependence, size: int) -> str:
    if side.order == "dependent":
        worth = math.ceil(size / side.time)
        return f"serially dependent (worth about {worth:,} independent ones)"
    return "independent" if side.order == "independent" else "sorted but independent"
