"""The default, judged by quantities that it was not fitted to."""

import statistics

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import shapes
from families import families, worth
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import kstest

import fewpoints as fp
from fewpoints.thinning import goal

TUNED_ON = shapes.tuned_on()
SENTINEL = np.where(
    np.random.default_rng(0).random((30_000, 3)) < 0.15,
    -9999,
    np.random.default_rng(1).normal(size=(30_000, 3)),
)


def measured(x, cores):
    return worth(families(x), [(core.indices, core.weights) for core in cores])


def other(name):
    return shapes.OTHERS[name](np.random.default_rng(5)).astype(float)


@pytest.mark.parametrize(
    ("name", "quantiles", "outputs", "probabilities"),
    [
        ("normal_40", 280, 800, 150),
        ("funnel_301", 180, 240, 140),
        ("mostly_zero", 1600, 3000, 700),
        ("lognormal", 1400, 4000, 500),
        ("sentinel", 2400, 4000, 550),
        ("far_clusters", 1800, 4000, 750),
        ("cauchy", 950, 500, 330),
    ],
)
def test_a_hundred_rows_are_worth_far_more(name, quantiles, outputs, probabilities):
    x = TUNED_ON[name]
    found = measured(x, [fp.thin(x, 100, rng=seed) for seed in range(4)])
    assert found["quantiles"] > quantiles
    assert found["outputs"] > outputs
    assert found["probabilities"] > probabilities
    assert min(found.values()) > 120


def test_real_posteriors(data):
    for x in shapes.posteriors().values():
        found = measured(x, [fp.thin(x, 100, rng=seed) for seed in range(4)])
        assert min(found["means"], found["outputs"]) > 2500
        assert found["quantiles"] > 650
        assert found["probabilities"] > 250


@pytest.mark.parametrize("options", [{}, {"effort": 8}, {"weights": "simplex"}], ids=str)
@pytest.mark.parametrize(
    "name",
    [
        "Zero-inflated counts, 7",
        "Rare far mode, 4",
        "Gross outliers, 8",
        "Funnel, 25",
        "Shares, 20",
    ],
)
def test_no_family_falls_to_random_rows(name, options):
    x = other(name)
    assert min(measured(x, [fp.thin(x, 60, rng=s, **options) for s in range(3)]).values()) > 70


def test_far_values_that_the_fitted_rows_miss_do_not_spoil_the_moments():
    x = shapes.OTHERS["Pareto, 2"](np.random.default_rng(1))
    assert min(measured(x, [fp.thin(x, 1000, rng=seed) for seed in range(5)]).values()) > 5000


def test_a_mode_too_rare_for_the_fitted_rows_gets_its_share_of_a_large_size():
    x = np.random.default_rng(0).normal(size=(100_000, 2))
    x[50_001:50_016] += 40
    assert (fp.thin(x, 20_000, rng=0).points[:, 0] > 20).sum() == 3


def test_the_tails_stay_sharp_at_large_sizes():
    x = np.random.default_rng(0).standard_cauchy(100_000)
    chosen = fp.thin(x, 10_000, rng=0).points
    limits = np.quantile(x, [0.0002, 0.0011, 0.9989, 0.9998])
    np.testing.assert_allclose(np.searchsorted(np.sort(chosen), limits), [2, 11, 9989, 9998], 0, 1)


@pytest.mark.parametrize(
    "route",
    [
        lambda x: fp.thin(x, 100, rng=0),
        lambda x: fp.thin(x, 100, sample_weight=1 + np.arange(len(x)) % 3 / 2, rng=0),
        lambda x: fp.thin(pd.DataFrame(x).assign(kind=["a", "b", "b"] * 10_000), 100, rng=0),
        lambda x: fp.Stream(100, rng=0).update(x).update(x).update(x).coreset(),
        lambda x: fp.thin(da.from_array(x, (15_000, 3)), 100, rng=0),
    ],
    ids=["array", "weighted", "table", "stream", "dask"],
)
def test_a_sentinel_code_does_not_hide_the_valid_values(route):
    chosen = SENTINEL[route(SENTINEL).indices % len(SENTINEL)]
    for column in chosen.T:
        valid = column[column != -9999]
        assert len(valid) == pytest.approx(85, abs=1)
        assert abs(valid.mean()) < 0.04
        assert kstest(valid, "norm").statistic < 0.045


