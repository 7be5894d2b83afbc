"""One output's distribution over all rows, and the error of any average under it.

It mixes three. The emulator's predictions, blurred by its residuals, give one. The runs alone give
another. Between them lies the first, corrected by how the two differ at the runs themselves. The
better the emulator did on runs that it had not seen, the nearer the mix is to the first.
"""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy import special

from fewpoints.arrays import Floats, Points, spans
from fewpoints.estimates.population import Forecast

Function = Callable[[Floats], Points]  # of the output's values, one by one

Z = 1.96  # standard errors to either end of a 95% interval

_NODES = 48  # that stand for the residuals
_USELESS = 0.84  # the emulator's error, in standard deviations, at which only the runs count
_ROUGH = 1.0  # and that at which it is corrected in full
_ABRUPT = 0.5  # of the trust is lost where an output has steps or jumps, which no emulator fits
_JUMPS = (0.65, 1.0)  # the largest miss away from the tails, as a jump goes from unlikely to sure
_LEAST_TIES = 3  # runs with one value, which other rows will then have too
_BOUND = 0.1  # of the runs; an extreme value that so many share is a floor or a ceiling
_REACH = 0.05  # as a share of the rows: how far along the output an emulator's error carries
_PRIOR_RUNS = 3  # with typical residuals, that steady the size of those near a band
_TAIL_GAP = 0.95  # times the emulator's error: from the largest residual to one that was not seen
_DOUBT = 10.0  # times the emulator's error: how far to doubt it on events that hardly any run shows


