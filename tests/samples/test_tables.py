import datetime
import decimal
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fewpoints as fp
from fewpoints.samples import Encoder, concatenate, take

LIBRARIES = {
    "pandas": lambda frame: frame,
    "polars": pl.from_pandas,
    "pyarrow": lambda frame: pa.Table.from_pandas(frame, preserve_index=False),
}
USED = ["size", "count", "colour", "grade", "sold", "when"]


@pytest.fixture(params=LIBRARIES)
def convert(request):
    return LIBRARIES[request.param]


def mixed(n=2000, seed=0):
    rng = np.random.default_rng(seed)
    columns = {
        "row": np.arange(n),
        "chain": np.arange(n) % 4,
        "serial": [f"no. {i}" for i in range(n)],
        "size": np.where(rng.random(n) < 0.2, np.nan, rng.normal(50, 1, n)),
        "count": rng.poisson(3, n).astype(np.int32),
        "colour": rng.choice(["red", "green", "blue", None], n, p=[0.5, 0.3, 0.1, 0.1]),
        "grade": pd.Categorical(rng.choice(["1", "2", "10"], n)),
        "sold": rng.random(n) < 0.3,
        "when": pd.Timestamp("2020", tz="Asia/Tokyo")
        + pd.to_timedelta(rng.integers(900, size=n), "D"),
    }
    return pd.DataFrame(columns, index=pd.RangeIndex(n)[::-1])


def test_a_table_comes_back_in_kind_and_every_library_picks_the_same_rows(convert):
    frame = mixed()
    core = fp.thin(convert(frame), 50, rng=0)
    assert core.columns == USED
    assert core.points.equals(convert(frame.iloc[fp.thin(frame, 50, rng=0).indices]))
    assert pickle.loads(pickle.dumps(core)).with_sample(convert(frame)).report() == core.report()


def test_categories_blanks_and_times_are_balanced():
    frame = mixed()
    points = fp.thin(frame, 100, rng=0).points
    for part in (lambda f: f["colour"].fillna(""), lambda f: f["sold"], lambda f: f["size"].isna()):
        assert (part(points).value_counts() - part(frame).value_counts() / 20).abs().max() < 1.5
    assert points["size"].mean() == pytest.approx(frame["size"].mean(), abs=0.03)
    assert abs(points["when"].mean() - frame["when"].mean()) < pd.Timedelta(days=8)


def test_diamonds_keep_every_share_to_a_row_and_a_half(data):
    frame = pd.read_csv(data / "tables/diamonds.csv.gz")
    points = fp.thin(frame, 200, rng=0).points
    for name in ("cut", "color", "clarity"):
        exact = 200 * frame[name].value_counts(normalize=True)
        assert exact.sub(points[name].value_counts(), fill_value=0).abs().max() <= 1.5


def test_numbers_pick_the_same_rows_in_any_container(convert):
    x, names = np.random.default_rng(0).normal(size=(500, 3)), ["a", "b", "lp__"]
    rows = fp.thin(x[:, :2], 20, rng=0).indices
    named = fp.thin(fp.Named(x, names), 20, rng=0)
    assert (named.points.names, named.points.values.tolist()) == (names, x[rows].tolist())
    assert (fp.thin(convert(pd.DataFrame(x, columns=names)), 20, rng=0).indices == rows).all()
    assert (fp.thin(x, 20, exclude=-1, rng=0).points == x[rows]).all()


@pytest.mark.parametrize("series", [pd.Series, pl.Series, lambda v: pa.chunked_array([v])])
def test_a_series_of_labels_comes_back_as_a_series(series):
    core = fp.thin(series(["a"] * 60 + ["b"] * 40), 10, rng=0)
    assert type(core.points) is type(series(["a"]))
    assert np.asarray(core.points).tolist() == ["a"] * 6 + ["b"] * 4


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"columns": "theta"}, ["theta.1", "theta.2"]),
        ({"columns": ["t*", "chain"], "exclude": "theta[2]"}, ["chain", "theta.1", "tau"]),
        ({"exclude": ["theta"]}, ["tau", "w"]),
        ({"columns": [1, -1]}, ["theta.1", "w"]),
        ({"sample_weight": "w"}, ["theta.1", "theta.2", "tau"]),
    ],
)
def test_columns_are_chosen_by_name_variable_pattern_or_position(options, expected):
    values = np.random.default_rng(0).random((50, 5))
    frame = pd.DataFrame(values, columns=["chain", "theta.1", "theta.2", "tau", "w"])
    assert fp.thin(frame, 5, **options).columns == expected


