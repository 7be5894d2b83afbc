"""What the two-sample test says about where samples differ, and about the order of their rows."""

import pickle

import numpy as np
import pandas as pd
import pytest
from comparing import ar, by_first, correlated, metropolis, mixed, sentinels, some
from hypothesis import given, settings
from hypothesis import strategies as st

import fewpoints as fp


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def differing(result):
    return [name for name, pvalue in result.columns if pvalue <= 0.05]


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("count", some(0.02, np.nan), "blank in 0.0% of x"),
        ("colour", some(0.02, "pink"), "'pink' in 0.0% of x"),
        ("town", some(0.02, "new"), "'new' in 0.0% of x"),
        ("amount", some(0.02, 1.0), "1 in 0.0% of x"),
        ("amount", lambda _, column: 1.6 * column, "higher in y"),
        ("amount", lambda _, column: column**0.8, "less spread in y"),
    ],
)
def test_a_small_change_is_traced_to_its_column(rng, name, change, words):
    x, y = mixed(rng, 2000), mixed(rng, 2000)
    result = fp.two_sample_test(x, y.assign(**{name: change(rng, y[name])}), rng=0)
    assert result.pvalue < 0.01
    assert differing(result) == [name]
    assert not result.only_together
    assert f"'{name}' (p = {result.columns[0][1]:.3g}): {words}" in str(result)


def test_sentinels_hide_no_shift(rng):
    assert sorted(differing(fp.two_sample_test(*sentinels(rng), rng=0))) == list("0123")


def test_a_shuffled_column_differs_only_together_with_others(rng):
    x = pd.DataFrame(correlated(rng, 1000, 2), columns=["a", "b"]).assign(c=rng.random(1000))
    result = fp.two_sample_test(x, x.assign(a=rng.permutation(x.a)), rng=0)
    assert (result.only_together, differing(result)) == (True, [])
    assert result.pairs == (("a", "b", 0.001),)
    assert "The strongest pair, in y" in [axes.get_title() for axes in result.plot().axes]


def test_a_pair_is_found_among_more_columns_than_are_paired(rng):
    x, y = rng.normal(size=(2, 800, 80))
    x[:, 70] = (x[:, 70] + x[:, 60]) / 2**0.5
    assert fp.two_sample_test(x, y, rng=0).pairs[0][:2] == ("60", "70")


def test_the_kernel_sees_what_no_pair_shows(rng):
    x = rng.normal(size=(1000, 3))
    y = x.copy()  # so that no column differs by chance
    y[:, 2] = np.sign(y[:, 0] * y[:, 1]) * abs(y[:, 2])
    result = fp.two_sample_test(x, y, rng=0)
    assert (result.only_together, result.pairs) == (True, ())


@pytest.mark.parametrize(
    "marks", [np.arange(1000, 3000), pd.date_range("2024-01-01", periods=2000, freq="h")]
)
def test_a_running_column_is_named_and_hides_no_other(rng, marks):
    rows = pd.DataFrame({"when": marks, "a": rng.normal(size=2000), "b": rng.normal(size=2000)})
    x, y = rows[:1000], rows[1000:].assign(b=rows.b[1000:] + 0.3)
    result = fp.two_sample_test(x, y, rng=0)
    assert differing(result) == ["when", "b"]
    assert not result.autocorrelated
    (warning,) = result.warnings
    assert "'when' only dates or numbers the rows" in warning


def test_a_column_that_numbers_the_rows_from_one_is_said_to_be_left_out(rng):
    rows = pd.DataFrame({"order": np.arange(1, 101), "a": rng.normal(size=100)})
    result = fp.two_sample_test(rows[:60], rows[60:], rng=0)
    assert list(dict(result.columns)) == ["a"]
    assert "column 'order' was left out" in result.assumed


def test_ranges_beside_a_repeated_value_are_named_by_it(rng):
    x, y = rng.normal(size=(2, 1000)).clip(max=0)
    (bars,) = fp.two_sample_test(x, y - (y < 0), rng=0).plot().axes[1:]
    *_, below, zero = (label.get_text() for label in bars.get_yticklabels())
    assert (below.endswith(" to under 0"), zero) == (True, "0")


def test_a_gross_difference_brings_no_false_alarms_in_other_columns(rng):
    alarms = 0
    for x, y in rng.normal(size=(100, 2, 400, 4)):
        found = differing(fp.two_sample_test(x, y + np.array([5, 0, 0, 0]), effort=0.2, rng=rng))
        assert found[0] == "0"
        alarms += len(found) > 1
    assert alarms <= 12  # the 99.8th percentile at a level of 5%


@pytest.mark.parametrize("compare", [fp.two_sample_test, fp.mmd])
@pytest.mark.parametrize("length", [20, 30, 40])
def test_a_column_on_one_side_only_is_refused_until_it_is_left_out(rng, compare, length):
    narrow = pd.DataFrame({"a": rng.normal(size=30)})
    wide = pd.DataFrame(rng.normal(size=(length, 2)), columns=["a", "extra"])
    seed = {} if compare is fp.mmd else {"rng": 0}
    for x, y, lacking in [(narrow, wide, "x"), (wide, narrow, "y")]:
        with pytest.raises(ValueError, match=f"{lacking} has no column 'extra'"):
            compare(x, y)
        expected = compare(x[["a"]], y[["a"]], **seed)
        for choice in {"exclude": "extra"}, {"columns": "a"}, {"var_names": "~ex*"}:
            assert compare(x, y, **choice, **seed) == expected
        with pytest.raises(ValueError, match="No column matches 'typo'"):
            compare(x, y, exclude=["extra", "typo"])


