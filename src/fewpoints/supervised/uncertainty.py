"""How sure a prediction is, as judged on rows whose own targets had no part in theirs."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import optimize, special

from fewpoints.arrays import Floats, Integers, Points, spans

_LEVEL, _NORMAL_REACH = 0.9, 1.6449  # the interval that is made to hold, in standard deviations
_ROWS_PER_BIN, _MOST_BINS = 100, 12
_MOST_LANDMARKS = 256
_VALUES_AT_ONCE = 2**18
# A score's asinh is nearly linear within such a width of 0, and nearly its logarithm above that.
_WIDTHS = np.array([1, 0.1, 0.02, 0.004])
_USUAL_SLOPES = np.array([1, 0.5, 0.5, 0])
_PRIOR_ROWS = 0.1  # the say of those slopes


@dataclass(frozen=True)
class Spread:
    """The standard deviation of new targets, by their predictions and their remoteness."""

    landmarks: Floats  # some centres
    unit: Floats
    horizon: float  # the remoteness of the furthest known rows
    by_prediction: Floats  # outputs x 2 x bins: where the bins lie, and their typical errors
    by_remoteness: Floats  # and the factors on those
    widest: Floats  # for rows that are like none of the known ones

    @classmethod
    def fit(
        cls, centres: Points, unit: Floats, x: Points, y: Floats, predicted: Floats, weights: Floats
    ) -> Self:
        landmarks = centres[:: math.ceil(len(centres) / _MOST_LANDMARKS)].astype(np.float64)
        remoteness, by_prediction, by_remoteness = _remoteness(x, landmarks, unit), [], []
        level = min(_LEVEL * (1 + 1 / len(y)), 1)  # as in conformal prediction
        for own, errors in zip(predicted.T, np.abs(y - predicted).T + 1e-300, strict=True):
            by_prediction.append(_binned(own, errors, weights))
            errors = errors / np.interp(own, *by_prediction[-1])
            by_remoteness.append(_binned(remoteness, errors, weights))
            errors = errors / np.interp(remoteness, *by_remoteness[-1])
            by_remoteness[-1][1] *= _quantile(errors, weights, level) / _NORMAL_REACH
        horizon = _quantile(remoteness, np.ones(len(y)), 0.99) or 1.0
        curves = np.array(by_prediction), np.array(by_remoteness)
        return cls(landmarks, unit, horizon, *curves, math.sqrt(2) * y.std(axis=0))

    def __call__(self, x: Points, predicted: Floats, overshoot: Floats | float) -> Floats:
        remoteness = np.hypot(_remoteness(x, self.landmarks, self.unit), overshoot)
        curves = zip(predicted.T, self.by_prediction, self.by_remoteness, strict=True)
        near = np.column_stack([np.interp(p, *a) * np.interp(remoteness, *b) for p, a, b in curves])
        strangeness = 1 - np.exp(-np.square(np.maximum(remoteness / self.horizon - 1, 0)))
        return near + strangeness[:, None] * np.maximum(self.widest - near, 0)


@dataclass(frozen=True)
class Link:
    """Probabilities as the softmax of a rising function of the scores, which keeps their order."""

    slopes: Floats

    @classmethod
    def fit(cls, scores: Floats, classes: Integers, weights: Floats) -> Self:
        """The slopes of least log loss. A score estimates its class's probability."""
        terms, shares = np.arcsinh(scores.T / _WIDTHS[:, None, None]), weights / weights.sum()
        observed = terms[:, classes, np.arange(len(classes))] @ shares
        prior = _PRIOR_ROWS * np.square(shares).sum()

        def loss(slopes: Floats) -> tuple[float, Floats]:
            logits, offsets = np.tensordot(slopes, terms, 1), slopes - _USUAL_SLOPES
            peaks = logits.max(axis=0)
            odds = np.exp(logits - peaks)
            totals = odds.sum(axis=0)
            value = shares @ (peaks + np.log(totals)) - slopes @ observed
            expected = np.tensordot(terms, odds * (shares / totals), 2)
            return value + prior * offsets @ offsets, expected - observed + 2 * prior * offsets

        bounds = [(1e-3, None)] * len(_WIDTHS)
        return cls(optimize.minimize(loss, _USUAL_SLOPES, jac=True, bounds=bounds, tol=1e-6).x)

    def __call__(self, scores: Floats) -> Floats:
        pairs = zip(self.slopes, _WIDTHS, strict=True)
        return special.softmax(sum(s * np.arcsinh(scores / width) for s, width in pairs), axis=1)


def _remoteness(x: Points, landmarks: Floats, unit: Floats) -> Floats:
    """The distance to the second nearest landmark, since a row may itself be the nearest."""
    marks, rank = (landmarks - landmarks[0]) / unit, min(1, len(landmarks) - 1)
    out = np.empty(len(x))
    for span in spans(len(x), _VALUES_AT_ONCE // len(marks)):
        rows = ((x[span] - landmarks[0]) / unit).clip(-1e50, 1e50)
        squares = rows @ (-2 * marks.T)
        squares += np.square(marks).sum(axis=1)
        squares.partition(rank, axis=1)
        out[span] = squares[:, rank] + np.einsum("ij,ij->i", rows, rows)
    return np.sqrt(out.clip(0))


def _binned(places: Floats, errors: Floats, weights: Floats) -> Floats:
    """The middles of bins with equally many rows, and their mean errors."""
    count = min(max(len(places) // _ROWS_PER_BIN, 1), _MOST_BINS)
    order, edges = np.argsort(places, kind="stable"), np.arange(count + 1) * len(places) // count
    sums, totals = (np.add.reduceat(a[order], edges[:-1]) for a in (errors * weights, weights))
    return np.array([places[order[(edges[:-1] + edges[1:]) // 2]], sums / totals])


def _quantile(values: Floats, weights: Floats, level: float) -> float:
    """The least value that so large a share of the weight does not exceed."""
    order = np.argsort(values)
    cumulative = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(cumulative, level * cumulative[-1])]])
