"""Estimates from few runs, against all draws: ``python benchmarks/estimates.py [TABLE ...]``."""

import os
import runpy
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from families import standardised
from harness import Table, main, timed
from scipy.special import ndtri
from scipy.stats import rankdata

import fewpoints as fp

EXAMPLES = Path(__file__).parents[1] / "examples"
SEEDS, FIRST_SEED = 10, 300  # no constant was chosen on these
RUNS, LEVELS = (30, 100, 300), np.array([0.053, 0.503, 0.947])
KINDS = {
    "smooth": lambda f, rng: f,
    "noisy": lambda f, rng: f + 0.5 * rng.normal(size=f.shape),
    "stepped": lambda f, rng: np.floor(1.5 * f + rng.random()),
    "with a jump": lambda f, rng: f + 4 * (f[:, ::-1] > 0.3),
    "heavy-tailed": lambda f, rng: np.exp(1.5 * f),
    "pure noise": lambda f, rng: rng.normal(size=f.shape),
}
QUANTITIES = ["mean", "sd", "quantile", "probability", "correlation"]


@cache
def posteriors():
    folder, found = Path(os.environ["FEWPOINTS_DATA"]) / "mcmc", {}
    for name in ("kilpisjarvi", "lotka_volterra", "eight_schools", "dipper_mala_with_gradients"):
        table = pd.read_csv(folder / f"{name}.csv.gz")
        found[name] = table.filter(regex=r"^(?!chain|draw|iteration|logp|grad)").to_numpy(float)
    found["gmm"] = np.loadtxt(folder / "gmm_smp.csv", delimiter=",")
    rng = np.random.default_rng(0)
    level, spread = rng.normal(size=(4000, 1)), np.exp(0.5 * rng.normal(size=(4000, 1)))
    effects = 0.3 * level + spread * rng.normal(size=(4000, 98))
    return found | {"hierarchical": np.hstack([level, spread, effects])}


@cache
def simulated():
    """The examples' posteriors, each with two outputs of its own simulator for every draw."""
    prey, epidemic = (runpy.run_path(EXAMPLES / f) for f in ("lotka_volterra.py", "simulator.py"))
    rates, draws = (
        prey["sample_posterior"](np.random.default_rng(0)),
        epidemic["sample_posterior"](),
    )
    parameters = np.hstack([np.reshape(part, (4000, -1)) for part in draws.values()])
    peaks = [epidemic["peak_infectious"](draws, days=days) for days in (365, 60)]
    return {
        "predators and prey": (rates, prey["forecast"](rates)),
        "epidemic": (parameters.astype(float), np.column_stack(peaks)),
    }


@cache
def views(name):
    z = standardised(posteriors()[name])
    variances, axes = np.linalg.eigh(np.cov(z.T))
    return z, ndtri((rankdata(z, axis=0) - 0.5) / len(z)), z @ axes / np.sqrt(variances)


def smooth_pair(name, seed, rng):
    """Two related outputs of small random networks, on all the parameters or on three."""
    inputs = views(name)[seed % 5 % 3]
    inputs = inputs if seed % 5 < 3 else inputs[:, rng.permutation(inputs.shape[1])[:3]]
    slopes = rng.normal(size=(inputs.shape[1], 16)) * 0.7 / np.sqrt(inputs.shape[1])
    units = np.tanh(inputs @ slopes + rng.normal(size=16)) * rng.normal(size=16)
    return standardised(np.column_stack([units[:, :8].sum(axis=1), units[:, 4:12].sum(axis=1)]))


def plainly(y, weights, limits):
    """Each quantity of weighted rows."""
    covariance = np.cov(y.T, aweights=weights, bias=True)
    sd = np.sqrt(covariance.diagonal())
    return [
        np.average(y, axis=0, weights=weights),
        sd,
        np.quantile(y, LEVELS, axis=0, weights=weights, method="inverted_cdf"),
        np.array([np.average(y > limit, axis=0, weights=weights) for limit in limits]),
        covariance[0, 1] / (sd.prod() or 1),
    ]


