"""Kernel thinning of Markov chains, and the pipeline that it is for."""

import numpy as np
import pandas as pd
from harness import Table
from scipy.spatial.distance import pdist
from workloads import Scorer, Workload, banana_chain

import fewpoints as fp
from experiments import Curves, draw, slopes
from experiments.odes import GOODWIN, LOTKA_VOLTERRA, SAMPLERS, run_chain
from experiments.synthetic import coresets


def evenly_spaced(rows, count, phase=1.0):
    return rows[((np.arange(count) + phase) * len(rows) / count).astype(int).clip(1) - 1]


def error_to_chain(settings, chain, rng):
    """Alternate states feed the input, and a reference sample that stands for the posterior."""
    reference = evenly_spaced(chain[1::2], 2 * settings.lengths[-1])
    bandwidth = np.median(pdist(evenly_spaced(reference, 2048)))
    score, kernel = Scorer(Workload("", reference, bandwidth)), fp.Gaussian(bandwidth)

    def trial(n):
        x = evenly_spaced(chain[::2], n, rng.random())
        # Turned, so that every k-th row starts somewhere else in each repetition.
        kept = coresets(np.roll(x, rng.integers(int(n**0.5)), axis=0), kernel, rng)
        return {name: score.of_points(rows) for name, rows in kept.items()}

    return Curves.of(settings.lengths, trial, settings.repetitions)


def posteriors(settings):
    """Chains of 131,072 states. Each cell is the slope against n, and the MMD at the largest n."""
    rng, length = np.random.default_rng(0), 8 * settings.lengths[-1] // (1 + settings.quick)
    panels = {
        f"{model.name}, {sampler}": error_to_chain(
            settings, run_chain(model, sampler, length, rng), rng
        )
        for model in (LOTKA_VOLTERRA, GOODWIN)
        for sampler in SAMPLERS
    }
    settings.save(draw(panels), "posteriors")
    return [slopes("Chain", panels)]


def cardiac_chains(settings, rng):
    for path in settings.hinch or ():
        is_array = path.suffix == ".npy"
        yield path.stem, np.load(path) if is_array else pd.read_csv(path, header=None).to_numpy()
    if not settings.hinch:
        # One step size for columns whose scales differ 300-fold, so that many of them mix slowly.
        pace, length = np.logspace(0, -2.5, 38), 20_000 if settings.quick else 4_000_000
        for name, heat in [("posterior", 1), ("tempered", 8)]:
            for run in (1, 2):
                yield f"Stand-in: {name} {run}", banana_chain(length, 38, rng, pace, heat)


def cardiac(settings):
    """38 dimensions: standardised chains, less their first quarter. Cells are as above."""
    rng, panels = np.random.default_rng(0), {}
    for name, chain in cardiac_chains(settings, rng):
        kept = chain[len(chain) // 4 :]
        kept = kept - kept.mean(axis=0)
        kept /= kept.std(axis=0)
        panels[name] = error_to_chain(settings, kept, rng)
    settings.save(draw(panels), "cardiac")
    return [slopes("Chain", panels)]


def forecast(log_rates):
    """The costly simulator: both populations at ten times up to 200, far beyond the data."""
    paths = (
        LOTKA_VOLTERRA.solve(np.exp(rows), 1.0, 0.02, 10_001)[1000::1000].reshape(20, -1)
        for rows in np.array_split(log_rates, len(log_rates) // 16)
    )
    return np.hstack([path.copy() for path in paths]).T


def pipeline(settings):
    """Forecasts from a few Lotka-Volterra draws, against those from every draw.

    The error is the root mean square over 20 forecasts, each in its posterior standard deviations.
    In brackets is how many runs every k-th draw needs for the same error.
    """
    rng = np.random.default_rng(0)
    draws = run_chain(LOTKA_VOLTERRA, "adaptive RW", 4 * settings.lengths[-1], rng)
    results = forecast(draws)
    results = (results - results.mean(axis=0)) / results.std(axis=0)
    ways = {
        "Default": {},
        "Simplex weights": {"weights": "simplex"},
        "Smooth kernel, simplex": {"kernel": "smooth", "weights": "simplex"},
    }

    def every_kth(size):
        phases = rng.random(20)
        means = [evenly_spaced(results, size, phase).mean(axis=0) for phase in phases]
        return np.sqrt(np.square(means).mean(axis=1)).mean()

    def trial(size):
        errors = {"Every k-th": every_kth(size)}
        for name, options in ways.items():
            core = fp.thin(draws, size, **options, rng=rng)
            errors[name] = np.sqrt(np.square(core.weights @ results[core.indices]).mean())
        return errors

    sizes = np.array([25, 50, 100, 200][: 2 if settings.quick else None])
    curves = Curves.of(sizes, trial, settings.repetitions, "Error", "Simulator runs")
    figure = draw({"Forecast error": curves})
    figure.axes[0].set_xticks(sizes, sizes)
    figure.axes[0].set_xticks([], minor=True)
    settings.save(figure, "pipeline")

    ladder = np.geomspace(len(draws) // 2, 8, 30).astype(int)
    ladder_errors = np.maximum.accumulate([every_kth(size) for size in ladder])

    def cell(error):
        needed = np.exp(np.interp(np.log(error), np.log(ladder_errors), np.log(ladder)))
        return f"{error:.1e} ({'over ' if error < ladder_errors[0] else ''}{needed:,.0f})"

    table = Table("Runs", "Every k-th", *ways)
    for size, usual, *thinned in zip(sizes, *curves.by_method.values(), strict=True):
        table.add(size, f"{usual:.1e}", *map(cell, thinned))
    return [table]
