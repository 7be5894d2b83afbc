"""Weights as logarithms, and weights that a table shows, on every route."""

import pickle

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fewpoints as fp


def tilted(n=2000, offset=-800.0):
    """Draws of N(0, 3^2), with log weights toward N(1, 1)."""
    x = 3 * np.random.default_rng(0).normal(size=n)
    return x, offset - (x - 1) ** 2 / 2 + x**2 / 18


def assert_on_target(x):
    assert abs(np.mean(x) - 1) < 0.1
    assert abs(np.std(x) - 1) < 0.1


@pytest.mark.parametrize("offset", [-800.0, 0.0, 5000.0])
def test_log_weights_choose_as_their_exponentials_do(offset):
    x, logs = tilted(offset=offset)
    logs[::3] = -np.inf
    core = fp.thin(x, 50, log_weight=logs, rng=0)
    plain = fp.thin(x, 50, sample_weight=np.exp(logs - logs.max()), rng=0)
    assert np.array_equal(core.indices, plain.indices)
    assert (core.indices % 3).all()
    assert_on_target(core.points)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"log_weight": [0, np.nan, 0]}, "log_weight is nan in row 1"),
        ({"log_weight": [0, 0, np.inf]}, "log_weight is inf in row 2"),
        ({"log_weight": np.ma.array([0, 0, 0], mask=[1, 0, 0])}, "row 0"),
        ({"log_weight": [0, 0]}, "one for each of 3 rows"),
        ({"log_weight": [-np.inf] * 3}, "at least one weight"),
        ({"log_weight": [0, 0, 0], "sample_weight": [1, 1, 1]}, "not both"),
        ({"log_weight": [0, 1, 0], "method": "kt"}, "takes no sample_weight"),
    ],
)
def test_bad_log_weights_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fp.thin([1.0, 2.0, 3.0], 2, **options)


@pytest.mark.parametrize(
    "form",
    [
        lambda columns: pd.DataFrame(columns, index=np.arange(2000)[::-1]),
        pl.DataFrame,
        pa.table,
        lambda columns: fp.Named(np.column_stack([*columns.values()]), list(columns)),
    ],
)
def test_a_table_that_shows_weights_is_thinned_by_them_and_they_are_spent(form):
    x, logs = tilted()
    table = form({"x": x, ".log_weight": logs})
    core = fp.thin(table, 50, rng=0)
    assert core.columns == ["x"]
    assert_on_target(x[core.indices])
    assert "Weighted by column '.log_weight'." in core.report().summary()
    points = core.points
    spent = points.values[:, 1] if isinstance(points, fp.Named) else points[".log_weight"]
    assert np.allclose(np.exp(np.asarray(spent)), core.weights)
    assert pickle.loads(pickle.dumps(core)).with_sample(table).report() == core.report()


def test_shown_weights_can_be_ignored_but_not_by_accident():
    x, logs = tilted()
    frame = pd.DataFrame({"x": x, ".log_weight": logs})
    for options in ({"exclude": ".log_weight"}, {"columns": "x"}):
        assert_on_target(fp.thin(frame, 50, rng=0, **options).points["x"])
    with pytest.raises(ValueError, match=r"weighted by column '\.log_weight'"):
        fp.thin(frame, 50, method="kt")
    core = fp.thin(frame, 50, sample_weight=False, rng=0)
    assert np.array_equal(core.indices, fp.thin(x, 50, rng=0).indices)
    assert pickle.loads(pickle.dumps(core)).with_sample(frame).report() == core.report()


def test_a_saved_coreset_asks_for_its_log_weights(tmp_path):
    x, logs = tilted()
    core = fp.thin(x, 20, log_weight=logs, rng=0)
    core.save(path := tmp_path / "core.fewpoints")
    with pytest.raises(ValueError, match="chosen with log_weight"):
        fp.load(path, x)
    assert fp.load(path, x, log_weight=logs).report() == core.report()


def sorted_by_weight(n):
    """So each chunk has its own scale, and the first has no weight at all."""
    x, logs = tilted(n)
    order = np.argsort(logs)
    frame = pd.DataFrame({"x": x[order], ".log_weight": logs[order]})
    frame.loc[: n // 10, ".log_weight"] = -np.inf
    return frame


@pytest.mark.parametrize("given", ["shown", "name", "logs", "plain"])
def test_a_stream_keeps_all_chunks_on_one_scale(given, tmp_path):
    frame, stream = sorted_by_weight(60_000), fp.Stream(50, rng=0)
    for start in range(0, len(frame), 5000):
        chunk = frame[start : start + 5000]
        x, logs = chunk.to_numpy().T
        if given == "shown":
            stream.update(chunk)
        elif given == "name":
            stream.update(chunk.rename(columns={".log_weight": "w"}), log_weight="w")
        elif given == "logs":
            stream.update(x, log_weight=logs)
        else:
            stream.update(x, sample_weight=np.exp(logs + 800))
        if start == 30_000:
            stream.save(tmp_path / "stream")
            stream = fp.load(tmp_path / "stream")
    core = stream.coreset()
    assert len(core.columns) == 1
    assert_on_target(frame["x"][core.indices])
    assert bool(core.report().notes) == (given == "shown")


def test_streams_merge_on_one_scale_and_only_if_both_are_weighted():
    frame = sorted_by_weight(2000)
    light, heavy = (fp.Stream(50, rng=0).update(part) for part in (frame[:1200], frame[1200:]))
    assert_on_target(light.merge(heavy).coreset().points["x"])
    with pytest.raises(ValueError, match="The other stream has no weights"):
        light.merge(fp.Stream(50).update(frame, sample_weight=False))
    with pytest.raises(ValueError, match="This chunk has no weights"):
        fp.Stream(5).update(np.ones(3), sample_weight=[1, 2, 3]).update(np.ones(3))


def test_dask_partitions_are_on_one_scale():
    frame = sorted_by_weight(30_000)
    lazy = dd.from_pandas(frame, npartitions=12)
    core = fp.thin(lazy, 50, rng=0)
    assert_on_target(core.points["x"])
    given = fp.thin(lazy[["x"]], 50, log_weight=lazy[".log_weight"], rng=0)
    assert np.array_equal(given.indices, core.indices)
    assert fp.thin(lazy, 50, sample_weight=False, rng=0).points["x"].std() > 2.8