def one_row_errors(y, limits):
    """For each quantity: the error of n random draws, times the root of n."""
    z, shares = standardised(y), np.array([(y > limit).mean(axis=0) for limit in limits])
    spacing = np.diff(np.quantile(y, [LEVELS - 0.02, LEVELS + 0.02], axis=0), axis=0)[0] / 0.04
    of_quantiles = spacing * np.sqrt(LEVELS * (1 - LEVELS))[:, None]
    influence = z.prod(axis=1) - z.prod(axis=1).mean() * (z**2).mean(axis=1)
    return [
        y.std(axis=0),
        y.std(axis=0) * (z**2).std(axis=0) / 2,
        of_quantiles if len(np.unique(y)) > 100 else y.std(axis=0) + 0 * spacing,
        np.sqrt(shares * (1 - shares)),
        influence.std(),
    ]


def trial(core, y, rng, failing=0.0):
    """A row for each figure. Errors are in units of one random draw's."""
    values, limits = y[core.indices], np.quantile(y, LEVELS, axis=0, method="inverted_cdf")
    failed = rng.permutation(len(core)) < round(failing * len(core))
    result = core.estimate(np.where(failed[:, None], np.nan, values))
    chances = [result.probability(above=limit) for limit in limits]
    found = [result.mean(), result.std(), result.quantile(LEVELS), result.correlation()[0, 1]]
    found = [(estimate.value, estimate.error) for estimate in found]
    found.insert(3, ([chance.value for chance in chances], [chance.error for chance in chances]))
    plain = plainly(values[~failed], core.weights[~failed], limits)
    truths, units = plainly(y, np.ones(len(y)), limits), one_row_errors(y, limits)
    for quantity, (value, error), *rest in zip(
        QUANTITIES, found, plain, truths, units, strict=True
    ):
        for own, bar, other, truth, unit in np.broadcast(value, error, *rest):
            if unit > 0:
                yield (
                    quantity,
                    ((own - truth) / unit) ** 2,
                    ((other - truth) / unit) ** 2,
                    bar / unit,
                )


def trials(names, kinds, sizes, failing=0.0, **options):
    rows = []
    for name in names:
        for size in sizes:
            for seed in range(FIRST_SEED, FIRST_SEED + SEEDS):
                is_real = name not in posteriors()
                x, real = simulated()[name] if is_real else (posteriors()[name], None)
                core, rng = (
                    fp.thin(x, size, rng=seed, **options),
                    np.random.default_rng([seed, size]),
                )
                for kind in kinds:
                    f = standardised(real) if is_real else smooth_pair(name, seed, rng)
                    figures = trial(core, KINDS[kind](f, rng), rng, failing)
                    rows += [(name, x.shape[1], size, kind, *row) for row in figures]
    columns = ["name", "d", "runs", "kind", "quantity", "squared", "plain", "error"]
    table = pd.DataFrame(rows, columns=columns)
    return table.assign(covered=np.sqrt(table.squared) <= 1.96 * table.error + 1e-9)


def by_quantity(rows, groups, cell):
    table = Table(", ".join(groups).capitalize(), *QUANTITIES)
    for key, group in rows.groupby(groups, sort=False):
        cells = (cell(group[group.quantity == quantity]) for quantity in QUANTITIES)
        table.add(", ".join(map(str, key)), *cells)
    return table


def coverage(rows):
    return f"{rows.covered.mean():.0%}"


def judged(rows):
    """Coverage, the median error bar over the true error, and the squared error over plain's."""
    cases = rows.groupby(["name", "runs", "kind"])
    ratios = (cases.error.median() + 1e-9) / (np.sqrt(cases.squared.mean()) + 1e-9)
    gain = rows.squared.mean() / rows.plain.mean()
    return f"{coverage(rows)}, {ratios.median():.1f}, {gain:.2f}"


