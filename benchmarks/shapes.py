"""Samples of many shapes, on which the default must beat random rows."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def posteriors(n=4000):
    folder = Path(os.environ["FEWPOINTS_DATA"], "mcmc")
    return {
        name: pd.read_csv(folder / f"{name}.csv.gz", nrows=n)
        .drop(columns=["chain", "draw"], errors="ignore")
        .to_numpy(float)
        for name in ("kilpisjarvi", "lotka_volterra", "eight_schools")
    }


def tuned_on(n=4000):
    """With the posteriors, the samples that the default kernel's weights were fitted to."""
    g = np.random.default_rng(0)
    log_scale = g.normal(0, 1.5, (n, 1))
    return {
        "normal_40": g.normal(size=(n, 40)),
        "funnel_301": np.hstack([log_scale, np.exp(log_scale) * g.normal(size=(n, 300))]),
        "mostly_zero": g.normal(size=(n, 5)) * (g.random((n, 5)) < 0.1),
        "lognormal": np.exp(2 * g.normal(size=(n, 3))),
        "sentinel": np.where(g.random((n, 3)) < 0.15, -9999, g.normal(size=(n, 3))),
        "far_clusters": g.normal(size=(n, 3)) + 100 * g.normal(size=(8, 3))[g.integers(8, size=n)],
        "cauchy": g.standard_cauchy((n, 5)),
    }


def _funnel(g, n, d):
    log_scale = g.normal(0, 1, (n, 1))
    return np.hstack([log_scale, np.exp(log_scale) * g.normal(size=(n, d - 1))])


def _ring(g, n):
    angle = g.uniform(0, 2 * np.pi, n)
    return np.column_stack([np.cos(angle), np.sin(angle)]) * g.normal(1, 0.02, (n, 1))


def _with_outliers(x, g):
    return np.where(g.random(x.shape) < 0.002, 1e4 * g.normal(size=x.shape), x)


# Each maps a generator to a sample.
OTHERS = {
    "Normal, 1": lambda g: g.normal(size=(30_000, 1)),
    "90% zeros, 1": lambda g: g.normal(size=(50_000, 1)) * (g.random((50_000, 1)) < 0.1),
    "Pareto, 2": lambda g: g.pareto(1.5, (20_000, 2)),
    "Ring, 2": lambda g: _ring(g, 8000),
    "Zero-inflated counts, 7": lambda g: g.poisson(4, (9000, 7)) * (g.random((9000, 7)) < 0.25),
    "Rare far mode, 4": lambda g: (
        g.normal(size=(40_000, 4)) + 300 * (g.random((40_000, 1)) < 0.003)
    ),
    "Ratings, 12": lambda g: (
        (g.normal(3, 1, (6000, 12)) + g.normal(size=(6000, 1))).round().clip(1, 5)
    ),
    "Flags, 60": lambda g: g.random((8000, 60)) < g.uniform(0.01, 0.5, 60),
    "U-shaped, 6": lambda g: g.beta(0.2, 0.4, (7000, 6)),
    "Shares, 20": lambda g: g.dirichlet(np.full(20, 0.2), 6000),
    "Censored, 5": lambda g: g.normal(size=(12_000, 5)).cumsum(axis=1).clip(0, 2),
    "Gross outliers, 8": lambda g: _with_outliers(g.normal(size=(10_000, 8)), g),
    "Repeated rows, 9": lambda g: g.gamma(2, size=(3000, 9)).repeat(g.geometric(0.25, 3000), 0),
    "Slow chain, 15": lambda g: lfilter([1], [1, -0.97], g.normal(size=(20_000, 15)), axis=0),
    "Sorted, 3": lambda g: (
        np.sort(g.exponential(size=(15_000, 1)), 0) * g.normal(1, 0.3, (15_000, 3))
    ),
    "Student t, 30": lambda g: g.normal(size=(8000, 30)) / np.sqrt(g.chisquare(2.5, (8000, 1))),
    "Funnel, 25": lambda g: _funnel(g, 10_000, 25),
    "Random walks, 80": lambda g: g.normal(size=(6000, 80)).cumsum(axis=1),
    "Low rank, 400": lambda g: (
        g.normal(size=(5000, 6)) @ g.normal(size=(6, 400)) + 0.2 * g.normal(size=(5000, 400))
    ),
    "Sparse counts, 500": lambda g: g.poisson(g.gamma(0.5, 0.2, 500), (4000, 500)),
    "Normal, 3,000": lambda g: g.normal(size=(3000, 3000)),
    "Skewed, 5, a million rows": lambda g: np.exp(g.normal(size=(1_000_000, 5)).cumsum(axis=1) / 2),
}
