"""The two-sample test: its level, power and speed. ``python benchmarks/comparing.py [NAME...]``."""

import os
import time
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Table, main
from scipy import signal, stats

import fewpoints as fp


def ar(rng, n, rho, chains=()):
    """Stationary AR(1) columns of variance 1, one for each `rho`."""
    columns = []
    for r in np.atleast_1d(rho):
        noise = rng.normal(size=(*chains, n))
        noise[..., 1:] *= np.sqrt(1 - r**2)
        columns.append(signal.lfilter([1], [1, -r], noise))
    return np.stack(columns, axis=-1)


def metropolis(rng, n):
    """Exponential draws, from an independence sampler that rejects three in four."""
    proposals = rng.exponential(2.7, size=(n + 200, 2))
    heights, state, rows = -(1 - 1 / 2.7) * proposals.sum(axis=1), 0, []
    for i, threshold in enumerate((heights + rng.exponential(size=len(heights))).tolist()):
        state = i if threshold > heights[state] else state
        rows.append(state)
    return proposals[rows[200:]]


def mixed(rng, n):
    """A skewed number with blanks, a count, a few labels, and 300 labels of which most are rare."""
    return pd.DataFrame(
        {
            "amount": np.where(rng.random(n) < 0.05, np.nan, rng.lognormal(0, 2, n)),
            "count": rng.poisson(0.5, n),
            "colour": rng.choice(["red", "green", "blue"], n, p=[0.7, 0.29, 0.01]),
            "town": np.char.add("t", (rng.zipf(1.5, n) % 300).astype(str)),
        }
    )


def correlated(rng, n, d):
    return rng.normal(size=(n, d)) + rng.normal(size=(n, 1))


def by_first(x):
    return x[x[:, 0].argsort()]


@cache
def table(name):
    return pd.read_csv(Path(os.environ["FEWPOINTS_DATA"], "tables", f"{name}.csv.gz"))


def halves(rng, name, n):
    """Two random samples of a table that share no row."""
    rows = table(name).sample(2 * n, random_state=rng)
    return rows[:n], rows[n:]


def twice(draw, n_x, n_y=None):
    return lambda rng: (draw(rng, n_x), draw(rng, n_y or n_x))


INDEPENDENT = {
    "1,500 and 1,500 normal rows, d=5": twice(lambda r, n: r.normal(size=(n, 5)), 1500),
    "2,000 and 777, skewed and sorted": twice(lambda r, n: np.sort(r.lognormal(size=n)), 2000, 777),
    "30 and 4,000, d=2, sorted by one": twice(lambda r, n: by_first(correlated(r, n, 2)), 30, 4000),
    "1,000 and 400 of 12 distinct rows": twice(
        lambda r, n: r.integers([3, 4], size=(n, 2)), 1000, 400
    ),
    "700 and 300 with labels and blanks": twice(mixed, 700, 300),
    "40 and 60, d=50": twice(lambda r, n: r.exponential(size=(n, 50)), 40, 60),
    "5 and 8, d=2": twice(lambda r, n: r.normal(size=(n, 2)), 5, 8),
}
DEPENDENT = {
    **{f"AR(1), ρ={p}": twice(lambda r, n, p=p: ar(r, n, p), 5000) for p in (0.5, 0.9, 0.99)},  # noqa: RUF001
    "One column at 0.98 among four at 0": twice(lambda r, n: ar(r, n, [0, 0, 0.98, 0, 0]), 5000),
    "AR(1) at 0.99 under 3 times its noise": twice(
        lambda r, n: ar(r, n, 0.99) + 3 * r.normal(size=(n, 1)), 5000
    ),
    "Metropolis with repeats, d=2": twice(metropolis, 2000),
    "4 chains of 1,000 and of 500, at 0.9": twice(
        lambda r, n: ar(r, n, [0.9, 0.5], [4]), 1000, 500
    ),
    "1,000 at 0.9 and 10,000 independent": lambda r: (
        ar(r, 1000, [0.9] * 2),
        ar(r, 10_000, [0] * 2),
    ),
    "5,000 at 0.9 and 20 independent": lambda r: (ar(r, 5000, [0.9] * 2), ar(r, 20, [0] * 2)),
    "200 and 200, at 0.5": twice(lambda r, n: ar(r, n, 0.5), 200),
    "200 and 200, at 0.2": twice(lambda r, n: ar(r, n, 0.2), 200),
    "500 and 500, at 0.99": twice(lambda r, n: ar(r, n, 0.99), 500),
}


