from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from scipy.spatial.distance import cdist

import fewpoints as fp
from fewpoints.backends.pairs import near_pairs
from fewpoints.splits import dividing
from fewpoints.splits.quotas import deal, quotas

SIZES = st.lists(st.integers(1, 9), min_size=1, max_size=6)


def normal(n_rows, width=3):
    return np.random.default_rng(0).normal(size=(n_rows, width))


def fractions(sizes):
    return [Fraction(size, sum(sizes)) for size in sizes]


def assert_chances(assign, shares, runs):
    """Exact binomial tests for every row and part, of which one fails by chance once in 1,000."""
    parts = np.array([assign(seed) for seed in range(runs)])
    counts = (parts[:, :, None] == np.arange(len(shares))).sum(axis=0)
    shares = np.array(shares, float)
    tails = np.minimum(
        stats.binom.cdf(counts, runs, shares), stats.binom.sf(counts - 1, runs, shares)
    )
    assert 2 * tails.min() * counts.size > 1e-3


def imbalance(values, parts, weights=None):
    """The largest error in a part's mean of a column, in standard deviations."""
    weights = np.ones(len(parts)) if weights is None else weights
    means = [np.average(values[parts == p], 0, weights[parts == p]) for p in np.unique(parts)]
    return np.abs((means - np.average(values, 0, weights)) / values.std(axis=0)).max()


def gain(measure, parts):
    """How many times smaller a measure is than with the same parts shuffled."""
    rng = np.random.default_rng(0)
    return np.mean([measure(rng.permutation(parts)) for _ in range(10)]) / measure(parts)


@given(st.lists(st.integers(1, 40), min_size=1, max_size=8), SIZES, st.integers(0, 99))
def test_sizes_and_classes_are_their_due_rounded_up_or_down(class_sizes, sizes, seed):
    class_sizes = [class_sizes[0] + sum(sizes), *class_sizes[1:]]
    classes = np.random.default_rng(seed).permutation(
        np.repeat(range(len(class_sizes)), class_sizes)
    )
    parts = fp.partition(normal(len(classes)), sizes, stratify=classes, rng=seed)
    for rows in [parts, *(parts[classes == c] for c in range(len(class_sizes)))]:
        counts = np.bincount(rows, minlength=len(sizes))
        assert np.abs(counts * sum(sizes) - len(rows) * np.array(sizes)).max() < sum(sizes)


def test_quotas_are_right_on_average():
    sizes, shares, rng = [1, 2, 7, 3], fractions([5, 1, 3, 2]), np.random.default_rng(0)
    mean = np.mean([quotas(sizes, shares, rng) for _ in range(4000)], axis=0)
    assert mean == pytest.approx(np.outer(sizes, shares).astype(float), abs=4 * 0.5 / 4000**0.5)


def test_dealing_gives_every_row_its_chances():
    classes, shares = np.array([0, 1, 0, 0, 2, 1, 0, 0, 1]), fractions([4, 1, 2])
    assert_chances(lambda seed: deal(classes, shares, np.random.default_rng(seed)), shares, 2000)


SKEWED = np.exp(2 * normal(11, 2))
UNEVEN_GROUPS = np.array([0, 0, 0, 0, 1, 1, 2, 3, 4, 5, 6])


@pytest.mark.parametrize(
    ("sample", "shares", "options"),
    [
        (np.ones((7, 2)), [1, 1], {}),
        (np.ones((7, 2)), [5, 2, 1.5], {}),
        (SKEWED, [4, 1], {}),
        (SKEWED[[0, 0, 0, 0, 0, 1, 2, 2, 3]], [5, 3, 2], {"stratify": [*"aabbbaacb"]}),
        (SKEWED, [2, 1], {"sample_weight": np.arange(11) ** 2}),
        (SKEWED, [1, 1, 1], {"groups": UNEVEN_GROUPS}),
        (SKEWED, [3, 1], {"groups": UNEVEN_GROUPS, "stratify": np.arange(11) % 2}),
    ],
    ids=["copies", "copies in three", "outliers", "classes", "weights", "groups", "uneven groups"],
)
def test_each_rows_chance_of_a_part_is_its_share(sample, shares, options):
    def assign(seed):
        return fp.partition(sample, shares, rng=seed, n_jobs=1, **options)

    assert_chances(assign, np.divide(shares, sum(shares)), 250)