class Distribution:
    def __init__(self, forecast: Forecast) -> None:
        self.forecast, self.values = forecast, forecast.emulation.values
        self._emulation, self._bands = forecast.emulation, forecast.bands
        self._standing_in = self._emulation.weights - forecast.known
        self._residuals = self._emulation.latent - self._emulation.checked
        self._distinct, counts = np.unique(self.values, return_counts=True)
        self._is_common = counts >= _LEAST_TIES
        self.steppedness = min(2 * counts[self._is_common].sum() / len(self.values), 1)
        self._miss = miss = self._emulation.miss
        abruptness = max(self.steppedness, self._jumpiness())
        self.trust = (1 - min(miss / _USELESS, 1) ** 3) * (1 - _ABRUPT * abruptness)
        self.uncorrected = self.trust * (1 - min(max(miss / _ROUGH, abruptness), 1))

    def mean(self, function: Function) -> float:
        return float(self._weights @ function(self._support))

    def error(self, function: Function) -> float:
        """The standard error of `mean`, widened as Student's t is for few runs."""
        if self.forecast.is_complete:
            return 0.0
        bands, table, actual = self._bands, function(self._table), 1.0 * function(self.values)
        expected = table.mean(axis=1)
        misses = actual - np.interp(self._emulation.checked, bands.centres, expected)
        misses = misses if misses.var() <= actual.var() else actual - actual.mean()
        slopes, share = self._slopes(expected), self.uncorrected
        influences = share * slopes * self._residuals + (1 - share) * misses
        imbalance = (1 - self.trust) * self._imbalance @ expected
        # Blur of this width allows no steeper slope; more is the noise of narrow bands.
        steepness = min(np.square(slopes).mean(), actual.var() / max(self._miss, 1e-9) ** 2)
        variances = [
            np.square(self._standing_in * influences).sum(),
            self.trust * imbalance**2,  # which is left uncorrected
            self.forecast.squared_shares * np.average(table.var(axis=1), weights=bands.shares),
            self.forecast.summary_error * actual.var(),
            steepness * self._emulation.failure_error**2,
            np.square(self._surprises(function, expected)).sum(),
        ]
        return widened(math.sqrt(sum(variances)), len(self.values))

    def share_error(self, event: Function, share: float) -> float:
        """An event that none of n runs shows may still have a chance of 3 / n."""
        count, not_run = len(self.values), max(1 - self.forecast.known.sum() - 1e-9, 0)
        doubt = min(_DOUBT * self._miss + self.steppedness, 1) * not_run
        rare = 3 / Z / count * math.exp(-count * min(share, 1 - share))
        return max(self.error(event), doubt * rare)

    def input_error(self, function: Function) -> float:
        variance = self.mean(lambda y: np.square(1.0 * function(y))) - self.mean(function) ** 2
        return math.sqrt(max(variance, 0) / self.forecast.input_worth)

    def quantile(self, level: float) -> float:
        """A level beyond 0 or 1 lies in a tail that no run has reached."""
        ascending, levels = self._ascending
        if 0 <= level <= 1:
            return float(ascending.take(np.searchsorted(levels, level - 1e-9), mode="clip"))
        if math.isinf(level):
            return level
        warp, end = self._emulation.warp, ascending[[0 if level < 0 else -1]]
        if (self.values == end).sum() >= max(_BOUND * len(self.values), _LEAST_TIES):
            return float(end[0])
        gaps = 2 + len(self.values) * max(-level, level - 1)
        step = math.copysign(gaps * _TAIL_GAP * self._miss, level)
        return float(warp.inverse(warp(end) + step)[0])

    def expected(self, predictions: Floats) -> Floats:
        """The output's mean at rows with these predictions."""
        return np.interp(predictions, self._bands.centres, self._table.mean(axis=1))

    def _jumpiness(self) -> float:
        """A smooth output is missed badly only in its tails."""
        low, high = np.quantile(self._emulation.checked, [0.1, 0.9], method="nearest")
        inner = (self._emulation.checked >= low) & (self._emulation.checked <= high)
        return float(np.interp(np.abs(self._residuals[inner]).max(), _JUMPS, [0, 1]))

    @cached_property
    def _table(self) -> Floats:
        """Bands x equally likely values. Residuals carry none beyond all the runs' values."""
        left_out, widths = self._emulation.left_out, self._widths
        residuals = self._emulation.latent - left_out
        residuals = np.sort(residuals / np.interp(left_out, self._bands.centres, widths))
        pieces = spans(len(residuals), -(-len(residuals) // _NODES))
        nodes = np.array([residuals[piece].mean() for piece in pieces])
        # Rows lie evenly across a band, in an order that is unrelated to the residuals'.
        across = np.abs(np.arange(len(nodes)) - len(nodes) / 2 + 0.25)
        across = (across - across.mean()) / (across.std() or 1)
        centres, sds = self._bands.centres[:, None], self._bands.sds[:, None]
        inverse = self._emulation.warp.inverse
        least = np.minimum(self._distinct[0], inverse(centres - 2 * sds))
        most = np.maximum(self._distinct[-1], inverse(centres + 2 * sds))
        table = inverse(centres + sds * across + widths[:, None] * (nodes - nodes.mean()))
        return self._on_steps(table.clip(least, most))

    @property
    def _widths(self) -> Floats:
        """For each band, the size of the residuals around it. They are largest in the tails."""
        left_out = self._emulation.left_out
        squares = np.square(self._emulation.latent - left_out) + 1e-24
        counts, totals = (
            self._nearness @ self._bands.spread(left_out, part) for part in (squares**0, squares)
        )
        return np.sqrt((totals + _PRIOR_RUNS * np.median(squares)) / (counts + _PRIOR_RUNS))

    def _on_steps(self, values: Floats) -> Floats:
        """Each value, or the nearest run's if that is a common one."""
        if not self.steppedness:
            return values
        nearest = np.searchsorted(self._distinct[1:] / 2 + self._distinct[:-1] / 2, values)
        return np.where(self._is_common[nearest], self._distinct[nearest], values)

    @cached_property
    def _support(self) -> Floats:
        return np.append(self.values, self._table)

    @cached_property
    def _imbalance(self) -> Floats:
        """How much more of the rows than of the runs each band holds."""
        return self._bands.shares - self._bands.spread(
            self._emulation.left_out_within, self._standing_in
        )

    @cached_property
    def _weights(self) -> Floats:
        corrected = self.trust - self.uncorrected
        of_bands = self.uncorrected * self._bands.shares + corrected * self._imbalance
        of_runs = self._emulation.weights - self.uncorrected * self._standing_in
        n_nodes = self._table.shape[1]
        return np.append(of_runs, np.repeat(of_bands / n_nodes, n_nodes))

    @cached_property
    def _ascending(self) -> tuple[Floats, Floats]:
        """The distinct values, and the share of rows at or below each."""
        held = np.flatnonzero(np.abs(self._weights) > 1e-13)
        order = held[np.argsort(self._support[held])]
        ascending, levels = self._support[order], np.cumsum(self._weights[order])
        is_last = np.append(ascending[1:] > ascending[:-1], True)
        return ascending[is_last], np.sort(levels[is_last])  # as some weights are negative

    def _slopes(self, expected: Floats) -> Floats:
        """At each run: how the mean moves with the predictions for the rows around it."""
        centres, shares = self._bands.centres, self._bands.shares
        if len(centres) < 2:
            return np.zeros(len(self.values))
        slopes = np.gradient(expected) / np.gradient(centres).clip(1e-12)
        by_band = self._nearness @ (shares * slopes / (self._nearness @ shares))
        return np.interp(self._emulation.checked, centres, by_band)

    @cached_property
    def _nearness(self) -> Floats:
        shares = self._bands.shares
        levels = ((np.cumsum(shares) - shares / 2) / shares.sum()).astype(np.float32)
        return np.exp(-np.square((levels[:, None] - levels) / _REACH).clip(max=50) / 2)

    def _surprises(self, function: Function, expected: Floats) -> Floats:
        """What one more run might change, and what the rows beyond all the runs might."""
        bands, inverse, latent = self._bands, self._emulation.warp.inverse, self._emulation.latent
        least, most = bands.centres.clip(max=latent.min()), bands.centres.clip(latent.max())
        changes = []
        for sign, residual in ((-1, self._residuals.min()), (1, self._residuals.max())):
            unseen = (bands.centres + residual).clip(least, most) + sign * _TAIL_GAP * self._miss
            changes.append(bands.shares @ (function(inverse(unseen)) - expected) / len(latent))
        for tail in self.forecast.tails:
            cautious, bold = (
                end.shares @ function(self._on_steps(inverse(end.centres))) for end in tail
            )
            changes.append((bold - cautious) / 2)
        return np.array(changes)


def widened(error: float, n_runs: int) -> float:
    """So that `Z` errors reach as far as Student's t does. One run shows no error at all."""
    return error * special.stdtrit(n_runs - 1, 0.975) / Z if n_runs > 1 else math.inf
