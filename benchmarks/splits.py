"""Balanced splits beside `twinning`, and beside random and stratified splits.

FEWPOINTS_DATA names the folder of published tables. Run `python benchmarks/splits.py [NAME...]`.
"""

import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
import twinning
from harness import Table, main
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

import fewpoints as fp

TABLES = {  # the file, how to read it, and the target
    "California housing": ("california_housing.csv.gz", {}, "median_house_value"),
    "diamonds": ("diamonds.csv.gz", {}, "price"),
    "HIGGS": ("higgs_7000.tsv.gz", {"sep": "\t", "header": None}, 0),
    "kin40k": ("kin40k.csv.gz", {"header": None}, 8),
    "MAGIC": ("magic_gamma.csv.gz", {}, "class"),
}
MODELS = {
    "ridge": Ridge(),
    "5 neighbours": KNeighborsRegressor(5),
    "10 trees": ExtraTreesRegressor(10, max_features=0.5, random_state=0),
}


def read(name):
    file, options, _ = TABLES[name]
    return pd.read_csv(Path(os.environ["FEWPOINTS_DATA"]) / "tables" / file, **options)


def standardised(frame):
    """Blanks become medians, and categories become indicators."""
    x = pd.get_dummies(frame.fillna(frame.median(numeric_only=True))).to_numpy(float)
    return (x - x.mean(axis=0)) / x.std(axis=0)


def features_and_target(name):
    """Two classes become 0 and 1, so that the squared error is the Brier score."""
    frame = read(name)
    y = frame.pop(TABLES[name][2])
    return frame, (pd.factorize(y)[0] if y.nunique() == 2 else y.to_numpy(float))


def strata(values, count=10):
    return (
        pd.qcut(values, count, labels=False, duplicates="drop") if len(set(values)) > 2 else values
    )


def fold_numbers(splits, n_rows):
    numbers = np.empty(n_rows, int)
    for number, (_, test) in enumerate(splits):
        numbers[test] = number
    return numbers


def stratified(values, count, seed):
    splitter = StratifiedKFold(count, shuffle=True, random_state=seed)
    return fold_numbers(splitter.split(values, strata(values)), len(values))


def shuffled(n_rows, count, seed):
    return np.random.default_rng(seed).permutation(n_rows) % count


def multiplet(x, count, seed):
    np.random.seed(seed)  # noqa: NPY002 (it has no other seed)
    return twinning.multiplet(x, count).astype(int)


def energies(x, splits):
    """For each split, the mean over its parts of the exact energy distance to all the rows."""
    weights = [(s[:, None] == np.unique(s)) / np.bincount(s) - 1 / len(s) for s in splits]
    weights, squares = np.hstack(weights), np.square(x).sum(axis=1)
    left = np.column_stack([x, squares, np.ones(len(x))])
    right = np.column_stack([-2 * x, np.ones(len(x)), squares])
    totals = np.zeros(weights.shape[1])
    for i in range(0, len(x), 512):
        for j in range(i, len(x), 512):
            distances = np.sqrt(np.abs(left[i : i + 512] @ right[j : j + 512].T))
            sums = (weights[i : i + 512] * (distances @ weights[j : j + 512])).sum(axis=0)
            totals -= sums if i == j else 2 * sums
    return totals.reshape(len(splits), -1).mean(axis=1)


def worst_mean(frame, parts):
    numbers = frame.select_dtypes("number")
    return ((numbers.groupby(parts).mean() - numbers.mean()) / numbers.std()).abs().max(axis=None)


def balance(seeds=3):
    """Five parts of each table: energy distance to the whole, and the worst error in a mean."""
    table = Table(
        *("Table", "Energy: ours (worst seed)", "stratified", "random"),
        *("Worst mean: ours (worst seed)", "twinning", "stratified"),
    )
    frames = {name: (name, read(name)) for name in TABLES}
    for name in "California housing", "diamonds":
        frames[f"{name}, numbers only"] = name, read(name).select_dtypes("number").dropna()
    for label, (name, frame) in frames.items():
        x, y = standardised(frame), features_and_target(name)[1][frame.index]
        splits = [
            [
                fp.partition(frame, 5, rng=s),
                multiplet(x, 5, s),
                stratified(y, 5, s),
                shuffled(len(x), 5, s),
            ]
            for s in range(seeds)
        ]
        energy = energies(x, [split for own in splits for split in own]).reshape(seeds, -1)
        energy /= energy[:, 1].mean()
        chance = np.mean([worst_mean(frame, shuffled(len(x), 5, seed)) for seed in range(30)])
        means = np.array([[worst_mean(frame, split) for split in own] for own in splits]) / chance
        table.add(
            label,
            f"{energy[:, 0].mean():.2f} ({energy[:, 0].max():.2f})",
            *(f"{value:.1f}" for value in energy.mean(axis=0)[2:]),
            f"{means[:, 0].mean():.3f} ({means[:, 0].max():.3f})",
            *(f"{value:.2f}" for value in means.mean(axis=0)[1:3]),
        )
    yield table


