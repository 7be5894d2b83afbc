"""Supervised kernel thinning beside the other fits of the second talk."""

import math
import os
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Table, timed
from supervised import susy_like

import fewpoints as fp
from experiments import Curves, draw, slopes
from experiments.baselines import FITS, full

BANDWIDTHS = np.arange(1, 11) / 100
LARGEST_REPEATED = 4096  # rows of a full ridge fit, which takes cubic time


def wave(x):
    return np.exp(x[:, 0]) * np.sin(8 * np.pi * x[:, 0])


def noisy_wave(n, rng):
    x = rng.uniform(-math.sqrt(3), math.sqrt(3), (n, 1))
    return x, wave(x) + rng.normal(size=n)


def smoother(keep):
    """Nadaraya-Watson on all rows, a random few or a thinned few, called as the ridge fits are."""

    def fit(x, y, kernel, size, alpha, rng):
        rows = rng.choice(len(x), size, replace=False) if keep == "random" else slice(None)
        model = fp.ThinnedNadarayaWatson(len(x) if keep == "all" else size, kernel, rng)
        return model.fit(x[rows], y[rows]).predict

    return fit


def on_the_wave(settings, fits, make_kernel, rng):
    """Each fit's error against the true function, and its seconds to train and to predict."""
    test = noisy_wave(1000 if settings.quick else 10_000, rng)[0]

    def measure(fit, data, kernel, fresh):
        predict, training = timed(fit, *data, kernel, math.isqrt(len(data[0])), 0.1, rng)
        predicted, predicting = timed(predict, fresh)
        return np.mean((predicted - wave(fresh)) ** 2), training, predicting

    @cache
    def tuned(name, n):
        data = noisy_wave(min(n, LARGEST_REPEATED) if fits[name] is full else n, rng)
        kernels = map(make_kernel, BANDWIDTHS[2::4] if settings.quick else BANDWIDTHS)
        held = noisy_wave(2000, rng)[0]
        return min(kernels, key=lambda kernel: measure(fits[name], data, kernel, held)[0])

    def repeated(name, n):
        return measure(fits[name], noisy_wave(n, rng), tuned(name, n), test)

    once = cache(repeated)

    def trial(n):
        is_slow = {name: fit is full and n > LARGEST_REPEATED for name, fit in fits.items()}
        return {name: (once if is_slow[name] else repeated)(name, n) for name in fits}

    return Curves.of(settings.lengths[2:], trial, settings.repetitions, "", "n")


def growing_n(settings):
    """y = exp(x) sin(8 pi x) + N(0, 1), with sqrt(n) kept rows and alpha = 0.1.

    Each cell is the slope against n, and the value at the largest n. The bandwidth is chosen once
    for each fit and n, on a sample of its own.
    """
    rng, figure, tables = np.random.default_rng(0), {}, []
    smoothers = {"Full": smoother("all"), "Subsampled": smoother("random"), "Thinned": smoother("")}
    for model, fits, make_kernel in [
        ("Ridge", FITS, fp.Gaussian),
        ("Smoothing", smoothers, lambda width: fp.Wendland(width, smoothness=0)),
    ]:
        curves = on_the_wave(settings, fits, make_kernel, rng)
        units = {"error": "Mean squared error", "training": "Seconds", "prediction": "Seconds"}
        panels = {f"{model}: {part}": curves.part(i, units[part]) for i, part in enumerate(units)}
        figure |= panels
        tables.append(slopes("Measure", panels))
    settings.save(draw(figure, columns=3), "growing_n")
    return tables