def test_weights_and_scores_may_be_columns_or_a_table_in_another_order():
    x = np.random.default_rng(0).normal(size=(300, 2)) * [1, 3]
    scores, w = -x / [1, 9], np.linspace(1, 2, 300)
    frame = pd.DataFrame(np.c_[x, scores, w], columns=["a", "b", "da", "db", "w"])
    rows = fp.thin(x, 10, scores=scores, sample_weight=w, rng=0).indices
    for given_scores in (["da", "db"], pd.DataFrame({"b": scores[:, 1], "a": scores[:, 0]})):
        options = {"scores": given_scores, "columns": ["a", "b"]}
        assert (fp.thin(frame, 10, sample_weight="w", rng=0, **options).indices == rows).all()
    assert fp.ksd(frame, ["da", "db"], weights="w") == fp.ksd(x, scores, weights=w)


@pytest.mark.parametrize(
    ("column", "options", "error", "message"),
    [
        (["1.5"] * 7 + ["oops", "2"], {}, ValueError, "'x' holds numbers, but row 7 .* 'oops'"),
        ([1.5] * 7 + ["oops", 2], {}, ValueError, "'x' holds numbers, but row 7 .* 'oops'"),
        ([1, np.inf, 2], {}, ValueError, "inf in row 1, column 'x'"),
        ([[1], [2]], {}, TypeError, "'x' holds lists"),
        ([], {}, ValueError, "at least one row"),
        ([1, 2], {"columns": "z"}, ValueError, "No column matches 'z'"),
        ([1, 2], {"columns": 3}, ValueError, "no column 3"),
        ([1, 2], {"exclude": "x"}, ValueError, "no column left"),
        (["a", "b"], {"scores": [1, 2]}, ValueError, "column 'x'"),
    ],
)
def test_bad_tables_are_named(column, options, error, message):
    with pytest.raises(error, match=message):
        fp.thin(pd.DataFrame({"x": column}), 1, **options)


def test_a_lazy_frame_is_refused():
    with pytest.raises(TypeError, match="collect"):
        fp.thin(pl.LazyFrame({"x": [1, 2]}))


@pytest.mark.parametrize(
    ("cells", "dtype", "number"),
    [
        ([3, None], "Int64", 3),
        ([decimal.Decimal("1.5"), None], object, 1.5),
        ([datetime.date(1970, 1, 3), None], object, 2 * 86_400),
        ([pd.Timestamp("1970-01-01 01:00:07+01:00"), None], None, 7),
        ([pd.Timedelta(minutes=2), None], None, 120),
        (["2.5", ""], None, 2.5),
        ([b"2.5", None], object, 2.5),
        ([None, None], object, 0),
    ],
)
def test_a_blank_number_is_filled_and_flagged(convert, cells, dtype, number):
    table = convert(pd.DataFrame({"x": pd.Series(cells, dtype=dtype)}))
    points = Encoder.fit(table).encode(table)
    assert points[:, 0].tolist() == [number, number]
    assert (points[:, 1] != 0).tolist() == [cells[0] is None, True]


cells = st.tuples(st.sampled_from([1.0, 2.0, np.nan]), st.sampled_from(["a", "b", "é", None]))