def experiment(n_units=400, runs=200):
    """The error of a difference in means, when the outcome was hidden from the assignment."""
    table = Table("Table", "Ours", "twinning", "Stratified", "Our bias", "95% intervals cover")
    for name in TABLES:
        frame, outcomes = features_and_target(name)
        x, errors, covered = standardised(frame), [], []
        best = x[:, np.abs(np.corrcoef(x.T, outcomes)[-1, :-1]).argmax()]
        for seed in range(runs):
            units = np.random.default_rng(seed).choice(len(x), n_units, replace=False)
            y = outcomes[units] / outcomes[units].std(ddof=1)
            arms = [
                fp.partition(frame.iloc[units], 2, rng=seed),
                multiplet(x[units], 2, seed),
                stratified(best[units], 2, seed),
            ]
            # A treatment that adds a constant changes no error, so none is added.
            errors.append([y[arm == 1].mean() - y[arm == 0].mean() for arm in arms])
            usual = np.sqrt(sum(y[arms[0] == side].var(ddof=1) for side in (0, 1)) * 2 / n_units)
            covered.append(abs(errors[-1][0]) < 1.96 * usual)
        errors = np.array(errors) / (2 / np.sqrt(n_units))  # which is exactly a random split's
        spreads = (f"{value:.2f}" for value in np.sqrt(np.square(errors).mean(axis=0)))
        bias = f"{errors[:, 0].mean():+.2f} ± {errors[:, 0].std() / np.sqrt(runs):.2f}"
        table.add(name, *spreads, bias, f"{np.mean(covered):.1%}")
    yield table


def fold_errors(model, x, y, folds):
    splits = [(np.flatnonzero(folds != k), np.flatnonzero(folds == k)) for k in range(5)]
    squares = np.square(cross_val_predict(model, x, y, cv=splits) - y)
    return np.bincount(folds, squares) / np.bincount(folds)


def contenders(frame, y, seed):
    ours = fp.BalancedKFold(5, random_state=seed).split(frame, y)
    return fold_numbers(ours, len(y)), stratified(y, 5, seed), shuffled(len(y), 5, seed)


def scores(n_rows=1000, samples=5, seeds=8):
    """Five-fold error on 1,000 rows: spread over seeds and bias, beside random folds."""
    table = Table(
        *("Table", "Model", "Spread of one fold: ours", "stratified"),
        *("Spread of the mean: ours", "stratified", "Bias: ours", "stratified"),
    )
    for name in TABLES:
        frame, targets = features_and_target(name)
        x, errors = standardised(frame), np.empty((len(MODELS), 3, samples, seeds, 5))
        for sample, seed in np.ndindex(samples, seeds):
            rows = np.random.default_rng(sample).choice(len(x), n_rows, replace=False)
            for way, folds in enumerate(contenders(frame.iloc[rows], targets[rows], seed)):
                for place, model in enumerate(MODELS.values()):
                    errors[place, way, sample, seed] = fold_errors(
                        model, x[rows], targets[rows], folds
                    )
        for model, own in zip(MODELS, errors, strict=True):
            own = own / own[2].mean(axis=(1, 2), keepdims=True)
            of_fold = np.sqrt(own.var(axis=(2, 3)).mean(axis=1))
            of_mean = np.sqrt(own.mean(axis=3).var(axis=2).mean(axis=1))
            ratios = [*of_fold[:2] / of_fold[2], *of_mean[:2] / of_mean[2]]
            biases = (f"{value - 1:+.1%}" for value in own.mean(axis=(1, 2, 3))[:2])
            table.add(name, model, *(f"{ratio:.2f}" for ratio in ratios), *biases)
    yield table


def flattery():
    """Five-fold squared error on each whole table, beside that of random folds."""
    table = Table("Table", "Model", "Balanced", "Stratified", "Places whole", "In the file's order")
    for name in TABLES:
        frame, y = features_and_target(name)
        x, (ours, by_target, random) = standardised(frame), contenders(frame, y, 0)
        others = [None, None]
        if "latitude" in frame:
            places = frame[["latitude", "longitude"]] // 0.25
            others[0] = fold_numbers(
                fp.BalancedKFold(random_state=0).split(frame, y, places), len(y)
            )
        if name != "MAGIC":  # which is sorted by class
            others[1] = fold_numbers(KFold(5).split(x), len(y))
        for label, model in MODELS.items():
            usual = fold_errors(model, x, y, random).mean()
            changes = (
                ""
                if folds is None
                else f"{fold_errors(model, x, y, folds).mean() / usual - 1:+.1%}"
                for folds in (ours, by_target, *others)
            )
            table.add(name, label, *changes)
    yield table


def clocked(function, *arguments, **options):
    """Seconds of CPU time, and on the clock."""
    start = np.array([time.process_time(), time.perf_counter()])
    function(*arguments, **options)
    return [time.process_time(), time.perf_counter()] - start


def speed():
    """100,000 x 10 normal rows, on one thread."""
    x = np.random.default_rng(0).normal(size=(100_000, 10))
    fp.partition(x[:1000], 5)  # compiles
    table = Table("Parts", "Seconds of", "Ours", "twinning", "Times faster")
    for label, parts, peer in ("Five", 5, twinning.multiplet), ("80/20", [4, 1], twinning.twin):
        ours = np.mean([clocked(fp.partition, x, parts, n_jobs=1, rng=s) for s in range(3)], axis=0)
        for kind, own, theirs in zip(["CPU", "clock"], ours, clocked(peer, x, 5), strict=True):
            table.add(label, kind, f"{own:.2f}", f"{theirs:.1f}", f"{theirs / own:.0f}")
    yield table


def growth():
    """Five parts of up to 10 million x 10 normal rows, on all cores."""
    x = np.random.default_rng(0).standard_normal((10**7, 10), np.float32)
    fp.partition(x[:1000], 5)
    table = Table("Rows", "CPU seconds", "On the clock")
    for n_rows in 10**5, 10**6, 10**7:
        table.add(f"{n_rows:,}", *(f"{s:.3g}" for s in clocked(fp.partition, x[:n_rows], 5, rng=0)))
    yield table


if __name__ == "__main__":
    main(balance, experiment, scores, flattery, speed, growth)
