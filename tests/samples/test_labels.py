"""Which labels count as one, and what a stream remembers of its columns."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fewpoints as fp
from fewpoints.samples import codes
from fewpoints.streaming.summary import Summariser

TWINS = "shop 9307", "shop 11569"
X = np.random.default_rng(0).normal(size=1200)
DAYS = pd.Timestamp("2024") + pd.to_timedelta(np.arange(1200) * 7 % 300, "D")


def table(labels):
    return pd.DataFrame({"x": X[: len(labels)], "y": labels})


def kinds_of(core):
    return {column.name: column.kind for column in core.report().columns}


def streamed(frame):
    stream = fp.Stream(10, rng=0)
    for start in range(0, len(frame), 100):
        stream = pickle.loads(pickle.dumps(stream.update(frame[start : start + 100])))
    return stream.coreset()


def on_dask(frame):
    return fp.thin(dd.from_pandas(frame, chunksize=100), 10, rng=0)


@pytest.fixture
def small_buffers(monkeypatch):
    monkeypatch.setattr(Summariser, "enough", 50)


@pytest.mark.usefixtures("small_buffers")
@pytest.mark.parametrize("route", [lambda frame: fp.thin(frame, 10, rng=0), streamed, on_dask])
def test_labels_of_one_hash_are_kept_apart(route):
    assert codes.stable_code(TWINS[0]) == codes.stable_code(TWINS[1])
    core = route(pd.DataFrame({"y": np.where(np.arange(1200) % 10 < 3, *TWINS)}))
    assert core.points["y"].tolist().count(TWINS[0]) == 3


def test_samples_that_each_have_one_of_them_differ():
    first, second, plain = (table([label] * 50) for label in (*TWINS, "other"))
    assert fp.mmd(first, second) == pytest.approx(fp.mmd(first, plain))
    assert fp.two_sample_test(first, second, rng=0).pvalue < 0.01


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.text(max_size=4), unique=True, max_size=30))
def test_codes_differ_however_many_hashes_collide(labels):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(codes, "stable_code", lambda text: 1 - (1 + len(text)) * codes.CODE_STEP)
        found = codes.distinct_codes(labels)
        assert found == codes.distinct_codes(labels[::-1])
    assert len(set(np.float32([*found.values()]))) == len(labels)
    assert all(0 <= code < 1 for code in found.values())


@pytest.mark.parametrize(
    ("label", "variant"),
    [("New York", "New\u00a0York"), ("a b", "a\u202fb"), ("true", "TRUE"), ("=A1", "'=A1")],
)
def test_labels_that_read_alike_are_one(label, variant):
    plain, mixed = [label, label, "other"] * 20, [label, variant, "other"] * 20
    assert fp.mmd(table(plain), table(mixed)) == 0
    assert len({c.name: c for c in fp.thin(table(mixed), 6).report().columns}["y"].shares) == 2
    for convert in list, np.array, pd.Series:
        cores = (fp.thin_supervised(X[:60], convert(y), 2, rng=0) for y in (plain, mixed))
        assert len({tuple(core.indices) for core in cores}) == 1


def test_versions_are_not_dates():
    assert kinds_of(fp.thin(table(["1.2.3", "1.10.4", "2.0.1"] * 9), 3))["y"] == "category"


@pytest.mark.usefixtures("small_buffers")
@pytest.mark.parametrize("route", [streamed, on_dask])
class TestLaterBuffersAreReadLikeTheFirst:
    def test_codes_whose_words_grow_rare(self, route):
        rows = np.arange(1200)
        is_word = np.where(rows < 100, rows % 2, rows % 100 == 7)
        assert kinds_of(route(table(np.where(is_word, "other", rows % 7))))["y"] == "category"

    def test_dates_that_later_could_be_read_two_ways(self, route):
        days = DAYS[:100].append(DAYS[DAYS.day <= 12])
        core = route(table(days.strftime("%d/%m/%Y")))
        assert kinds_of(core)["y"] == "time"
        assert core.indices.tolist() == route(table(days)).indices.tolist()

    def test_dates_that_change_their_form_are_refused(self, route):
        days = [*DAYS[:100].strftime("%d/%m/%Y"), *DAYS[:100].strftime("%m/%d/%Y")]
        with pytest.raises(ValueError, match=r"'y' holds dates, but row 2 .* '01/15/2024'"):
            route(table(days))

    def test_a_column_that_is_long_blank(self, route):
        assert route(table(np.where(np.arange(1200) < 700, np.nan, -X))).columns == ["x", "y"]
        assert route(table(np.full(1200, np.nan))).columns == ["x"]


@pytest.mark.usefixtures("small_buffers")
def test_a_merged_stream_keeps_the_other_ones_categories():
    words, numbers = table(["1", "2", "other"] * 5), table(["1", "2", "3"] * 400)
    stream = fp.Stream(10, rng=0).update(numbers).merge(fp.Stream(10).update(words))
    assert kinds_of(stream.update(numbers).coreset())["y"] == "category"


def test_a_column_that_is_blank_in_one_sample_is_compared():
    blank, filled = table(np.full(60, np.nan)), table(-X[:50])
    assert fp.mmd(blank, filled) > 5 * fp.mmd(blank, filled, columns="x")
    assert fp.mmd(blank, blank[:50]) == fp.mmd(blank, blank[:50], columns="x")
