"""What users' own objects and the report cost: ``python benchmarks/routes.py [TABLE ...]``.

Prints Markdown tables. The diamonds come from the folder that FEWPOINTS_DATA names.
"""

import os
import runpy
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import xarray as xr
from harness import Table, main, timed

import fewpoints as fp


def best_times(*contenders, repeats):
    """They take turns, so drift hits all alike."""
    return np.min([[timed(run)[1] for run in contenders] for _ in range(repeats)], axis=0)


def normal(n, d):
    return np.random.default_rng(0).normal(size=(n, d))


def containers(x):
    columns = {f"theta.{j}": column for j, column in enumerate(x.T.copy(), start=1)}
    chains = x.reshape(4, -1, x.shape[1])
    posterior = xr.Dataset({"theta": (("chain", "draw", "element"), chains)})
    return {
        "pandas": pd.DataFrame(columns),
        "Polars": pl.DataFrame(columns),
        "PyArrow": pa.table(columns),
        "dict": {"theta": chains},
        "DataTree": xr.DataTree.from_dict({"posterior": posterior}),
    }


def objects():
    """Time to thin 40 columns to the root of n, as a multiple of the plain array's."""
    small = containers(normal(40_000, 40))
    table = Table("Rows", "Array", *small)
    for sample in small.values():
        fp.thin(sample)  # imports and compiles
    for n, repeats in ((100_000, 3), (1_000_000, 2)):
        samples = [x := normal(n, 40), *containers(x).values()]
        plain, *rest = best_times(*(partial(fp.thin, s, rng=0) for s in samples), repeats=repeats)
        table.add(f"{n:,}", f"{plain:.2f} s", *(f"{seconds / plain:.2f}" for seconds in rest))
    return [table]


def tolerance():
    """Normal rows. The cost is in plain calls for the size that was found; means of 3 seeds."""
    table = Table("Rows x columns", "Tolerance", "Size", "Worth reached", "Cost")
    for n, d in ((4000, 10), (100_000, 2), (100_000, 10), (20_000, 50)):
        x = normal(n, d)
        fp.thin(x, tolerance=0.1)
        for wanted in (0.05, 0.02):
            runs = [timed(fp.thin, x, tolerance=wanted, rng=seed) for seed in range(3)]
            plain = sum(timed(fp.thin, x, len(core))[1] for core, _ in runs)
            size, worth = np.mean([(len(c), c.report().worth) for c, _ in runs], axis=0)
            cost = sum(seconds for _, seconds in runs) / plain
            table.add(f"{n:,} x {d}", wanted, f"{size:.0f}", f"{worth:,.0f}", f"{cost:.1f}")
    return [table]


def diamonds():
    """With 200 rows, how many rows the worst of the 20 categories is from its exact share."""
    frame = pd.read_csv(Path(os.environ["FEWPOINTS_DATA"], "tables", "diamonds.csv.gz"))
    members = pd.get_dummies(frame[["cut", "color", "clarity"]]).to_numpy()
    choices = {
        "fewpoints": lambda seed: fp.thin(frame, 200, rng=seed).indices,
        "Random": lambda seed: np.random.default_rng(seed).choice(len(frame), 200, replace=False),
    }
    table = Table("Rows", "Mean of 20 seeds", "Worst seed")
    for name, choose in choices.items():
        counts = np.array([members[choose(seed)].sum(axis=0) for seed in range(20)])
        gaps = np.abs(counts - 200 * members.mean(axis=0)).max(axis=1)
        table.add(name, f"{gaps.mean():.2f}", f"{gaps.max():.2f}")
    return [table]


def shap():
    """Root mean square error of SHAP values with 100 background rows, against all 2,000."""
    example = runpy.run_path(
        str(Path(__file__).resolve().parents[1] / "examples" / "shap_background.py")
    )
    errors = example["background_errors"](*example["fit"](), seeds=10)
    table = Table(*errors)
    table.add(*(f"{error:.4f}" for error in errors.values()))
    return [table]


if __name__ == "__main__":
    main(objects, tolerance, diamonds, shap)
