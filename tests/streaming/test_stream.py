import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fewpoints as fp
from fewpoints import api

X = np.random.default_rng(0).normal(size=(300_000, 3))


def streamed(x, chunk, size=50, rng=0):
    stream = fp.Stream(size, rng=rng)
    for start in range(0, len(x), chunk):
        stream.update(x[start : start + chunk])
    return stream


@pytest.mark.parametrize(
    "x",
    [X, X[X[:, 0].argsort()], X * np.where(np.arange(len(X)) < 60_000, 1e-6, 1)[:, None]],
    ids=["shuffled", "sorted", "stuck at first"],
)
def test_a_stream_is_about_as_good_as_thinning_in_memory(x):
    cores = [streamed(x, 10_000, rng=seed).coreset() for seed in range(4)]
    wholes, core = [fp.thin(x, 50, rng=seed) for seed in range(4)], cores[0]
    np.testing.assert_array_equal(core.points, x[core.indices])
    assert len(set(core.indices)) == 50
    fine = fp.thin(x, 6000, rng=1).points
    ours, best = (
        sum(fp.mmd(fine, c.points, wholes[0].kernel) for c in cs) for cs in (cores, wholes)
    )
    assert ours < 1.25 * best
    report = core.report()
    assert (report.n_rows, report.exact) == (len(x), False)
    assert report.mmd == pytest.approx(fp.mmd(fine, core.points, core.kernel), rel=0.1)


@settings(max_examples=6)
@given(st.lists(st.integers(0, 60_000), max_size=6), st.booleans())
def test_chunks_looks_and_pickles_change_nothing(cuts, pickles):
    stream = fp.Stream(50, rng=0)
    for chunk in np.split(X[:60_000], sorted(cuts)):
        if stream.update(chunk).n_rows:
            stream.coreset()
        stream = pickle.loads(pickle.dumps(stream)) if pickles else stream
    np.testing.assert_array_equal(
        stream.coreset().indices, streamed(X[:60_000], 10**6).coreset().indices
    )


def test_single_rows_from_a_reused_buffer():
    stream, buffer = fp.Stream(5, rng=0), np.empty((1, 3))
    for count, row in enumerate(X[:5000], start=1):
        buffer[0] = row
        stream.update(buffer)
        if count == 3:
            assert stream.coreset().indices.tolist() == [0, 1, 2]
    np.testing.assert_array_equal(
        stream.coreset().points, streamed(X[:5000], 5000, 5).coreset().points
    )


def test_unequal_streams_merge_in_proportion():
    x = np.vstack([X[:270_000], X[270_000:] + 10, X[:1]])
    merged, other = streamed(x[:270_000], 50_000), streamed(x[270_000:-1], 999)
    core = merged.merge(other).update(x[-1:]).coreset()
    np.testing.assert_array_equal(core.points, x[core.indices])
    assert ((core.points[:, 0] > 5).sum(), other.n_rows) == (5, 30_000)


def test_few_values_still_give_distinct_indices_and_their_shares():
    core = streamed(np.tile([0.0, 0, 0, 1, 5], 40_000), 7000).coreset()
    assert np.unique(core.points, return_counts=True)[1].tolist() == [30, 10, 10]
    assert len(set(core.indices)) == 50


def test_frames_keep_their_identifiers_and_late_categories():
    kind = np.where(np.arange(80_000) < 64_000, "early", "late")
    frame = pd.DataFrame({"row": np.arange(80_000), "x": X[:80_000, 0], "kind": kind})
    core = streamed(frame, 9000).coreset()
    assert core.columns == ["x", "kind"]
    assert core.points["row"].tolist() == core.indices.tolist()
    assert (core.points["kind"] == "late").sum() == 10


@pytest.mark.parametrize(
    ("chunk", "message"),
    [(np.full((9, 3), np.nan), "row 0, column 0"), (X[:9, :2], "2 columns"), (X[0], "1 columns")],
)
def test_a_refused_chunk_leaves_the_stream_as_it_was(chunk, message):
    stream = streamed(X[:1000], 100)
    before = pickle.dumps(stream)
    with pytest.raises(ValueError, match=message):
        stream.update(chunk)
    assert pickle.dumps(stream) == before


def test_misuse_is_named():
    with pytest.raises(ValueError, match="no rows yet"):
        fp.Stream(5).coreset()
    with pytest.raises(ValueError, match="too few"):
        fp.Stream(9).merge(fp.Stream(5))
    with pytest.raises(ValueError, match="2 values and the data has 3"):
        fp.Stream(9, fp.Gaussian([1, 2])).update(X[:1])


def test_a_large_memory_map_is_streamed(tmp_path, monkeypatch):
    np.save(tmp_path / "x.npy", X[:100_000])
    monkeypatch.setattr(api, "fits_comfortably", lambda n_bytes: False)
    core = fp.thin(np.load(tmp_path / "x.npy", mmap_mode="r"), 50, rng=0)
    np.testing.assert_array_equal(core.indices, streamed(X[:100_000], 10**6).coreset().indices)


def test_streams_of_another_kernel_or_other_columns_do_not_merge():
    frame = pd.DataFrame(X[:50], columns=["a", "b", "c"])
    with pytest.raises(ValueError, match="another kernel"):
        fp.Stream(5).update(frame).merge(fp.Stream(5, "laplace").update(frame))
    for own in (fp.Stream(5, columns="a"), fp.Stream(5, columns="a").update(frame)):
        with pytest.raises(ValueError, match="column 'a'"):
            own.merge(fp.Stream(5, columns="b").update(frame))
    fitted = fp.Stream(5, fp.Balanced().fitted_to(X[:50])).update(frame)
    assert fitted.merge(pickle.loads(pickle.dumps(fitted))).n_rows == 100


def test_shards_of_a_numbered_table_merge():
    frame = pd.DataFrame({"row": np.arange(200), "x": X[:200, 0]})
    first, second = (fp.Stream(5, rng=0).update(part) for part in (frame[:100], frame[100:]))
    assert first.merge(second).coreset().columns == ["x"]
