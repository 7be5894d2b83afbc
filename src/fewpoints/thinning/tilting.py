"""The least change of weights that makes a sample satisfy Stein's identities."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fewpoints.arrays import (
    Floats,
    Integers,
    Points,
    float_chunks,
    resampled_rows,
    scattered_rows,
    take_rows,
)
from fewpoints.backends import KernelBasis, kernel_basis
from fewpoints.kernels.scales import Scales
from fewpoints.kernels.stein import Stein
from fewpoints.thinning.imbalance import whitening
from fewpoints.workers import Workers

_SIZES, _FITTED_ROWS = (128, 512, 8192), (2**12, 2**14, 2**16)  # and in proportion between these
_GROWTH = 0.6  # of those with the effort, which keeps them ahead of the pool
_LEAST_WORTH = 256  # in equal rows; if the fitted ones are left with less, more are fitted
_STRATUM = 8  # rows, of which one is fitted
_SPARE = 3  # rows that were not fitted make up for that in number
_ROUGH_ROWS, _ROUGH_ROWS_PER_COLUMN = 512, 16  # for scales that need not be precise
_FAR = 100.0  # standard deviations, beyond which a row has no more say in a direction
_LANDMARKS = 32  # and one for each column: among the calm rows, and again among all
_NEWTON_STEPS, _STEP_LENGTHS = 30, np.array([[0], [2], [1], [0.5], [0.1]])
_HEIGHT_CAP = 30.0
# Above the steepest row that keeps a fair weight: the rows that are fitted, and that keep any.
_HEADROOM, _LAST_HEADROOM = 3.0, 2.0


@dataclass(frozen=True)
class Tilt:
    """A factor max(1 + f(row), 0) on each weight, with f spanned by Stein kernels at landmarks.

    No Stein kernel can see how well-separated modes share their mass, but the least change leaves
    those shares alone.
    """

    basis: KernelBasis
    coefficients: Floats
    per_unit: Floats  # of each score; a row's steepness is the sum of its scores' sizes in units
    ceiling: float  # on the steepness
    n_drawn: int  # rows that were asked for, by their weights, to fit it to
    rows: Integers  # those that it was fitted to
    factors: Floats  # and theirs

    @classmethod
    def of(
        cls, joined: Points, weights: Floats | None, size: int, effort: float, workers: Workers
    ) -> Self:
        wanted = np.interp(size, _SIZES, _FITTED_ROWS) * max(effort, 1) ** _GROWTH
        tilt = cls._fitted(joined, weights, int(min(wanted, _FITTED_ROWS[-1])), workers)
        if tilt.worth < _LEAST_WORTH and tilt.n_drawn < min(len(joined), _FITTED_ROWS[-1]):
            wanted = 2 * _LEAST_WORTH / tilt.worth * tilt.n_drawn
            return cls._fitted(joined, weights, int(min(wanted, _FITTED_ROWS[-1])), workers)
        return tilt

    @classmethod
    def _fitted(cls, joined: Points, weights: Floats | None, count: int, workers: Workers) -> Self:
        d = joined.shape[1] // 2
        rows = _stratified(joined, _drawn(len(joined), weights, _STRATUM * count), count)
        fitted = take_rows(joined, rows).astype(np.float64, copy=False)
        unit = Scales(slopes := np.abs(fitted[:, d:])).centre
        per_unit = 1 / np.where(unit > 0, unit, 1)
        steepness = slopes @ per_unit
        # Far, steep rows would swamp the fit. So first cap them, see whether they keep a fair
        # weight as a narrow mode would, and drop them if not.
        while True:
            span = _Span.of(fitted, steepness, workers)
            excess = (span.lengths / (_HEIGHT_CAP * span.height)).clip(1)
            capped = span.features / excess[:, None] if excess.max() > 1 else span.features
            theta, factors = _fit(capped, span.height**2)
            usual = factors @ factors / factors.sum()  # by weight, however many rows have little
            steepest = steepness[factors >= usual / 2].max()
            if (plausible := steepness <= _HEADROOM * steepest).all():
                break
            rows, fitted, steepness = rows[plausible], fitted[plausible], steepness[plausible]
        if capped is not span.features:
            theta, factors = _fit(span.features, span.height**2)
        coefficients, ceiling = span.to_features @ theta[:, None], _LAST_HEADROOM * steepest
        factors[steepness > ceiling] = 0
        return cls(span.basis, coefficients, per_unit, ceiling, count, rows, factors)

    @property
    def worth(self) -> float:
        """Of the fitted rows, in equal ones."""
        return float(self.factors.sum() ** 2 / np.square(self.factors).sum())

    def weights(self, joined: Points, weights: Floats | None, workers: Workers) -> Floats:
        """The new weight of every row."""
        factors = 1 + self.basis.evaluate(joined, self.coefficients, workers)[:, 0]
        factors = np.nan_to_num(factors).clip(0, self.factors.max())
        for span, rows in float_chunks(joined):
            steepness = np.abs(rows[:, len(self.per_unit) :]) @ self.per_unit
            factors[span] *= steepness <= self.ceiling
        return factors if weights is None else factors * weights

    def part(
        self, joined: Points, weights: Floats | None, worth: int, workers: Workers
    ) -> tuple[Integers, Floats]:
        """Ascending rows and their new weights, worth so many equal rows if the whole sample is.

        The fitted rows are best, as they satisfy the identities and others only nearly do.
        """
        rows, factors = self.rows, self.factors
        shortfall = worth / self.worth
        if shortfall > 1 and (weights is not None or len(joined) > self.n_drawn):
            count = math.ceil(_SPARE * shortfall * self.n_drawn)
            if count >= len(joined):
                weights = self.weights(joined, weights, workers)
                return np.flatnonzero(weights), weights[weights > 0]
            rows = _drawn(len(joined), weights, count)
            factors = self.weights(take_rows(joined, rows), None, workers)
        rows, places = np.unique(rows[factors > 0], return_inverse=True)
        return rows, np.bincount(places, factors[factors > 0]).astype(float)


def _drawn(n_rows: int, weights: Floats | None, count: int) -> Integers:
    return scattered_rows(n_rows, count) if weights is None else resampled_rows(weights, count)


def _few(joined: Points, rows: Integers) -> Points:
    count = max(_ROUGH_ROWS, _ROUGH_ROWS_PER_COLUMN * joined.shape[1] // 2)
    return take_rows(joined, rows[scattered_rows(len(rows), count)])


def _stratified(joined: Points, rows: Integers, count: int) -> Integers:
    """Up to `count` of the rows, spread evenly along the line on which any modes lie apart.

    Times its typical score, a normal column has a fixed spread, and one with modes a larger one.
    """
    if len(rows) <= count:
        return rows
    x, scores = np.hsplit(_few(joined, rows), 2)
    per_unit, d = Scales(np.abs(scores)).centre, x.shape[1]
    u = ((x - Scales(x).centre) * per_unit).clip(-_FAR, _FAR)
    direction = np.linalg.eigh(u.T @ u)[1][:, -1] * per_unit
    places = np.hstack([chunk[:, :d] @ direction for _, chunk in float_chunks(joined, rows)])
    return np.sort(rows[np.argsort(places)[scattered_rows(len(rows), count)]])


@dataclass(frozen=True)
class _Span:
    """Orthonormal functions with mean zero under the density, and their values on some rows."""

    basis: KernelBasis
    to_features: Floats
    features: Floats
    lengths: Floats  # of each row's features
    height: float  # the usual length

    @classmethod
    def of(cls, rows: Floats, steepness: Floats, workers: Workers) -> Self:
        calm = np.flatnonzero(steepness <= np.median(steepness))  # little burn-in is here
        each = max(min(_LANDMARKS + rows.shape[1] // 2, len(rows) // 16), 1)
        chosen = np.union1d(calm[scattered_rows(len(calm), each)], scattered_rows(len(rows), each))
        stein = Stein.fitted_on(None, _few(rows, calm))
        basis = kernel_basis(stein, rows[chosen], workers, exact=True)
        values = basis.gram(rows, workers)
        heights = np.sqrt(values[chosen].diagonal())[:, None]
        to_features = whitening(values[chosen] / heights / heights.T) / heights
        features = values @ to_features
        squares = np.einsum("ij,ij->i", features, features)
        return cls(basis, to_features, features, np.sqrt(squares), math.sqrt(squares[calm].mean()))


def _fit(features: Floats, ridge: float) -> tuple[Floats, Floats]:
    """Minimise |t|^2 + ridge |theta|^2, where t = max(1 + F theta, 0). Returns theta and t."""
    theta, unclipped = np.zeros(features.shape[1]), np.ones(len(features))
    hessian, least = features.T @ features + ridge * np.eye(len(theta)), float(len(features))
    for _ in range(_NEWTON_STEPS):
        step = -np.linalg.solve(hessian, unclipped.clip(0) @ features + ridge * theta)
        thetas, trials = theta + _STEP_LENGTHS * step, unclipped + _STEP_LENGTHS * (features @ step)
        clipped = np.maximum(trials, 0)
        costs = np.vecdot(clipped, clipped) + ridge * np.vecdot(thetas, thetas)
        best, had_weight = costs.argmin(), unclipped > 0
        theta, unclipped, least, before = thetas[best], trials[best], costs[best], least
        if least > 0.9999 * before:
            break
        gained, lost = (
            features[(unclipped > 0) > had_weight],
            features[(unclipped > 0) < had_weight],
        )
        hessian += gained.T @ gained - lost.T @ lost
    return theta, unclipped.clip(0)
