"""P-values from statistics under every relabelling. The true labelling comes first."""

import math

import numpy as np

from fewpoints.arrays import Floats, Integers

_TAIL = 0.1  # of the relabellings
_TIE = 1e-5  # of a statistic's range, which covers rounding in float32


def pvalue(statistics: Floats) -> float:
    return float(np.mean(statistics >= statistics[0] - _TIE * np.ptp(statistics)))


def combined(statistics: list[Floats], chances: list[float]) -> Floats:
    """One statistic from several of any scales: their chances over their p-values, summed."""
    terms = [_surprise(s) + math.log(chance) for s, chance in zip(statistics, chances, strict=True)]
    return np.logaddexp.reduce(terms, axis=0)


def _surprise(statistics: Floats) -> Floats:
    """-log p for each relabelling. An exponential tail tells the very largest from the large."""
    order = np.argsort(statistics)
    ascending, surprise = statistics[order], np.empty(len(order))
    slack = _TIE * (ascending[-1] - ascending[0])
    as_large = len(statistics) - np.searchsorted(ascending, ascending - slack)
    surprise[order] = -np.log(as_large / len(statistics))
    excess = statistics - ascending[int((1 - _TAIL) * (len(statistics) - 1))]
    if (in_tail := excess > slack).any():
        surprise[in_tail] = excess[in_tail] / excess[in_tail].mean() - math.log(in_tail.mean())
    return surprise


def step_down(evidence: Floats) -> tuple[Integers, Floats]:
    """Hypotheses, strongest first, and p-values that allow for all (Westfall and Young, 1993).

    Each is ranked against the weaker ones alone, so that a gross difference hides no other.
    """
    order = np.argsort(-evidence[:, 0], kind="stable")
    weaker = np.maximum.accumulate(evidence[order[::-1]], axis=0)[::-1]
    shares = (weaker >= weaker[:, :1] - _TIE * np.ptp(weaker, axis=1, keepdims=True)).mean(axis=1)
    return order, np.maximum.accumulate(shares)
