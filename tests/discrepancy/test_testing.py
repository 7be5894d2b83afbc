from itertools import combinations

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats

import fewpoints as fp
from fewpoints.discrepancy import bins


def test_small_samples_get_the_exact_permutation_test():
    z, kernel = np.random.default_rng(0).normal(size=(11, 2)), naive.gaussian(1)
    z[:4] += 1
    errors = [naive.mmd(z[list(c)], np.delete(z, c, 0), kernel) for c in combinations(range(11), 4)]
    result = fp.two_sample_test(z[:4], z[4:], kernel=fp.Gaussian(1))
    assert result.statistic == pytest.approx(errors[0] ** 2, rel=1e-5)
    assert result.pvalue == np.mean(np.array(errors) >= errors[0])


@given(st.integers(1, 5000), st.integers(1, 5000), st.booleans())
def test_bins_hold_every_row_once(n_x, n_y, single_rows):
    cut = bins.cut(np.arange(n_x), n_x + np.arange(n_y), single_rows)
    parts = cut.equal[: cut.n_from_x], cut.rest_of_x, cut.equal[cut.n_from_x :], cut.rest_of_y
    np.testing.assert_array_equal(np.concatenate(parts, axis=None), np.arange(n_x + n_y))


def test_the_statistic_is_close_to_the_squared_mmd_of_all_rows():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(3001, 2)), rng.normal(size=(20_011, 2)) + 0.3
    result = fp.two_sample_test(x, y, rng=0)
    assert result.statistic == pytest.approx(fp.mmd(x, y, result.kernel) ** 2, rel=0.1)
    assert result.pvalue == 0.001


@pytest.mark.parametrize(("n_x", "n_y"), [(700, 701), (13, 5000)])
def test_the_level_holds_on_sorted_samples(n_x, n_y):
    rng = np.random.default_rng(n_x)
    pairs = ([np.sort(rng.exponential(size=n)) for n in (n_x, n_y)] for _ in range(150))
    pvalues = [fp.two_sample_test(x, y, effort=0.2, rng=rng).pvalue for x, y in pairs]
    assert stats.kstest(pvalues, "uniform").pvalue > 0.01


def test_the_level_holds_for_chains_only_when_they_are_declared():
    rng = np.random.default_rng(0)
    chains = signal.lfilter([1], [1, -0.8], rng.normal(size=(600, 2, 2, 1000, 1)), axis=3)
    declared = [fp.two_sample_test(x, y, effort=0.2, rng=rng).pvalue for x, y in chains]
    ignored = [fp.two_sample_test(*xy, autocorrelated=False, rng=rng).pvalue for xy in chains[:30]]
    # From 2.7% to 7.7%: a true level of 10% would pass 1 time in 40.
    least, most = stats.binom.interval(0.995, len(chains), 0.05)
    assert least <= np.less_equal(declared, 0.05).sum() <= most
    assert np.mean(np.less(ignored, 0.05)) > 0.3


def test_several_bandwidths_see_fine_structure_that_the_median_misses():
    x, y = np.random.default_rng(0).normal(size=(2, 4000))
    default, median = (fp.two_sample_test(x, y.round(), kernel=k, rng=0) for k in (None, "rbf"))
    assert default.pvalue < 0.01 < median.pvalue


def test_identical_constants_do_not_differ():
    assert fp.two_sample_test(np.ones(900), np.ones(50)).pvalue == 1