def _level(cases, repeats):
    rows = Table("Samples", "Rejected", "Taken as dependent", "Too short")
    for name, draw in cases.items():
        rng = np.random.default_rng(2027)
        results = (fp.two_sample_test(*draw(rng), n_jobs=1, rng=rng) for _ in range(repeats))
        shares = np.mean([(r.pvalue <= 0.05, r.autocorrelated, r.too_short) for r in results], 0)
        rows.add(name, *(f"{share:.1%}" for share in shares))
    return [rows]


def level(repeats=1000):
    """Rejections at 5% over 1,000 repetitions on independent rows; 3.6% to 6.4% is within error."""
    return _level(INDEPENDENT, repeats)


def dependent(repeats=1000):
    """The same on serially dependent rows, with default settings."""
    return _level(DEPENDENT, repeats)


def bonferroni(x, y):
    """The smallest adjusted p-value of KS tests, and chi-squared tests of labels and blanks."""
    x, y, pvalues = pd.DataFrame(x), pd.DataFrame(y), []
    for name in x:
        labels = pd.concat([x[name], y[name]])
        if pd.api.types.is_numeric_dtype(labels):
            pvalues.append(
                stats.ks_2samp(x[name].dropna(), y[name].dropna(), method="asymp").pvalue
            )
            labels = labels.isna()
        codes, distinct = pd.factorize(labels, use_na_sentinel=False)
        if len(distinct) > 1:
            counts = [np.bincount(c, minlength=len(distinct)) for c in np.split(codes, [len(x)])]
            pvalues.append(stats.chi2_contingency(counts).pvalue)
    return min(pvalues) * len(pvalues)


def changed(name, n, column, change):
    def draw(rng):
        x, y = halves(rng, name, n)
        return x, y.assign(**{column: change(rng, y[column])})

    return draw


def some(share, value):
    return lambda rng, column: column.mask(rng.random(len(column)) < share, value)


def shuffle(rng, column):
    return rng.permutation(column)


def sentinels(rng):
    x, y = rng.normal(size=(2, 2000, 4))
    return (np.where(rng.random(x.shape) < 0.15, -9999, z) for z in (x, y + 3))


def shifted(draw, shift):
    def both(rng):
        x, y = draw(rng)
        return x, y + shift

    return both


def sorted_by(draw, key):
    return lambda rng: (rows.sort_values(key) for rows in draw(rng))


def normal(n_x, n_y, d):
    return twice(lambda r, n: r.normal(size=(n, d)), n_x, n_y)


