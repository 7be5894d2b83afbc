"""How outputs vary together: as at the runs, corrected by what the emulators predict elsewhere."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from fewpoints.arrays import Floats
from fewpoints.estimates import quantities
from fewpoints.estimates.distribution import Distribution, Z, widened

_TAILS = 0.35  # of a spread's relative error, that carries over to its correlations
_LEAST_RUNS = 4  # that two outputs share; with fewer, any correlation is possible


@dataclass(frozen=True)
class Scaled:
    """Outputs x runs, in standard deviations from the mean, and 0 where a run failed."""

    present: Floats
    actual: Floats
    left_out: Floats  # the emulators' predictions, as far as they are trusted
    checked: Floats
    probed: Floats  # outputs x probes
    roughness: Floats  # each output's relative error in its spread

    @classmethod
    def of(cls, outputs: Iterable[Distribution], n_runs: int) -> Self:
        at_runs, probed, roughness = [], [], []
        for output in outputs:
            emulation, spread = output.forecast.emulation, quantities.std(output)
            centre, sd = quantities.centre_and_unit(output)[0], spread.value or 1
            left_out, checked, elsewhere = (
                output.trust * (output.expected(predictions) - centre) / sd
                for predictions in (
                    emulation.left_out_within,
                    emulation.checked,
                    output.forecast.probed,
                )
            )
            actual = (output.values - centre) / sd
            left_out += output.uncorrected * (output.trust * actual - left_out)
            own = np.zeros((4, n_runs))
            own[0, emulation.runs] = 1
            own[1:, emulation.runs] = actual, left_out, checked
            at_runs.append(own)
            probed.append(elsewhere)
            roughness.append(spread.error / sd)
        present, actual, left_out, checked = np.stack(at_runs, axis=1)
        return cls(present, actual, left_out, checked, np.array(probed), np.array(roughness))


def correlations(
    outputs: Scaled, weights: Floats, shares: Floats, blur: float, input_worth: float
) -> Floats:
    """The `Figures` of every pair, along the first axis. `shares` are those of the probes.

    `blur` is the probes' own squared error, as a share of one row's variance.
    """
    centred = outputs.probed - (outputs.probed @ shares)[:, None]
    predicted = centred * shares @ centred.T
    rows = [_with(first, outputs, weights, predicted, blur) for first in range(len(predicted))]
    value, error, variance = np.stack(rows, axis=1)
    input_error = np.sqrt(variance / input_worth)
    reach = Z * np.hypot(error, input_error)
    figures = np.array(
        [value, error, input_error, (value - reach).clip(-1), (value + reach).clip(max=1)]
    )
    np.einsum("fii->fi", figures)[:] = np.array([1, 0, 0, 1, 1])[:, None]
    return figures


def _with(first: int, outputs: Scaled, weights: Floats, predicted: Floats, blur: float) -> Floats:
    """One output against each: the correlation, its error, and one row's variance for it."""
    both = outputs.present[first] * outputs.present
    counts = both.sum(axis=1)
    own = both * weights
    own += both * ((1 - own.sum(axis=1)) / counts.clip(1))[:, None]

    def averages(values: Floats) -> Floats:
        return (own * values).sum(axis=1, keepdims=True)

    def products(values: Floats) -> Floats:
        a, b = values[first] - averages(values[first]), values - averages(values)
        return np.array([a * b, a * a, b * b])

    actual, variances = products(outputs.actual), predicted.diagonal()
    elsewhere = np.array([predicted[first], np.full(len(both), variances[first]), variances])
    moments = elsewhere + (own * (actual - products(outputs.left_out))).sum(axis=2)
    sds = np.sqrt(moments[1:].clip(1e-12))
    value = (moments[0] / sds[0] / sds[1]).clip(-1, 1)

    slopes = np.array([1 / sds[0] / sds[1], *(-value / 2 / sds**2)])[:, :, None]
    influence = (slopes * actual).sum(axis=0)
    misses = influence - (slopes * products(outputs.checked)).sum(axis=0)
    variance = averages(np.square(influence))[:, 0].clip(0)
    error = np.sqrt(np.square(own * (misses - averages(misses))).sum(axis=1) + blur * variance)
    for count in np.unique(counts):
        error[counts == count] *= widened(1.0, max(int(count), _LEAST_RUNS))  # fewer are unknown
    # Where the tails leave a spread in doubt, they leave its correlations in doubt too.
    doubt = np.maximum(outputs.roughness, outputs.roughness[first]).clip(max=1)
    error = np.hypot(error, _TAILS * doubt * (np.abs(value) + doubt) * np.sqrt(1 - value**2))
    is_unknown = (counts < _LEAST_RUNS) | (moments[1:].min(axis=0) < 1e-12)
    return np.array([np.where(is_unknown, 0, value), np.where(is_unknown, 1, error), variance])
