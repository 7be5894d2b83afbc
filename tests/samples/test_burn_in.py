"""Leaving out the start of each chain is the same as never having had it, but for row numbers."""

import re

import dask.array as da
import numpy as np
import pandas as pd
import pytest

import fewpoints as fp


def chains(n_chains=3, length=400, far=60):
    draws = np.random.default_rng(0).normal(size=(n_chains, length, 2))
    draws[:, :far, 0] += np.linspace(30, 0, far)
    return draws


@pytest.mark.parametrize(
    "options", [{"size": 30}, {}, {"size": 16, "method": "kt"}, {"tolerance": 0.2}, {"size": 900}]
)
@pytest.mark.parametrize("burn_in", [0.25, 100])
def test_it_equals_cutting_by_hand_with_indices_of_the_input(burn_in, options):
    draws = chains()
    core = fp.thin(draws, burn_in=burn_in, rng=0, **options)
    assert np.array_equal(core.points, fp.thin(draws[:, 100:], rng=0, **options).points)
    assert np.array_equal(core.points, draws.reshape(-1, 2)[core.indices])
    assert core.n_rows == 1200


def test_a_share_is_of_each_chain_however_they_are_mixed():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"chain": rng.choice(["a", "b"], 500, p=[0.8, 0.2])})
    frame = frame.assign(counter=np.arange(500), x=rng.normal(size=500))
    by_chain = frame.groupby("chain")
    late = by_chain.cumcount() >= (0.3 * by_chain["x"].transform("size")).round()
    frame.loc[~late, "x"] = np.inf
    core = fp.thin(frame, late.sum(), burn_in=0.3)
    assert core.columns == ["x"]
    assert core.points.equals(frame[late])


@pytest.mark.parametrize("name", ["sample_weight", "log_weight", "scores"])
def test_other_arguments_count_every_row_and_survive_saving(name, tmp_path):
    draws = chains()
    values = -draws if name == "scores" else np.abs(draws[..., 0]) ** 3 / 9
    core = fp.thin(draws, 20, burn_in=100, rng=0, **{name: values})
    by_hand = fp.thin(draws[:, 100:], 20, rng=0, **{name: values[:, 100:]})
    assert np.array_equal(core.points, by_hand.points)
    report = core.report()
    assert (report.mmd, report.columns) == (by_hand.report().mmd, by_hand.report().columns)
    assert "Left out 300 rows as burn-in." in report.summary()
    core.save(tmp_path / "core")
    assert fp.load(tmp_path / "core", draws, **{name: values}).report() == report
    with pytest.raises(ValueError, match="the burn-in included"):
        fp.thin(draws, 20, burn_in=100, **{name: values[:, 100:]})


@pytest.mark.parametrize("first_try", [0, 0.05])
@pytest.mark.parametrize("n_chains", [1, 4])
def test_the_warning_names_a_value_that_ends_it(n_chains, first_try):
    draws = chains(n_chains, length=2000, far=400)
    (warning,) = fp.thin(draws, 50, burn_in=first_try, rng=0).report().warnings
    value = float(re.search(r"burn_in=([\d.]+) \(--burn-in \1\)", warning)[1])
    assert 0.17 <= value <= 0.26
    assert not fp.thin(draws, 50, burn_in=value, rng=0).report().warnings


@pytest.mark.parametrize(
    ("sample", "burn_in", "message"),
    [
        (chains(), -1, "share below 1"),
        (chains(), 2.5, "whole number"),
        (chains(), np.nan, "share below 1"),
        (chains(), "10%", "give a share"),
        (chains(), True, "give a share"),
        (chains(), 400, "none of the 400 rows of chain 0"),
        (da.ones((50, 2)), 0.1, "burn_in needs all rows in memory"),
        (pd.DataFrame({"weight": [1, 2], "logl": 0, "x": [3, 4]}), 1, "Nested sampling"),
    ],
)
def test_a_burn_in_that_cannot_be_honoured_is_refused(sample, burn_in, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fp.thin(sample, 1, burn_in=burn_in)