def accuracy():
    """How often value ± 1.96 error covers the truth; error over the true one; and the squared error
    over that of the runs' plain weighted estimate. Then what 100 runs of smooth outputs are worth
    in random draws, beside the plain estimate, and the mean's error over the bootstrap's.
    """
    rows = trials([*posteriors(), *simulated()], KINDS, RUNS)
    smooth = rows[(rows.kind == "smooth") & (rows.runs == 100)]
    worth = by_quantity(
        smooth,
        ["name", "d"],
        lambda own: f"{1 / own.squared.mean():,.0f} ({1 / own.plain.mean():,.0f})",
    )
    sharpness = Table("Name", "Error of the mean, over the bootstrap's")
    for name, own in smooth[smooth.quantity == "mean"].groupby("name", sort=False):
        sharpness.add(name, f"{own.error.median() * 100**0.5:.2f}")
    return (
        by_quantity(rows, ["kind"], judged),
        by_quantity(rows, ["runs"], judged),
        worth,
        sharpness,
    )


def hard_cases():
    """The same three figures when 7% of 100 runs fail at random, with 50 runs for 100 parameters,
    and with optimised weights.
    """
    cases = {
        "7% failed": trials(posteriors(), KINDS, [100], failing=0.07),
        "50 runs": pd.concat(trials(["hierarchical"], KINDS, [size]) for size in (50, 51)),
        "simplex": trials(["lotka_volterra", "eight_schools"], KINDS, [60], weights="simplex"),
    }
    rows = pd.concat(cases, names=["case"]).reset_index(level="case")
    return [by_quantity(rows, ["case", "kind"], judged)]


def halving():
    """The error of a mean after as many more runs as `runs_to_halve` asks for, over that before."""
    table = Table("Kind", "Runs asked for, after 60", "Stated error", "True error")
    for kind, shape in KINDS.items():
        asked, stated, true = [], [], []
        for name in ("lotka_volterra", "eight_schools"):
            for seed in range(FIRST_SEED, FIRST_SEED + SEEDS):
                rng = np.random.default_rng(seed)
                y = shape(smooth_pair(name, seed, rng), rng)[:, 0]
                core = fp.thin(posteriors()[name], 60, rng=seed)
                before = core.estimate(y[core.indices])
                more = core.extend(before.runs_to_halve)
                means = before.mean(), more.estimate(y[more.indices]).mean()
                asked.append(before.runs_to_halve)
                stated.append(means[1].error / means[0].error)
                true.append([((mean.value - y.mean()) / y.std()) ** 2 for mean in means])
        earlier, later = np.mean(true, axis=0) ** 0.5
        table.add(
            kind, f"{np.median(asked):.0f}", f"{np.median(stated):.2f}", f"{later / earlier:.2f}"
        )
    return [table]


def speed():
    """Seconds to thin draws of 10 parameters, and to estimate means and 95% quantiles."""
    table = Table("Draws", "Runs", "thin", "1 output", "1,000 outputs")
    for n_rows, size in [(4000, 30), (100_000, 100), (20_000, 500)]:
        rng = np.random.default_rng(0)
        x = rng.normal(size=(n_rows, 10))
        core = fp.thin(x, size, rng=0)
        values = np.tanh(core.points @ rng.normal(size=(10, 1000)) / 4)

        def estimate(values, core=core):
            result = core.estimate(values)
            return result.mean(), result.quantile(0.95)

        estimate(values[:, 0])
        thinning = min(timed(fp.thin, x, size, rng=seed)[1] for seed in range(3))
        one = min(timed(estimate, values[:, output])[1] for output in range(3))
        table.add(
            f"{n_rows:,}", size, *(f"{s:.2f}" for s in (thinning, one, timed(estimate, values)[1]))
        )
    return [table]


if __name__ == "__main__":
    main(accuracy, hard_cases, halving, speed)
