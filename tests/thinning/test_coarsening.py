"""The cheap first rounds on long inputs."""

from dataclasses import dataclass

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fewpoints as fp
from fewpoints.backends.cells import Tree
from fewpoints.formula import sqrt
from fewpoints.thinning import coarsening
from fewpoints.thinning.coarsening import Counts, coarsened
from fewpoints.thinning.rulers import Rulers
from fewpoints.workers import Workers

SERIAL = Workers(1)


def weights_after(x, kernel, counts=None, *, most=2048, unit=2**30, seed=0, workers=SERIAL):
    counts = np.ones(len(x), np.int64) if counts is None else counts
    rng, start = np.random.default_rng(seed), Counts.of(None, counts)
    result = coarsened(x, kernel, start, unit, most, most / 16, workers, rng)
    assert result.rows is not None, "the input is too short for these rounds"
    return np.bincount(result.rows, result.values, len(x)).astype(np.int64)


@pytest.fixture
def on_short_inputs(monkeypatch):
    monkeypatch.setattr(coarsening, "_LEAST_ROWS", 0)
    monkeypatch.setattr(coarsening, "_ROWS_PER_PROBE", 0)


@settings(max_examples=25)
@given(st.integers(1, 30), st.sampled_from([1, 2, 9, 300]), st.integers(0, 999))
def test_the_total_is_kept_and_no_count_passes_a_multiple_of_the_unit(d, largest, seed):
    rng, unit = np.random.default_rng(seed), 211
    x = rng.standard_t(2, (20_000, d)).round(1)
    counts = rng.integers(0, largest + 1, len(x)) * (rng.random(len(x)) < 0.02) + (x[:, 0] > -1)
    after = weights_after(x, fp.Gaussian(1.0), counts, unit=unit)
    assert after.sum() == counts.sum()
    assert (counts // unit * unit <= after).all()
    assert (after <= -(-counts // unit) * unit).all()
    assert np.count_nonzero(after) < np.count_nonzero(counts) / 4


def test_every_row_keeps_its_expected_count(on_short_inputs):
    rng = np.random.default_rng(0)
    x, counts = rng.lognormal(size=(40, 2)), rng.integers(0, 4, 40)
    runs = [weights_after(x, fp.Gaussian(1.0), counts, most=10, seed=seed) for seed in range(500)]
    assert np.std(runs, axis=0).max() > 2
    assert (np.abs(np.mean(runs, axis=0) - counts) <= 4 * np.std(runs, axis=0) / 500**0.5).all()


def test_every_row_has_a_say():
    """Moving rows that do not survive changes which others do, as it would not in a subsample."""
    x = np.random.default_rng(0).normal(size=(40_000, 3))
    before = weights_after(x, fp.Gaussian(1.0))
    sampled = Counts(None, np.ones(len(x), np.int64), 1)
    unseen = np.setdiff1d(np.flatnonzero(before == 0), [*sampled.sample(256), *sampled.sample(512)])
    x[unseen[:4000], 0] += 1
    after = weights_after(x, fp.Gaussian(1.0))
    assert after @ x[:, 0] / len(x) == pytest.approx(x[:, 0].mean(), abs=0.005)
    assert x[:, 0].mean() > 0.09


SAMPLES = {  # and how many times as many random rows the survivors must be worth
    "normal": (lambda rng, n: rng.normal(size=(n, 2)), 6),
    "sorted": (lambda rng, n: np.sort(rng.normal(size=(n, 1)), axis=0), 100),
    "skewed": (lambda rng, n: rng.lognormal(0, 2, (n, 2)), 5),
    "mostly zero": (lambda rng, n: rng.normal(size=(n, 3)) * (rng.random((n, 3)) < 0.1), 10),
    "alternating": (lambda rng, n: rng.normal(size=(n, 2)) + 50 * (np.arange(n)[:, None] % 2), 10),
    "huge": (lambda rng, n: 1e307 * rng.normal(size=(n, 2)), 6),
    "wide": (lambda rng, n: rng.normal(size=(n, 40)), 1.3),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_quantiles_are_much_better_than_those_of_random_rows(name):
    make, gain = SAMPLES[name]
    x = make(np.random.default_rng(0), 2**16)
    levels = np.quantile(x, [0.03, 0.2, 0.45, 0.6, 0.8, 0.97], axis=0, method="lower")
    below = np.hstack([x <= level for level in levels])
    below = (below - below.mean(axis=0)) / below.std(axis=0)
    kernel = fp.Balanced().fitted_to(x)
    runs = np.array([weights_after(x, kernel, seed=seed) for seed in range(4)])
    n_left = np.count_nonzero(runs[0])
    assert n_left < 2100
    assert np.square(runs @ below / len(x)).mean() * n_left < 1 / gain


def test_columns_that_the_kernel_hardly_reads_do_not_distract():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(2**16, 20)) * [*[0.01] * 19, 1]
    wave = np.cos(3 * x[:, -1])
    runs = np.array([weights_after(x, fp.Gaussian(1.0), seed=seed) for seed in range(4)])
    assert np.square(runs @ wave / len(x) - wave.mean()).mean() * 2048 < wave.var() / 30


def test_threads_and_memory_layout_change_nothing():
    x = np.random.default_rng(0).normal(size=(100_000, 3)).astype(np.float32)
    expected = weights_after(x.astype(float), fp.Gaussian(1.0))
    with Workers(3) as workers:
        got = weights_after(np.asfortranarray(x), fp.Gaussian(1.0), workers=workers)
    np.testing.assert_array_equal(got, expected)


def test_rulers_measure_the_kernel_s_distance_between_quantiles():
    x = np.random.default_rng(0).normal(size=(256, 2)) * [3, 1]
    rulers = Rulers.of(fp.Gaussian(2.0), x, SERIAL)
    kernels = [naive.gaussian(2)(k[:, None], k[:, None]).diagonal(1) for k in rulers.knots]
    marks = np.sqrt(2 - 2 * np.array(kernels)).cumsum(axis=1)
    np.testing.assert_allclose(rulers.marks[:, 1:], marks / marks.max(), rtol=1e-6)
    assert rulers.is_stationary
    assert not Rulers.of(fp.Linear(), x, SERIAL).is_stationary


def test_a_tree_cuts_the_widest_column_first_and_at_its_own_values():
    values = np.random.default_rng(0).random((1000, 2))
    tree = Tree.of(values, values * [1, 100], np.array([4, 7]), depth=3)
    assert tree.columns[1:].tolist() == [7] * 7
    assert np.isin(tree.cuts[1:], values[:, 1]).all()
    in_order = tree.cuts[[4, 2, 5, 1, 6, 3, 7]]
    assert (np.diff(in_order) > 0).all()
    np.testing.assert_allclose(in_order, np.arange(1, 8) / 8, atol=0.15)


def on_a_circle(x, y):
    assert np.allclose(np.linalg.norm(np.vstack([x, y]), axis=1), 1)
    return (1 + x @ y.T) ** 3


@dataclass(frozen=True)
class OutsideACircle(fp.Kernel):
    def formula(self, layout):
        x = layout.features(unchanged)
        return x.dot * sqrt(x.sum(x.left**2) - 0.9) * sqrt(x.sum(x.right**2) - 0.9)


def unchanged(rows):
    return rows


@pytest.mark.parametrize("kernel", [on_a_circle, OutsideACircle()])
def test_a_kernel_need_only_take_rows_that_occur(kernel):
    angles = np.random.default_rng(0).uniform(0, 2 * np.pi, 20_000)
    x = np.column_stack([np.cos(angles), np.sin(angles)])
    core = fp.thin(x, 20, kernel=kernel, effort=0.01, rng=0)
    assert np.abs(core.points.mean(axis=0) - x.mean(axis=0)).max() < 0.03
