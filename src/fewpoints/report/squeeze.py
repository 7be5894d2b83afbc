"""An axis for heavy tails: even near the median, and logarithmic far from it."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fewpoints.arrays import Floats

_HEAVY = 15  # times the typical distance from the median; a normal column reaches about 5
_TICKS = 5


@dataclass(frozen=True)
class Squeeze:
    centre: float
    unit: float

    @classmethod
    def of(cls, values: Floats, chosen: Floats) -> Self | None:
        """None if an even axis would show these values well."""
        if not len(values := values[np.isfinite(values)]):
            return None
        centre = float(np.median(values))
        if not len(distances := np.abs(values[values != centre] - centre)):
            return None
        unit = float(np.median(distances))
        reach = np.nanmax([np.quantile(distances, 0.998), *np.abs(chosen - centre)])
        return cls(centre, unit) if reach > _HEAVY * unit else None

    def __call__(self, values: Floats) -> Floats:
        return np.arcsinh(((values - self.centre) / self.unit).clip(-1e300, 1e300))

    def ticks(self, low: float, high: float) -> tuple[Floats, list[str]]:
        """Round values at about even places between two squeezed limits, and their labels."""
        offsets = self.unit * np.sinh(np.linspace(low, high, 2 * _TICKS + 1)[1::2])
        digits = (-math.floor(math.log10(max(abs(x), self.unit))) for x in offsets)
        values = np.unique(
            [round(self.centre + x, n) for x, n in zip(offsets, digits, strict=True)]
        )
        values = values[(self(values) >= low) & (self(values) <= high)]
        return self(values), [f"{value:z.6g}" for value in values]