def test_chances_classes_and_seeds_hold_across_chunks(monkeypatch):
    monkeypatch.setattr(dividing, "_MOST_ROWS", 6)
    sample, classes = np.sort(normal(17, 1), axis=0), np.arange(17) // 7

    def assign(seed, n_jobs=1):
        parts = fp.partition(sample, [0.7, 0.3], stratify=classes, rng=seed, n_jobs=n_jobs)
        assert np.abs(np.bincount(classes, parts) - 0.3 * np.bincount(classes)).max() < 1
        return parts

    assert_chances(assign, [0.7, 0.3], 150)
    assert np.array_equal(assign(0), assign(0, n_jobs=3))


def test_an_assignment_is_unlike_the_next():
    first, second = (fp.partition(normal(2000), rng=seed) for seed in range(2))
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.3


@pytest.mark.parametrize("parts", [2, 5, [0.7, 0.2, 0.1]])
def test_parts_resemble_the_whole_also_in_what_they_were_not_fitted_to(parts):
    x = normal(1501, 4)
    sample = np.column_stack([np.exp(x[:, 0]), 1e6 * x[:, 1] + 1e9, x[:, 2] > 1, x[:, 3]])
    shown = x[:, [0, 1, 3]]  # the sample holds little of the other
    split, distances = fp.partition(sample, parts, rng=0), cdist(shown, shown)
    outputs = np.tanh(shown @ normal(3, 8) + x[:, :1] * x[:, 3:] / 2)

    def energy(split):
        weights = (split == 1) / (split == 1).sum() - 1 / len(split)
        return -weights @ distances @ weights

    assert gain(lambda split: imbalance(sample, split), split) > 8
    assert gain(lambda split: imbalance(outputs, split), split) > 3
    assert gain(energy, split) > 2


def test_a_code_for_missing_does_not_hide_the_other_values():
    x = normal(2000, 2)
    coded = np.where(np.arange(2000)[:, None] % 7 == [0, 1], -9999, x)
    valid = np.where(coded == -9999, 0, x)
    assert gain(lambda parts: imbalance(valid, parts), fp.partition(coded, 4, rng=0)) > 3


@pytest.mark.parametrize("kind", [pd.DataFrame, pl.DataFrame, pa.table])
def test_tables_have_their_categories_and_blanks_balanced(kind):
    rng = np.random.default_rng(0)
    towns, shops = (
        rng.choice([*"abcd"], 1200, p=[0.6, 0.3, 0.08, 0.02]),
        rng.integers(40, size=1200),
    )
    income = np.where(rng.random(1200) < 0.1, np.nan, rng.lognormal(size=1200))
    table = kind({"town": towns, "shop": [f"s{shop}" for shop in shops], "income": income})
    parts = fp.partition(table, 3, rng=0)
    flags = np.column_stack([towns[:, None] == [*"abcd"], np.isnan(income)])
    assert gain(lambda parts: imbalance(flags, parts), parts) > 4
    assert gain(lambda parts: imbalance(shops[:, None] == np.arange(40), parts), parts) > 1.5
    exact = pd.crosstab(towns, fp.partition(table, 3, stratify="town", rng=0))
    assert np.ptp(exact.to_numpy(), axis=1).max() <= 1


