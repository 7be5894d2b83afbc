"""The emulator's pieces, against slow and obvious versions."""

from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime

from fewpoints.estimates import population
from fewpoints.estimates.emulator import Emulator
from fewpoints.estimates.failures import are_clustered
from fewpoints.estimates.relevance import RelevanceKernel, cost, default_position
from fewpoints.estimates.tables import rounded
from fewpoints.estimates.warps import candidate_warps
from fewpoints.workers import Workers

SEEDS = st.integers(0, 2**32)


def emulated(features, values):
    views, weights = np.zeros(features.shape[1], int), np.full(len(values), 1 / len(values))
    return Emulator(features, views, weights, values[:, None], Workers(1)).emulate(values)


def test_the_cost_has_the_gradient_that_it_states():
    rng = np.random.default_rng(0)
    features, views = rng.normal(size=(20, 5)), np.array([0, 0, 1, 2, 3])
    position = 0.3 * rng.normal(size=len(default_position(views)))
    arguments = features, views, np.sin(features[:, 0])
    slow = approx_fprime(position, lambda at: cost(at, *arguments)[0], 1e-6)
    assert cost(position, *arguments)[1] == pytest.approx(slow, abs=2e-3)


def test_left_out_predictions_are_those_of_fits_without_each_run():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(30, 2))
    fit = emulated(features, features[:, 0] + 0.3 * rng.normal(size=30))
    gram = fit.kernel(features, features)
    noise = np.median((fit.latent - gram @ fit.coefficients) / fit.coefficients)
    for run in range(30):
        rest = np.delete(np.arange(30), run)
        own = np.linalg.solve(gram[np.ix_(rest, rest)] + noise * np.eye(29), fit.latent[rest])
        assert fit.left_out[run] == pytest.approx(gram[run, rest] @ own, abs=1e-6)


def test_checks_on_unseen_runs_are_not_fooled_by_tuning_on_noise():
    rng = np.random.default_rng(0)
    fits = [emulated(rng.normal(size=(40, 150)), rng.normal(size=40)) for _ in range(8)]
    hopeful = np.mean([np.std(fit.latent - fit.left_out) for fit in fits])
    assert hopeful < 0.9 < np.mean([fit.miss for fit in fits])


def test_a_skewed_output_is_modelled_by_its_logarithm():
    features = np.random.default_rng(0).normal(size=(60, 3))
    fit = emulated(features, np.exp(2 * features[:, 0] + features[:, 1]))
    assert fit.warp.centre == 0
    assert fit.miss < 0.01


@given(SEEDS, st.sampled_from([1e-9, 1, 1e12]))
def test_each_warp_inverts_and_states_its_stretch(seed, unit):
    values = unit * np.random.default_rng(seed).lognormal(size=20)
    for warp, stretch in zip(*candidate_warps(values), strict=True):
        assert warp.inverse(warp(values)) == pytest.approx(values, rel=1e-8, abs=0)
        slopes = (warp(values * (1 + 1e-6)) - warp(values)) / (1e-6 * values)
        assert stretch == pytest.approx(np.log(slopes).sum(), abs=1e-2)


@given(SEEDS, st.integers(1, 3000))
def test_bands_keep_the_mean_and_the_variance(seed, count):
    rng = np.random.default_rng(seed)
    predictions, shares = rng.standard_t(2, count).round(2), rng.dirichlet(np.ones(count))
    with patch.object(population, "_ROWS_SORTED_AT_ONCE", 700):
        bands = population.Bands.of(predictions, shares, Workers(1))
    assert bands.shares @ bands.centres == pytest.approx(shares @ predictions)
    assert bands.shares @ (bands.centres**2 + bands.sds**2) == pytest.approx(
        shares @ predictions**2
    )
    inside = predictions.clip(bands.centres[0], bands.centres[-1])
    assert bands.spread(predictions, shares) @ bands.centres == pytest.approx(shares @ inside)


@given(SEEDS, st.integers(1, 3000))
def test_the_kernels_sums_are_those_of_its_gram_matrix(seed, count):
    rng, views = np.random.default_rng(seed), np.arange(4)
    kernel = RelevanceKernel.at(rng.normal(size=len(default_position(views))), views)
    centres, rows, coefficients = (rng.normal(size=s) for s in [(50, 4), (count, 4), (2, 50)])
    expected = coefficients @ kernel(centres, rows)
    found = kernel.sums(coefficients, centres, rows)
    np.testing.assert_allclose(found, expected, atol=1e-10 * np.abs(expected).max())


def test_clustered_failures_are_told_from_random_ones():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(100, 8))
    near = -np.linalg.norm(features - features[np.abs(features).sum(axis=1).argmax()], axis=1)
    for score in (features[:, 3], np.abs(features[:, 1]), np.linalg.norm(features, axis=1), near):
        assert are_clustered(features, score > np.sort(score)[-8])
    assert sum(are_clustered(features, rng.permutation(100) < 7) for _ in range(100)) <= 4


@pytest.mark.parametrize(
    ("figures", "shown"),
    [
        ((1.23456, 0.0123, 0.0004, 1.21, 1.259), ["1.235", "0.012", "0.0004", "1.210", "1.259"]),
        ((123456, 1234, 0, 121037, 125875), ["123,500", "1,200", "0", "121,000", "125,900"]),
        ((0.5, 3e-5, 0.012, 0.48, 0.52), ["0.500", "0.00003", "0.012", "0.480", "0.520"]),
        ((2, 0, 0, 2, 2), ["2", "0", "0", "2", "2"]),
    ],
)
def test_figures_are_shown_to_the_second_digit_of_their_error(figures, shown):
    assert rounded(*figures) == shown
