from collections import Counter
from itertools import combinations, permutations

import comparing
import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import fewpoints as fp
from fewpoints.discrepancy import bins, ranking
from fewpoints.workers import Workers


def test_small_samples_get_the_exact_permutation_test():
    z, kernel = np.random.default_rng(0).normal(size=(11, 2)), naive.gaussian(1)
    z[:4] += 1
    errors = [naive.mmd(z[list(c)], np.delete(z, c, 0), kernel) for c in combinations(range(11), 4)]
    result = fp.two_sample_test(z[:4], z[4:], kernel=fp.Gaussian(1))
    assert result.statistic == pytest.approx(errors[0] ** 2, rel=1e-5)
    assert result.pvalue == np.mean(np.array(errors) >= errors[0])


@given(st.integers(1, 5000), st.integers(1, 5000), st.booleans())
def test_bins_hold_every_row_once_and_weigh_it_as_its_sample_does(n_x, n_y, single_rows):
    n_x, n_y = (n_x % 300 + 1, n_y % 300 + 1) if single_rows else (n_x, n_y)
    cut = bins.shuffled(n_x, n_y, single_rows, Workers(1), np.random.default_rng(0))
    rows = np.concatenate(cut.groups, axis=None)
    np.testing.assert_array_equal(np.sort(rows), np.arange(n_x + n_y))
    by_row = np.repeat(cut.weights[0] / cut.lengths, cut.lengths)[np.argsort(rows)]
    np.testing.assert_allclose(by_row, np.repeat([1 / n_x, -1 / n_y], [n_x, n_y]))
    np.testing.assert_allclose(cut.weights.sum(axis=1), 0, atol=1e-12)


@given(st.integers(1, 5000), st.integers(1, 5000), st.floats(1, 400), st.floats(1, 400))
def test_stretches_are_unbroken_and_a_gap_apart(n_x, n_y, time_x, time_y):
    orders, times = [np.arange(n_x), n_x + np.arange(n_y)], [time_x, time_y]
    cut = bins.stretches(orders, times, np.random.default_rng(0))
    assert len(cut.groups[0]) == len(cut.groups[1])
    for group, order, time in zip(cut.groups, orders, times, strict=True):
        assert group.size
        assert np.isin(group, order).all()
        assert (np.diff(group) == 1).all()
        assert (group[1:, 0] - group[:-1, -1] >= time).all()
    np.testing.assert_allclose(cut.weights.sum(axis=1), 0, atol=1e-12)


def test_step_down_against_its_definition():
    evidence = np.random.default_rng(0).exponential(size=(6, 200))
    evidence[:, 0] += [0, 4, 1, 9, 3, 2]
    order, adjusted = ranking.step_down(evidence)
    assert list(order) == sorted(range(6), key=lambda i: -evidence[i, 0])
    each = [np.mean(evidence[order[k:]].max(axis=0) >= evidence[order[k], 0]) for k in range(6)]
    assert list(adjusted) == [max(each[: k + 1]) for k in range(6)]


@given(st.integers(0, 99), st.integers(2, 40))
def test_combining_favours_no_relabelling(seed, count):
    """Whichever comes first, at most k of them get a p-value of k / count or less, ties or not."""
    statistics = np.random.default_rng(seed).poisson([[1], [30]], (2, count)) * 1.0
    turns = (list(np.roll(statistics, -first, axis=1)) for first in range(count))
    pvalues = np.sort([ranking.pvalue(ranking.combined(turn, [0.7, 0.3])) for turn in turns])
    assert (pvalues >= np.arange(1, count + 1) / count - 1e-12).all()


def test_the_statistic_is_close_to_the_squared_mmd_of_all_rows():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(3001, 2)), rng.normal(size=(20_011, 2)) + 0.3
    result = fp.two_sample_test(x, y, rng=0)
    assert result.statistic == pytest.approx(fp.mmd(x, y, result.kernel) ** 2, rel=0.1)
    assert result.pvalue == 0.001


@pytest.mark.parametrize(("n_x", "n_y"), [(700, 701), (13, 5000)])
def test_the_level_holds_on_sorted_samples(n_x, n_y):
    rng = np.random.default_rng(n_x)
    pairs = ([np.sort(rng.exponential(size=n)) for n in (n_x, n_y)] for _ in range(100))
    pvalues = [fp.two_sample_test(x, y, effort=0.2, rng=rng).pvalue for x, y in pairs]
    assert stats.kstest(pvalues, "uniform").pvalue > 0.01


def test_the_level_holds_for_chains_unless_they_are_declared_independent():
    rng = np.random.default_rng(0)
    chains = comparing.ar(rng, 1500, 0.8, [600, 2])
    noticed = [fp.two_sample_test(x, y, effort=0.2, n_jobs=1, rng=rng).pvalue for x, y in chains]
    ignored = [fp.two_sample_test(*xy, autocorrelated=False, rng=rng).pvalue for xy in chains[:30]]
    # From 2.7% to 7.7%: a true level of 10% would pass 1 time in 40.
    least, most = stats.binom.interval(0.995, len(chains), 0.05)
    assert least <= np.less_equal(noticed, 0.05).sum() <= most
    assert np.mean(np.less(ignored, 0.05)) > 0.3


def test_the_default_sees_fine_structure_that_the_median_misses():
    x, y = np.random.default_rng(0).normal(size=(2, 4000))
    default, median = (fp.two_sample_test(x, y.round(), kernel=k, rng=0) for k in (None, "rbf"))
    assert default.pvalue < 0.01 < median.pvalue


def test_identical_constants_do_not_differ():
    assert fp.two_sample_test(np.ones(900), np.ones(50)).pvalue == 1


def test_shuffling_in_piles_makes_every_order_as_likely(monkeypatch):
    monkeypatch.setattr(bins, "_ROWS_PER_TASK", 2)
    rng, workers, rows = np.random.default_rng(0), Workers(1), range(3, 7)
    seen = Counter(tuple(bins.permuted(rows, workers, rng)) for _ in range(1200))
    assert set(seen) == set(permutations(rows))
    assert stats.chisquare(list(seen.values())).pvalue > 0.001


def test_long_samples_give_the_same_result_on_any_threads():
    x, y = np.random.default_rng(0).normal(size=(2, 270_000, 3))
    y[:, 2] = 0.03 * y[:, 1] + (1 - 0.03**2) ** 0.5 * y[:, 2]
    one, three = (fp.two_sample_test(x, y, effort=0.1, n_jobs=n, rng=0) for n in (1, 3))
    assert (one.statistic, one.columns, one.pairs) == (three.statistic, three.columns, three.pairs)
    assert one.pairs[0][:2] == ("1", "2")