def test_columns_are_chosen_and_chains_laid_end_to_end():
    draws = normal(200).reshape(4, 50, 3)
    expected = fp.partition(draws.reshape(200, 3)[:, :2], 3, rng=0)
    named = {name: draws[..., place] for place, name in enumerate("abc")}
    dataset = xr.Dataset({name: (("chain", "draw"), values) for name, values in named.items()})
    tree = xr.DataTree.from_dict({"prior": dataset})
    assert np.array_equal(fp.partition(draws, 3, columns=[0, 1], rng=0), expected)
    assert np.array_equal(fp.partition(named, 3, exclude="c", rng=0), expected)
    assert np.array_equal(fp.partition(tree, 3, group="prior", var_names="~c", rng=0), expected)
    by_chain = fp.partition(draws, 2, groups=np.arange(200).reshape(4, 50) // 50, rng=0)
    assert sorted(by_chain.reshape(4, 50).sum(axis=1)) == [0, 0, 50, 50]


def test_weighted_parts_resemble_the_weighted_whole():
    x = normal(2000)
    weights = np.exp(x[:, 0]) * (np.arange(2000) > 50)
    parts = fp.partition(x, 4, sample_weight=weights, rng=0)
    assert np.bincount(parts).tolist() == [500] * 4
    assert gain(lambda parts: imbalance(x, parts, weights), parts) > 5
    assert gain(lambda parts: np.ptp(np.bincount(parts, weights)), parts) > 5


def test_a_samplers_own_weights_are_used():
    getdist = pytest.importorskip("getdist")
    x = normal(300)
    weights = np.exp(x[:, 0])
    samples = getdist.MCSamples(samples=x, weights=weights, names=[*"abc"])
    assert np.array_equal(
        fp.partition(samples, rng=0), fp.partition(x, sample_weight=weights, rng=0)
    )
    assert np.array_equal(fp.partition(samples, sample_weight=False, rng=0), fp.partition(x, rng=0))


@pytest.mark.parametrize("shares", [[0.25] * 4, [0.75, 0.25]])
def test_groups_stay_whole_and_are_balanced(shares):
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(400), rng.geometric(0.15, 400)))
    x = normal(400)[groups] + rng.normal(size=(len(groups), 3)) / 2
    classes = rng.random(len(groups)) < rng.beta(0.5, 2, 400)[groups]
    table = pd.DataFrame(x).assign(patient=groups, ill=classes)
    parts = fp.partition(table, shares, groups="patient", stratify="ill", rng=0)
    assert (table.assign(part=parts).groupby("patient")["part"].nunique() == 1).all()
    assert np.bincount(parts) == pytest.approx(np.multiply(shares, len(groups)), abs=15)
    values, of_group = np.column_stack([x, classes]), pd.Series(parts).groupby(groups).first()
    assert gain(lambda own: imbalance(values, own[groups]), of_group.to_numpy()) > 3


def test_one_large_group_gets_a_part_to_itself():
    groups = np.maximum(np.arange(600) - 199, 0)
    assert np.bincount(fp.partition(normal(600), 3, groups=groups, rng=0)).tolist() == [200] * 3


@pytest.mark.parametrize(
    "parts", [1, 12, [0.33, 0.33, 0.33], [1 - 0.75, 0.75], np.array([9, 2, 1])]
)
def test_ways_to_give_the_parts(parts):
    shares = np.ones(parts) if isinstance(parts, int) else np.array(parts)
    sizes = np.bincount(fp.partition(normal(12), parts, rng=0))
    assert sizes == pytest.approx(12 * shares / shares.sum())


@given(st.lists(st.integers(1, 30), min_size=1, max_size=4), st.integers(1, 40))
def test_pairs_use_every_row_once_and_stay_in_their_class(halves, window):
    classes = np.repeat(np.arange(len(halves)), 2 * np.array(halves))
    pairs = near_pairs(normal(len(classes)), classes, window)
    assert sorted(pairs.flat) == list(range(len(classes)))
    assert np.array_equal(*classes[pairs].T)


def test_twins_find_each_other():
    twins = np.random.default_rng(0).permutation(100) // 2
    assert np.array_equal(*twins[near_pairs(normal(50)[twins], np.zeros(100, int), 50)].T)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"parts": 0.2}, r"shares such as \[0.8, 0.2\]"),
        ({"parts": 0}, "at least 1"),
        ({"parts": 10**12}, "10 rows cannot fill"),
        ({"parts": [0.7, 0.2]}, "sum to 0.9"),
        ({"parts": [1, 0]}, "positive"),
        ({"parts": [0.95, 0.05]}, "0.05 of 10 rows is less than one"),
        ({"parts": 3, "groups": np.arange(10) % 2}, "of 2 groups is less than one"),
        ({"groups": [1, 2]}, "a label for each of 10 rows"),
        ({"groups": ["a", None] * 5}, "group of row 1 .* is blank"),
        ({"groups": [1, 2, np.nan, 3, 4] * 2}, "group of row 2 .* is blank"),
        ({"group": "a"}, "to keep rows together, use groups"),
        ({"stratify": "d"}, "No column matches 'd'"),
        ({"stratify": pd.Series(range(10))[::-1]}, "in another order"),
        ({"sample_weight": np.zeros(10)}, "zero in every row"),
        ({"effort": 0}, "positive"),
    ],
)
def test_refusals_name_the_cause(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fp.partition(pd.DataFrame(normal(10), columns=[*"abc"]), **options)


def test_dask_is_refused():
    array = pytest.importorskip("dask.array")
    with pytest.raises(ValueError, match="all rows in memory"):
        fp.partition(array.ones((10, 2)))