def split_and_race(x, y, fits, kernel, size, alphas, error, repetitions, most=None):
    """Median test error and training time over random 80/20 splits, with standardised features."""
    rng, runs = np.random.default_rng(0), {name: [] for name in fits}
    FITS["Thinned centres"](x[:5000], y[:5000], kernel, 64, 1, rng)  # compiles
    for repetition in range(repetitions):
        fit_rows, test_rows = np.split(rng.permutation(len(x)), [len(x) * 4 // 5])
        known, fresh = x[fit_rows[:most]], x[test_rows[:200_000]]
        known, fresh = ((rows - known.mean(axis=0)) / known.std(axis=0) for rows in (known, fresh))
        for name, fit in fits.items():
            if name != "Full" or not repetition:
                alpha = alphas.get(name, alphas["others"])
                predict, seconds = timed(fit, known, y[fit_rows[:most]], kernel, size, alpha, rng)
                runs[name].append([error(predict(fresh), y[test_rows[:200_000]]), seconds])
    table = Table("Fit", "Test error", "Least", "Most", "Training")
    for name, values in runs.items():
        errors, seconds = np.transpose(values)
        spread = (f"{error:.4g}" for error in (np.median(errors), errors.min(), errors.max()))
        table.add(name, *spread, f"{np.median(seconds):.3g} s")
    return table


def housing(settings):
    """California housing, 128 kept, Gaussian of bandwidth 10: mean squared error in $100,000.

    The second table leaves out the rows with a feature beyond 10 standard deviations.
    """
    if "FEWPOINTS_DATA" not in os.environ:
        return ["Skipped: FEWPOINTS_DATA does not name the folder of published data sets."]
    path = Path(os.environ["FEWPOINTS_DATA"], "tables", "california_housing.csv.gz")
    frame = pd.read_csv(path).dropna().drop(columns="ocean_proximity")
    frame = frame[:: 10 if settings.quick else 1]
    y = frame.pop("median_house_value").to_numpy() / 1e5
    # The talk's form of the data, which is scikit-learn's, has means for each household.
    frame[["total_rooms", "total_bedrooms"]] /= frame[["households"]].to_numpy()
    frame["households"] = frame["population"] / frame["households"]

    def squared_error(predicted, truth):
        return np.mean((predicted - truth) ** 2)

    alphas, x = {"RPCholesky": 1e-5, "others": 1e-3}, frame.to_numpy(float)
    fits, splits = {n: f for n, f in FITS.items() if n != "CG"}, settings.repetitions**2
    is_tame = (np.abs(x - x.mean(axis=0)) < 10 * x.std(axis=0)).all(axis=1)
    return [
        split_and_race(x[rows], y[rows], fits, fp.Gaussian(10), 128, alphas, squared_error, splits)
        for rows in (slice(None), is_tame)
    ]


def susy(settings):
    """18 columns, 4^10 training rows, 1,024 kept, Laplace of bandwidth 10: percent misclassified.

    The data is a synthetic stand-in unless --susy names the real file.
    """
    n_rows, size = (4**6, 64) if settings.quick else (4**10, 1024)
    if settings.susy:
        values = pd.read_csv(settings.susy, header=None).to_numpy()
        x, y = values[:, 1:], 2 * values[:, 0] - 1
    else:
        problem = susy_like(5 * n_rows)
        x, y = problem.x, problem.y

    def percent_wrong(predicted, truth):
        return 100 * np.mean(np.sign(predicted) != truth)

    fits, repetitions = {n: f for n, f in FITS.items() if n != "Full"}, 1 if settings.quick else 2
    alphas, kernel = {"others": 0.1}, fp.Laplace(10)
    return [split_and_race(x, y, fits, kernel, size, alphas, percent_wrong, repetitions, n_rows)]


def finite_rank(settings):
    """A linear kernel of rank m, with unit noise and a target of unit norm: the excess risk.

    Each cell is the slope against n, and the risk at the largest n. The best possible is m / n.
    """
    rng, kernel = np.random.default_rng(0), fp.Linear()

    def trial(n, rank):
        x, truth = rng.normal(size=(n, rank)), np.full(rank, rank**-0.5)
        y, size = x @ truth + rng.normal(size=n), math.isqrt(n)
        fits = {
            name: FITS[name](x, y, kernel, size, 0.1, rng) for name in ("Subsampled", "Thinned")
        }
        slopes = {name: predict(np.eye(rank)) for name, predict in fits.items()}
        slopes["Full"] = np.linalg.lstsq(x, y)[0]
        return {name: np.sum((slope - truth) ** 2) for name, slope in slopes.items()}

    lengths = 4 * settings.lengths[2:]
    panels = {
        f"Rank {m}": Curves.of(
            lengths, lambda n, m=m: trial(n, m), 4 * settings.repetitions, "Excess risk"
        )
        for m in (2, 4, 8, 16)
    }
    settings.save(draw(panels), "finite_rank")
    return [slopes("Kernel", panels)]
