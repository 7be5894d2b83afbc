import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import signal, stats

import fewpoints as fp
from fewpoints.report.convergence import convergence
from fewpoints.workers import Workers


def chains(memory=0.5, shape=(4, 1000, 50), seed=0):
    noise = np.random.default_rng(seed).normal(size=(shape[0], shape[1] + 300, shape[2]))
    return signal.lfilter([np.sqrt(1 - memory**2)], [1, -memory], noise, axis=1)[:, 300:]


def as_frame(draws):
    frame = pd.DataFrame(draws.reshape(-1, draws.shape[2])).add_prefix("p")
    return frame.assign(chain=np.repeat(np.arange(len(draws)) + 1, draws.shape[1]))


def warnings(sample, **options):
    return fp.thin(sample, 50, rng=0, **options).report().warnings


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "make",
    [
        lambda seed: chains(0, seed=seed),
        lambda seed: np.exp(3 * chains(0.8, seed=seed)),
        lambda seed: chains(0, (8, 40, 5), seed),
        lambda seed: chains(0.98, (1, 20_000, 6), seed)[0],
        lambda seed: chains(0, (4, 500, 30), seed) > 2.3,
        lambda seed: np.sort(chains(0, (1, 5000, 2), seed)[0], axis=0),
    ],
    ids=["independent", "skewed", "short", "slow", "rare flags", "sorted"],
)
def test_sound_input_gets_none(make, seed):
    assert warnings(make(seed)) == []


def test_r_hat_is_the_published_statistic():
    draws = chains(0.9, (4, 400, 3)) * np.array([1, 1, 1, 2])[:, None, None] ** [0, 0, 1]
    draws[0, :, 1] += 1

    def split(x):
        halves = stats.norm.ppf((stats.rankdata(x) - 0.375) / (x.size + 0.25)).reshape(8, 200)
        return np.sqrt(199 / 200 + halves.mean(1).var(ddof=1) / halves.var(1, ddof=1).mean())

    expected = [max(split(x), split(abs(x - np.median(x)))) for x in np.moveaxis(draws, 2, 0)]
    found = convergence(draws.reshape(-1, 3), 3, np.split(np.arange(1600), 4), Workers(1))
    np.testing.assert_allclose(found.r_hat, expected, atol=0.003)


@pytest.mark.parametrize(
    ("form", "column", "chain"),
    [
        (lambda x: x, "column 17", "chain 2"),
        (lambda x: {"b": x}, "'b[17]'", "chain 2"),
        (as_frame, "'p17'", "chain 3"),
        (lambda x: as_frame(x).iloc[np.arange(4000).reshape(4, -1).T.ravel()], "'p17'", "chain 3"),
    ],
    ids=["array", "dict", "frame", "interleaved"],
)
def test_one_shifted_chain_in_one_of_fifty_columns_is_named(form, column, chain):
    draws = chains()
    draws[2, :, 17] += 5
    (warning,) = warnings(form(draws))
    assert all(part in warning for part in ("disagree", "R-hat", column, chain, "Run them longer"))


@pytest.mark.parametrize(("length", "least", "most"), [(300, 15, 31), (30, 1, 6)])
def test_burn_in_is_named_with_its_length(length, least, most):
    draws = chains(shape=(4, 1000, 5))
    draws[:, :length, 3] += np.linspace(8, 0, length)
    for sample in (draws, draws[0]):
        (warning,) = [text for text in warnings(sample) if "burn_in=" in text]
        assert "column 3" in warning
        assert least <= int(warning.split()[2].rstrip("%")) <= most


def test_divergences_are_counted_where_they_are_recorded():
    draws, diverging = chains(shape=(4, 200, 2)), np.arange(800).reshape(4, 200) % 100 == 0
    groups = {
        "posterior": xr.Dataset({"b": (("chain", "draw", "i"), draws)}),
        "sample_stats": xr.Dataset({"diverging": (("chain", "draw"), diverging)}),
    }
    frame = as_frame(draws).assign(divergent__=diverging.ravel() * 1.0)
    for sample in (xr.DataTree.from_dict(groups), frame):
        (warning,) = warnings(sample)
        assert "diverged in 8 of" in warning


def test_a_kernel_that_bends_a_column_is_found_out():
    x = np.random.default_rng(0).normal(size=(4000, 3))
    x[np.random.default_rng(1).random(x.shape) < 0.15] = -9999
    report = fp.thin(x, 300, kernel="smooth", rng=0).report()
    assert report.worth < 150
    worst = f"column {report.columns[0].name}"
    assert "worse than 300 random ones" in report.warnings[0]
    assert all(worst in text and "default" in text for text in report.warnings)
    assert f"Warning: {report.warnings[0]}" in report.summary()
    assert "before using these rows" in report._repr_html_()
    assert warnings(x) == []


def test_gaps_are_the_kolmogorov_distances():
    x = np.random.default_rng(0).poisson(9, 900) / 2
    core = fp.thin(x, 30, rng=0)
    (column,) = core.report().columns
    assert column.distance == pytest.approx(stats.ks_2samp(x, core.points).statistic)
    assert column.every_kth_distance == pytest.approx(stats.ks_2samp(x, x[29::30]).statistic)


def nested_sampling(n=6000, live=400):
    """Draws in order of rising likelihood, from a ball that shrinks onto a normal posterior."""
    rng, volumes = np.random.default_rng(0), np.exp(-np.arange(n) / live)
    directions, radii = rng.normal(size=(n, 3)), 30 * volumes ** (1 / 3)
    x = directions * (radii / np.linalg.norm(directions, axis=1))[:, None]
    return x, volumes * np.exp(-(radii**2) / 2)


def test_order_that_is_no_chain_does_not_lower_the_inputs_worth():
    x, weights = nested_sampling()
    report = fp.thin(x, 100, sample_weight=weights, rng=0).report()
    assert report.input_worth == round(weights.sum() ** 2 / (weights**2).sum())
    z = np.random.default_rng(0).normal(size=(5000, 3)).cumsum(axis=1)
    for key in (z[:, 0], (z**2).sum(axis=1)):
        assert fp.thin(z[key.argsort()], 50, rng=0).report().input_worth == 5000


def test_weights_do_not_hide_a_slow_chain_and_discrete_values_are_no_copies():
    chain = chains(0.98, (1, 20_000, 2))[0]
    weights = np.random.default_rng(0).geometric(0.4, 20_000)
    assert fp.thin(chain, 50, sample_weight=weights, rng=0).report().input_worth < 600
    counts = np.random.default_rng(0).poisson(2, 5000)
    assert fp.thin(counts, 50, rng=0).report().input_worth == 5000


def test_the_record_says_how_the_rows_were_made():
    core = fp.thin(as_frame(chains(shape=(2, 100, 2))), 9, kernel="laplace", rng=41)
    record = json.loads(core.report().to_json())
    assert (record["seed"], record["version"]) == (41, fp.__version__)
    assert "DataFrame" in record["source"]
    assert record["kernel"].startswith("Laplace(")
    assert all(text in core.to_html() for text in (">41<", "Laplace(", fp.__version__))
    assert fp.Stream(5, rng=3).update(np.arange(9.0)).coreset().report().seed == 3