@given(st.lists(cells, min_size=1, max_size=8), st.sampled_from(list(LIBRARIES)))
def test_later_chunks_are_encoded_alike_exactly_where_they_are_alike(rows, library):
    first = pd.DataFrame({"x": [1.0], "label": ["a"]})
    encoder = pickle.loads(pickle.dumps(Encoder.fit(first, more_to_come=True)))
    later = LIBRARIES[library](pd.DataFrame(rows, columns=["x", "label"])[["label", "x"]])
    points = np.vstack([encoder.encode(first), encoder.encode(later)])
    texts = np.array([str(row) for row in [(1.0, "a"), *rows]])
    assert ((points[:, None] == points).all(axis=2) == (texts[:, None] == texts)).all()


def test_taking_and_concatenating_undo_each_other(convert):
    table = convert(mixed(30))
    assert concatenate([take(table, np.arange(10)), take(table, np.arange(10, 30))]).equals(table)


def test_mmd_matches_columns_by_name_and_agrees_with_the_report(convert):
    frame = mixed(500)
    core = fp.thin(frame, 30, rng=0)
    points = convert(core.points.iloc[:, ::-1].assign(w=core.weights))
    assert fp.mmd(frame, points, y_weights="w") == pytest.approx(core.report().mmd)
    assert fp.mmd(points, frame, core.kernel, exclude="w") == pytest.approx(core.report().mmd)
    with pytest.raises(ValueError, match="y has no column 'w'"):
        fp.mmd(points, frame, core.kernel)
    with pytest.raises(ValueError, match="y has no column 'colour'"):
        fp.mmd(frame, core.points.drop(columns="colour"))


def test_mmd_matches_an_array_to_a_table_by_position():
    x = np.random.default_rng(0).normal(size=(50, 3))
    batch = pa.record_batch(dict(zip("abc", x[:9].T, strict=True)))
    assert fp.mmd(x, batch, exclude="b") == fp.mmd(x[:, ::2], x[:9, ::2])


def test_the_two_sample_test_sees_numbers_categories_and_blanks():
    x, y = mixed(400), mixed(300, seed=1)
    assert fp.two_sample_test(x, y, rng=0).pvalue > 0.05
    for change in (
        {"colour": y["colour"].replace("red", "pink")},
        {"size": y["size"] + 1},
        {"count": y["count"].where(y["sold"])},
    ):
        assert fp.two_sample_test(x, y.assign(**change), rng=0).pvalue < 0.01


@pytest.mark.parametrize(
    "options",
    [
        {"kernel": lambda x, y: np.exp(-abs(x - y.T))},
        {"kernel": "gaussian", "split_kernel": "root", "method": "kt"},
        {"split_kernel": "laplace", "method": "compress++"},
    ],
)
def test_other_kernels_read_the_numbers_and_categories_stay_balanced(options):
    frame = mixed(256)[["count", "sold"]]
    assert (
        abs(fp.thin(frame, 16, rng=0, **options).points["sold"].sum() - frame["sold"].sum() / 16)
        < 1
    )


@pytest.mark.parametrize("target", ["count", "grade"])
def test_targets_come_back_in_their_own_type(convert, target):
    frame = mixed(400)
    table, features = convert(frame), convert(frame.drop(columns=target))
    by_name = fp.thin_supervised(table, target, 20, rng=0)
    apart = fp.thin_supervised(features, table[target], 20, rng=0)
    assert target not in by_name.columns
    assert by_name.targets.equals(by_name.points[target])
    assert apart.targets.equals(by_name.targets)


def test_arrays_and_arrow_tables_import_no_more_than_they_need():
    script = """
import io, sys, fewpoints as fp
fp.thin([1, 2, 3], 2).report()
assert not {"narwhals", "pyarrow", "matplotlib", "xarray"} & set(sys.modules)
import pyarrow.csv
table = pyarrow.csv.read_csv(io.BytesIO(b"a,b,c,d\\n1.5,x,true,2020-01-01 10:00:00\\n,y,,\\n"))
fp.thin(table, 1).report()
assert "pandas" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_an_accent_is_one_label_however_it_is_composed():
    composed, decomposed = (pd.DataFrame({"drink": [x, "tea"] * 9}) for x in ("café", "cafe\u0301"))
    assert fp.mmd(composed, decomposed) == pytest.approx(0)