DEPTH = changed("diamonds", 2000, "depth", lambda _, c: c + 0.15 * c.std())
ALTERNATIVES = {
    "Diamonds: 2% new blanks": changed("diamonds", 2000, "depth", some(0.02, np.nan)),
    "Diamonds: 2% of an unseen cut": changed("diamonds", 2000, "cut", some(0.02, "Other")),
    "Diamonds: depth up by 0.15 sd": DEPTH,
    "The same, sorted by price": sorted_by(DEPTH, "price"),
    "The same, sorted by cut, colour and carat": sorted_by(DEPTH, ["cut", "color", "carat"]),
    "The same, in the table's order": lambda r: (rows.sort_index() for rows in DEPTH(r)),
    "Diamonds: price shuffled": changed("diamonds", 2000, "price", shuffle),
    "Diamonds: colour shuffled": changed("diamonds", 2000, "color", shuffle),
    "15% of cells at -9999, the rest up by 3 sd": sentinels,
    "Housing: incomes up by 6%": changed(
        "california_housing", 2000, "median_income", lambda _, c: 1.06 * c
    ),
    "Housing: 1% of populations 0": changed(
        "california_housing", 2000, "population", some(0.01, 0)
    ),
    "Housing: ages shuffled, 300 rows": changed(
        "california_housing", 300, "housing_median_age", shuffle
    ),
    "Telescope: angles rounded to 2": changed(
        "magic_gamma", 1000, "fAlpha", lambda _, c: (c / 2).round() * 2
    ),
    "One of 5 columns t(5), 1,000 rows": lambda r: (
        r.normal(size=(1000, 5)),
        np.column_stack([r.standard_t(5, 1000) * 0.6**0.5, r.normal(size=(1000, 4))]),
    ),
    "One of 100 columns up by 0.3, 400 rows": shifted(normal(400, 400, 100), 0.3 * np.eye(100)[0]),
    "All 20 columns up by 0.06, 1,000 rows": shifted(normal(1000, 1000, 20), 0.06),
    "One of 3 up by 0.6, 30 and 4,000 rows": shifted(normal(30, 4000, 3), [0.6, 0, 0]),
    "A third sign is the product of two, 300 rows": lambda r: (
        r.normal(size=(300, 3)),
        np.column_stack(
            [z := r.normal(size=(300, 2)), np.sign(z.prod(1)) * abs(r.normal(size=300))]
        ),
    ),
    "AR(1) at 0.9 up by 0.3, 5,000 rows": shifted(twice(lambda r, n: ar(r, n, 0.9), 5000), 0.3),
}


def power(repeats=100):
    """Rejections at 5% over 100 repetitions, and how often the result names a column or none."""
    rows = Table("Difference", "fewpoints", "Names a column", "Only together", "KS and χ²")
    for name, draw in ALTERNATIVES.items():
        rng, runs = np.random.default_rng(2027), []
        for _ in range(repeats):
            x, y = draw(rng)
            result = fp.two_sample_test(x, y, n_jobs=1, rng=rng)
            found = result.pvalue <= 0.05, result.columns[0][1] <= 0.05, result.only_together
            runs.append([*found, bonferroni(x, y) <= 0.05])
        rows.add(name, *(f"{share:.0%}" for share in np.mean(runs, axis=0)))
    return [rows]


def peer(repeats=100):
    """Power at 5% and time on one thread, on 2 x 16,384 normal rows, d=10; 100 repetitions."""
    from goodpoints import ctt

    width = np.sqrt(2 * 2 * 9.34)  # exp(-r^2 / width^2) at the median distance
    tests = {
        "fewpoints": lambda x, y, seed: fp.two_sample_test(x, y, n_jobs=1, rng=seed).pvalue <= 0.05,
        "goodpoints g=2": lambda x, y, seed: (
            ctt.ctt(x, y, 2, lam=width, null_seed=seed, statistic_seed=seed).rejects
        ),
    }
    changes = {
        "One mean up by 0.048": lambda y: y + 0.048 * np.eye(10)[0],
        "All means up by 0.015": lambda y: y + 0.015,
        "All spreads up by 1.5%": lambda y: y * 1.015,
    }
    rows = Table("Difference", "Test", "Power", "CPU time", "Wall-clock time")
    tests["fewpoints"](*np.random.default_rng(0).normal(size=(2, 16_384, 10)), 0)  # compiles
    for difference, change in changes.items():
        runs = {name: [] for name in tests}
        for seed in range(repeats):
            x, y = np.random.default_rng(seed).normal(size=(2, 16_384, 10))
            y = change(y)
            for name, rejects in tests.items():
                cpu, wall = time.process_time(), time.perf_counter()
                rejected = rejects(x, y, seed)
                runs[name].append([rejected, time.process_time() - cpu, time.perf_counter() - wall])
        for name, own in runs.items():
            share, *seconds = np.mean(own, axis=0)
            rows.add(difference, name, f"{share:.0%}", *(f"{s * 1e3:.0f} ms" for s in seconds))
    return [rows]


if __name__ == "__main__":
    main(level, dependent, power, peer)