def test_ranks_follow_the_weights():
    x = np.random.default_rng(0).uniform(-50, 50, (200_000, 1))
    chosen = fp.thin(x, 100, sample_weight=np.exp(-(x[:, 0] ** 2) / 2), rng=0).points
    assert kstest(chosen[:, 0], "norm").statistic < 0.02


def test_scores_give_good_quantiles_too():
    x = np.random.default_rng(0).normal(0.3, 1.3, (20_000, 4))
    errors = [
        kstest(column, "norm").statistic
        for seed in range(3)
        for column in fp.thin(x, 100, scores=-x, rng=seed).points.T
    ]
    assert np.mean(errors) < 0.035  # random draws from the density leave 0.087


@pytest.mark.parametrize("kernel", [None, "smooth", "linear", fp.Gaussian(0.3)])
@given(size=st.integers(1, 150), digits=st.integers(0, 1), weighted=st.booleans())
def test_a_value_comes_back_as_often_as_its_share_rounded(kernel, size, digits, weighted):
    rng = np.random.default_rng(size)
    x = (rng.normal(size=600) * (rng.random(600) < 0.3)).round(digits)
    weights = rng.random(600) if weighted else None
    values, codes = np.unique(x, return_inverse=True)
    expected = size * np.bincount(codes, weights) / np.bincount(codes, weights).sum()
    chosen = fp.thin(x, size, kernel=kernel, sample_weight=weights, rng=0).points
    counts = np.bincount(np.searchsorted(values, chosen), minlength=len(values))
    assert (np.floor(expected - 1e-9) <= counts).all()
    assert (counts <= np.ceil(expected + 1e-9)).all()


@pytest.mark.parametrize("kernel", [None, "gaussian"])
def test_error_does_not_step_up_where_swaps_begin_to_dwindle(monkeypatch, kernel):
    monkeypatch.setattr(goal, "_LARGEST_SWAP", 256)
    monkeypatch.setattr(goal, "_LARGEST_BALANCED_SWAP", 256)
    x = np.random.default_rng(0).normal(size=(12_000, 3))

    fitted = (fp.Gaussian() if kernel else fp.Balanced()).fitted_to(x)
    embedding = np.concatenate([fitted(part, x).mean(axis=1) for part in np.split(x, 12)])

    def error(size):  # under the Gaussian, one seed's differs from the next by an eighth
        chosen = [
            fp.thin(x, size, kernel=kernel, rng=seed).indices for seed in range(8 if kernel else 2)
        ]
        squares = [fitted(x[rows], x[rows]).mean() - 2 * embedding[rows].mean() for rows in chosen]
        return np.sqrt(embedding.mean() + np.array(squares)).mean()

    errors = np.array([error(size) for size in (256, 257, 320, 400, 512, 800)])
    assert (errors <= 1.1 * np.minimum.accumulate(errors)).all()


@pytest.mark.parametrize("kernel", [None, "smooth"])
@pytest.mark.parametrize("name", ["normal_40", "mostly_zero", "lognormal", "far_clusters"])
def test_the_report_claims_what_another_measure_finds(name, kernel):
    x = TUNED_ON[name]
    # Where a few directions hold all the error, one seed's two figures can differ threefold.
    cores = [fp.thin(x, 100, kernel=kernel, rng=seed) for seed in range(6 if kernel else 1)]
    reports, found = [core.report() for core in cores], measured(x, cores)
    assert reports[0].worth == min(reports[0].worth_for.values())
    for family in reports[0].worth_for:
        claim = statistics.harmonic_mean(report.worth_for[family] for report in reports)
        assert min(found[family] / 3, reports[0].input_worth) <= claim <= 2 * found[family], family


@pytest.mark.parametrize("name", ["normal_40", "sentinel", "cauchy"])
def test_the_tolerance_holds_for_every_kind_of_quantity(name):
    x = TUNED_ON[name]
    core = fp.thin(x, tolerance=0.05, rng=0)
    found = measured(x, [core])
    assert min(found[family] for family in core.report().worth_for) > 300
    assert len(core) < 300
