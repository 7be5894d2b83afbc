"""The quantities that people report, each with its errors and its interval."""

import math
from typing import NamedTuple

import numpy as np

from fewpoints.arrays import Floats, Points
from fewpoints.estimates.distribution import Distribution, Z


class Figures(NamedTuple):
    value: float
    error: float
    input_error: float
    low: float
    high: float


def around(
    value: float, error: float, input_error: float, least: float = -math.inf, most: float = math.inf
) -> Figures:
    reach = Z * math.hypot(error, input_error)
    return Figures(value, error, input_error, max(value - reach, least), min(value + reach, most))


def mean(output: Distribution) -> Figures:
    centre, unit = centre_and_unit(output)

    def deviation(y: Floats) -> Floats:
        return (y - centre) / unit

    return around(centre, unit * output.error(deviation), unit * output.input_error(deviation))


def std(output: Distribution) -> Figures:
    centre, unit = centre_and_unit(output)

    def square(y: Floats) -> Floats:
        return np.square((y - centre) / unit)

    variance = max(output.mean(square), 0)
    error, input_error = (
        (math.sqrt(variance + Z * of_variance) - math.sqrt(variance)) / Z
        for of_variance in (output.error(square), output.input_error(square))
    )
    return around(unit * math.sqrt(variance), unit * error, unit * input_error, least=0)


def probability(output: Distribution, above: float, below: float) -> Figures:
    def event(y: Floats) -> Points:
        return (y > above) & (y < below)

    share = min(max(output.mean(event), 0), 1)
    return around(share, output.share_error(event, share), _of_input(output, share), 0, 1)


def quantile(output: Distribution, level: float) -> Figures:
    """Its interval is that of the share of rows below it, turned into values (Woodruff, 1952)."""
    value = output.quantile(level)
    of_runs = max(
        output.share_error(lambda y: y > value, level),
        output.share_error(lambda y: y >= value, level) if output.steppedness else 0,
    )

    def interval(share_error: float) -> tuple[float, float]:
        return output.quantile(level - Z * share_error), output.quantile(level + Z * share_error)

    def error(share_error: float) -> float:
        low, high = interval(share_error)
        # Beside a step, all of the doubt may lie on one side.
        return (max(high - value, value - low) if output.steppedness else (high - low) / 2) / Z

    of_input = _of_input(output, level)
    return Figures(value, error(of_runs), error(of_input), *interval(math.hypot(of_runs, of_input)))


def _of_input(output: Distribution, share: float) -> float:
    """The input's own error in a share. It cannot show that an event is rarer than its rows."""
    count = output.forecast.input_worth
    return math.sqrt(max(share * (1 - share), 1 / count) / count)


def centre_and_unit(output: Distribution) -> tuple[float, float]:
    """The mean, and a scale in which no power of a deviation overflows."""
    first = float(output.values[0])
    unit = float(np.abs(output.values - first).max()) or 1.0
    return first + unit * output.mean(lambda y: (y - first) / unit), unit
