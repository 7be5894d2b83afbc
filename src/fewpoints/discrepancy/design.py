"""What may be relabelled in two samples: any rows, or only long stretches of them."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fewpoints.arrays import Floats
from fewpoints.discrepancy.bins import Bins, shuffled, stretches, stretches_in
from fewpoints.discrepancy.cells import Cells
from fewpoints.discrepancy.result import LEVEL
from fewpoints.discrepancy.serial import Dependence
from fewpoints.report.wording import column_name
from fewpoints.samples.chains import Chains
from fewpoints.samples.rows import Rows

_MOST_ROWS_TO_PERMUTE = 600
_LEAST_STRETCHES = 4  # in each sample, for a p-value to reach 5%


@dataclass(frozen=True)
class Design:
    bins: Bins
    worths: Floats  # 2 x columns: the independent rows that each sample's bins are worth
    sides: list[Dependence]
    sizes: list[int]

    @classmethod
    def of(
        cls,
        samples: tuple[Rows, Rows],
        columns: list[Cells],
        autocorrelated: bool | None,
        effort: float,
        rng: np.random.Generator,
    ) -> Self:
        sizes = n_x, n_y = [len(sample) for sample in samples]
        sides, orders = [], []
        for sample, start in zip(samples, [0, n_x], strict=True):
            has_chains = bool(sample.has_chains or sample.members) or None
            is_chain = has_chains if autocorrelated is None else autocorrelated
            in_turn = Chains.of(sample).in_turn()
            rows = (
                slice(start, start + len(sample)) if isinstance(in_turn, slice) else start + in_turn
            )
            orders.append(np.arange(n_x + n_y)[rows])
            sides.append(Dependence.of(columns, rows, is_chain))
        if all(side.order != "dependent" for side in sides):
            single_rows = n_x + n_y <= _MOST_ROWS_TO_PERMUTE * effort**0.5
            worths = np.outer(sizes, np.ones(len(columns)))
            return cls(shuffled(n_x, n_y, single_rows, rng), worths, sides, sizes)
        for side, order in zip(sides, orders, strict=True):
            if side.order != "dependent":
                rng.shuffle(order)
        bins = stretches(orders, [side.span for side in sides], rng)
        by_side = zip(bins.groups, sides, strict=True)
        worths = np.array([g.size / side.times.clip(max=g.shape[1]) for g, side in by_side])
        return cls(bins, worths, sides, sizes)

    @property
    def is_dependent(self) -> bool:
        return any(side.order == "dependent" for side in self.sides)

    @property
    def is_too_short(self) -> bool:
        if self.is_dependent:
            return len(self.bins.groups[0]) < _LEAST_STRETCHES
        mirrored = 2 if self.sizes[0] == self.sizes[1] else 1  # swapping x and y changes nothing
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
        if not self.is_dependent:
            return [f"With so few rows, no p-value can reach {LEVEL:.0%}."]
        return [
            _shortage(name, side, size)
            for name, side, size in zip("xy", self.sides, self.sizes, strict=True)
            if stretches_in(size, side.span) < _LEAST_STRETCHES
        ]


def _in_words(side: Dependence, size: int) -> str:
    if side.order == "dependent":
        return f"serially dependent (worth about {math.ceil(size / side.span):,} independent ones)"
    return "independent" if side.order == "independent" else "sorted but independent"


def _shortage(name: str, side: Dependence, size: int) -> str:
    if side.span == 1:
        return f"{name} has {size} rows; beside a chain it needs at least {_LEAST_STRETCHES}."
    return (
        f"In {name}, {column_name(side.slowest)} moves too slowly for {size:,} rows to show its "
        "distribution. Collect several times as many, or exclude it. If the rows are independent "
        "and merely sorted or grouped, give autocorrelated=False (--independent)."
    )
