"""One column's distribution, and how far a few weighted values are from it."""

import math
from statistics import NormalDist
from typing import Self

import numpy as np

from fewpoints.arrays import Floats, Integers, Points

# A third of the probes lie at the ends of a 95% interval, and the rest all along the distribution.
_PROBED_LEVELS = np.array([*map(NormalDist().cdf, np.linspace(-2, 2, 32)), *[0.025, 0.975] * 8])
MOST_CATEGORIES = 50
_LONG = 2**18  # values, which no longer fit in the cache


class Marginal:
    """The values that are not blank and have weight, in ascending order."""

    def __init__(self, values: Floats, shares: Floats | None, presence: float) -> None:
        self.values = values
        self.shares = shares  # summing to 1; None if they are equal
        self.presence = presence  # the share of the rows that are not blank
        # Not cached properties, at which Python 3.11 makes all threads take turns.
        self._cumulative = np.zeros(0) if shares is None else np.append(0, np.cumsum(shares))
        self._median = float(self.quantiles(np.array([0.5]))[0])
        self._reach = float(max(self._median - values[0], values[-1] - self._median)) or 1.0
        self._moments = self._scaled_moments()

    @classmethod
    def of(cls, values: Points, weights: Floats | None) -> Self | None:
        """None if there is no such value."""
        values = np.array(values, np.float64)
        if weights is None:
            values.sort()
            count = int(np.searchsorted(values, np.nan))
            return cls(values[:count], None, count / len(values)) if count else None
        weights = weights / np.abs(weights).max()
        whole, is_kept = weights.sum(), ~np.isnan(values) & (weights != 0)
        if not is_kept.all():
            values, weights = values[is_kept], weights[is_kept]
        if (total := weights.sum()) <= 0:
            return None
        return cls(*_sorted_with(values, weights / total), total / whole)

    def quantiles(self, levels: Floats) -> Floats:
        """Each value stands at the middle of its share."""
        if self.shares is None:
            places = (levels * len(self.values) - 0.5).clip(0, len(self.values) - 1)
            low, high = (self.values[end(places).astype(int)] for end in (np.floor, np.ceil))
            return low + places % 1 * (high - low)
        middles = self._cumulative[1:] - self.shares / 2
        return np.interp(levels, np.maximum.accumulate(middles), self.values)  # some may be < 0

    @property
    def mean(self) -> float:
        return self._median + self._reach * self._moments[0]

    @property
    def sd(self) -> float:
        return self._reach * math.sqrt(self._moments[1])

    def distance(self, few: "Marginal") -> float:
        """The largest gap between the two distribution functions."""
        gaps = [self._below(few.values, tie) - few._below(few.values, tie) for tie in (False, True)]
        return float(np.abs(gaps).max())

    def squared_errors(self, few: "Marginal | None") -> Floats:
        """In the mean, the spread and the quantiles, each as a multiple of one random row's.

        NaN stands for a quantity that cannot vary.
        """
        mean, variance, fourth = self._moments
        if few is None or not variance:
            return np.full(3, self.presence if variance else np.nan)
        deviations = (few.values - self._median) / self._reach - mean
        first, second = (np.average(deviations**power, weights=few.shares) for power in (1, 2))
        varies = fourth > variance**2 * (1 + 1e-9)
        spread = (second - variance) ** 2 / (fourth - variance**2) if varies else np.nan
        limits = self.quantiles(_PROBED_LEVELS)
        quantiles = share_error(self._below(limits, True), few._below(limits, True))
        return self.presence * np.array([first**2 / variance, spread, quantiles])

    def _below(self, limits: Floats, with_ties: bool) -> Floats:
        counts = np.searchsorted(self.values, limits, "right" if with_ties else "left")
        return counts / len(self.values) if self.shares is None else self._cumulative[counts]

    def _scaled_moments(self) -> tuple[float, float, float]:
        """From the median and in units of the reach, so that nothing overflows or cancels."""
        scaled = self.values - self._median
        scaled /= self._reach
        scaled -= (mean := np.average(scaled, weights=self.shares))
        second = np.average(np.square(scaled, out=scaled), weights=self.shares)
        fourth = np.average(np.square(scaled, out=scaled), weights=self.shares)
        return float(mean), max(float(second), 0), float(fourth)


def _sorted_with(values: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Long columns are nearly sorted as keys that end in their places, which is far quicker."""
    if len(values) > _LONG:
        bits, low = values.view(np.int64), (1 << len(values).bit_length()) - 1
        keys = np.where(bits < 0, ~bits ^ np.iinfo(np.int64).min, bits)  # ascend as the values do
        keys &= ~low
        keys |= np.arange(len(keys))
        keys.sort()
        pairs = np.column_stack([values, weights]).take(np.bitwise_and(keys, low, out=keys), axis=0)
        values, weights = pairs.T
    order = np.argsort(values, kind="stable" if len(values) > _LONG else None)
    return values[order], weights[order]


def category_shares(codes: Points, weights: Floats | None, count: int) -> Floats:
    totals = np.bincount(codes, weights, count).astype(np.float64)
    return totals / totals.sum()


def commonest(shares: Floats, most: int = MOST_CATEGORIES) -> Integers:
    return np.argsort(-shares, kind="stable")[: min(np.count_nonzero(shares), most)]


def share_error(truth: Floats, estimate: Floats) -> float:
    """The mean squared error of some shares, as a multiple of one random row's."""
    variances = truth * (1 - truth)
    if not (varies := variances > 1e-10).any():
        return math.nan
    return float(np.mean((estimate - truth)[varies] ** 2 / variances[varies]))
