import json

import numpy as np
import pandas as pd
import pytest

import fewpoints as fp

X, Y = (np.random.default_rng(0).normal(size=(2, 400, 2)) * [1, 100]).round(4)


@pytest.fixture(autouse=True)
def _samples():
    x, y = (pd.DataFrame(values, columns=["a", "b"]) for values in (X, Y))
    x.to_csv("x.csv")
    y[["b", "a"]].to_parquet("y.parquet")
    y.assign(a=y.a + 1).to_csv("shifted.csv", index=False)
    y.assign(c=y.a).to_csv("wider.csv", index=False)
    for chain in 0, 1:
        x[200 * chain :][:200].assign(chain=chain).to_csv(f"chain_{chain}.csv", index=False)


@pytest.mark.parametrize(
    ("flags", "autocorrelated"),
    [
        ("x.csv y.parquet", False),
        ("x.csv y.parquet --autocorrelated", True),
        ("x.csv wider.csv --exclude c", False),
        ("chain_0.csv chain_1.csv vs y.parquet", True),
        ("chain_*.csv y.parquet --independent", False),
    ],
)
def test_the_command_gives_the_librarys_answer(command, flags, autocorrelated):
    result = fp.two_sample_test(X, Y, autocorrelated=autocorrelated, rng=0)
    assert json.loads(command("compare", *flags.split(), "--json", "-").out) == {
        "statistic": pytest.approx(result.statistic),
        "pvalue": result.pvalue,
        "rows": [400, 400],
        "columns": ["a", "b"],
        "autocorrelated": autocorrelated,
    }


def test_the_verdict(command):
    assert command("compare", "x.csv", "shifted.csv").out.startswith("The samples differ")
    assert command("compare", "x.csv", "y.parquet").out.startswith("No difference was found")


def test_categories_and_blanks_count(command):
    for name, red, blank in [("a", 0.5, 0), ("b", 0.9, 0), ("c", 0.5, 0.4)]:
        u, v = np.random.default_rng(ord(name)).random((2, 400))
        columns = {"x": np.where(v < blank, np.nan, X[:, 0]), "c": np.where(u < red, "red", "blue")}
        pd.DataFrame(columns).to_csv(f"{name}.csv", index=False)
    for other in "b.csv", "c.csv":
        assert command("compare", "a.csv", other).out.startswith("The samples differ")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("x.csv", "two files"),
        ("x.csv x.csv x.csv", "two files"),
        ("x.csv vs", "two files"),
        ("x.csv wider.csv", "Only one side has column 'c'"),
        ("x.csv y.parquet --json x.csv", "also an input"),
    ],
)
def test_refusals(refusal, flags, message):
    assert message in refusal("compare", *flags.split())