def nested(rng):
    size, kind = rng.normal(size=3000), rng.integers(6, size=3000)
    price = kind + size + 0.1 * rng.normal(size=3000)
    rows = {"kind": np.array(list("qwerty"))[kind], "size": size, "price": price}
    return pd.DataFrame(rows).sort_values(["kind", "size"])


SORTED = {
    "flat": lambda rng: np.sort(rng.lognormal(size=3000))[::-1],
    "by a column": lambda rng: by_first(correlated(rng, 3000, 4)),
    "by a column since dropped": lambda rng: by_first(correlated(rng, 3000, 4))[:, 1:],
    "by a class since dropped": lambda rng: (
        rng.normal(size=(3000, 3)) + (np.arange(3000) > 999)[:, None]
    ),
    "by labels": lambda rng: mixed(rng, 3000).sort_values("colour"),
    "with blanks last": lambda rng: mixed(rng, 3000).sort_values("amount"),
    "by two columns": nested,
    "along a winding path": lambda rng: np.sin(np.sort(rng.random(3000))[:, None] * [9, 30]),
}


@pytest.mark.parametrize("draw", SORTED.values(), ids=SORTED)
def test_sorted_rows_are_still_independent(rng, draw):
    x, y = draw(rng), draw(rng)
    result = fp.two_sample_test(x, y, rng=0)
    assert "sorted but independent" in result.assumed
    assert result == fp.two_sample_test(x, y, autocorrelated=False, rng=0)


DEPENDENT = {
    "mild": lambda rng: ar(rng, 3000, 0.2),
    "one slow column": lambda rng: ar(rng, 3000, [0, 0, 0.95, 0]),
    "under noise": lambda rng: ar(rng, 3000, 0.98) + 3 * rng.normal(size=(3000, 1)),
    "in spread alone": lambda rng: np.exp(ar(rng, 3000, 0.95)) * rng.normal(size=(3000, 1)),
    "repeats": lambda rng: metropolis(rng, 1000),
    "walkers in turn": lambda rng: ar(rng, 600, 0.7, [8]).T.ravel(),
    "beside a clock": lambda rng: np.column_stack([np.arange(3000) / 10, ar(rng, 3000, 0.9)]),
    "after one burn-in": lambda rng: (
        ar(rng, 3000, 0.9) + 9 * np.exp(-np.arange(3000) / 30)[:, None]
    ),
    "labels": lambda rng: pd.DataFrame({"state": np.where(ar(rng, 3000, 0.9)[:, 0] > 0, "a", "b")}),
}


@pytest.mark.parametrize("draw", DEPENDENT.values(), ids=DEPENDENT)
def test_serial_dependence_is_noticed(rng, draw):
    result = fp.two_sample_test(draw(rng), draw(rng), rng=0)
    assert (result.autocorrelated, result.too_short) == (True, False)
    assert "serially dependent" in result.assumed


def test_a_chain_is_worth_what_theory_says_and_a_shift_in_it_is_found(rng):
    result = fp.two_sample_test(
        ar(rng, 19_000, [0.9, 0]), rng.normal([0.3, 0], size=(900, 2)), rng=0
    )
    worth = int(result.assumed.split("about ")[1].split()[0].replace(",", ""))
    assert 600 < worth < 1300  # 19,000 (1 - 0.9) / (1 + 0.9) is 1,000
    assert result.assumed.endswith("those of y independent.")
    assert result.columns[0] == ("0", 0.001)


def test_chains_that_have_not_mixed_are_too_short(rng):
    walks = rng.normal(size=(2, 2000, 2))
    walks[..., 1] = walks[..., 1].cumsum(axis=1)
    apart = rng.normal(size=(2, 3, 500, 2)) + [0, 3] * rng.normal(size=(2, 3, 1, 2))
    for x, y in walks, apart:
        result = fp.two_sample_test(x, y, rng=0)
        assert result.too_short
        assert result.pvalue > 0.05
        assert "column 1 moves too slowly" in result.warnings[0]
        assert str(result).startswith("The samples are too short")


def test_short_walks_that_rise_together_by_chance_are_not_taken_as_sorted(rng):
    walks = ar(rng, 130, 0.99, [60, 2])
    assert all(fp.two_sample_test(x, y, n_jobs=1, rng=0).autocorrelated for x, y in walks)


@pytest.mark.parametrize(("n_x", "n_y"), [(3, 3), (3, 4), (1, 18), (1, 19)])
def test_too_short_means_that_nothing_could_be_found(n_x, n_y):
    y = np.random.default_rng(0).permutation(n_y) + 100
    result = fp.two_sample_test(np.arange(n_x), y, kernel=fp.Gaussian(50), autocorrelated=False)
    assert result.too_short == (result.pvalue > 0.05)


CELLS = st.lists(st.sampled_from([np.nan, 0, 0, 1, 2.5, -1e30, 1e9]), min_size=1, max_size=12)


@settings(max_examples=25)
@given(CELLS, CELLS, st.sampled_from([1, 9, 70]), st.sampled_from([None, True]))
def test_any_table_gets_a_coherent_answer(first, second, copies, autocorrelated):
    x, y = (
        pd.DataFrame(
            {"a": np.repeat(cells, copies), "b": list(map(str, cells)) * copies, "c": 1.5}
        ).astype({"b": "category"})
        for cells in (first, second)
    )
    result = fp.two_sample_test(x, y, autocorrelated=autocorrelated, rng=0)
    pvalues = [result.pvalue, *dict(result.columns).values(), 1]
    assert pvalues == sorted(pvalues)
    assert dict(result.columns)["c"] == 1
    assert "nan" not in str(result)
    assert pickle.loads(pickle.dumps(result)) == result
