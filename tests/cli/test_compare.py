import base64
import html
import json
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from comparing import ar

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
        "column_pvalues": dict(zip("ab", map(dict(result.columns).get, "01"), strict=True)),
        "only_together": False,
        "pairs": [],
        "too_short": False,
        "assumed": result.assumed,
        "warnings": [],
    }


def test_the_verdict(command):
    assert command("compare", "x.csv", "shifted.csv").out.startswith("The samples differ")
    assert command("compare", "x.csv", "y.parquet").out.startswith("No difference was found")


def test_it_prints_which_column_differs_and_how(command):
    lines = command("compare", "x.csv", "shifted.csv").out.splitlines()
    assert lines[1] == "1 of 2 columns differs."
    assert lines[2].startswith("  column 'a' (p = 0.001): higher in y")


def test_flat_files_of_a_chain_are_noticed(command):
    for name, chain in zip("ab", ar(np.random.default_rng(0), 2000, 0.9, [2]), strict=True):
        np.save(name, chain)
    assert "serially dependent" in command("compare", "a.npy", "b.npy").out
    assert "serially" not in command("compare", "a.npy", "b.npy", "--independent").out


def test_users_text_stays_text_on_the_page_and_in_the_terminal(command):
    name, label = "<script>$\\frac$", "<b>$\\x$\x1b[2J"
    pd.DataFrame({name: ["plain"] * 400, "n": X[:, 0]}).to_parquet("a&b.parquet")
    pd.DataFrame({name: ["plain", label] * 200, "n": Y[:, 0]}).to_parquet("c.parquet")
    printed = command("compare", "a&b.parquet", "c.parquet", "--report", "r.html").out
    assert name in printed
    assert "\x1b" not in printed
    page = Path("r.html").read_text("utf-8")
    assert html.escape(name) in page
    assert not re.search("<script|<b>|a&b", page)
    drawing = ElementTree.fromstring(base64.b64decode(re.search('base64,([^"]+)', page)[1]))
    assert {name, "<b>$\\x$ [2J"} <= set(drawing.itertext())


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
        ("x.csv y.parquet --report x.csv", "also an input"),
    ],
)
def test_refusals(refusal, flags, message):
    assert message in refusal("compare", *flags.split())
