import pickle

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

import fewpoints as fp


def sales(n, seed):
    """Each column but the last moves the target by about 1, and the noise is 0.1."""
    rng = np.random.default_rng(seed)
    area, region = rng.lognormal(size=n), rng.choice(["north", "south", "isles", None], n)
    sold = pd.Timestamp("2024") + pd.to_timedelta(rng.integers(700, size=n), "D")
    is_blank, is_new = rng.random((2, n)) < 0.3
    y = np.where(is_blank, 2, np.tanh(np.log(area))) + 2 * (region == "isles") + is_new
    y = y - 2 * pd.isna(region) + 2 * (sold.day_of_week >= 5) + 0.1 * rng.normal(size=n)
    x = {"area": np.where(is_blank, np.nan, area), "region": region, "sold": sold, "new": is_new}
    return pd.DataFrame(x | {"note": [f"note {seed} {i}" for i in range(n)]}), y


X, Y = sales(1500, 0)
FRESH, TRUTH = sales(400, 1)


@pytest.fixture(scope="module")
def model():
    return fp.ThinnedKernelRidge(100, random_state=0).fit(X, Y)


def test_text_blanks_and_dates_all_count_and_an_identifier_does_not(model):
    assert np.mean((model.predict(FRESH) - TRUTH) ** 2) < 2 * 0.1**2
    assert model.feature_importances_[4] < 0.002 < 0.03 < model.feature_importances_[:4].min()


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda x: x.astype({"region": "category", "area": "Float64", "new": "boolean"}),
        lambda x: x.assign(sold=x.sold.dt.strftime("%Y-%m-%d"), area=x.area.map(repr)),
    ],
)
def test_another_form_of_the_table_gets_the_same_answers(model, convert):
    for rows in (FRESH, FRESH[:1]):
        np.testing.assert_allclose(model.predict(convert(rows)), model.predict(rows))


def test_an_unseen_label_is_about_the_average_one(model):
    unseen = model.predict(FRESH.assign(region="mars")).mean()
    assert unseen == pytest.approx(TRUTH.mean(), abs=0.4)  # the labels' own means span 4


def test_a_model_holds_no_label_that_occurs_once(model):
    assert b"isles" in pickle.dumps(model)
    assert b"note 0" not in pickle.dumps(model)
    alone = fp.ThinnedKernelRidge(random_state=0).fit(X[["note"]][:50], Y[:50])
    np.testing.assert_allclose(alone.predict(FRESH[["note"]]), Y[:50].mean())


def test_a_first_blank_takes_the_median():
    x = np.random.default_rng(0).normal(5, 1, size=(101, 2))
    for kernel in (None, fp.Gaussian(1)):
        fitted = fp.ThinnedKernelRidge(kernel=kernel, random_state=0).fit(x, x[:, 0])
        np.testing.assert_array_equal(*fitted.predict([[np.nan, 5], [np.median(x[:, 0]), 5]]))


def test_many_labels_are_told_apart():
    rng = np.random.default_rng(0)
    codes, levels = rng.integers(300, size=4000), rng.normal(size=300)
    x, y = (
        np.char.add("shop ", codes.astype(str))[:, None],
        levels[codes] + rng.normal(0, 0.3, 4000),
    )
    fitted = fp.ThinnedKernelRidge(64, random_state=0).fit(x[:3000], y[:3000])
    assert fitted.score(x[3000:], y[3000:]) > 0.85  # of a possible 0.92


def test_a_given_kernel_reads_numbers_as_they_are_and_labels_as_indicators():
    x = pd.DataFrame({"size": [1, np.nan, 7, 3], "ok": [True, False] * 2, "kind": list("abab")})
    fitted = fp.ThinnedNadarayaWatson(kernel=fp.Gaussian(1)).fit(x, np.arange(4))
    expected = [[1, 1, 0, 1, 0], [3, 0, 1, 0, 1], [7, 1, 0, 1, 0], [3, 0, 0, 0, 1]]
    np.testing.assert_array_equal(fitted.embed(x), expected)


@pytest.mark.parametrize(
    ("rows", "error", "message"),
    [
        (FRESH.assign(area=np.inf), ValueError, "infinity"),
        (FRESH.assign(area="large"), ValueError, "'area' holds numbers, but row 0"),
        (FRESH.drop(columns="region"), ValueError, "missing:\n- region"),
        (FRESH.iloc[:, ::-1], ValueError, "same order"),
        (sparse.eye(5, format="csr"), TypeError, "Sparse data was passed"),
    ],
)
def test_bad_rows_are_named(model, rows, error, message):
    with pytest.raises(error, match=message):
        model.predict(rows)


def test_a_saved_model_reads_tables_as_before(model, tmp_path):
    model.save(tmp_path / "model.fewpoints")
    opened = fp.load(tmp_path / "model.fewpoints")
    np.testing.assert_array_equal(*(m.predict(FRESH, return_std=True) for m in (opened, model)))


def test_a_dask_frame_larger_than_its_summary():
    x, y = sales(80_000, 2)
    x, y[77] = x.drop(columns="note"), -50
    fitted = fp.ThinnedKernelRidge(64, random_state=0).fit(dd.from_pandas(x, npartitions=2), y)
    assert fitted._range.ravel().tolist() == [-50, y.max()]
    fresh = FRESH.drop(columns="note")
    lazy = fitted.predict(dd.from_pandas(fresh, npartitions=3), return_std=True)
    np.testing.assert_allclose(da.compute(*lazy), fitted.predict(fresh, return_std=True))
    assert np.mean((fitted.predict(fresh) - TRUTH) ** 2) < 3 * 0.1**2


def test_a_dask_array_with_blanks():
    x = np.column_stack([X.area, X.new])
    lazy, labels = da.from_array(x, ((700, 0, 800), 2)), X.area.isna().to_numpy()
    fitted = fp.ThinnedNadarayaWatsonClassifier(32, random_state=0).fit(lazy, labels)
    np.testing.assert_array_equal(fitted.predict(lazy).compute(), labels)
