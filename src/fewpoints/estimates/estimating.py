"""From a coreset and its runs' results to `Estimates`."""

from dataclasses import replace

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, spans, take_rows
from fewpoints.estimates.emulator import Emulation, Emulator
from fewpoints.estimates.failures import are_clustered
from fewpoints.estimates.outputs import Outputs
from fewpoints.estimates.population import Forecast, Population
from fewpoints.estimates.predictors import Predictors
from fewpoints.estimates.results import Estimates
from fewpoints.report import Evidence
from fewpoints.report.wording import label
from fewpoints.workers import Workers

_PREDICTIONS_AT_ONCE = 2**23
_PROBED_VALUES, _LEAST_PROBES = 2**23, 2**11  # for correlations, so one output needs few
_NO_WEIGHT = 1e-15  # beside the largest
_SUMMARY_GAIN = 4  # a stream's summary is worth at least so many times as many random rows
_HEAVY, _NEARLY_EXACT = 1.0, 0.05  # the spread of an output's logarithm, and an emulator's miss
_PATTERNS_TESTED = 8  # of failures, where outputs differ in them


def estimate(
    evidence: Evidence,
    outputs: Outputs,
    is_summary: bool,
    workers: Workers,
    resampled_from: float | None = None,
) -> Estimates:
    """If the sample is a resample, `resampled_from` is Kish's effective size of the whole."""
    rows, weights = evidence.choice
    population = _population(evidence, len(outputs.names), is_summary, workers)
    features = population.features(np.asarray(take_rows(evidence.sample.points, rows), float))
    emulator = Emulator(features, population.features.views, weights, outputs.values, workers)
    emulations = workers.map(emulator.emulate, list(outputs.values.T), "Fitting")

    shares = population.shares[population.probes]
    shares /= shares.sum()
    probe_error = max(float(shares @ shares - population.shares @ population.shares), 0)
    forecasts, noise = _forecasts(population, emulations, emulator, workers), 0.0
    if resampled_from:
        noise = max(float(population.shares @ population.shares) - 1 / resampled_from, 0)
        forecasts = [_of_the_whole(forecast, noise, resampled_from) for forecast in forecasts]
    return Estimates(
        outputs.names,
        [*_warnings(features, outputs), *_about_tails(outputs, emulations)],
        outputs.shape,
        forecasts,
        weights,
        shares,
        probe_error + population.summary_error + noise,
    )


def _of_the_whole(forecast: Forecast, noise: float, most_worth: float) -> Forecast:
    """The resample's noise would go if every row were run, so it is no part of the input error."""
    worth = 1 / max(1 / forecast.input_worth - noise, 1 / most_worth)
    return replace(forecast, summary_error=forecast.summary_error + noise, input_worth=worth)


def _population(
    evidence: Evidence, n_outputs: int, is_summary: bool, workers: Workers
) -> Population:
    points, weights = evidence.distribution
    in_turn = evidence.its_chains.in_turn()
    rows = np.arange(len(points))[in_turn]
    if weights is None:
        shares = np.full(len(rows), 1 / len(rows))
    else:
        shares = weights[in_turn] / weights.max()
        if shares.min() <= _NO_WEIGHT:
            rows, shares = rows[shares > _NO_WEIGHT], shares[shares > _NO_WEIGHT]
        shares /= shares.sum()

    chosen = evidence.choice[0]
    if evidence.sample.like is not None:
        run_places = np.full(len(chosen), -1)
    else:
        run_places = _places(chosen, rows, isinstance(in_turn, slice))
    return Population(
        *(points, rows, shares, Predictors.of(points, weights, evidence.sample.schema), run_places),
        *evidence.holdings(workers),
        summary_error=float(shares @ shares) / _SUMMARY_GAIN if is_summary else 0.0,
        n_probes=max(_PROBED_VALUES // n_outputs * (n_outputs > 1), _LEAST_PROBES),
    )


def _places(chosen: Integers, rows: Integers, rows_ascend: bool) -> Integers:
    """Where each chosen row is among `rows`, or -1."""
    order = None if rows_ascend else np.argsort(rows, kind="stable")
    places = np.searchsorted(rows, chosen, sorter=order).clip(max=len(rows) - 1)
    places = places if order is None else order[places]
    # A row that was run several times may be noisy, so its value is not taken as known.
    _, copy_of, copies = np.unique(chosen, return_inverse=True, return_counts=True)
    return np.where((rows[places] == chosen) & (copies[copy_of] == 1), places, -1)


def _forecasts(
    population: Population, emulations: list[Emulation], emulator: Emulator, workers: Workers
) -> list[Forecast]:
    by_kernel: dict[object, list[Emulation]] = {}
    for emulation in emulations:
        by_kernel.setdefault(emulation.kernel, []).append(emulation)
    most = _PREDICTIONS_AT_ONCE // len(population.rows)
    batches = [alike[span] for alike in by_kernel.values() for span in spans(len(alike), most)]
    found = {
        forecast.emulation: forecast
        for batch in workers.track(batches, len(batches), "Predicting")
        for forecast in population.forecasts(batch, emulator, workers)
    }
    return [found[emulation] for emulation in emulations]


def _warnings(features: Floats, outputs: Outputs) -> list[str]:
    failed, warnings = np.isnan(outputs.values), []
    firsts = np.unique(failed, axis=1, return_index=True)[1]
    for output in firsts[np.argsort(-failed[:, firsts].sum(axis=0))][:_PATTERNS_TESTED]:
        if are_clustered(features, failed[:, output]):
            whose = f" of '{label(outputs.names[output])}'" * (len(firsts) > 1)
            warnings.append(
                f"The {failed[:, output].sum():,} missing runs{whose} are not spread at random: "
                "they lie in one part of the sample. The answer there is extrapolated from the "
                "other runs, and is wrong if whatever stopped them also changes the output."
            )
            break
    is_constant = np.nanmax(outputs.values, axis=0) == np.nanmin(outputs.values, axis=0)
    if is_constant.any():
        warnings.append(
            f"Every run gave the same value of {_named(outputs, is_constant)}. Rare rows may give "
            "another, by an amount that no error here allows for; see the probabilities."
        )
    return warnings


def _about_tails(outputs: Outputs, emulations: list[Emulation]) -> list[str]:
    is_heavy = np.array([e.warp.sd > _HEAVY and e.miss > _NEARLY_EXACT for e in emulations])
    if not is_heavy.any():
        return []
    return [
        f"The tail of {_named(outputs, is_heavy)} is heavy. One extreme row that was not run could "
        "move its mean and sd by more than their errors; quantiles and probabilities are safer."
    ]


def _named(outputs: Outputs, flags: Points) -> str:
    others = int(flags.sum()) - 1
    return f"'{label(outputs.names[flags.argmax()])}'" + f" and {others:,} more" * (others > 0)
