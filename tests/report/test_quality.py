import naive
import numpy as np
import pytest
from scipy import signal

import fewpoints as fp
from fewpoints.report import autocorrelation, quality
from fewpoints.thinning import reference
from fewpoints.thinning.goal import Plan
from fewpoints.workers import Workers


def test_a_small_sample_is_measured_exactly():
    x, kernel = np.random.default_rng(0).normal(size=(600, 12)), naive.gaussian(2)
    core = fp.thin(x, 20, kernel=fp.Gaussian(2), rng=0)
    report, gram = core.report(), kernel(x, x)
    assert report.exact
    assert report.mmd == pytest.approx(naive.mmd(x, core.points, kernel))
    assert report.every_kth_mmd == pytest.approx(naive.mmd(x, x[29::30], kernel))
    rng = np.random.default_rng(1)
    squares = [naive.subset_error(gram, rng.choice(600, 20, replace=False)) for _ in range(500)]
    assert report.random_mmd == pytest.approx(np.sqrt(np.mean(squares)), rel=0.02)
    assert report.relative_error == pytest.approx(report.mmd / np.sqrt(1 - gram.mean()))


@pytest.mark.parametrize(("d", "size"), [(2, 100), (20, 100), (2, 6000), (20, 6000), (5, 25_000)])
def test_estimates_are_labelled_and_close(monkeypatch, d, size):
    monkeypatch.setattr(reference, "_MOST_EXACT_ROWS", 2**15)
    x = np.random.default_rng(d).normal(size=(50_000, d))
    core = fp.thin(x, size, kernel="gaussian", rng=0)
    report = core.report()
    assert "estimated" in str(report)
    assert 0.95 < report.mmd / fp.mmd(x, core.points, core.kernel) < 1.05


def test_the_estimate_is_not_flattered_by_the_pool(monkeypatch):
    # A pool that is the coreset itself, which has no error against it.
    monkeypatch.setattr(Plan, "pool", 64)
    monkeypatch.setattr(quality, "_LEAST_REFERENCE", 4000)
    x = np.random.default_rng(0).normal(size=(2**14, 5))
    core = fp.thin(x, 64, rng=0)
    assert core.report().mmd == pytest.approx(fp.mmd(x, core.points), rel=0.05)


def test_worth_is_capped_by_autocorrelation():
    noise = np.random.default_rng(0).normal(size=(100_000, 2))
    chain = signal.lfilter([1], [1, -0.98], noise, axis=0)
    report = fp.thin(chain, 200, kernel="linear", rng=0).report()
    assert (
        report.worth_for["means"]
        == report.input_worth
        == pytest.approx(100_000 * 0.02 / 1.98, rel=0.25)
    )
    assert "all that the input holds" in str(report)


def test_worth_is_capped_by_the_number_of_distinct_rows():
    rng = np.random.default_rng(0)
    x = rng.permutation(np.repeat(rng.normal(size=300), 20))
    assert fp.thin(x, 100, rng=0).report().worth == 300


@pytest.mark.parametrize(("x", "size"), [([1.0], 1), (np.ones((50, 2)), 5), (np.arange(9), 9)])
def test_nothing_lost_reads_as_no_error(x, size):
    report = fp.thin(x, size).report()
    assert report.mmd == 0
    assert "nan" not in str(report)


@pytest.mark.parametrize("memory", [0, 0.5, 0.99])
def test_a_long_chain_is_valued_from_parts_of_it(monkeypatch, memory):
    monkeypatch.setattr(autocorrelation, "_PART", 2**14)
    noise = np.random.default_rng(0).normal(size=(2**17, 2))
    chain = signal.lfilter([1], [1, -memory], noise, axis=0)
    worth = autocorrelation.effective_size(chain, fp.Linear(), Workers(1))
    assert worth == pytest.approx(2**17 * (1 - memory) / (1 + memory), rel=0.25)


def test_weights_that_span_all_of_float64():
    x = np.random.default_rng(0).uniform(-60, 60, 3000)
    weights = np.exp(690 - x**2 / 2)
    core = fp.thin(x, 20, sample_weight=weights, rng=0)
    assert core.report().mmd == pytest.approx(fp.mmd(x, core.points, x_weights=weights))
