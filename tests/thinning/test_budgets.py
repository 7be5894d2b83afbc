"""Ordering a coreset, and choosing rows around kept ones."""

import gzip
import pickle
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fewpoints as fp
from fewpoints.thinning import goal, ordering

RNG = np.random.default_rng(0)
X = RNG.normal(size=(1500, 4))
SKEWED = np.exp(X.cumsum(axis=1) / 2)
FRAME = pd.DataFrame(
    {"a": np.where(X[:, 0] > 1, np.nan, X[:, 1]), "b": X[:, 2], "c": RNG.choice([*"xyz"], 1500)}
)
CLASSES = np.digitize(X[:, 0], [-2, 0.5])
ROUTES = {
    "plain": lambda size, **more: fp.thin(X, size, **more),
    "table": lambda size, **more: fp.thin(FRAME, size, **more),
    "weighted": lambda size, **more: fp.thin(X, size, sample_weight=SKEWED[:, 3] ** 2, **more),
    "simplex": lambda size, **more: fp.thin(X, size, weights="simplex", **more),
    "signed": lambda size, **more: fp.thin(X, size, weights="signed", **more),
    "scores": lambda size, **more: fp.thin(X, size, scores=-X, **more),
    "burn-in": lambda size, **more: fp.thin(X.reshape(3, -1, 4), size, burn_in=0.3, **more),
    "target": lambda size, **more: fp.thin(X, size, target=X[:300] / 2 + 0.3, **more),
    "classes": lambda size, **more: fp.thin_supervised(X, CLASSES, size, **more),
}


def errors_under(kernel, x):
    """The MMD of any rows, from the whole Gram matrix."""
    gram = kernel(x, x)
    means = gram.mean(axis=0)

    def error(rows, weights=None):
        w = np.full(len(rows), 1 / len(rows)) if weights is None else weights / weights.sum()
        return np.sqrt(w @ gram[np.ix_(rows, rows)] @ w - 2 * w @ means[rows] + means.mean())

    return error


@pytest.fixture(scope="module")
def error():
    return errors_under(fp.Balanced().fitted_to(X), X)


def test_prefixes_are_nearly_as_good_as_fresh_coresets(error):
    core = fp.thin(X, 100, rng=0)
    for size in (10, 25, 50, 80):
        fresh = error(fp.thin(X, size, rng=1).indices)
        assert error(core.indices[core.order[:size]]) < 1.35 * fresh


def test_long_coresets_are_ordered_by_halving(error, monkeypatch):
    for name, length in {"_FIRST_RUN": 100, "_LATER_RUN": 50, "_LONGEST_SEARCH": 50}.items():
        monkeypatch.setattr(ordering, name, length)
    core = fp.thin(X, 701, rng=0)
    assert sorted(core.order) == [*range(701)]
    for size in (30, 130, 300, 480):
        shuffled = np.mean([error(RNG.permutation(core.indices)[:size]) for _ in range(10)])
        assert error(core.indices[core.order[:size]]) < 0.6 * shuffled


def test_prefixes_count_with_their_own_weights(error):
    core = fp.thin(X, 60, weights="simplex", rng=0)

    def of(places):
        return error(core.indices[places], core.weights[places])

    assert of(core.order[:20]) < min(of(RNG.permutation(60)[:20]) for _ in range(100))


def test_extending_is_as_good_as_starting_again(error):
    extended = [fp.thin(X, 60, rng=seed).extend(60).indices for seed in range(3)]
    fresh = [fp.thin(X, 120, rng=seed).indices for seed in range(3)]
    assert np.mean([*map(error, extended)]) < 1.08 * np.mean([*map(error, fresh)])


@pytest.mark.parametrize("largest_swap", [1024, 32])
def test_new_rows_make_up_for_lopsided_ones(error, monkeypatch, largest_swap):
    monkeypatch.setattr(goal, "_LARGEST_BALANCED_SWAP", largest_swap)
    keep = np.flatnonzero(X[:, 0] > 0)[:100]
    core = fp.thin(X, 400, keep=keep, rng=0)
    assert len(set(core.indices)) == 400
    assert abs((X[core.indices, 0] > 0).mean() - (X[:, 0] > 0).mean()) < 0.02
    assert error(core.indices) < 1.3 * error(fp.thin(X, 400, rng=0).indices)
    assert (X[core.indices[core.new[:40]], 0] < 0).mean() > 0.85


@pytest.mark.parametrize("route", ROUTES)
def test_extending_holds_the_old_rows_first_in_their_order(route):
    core = ROUTES[route](20, rng=0)
    more = core.extend(10)
    assert len(more) == len(core) + 10
    assert more.weights.sum() == pytest.approx(1)
    assert sorted(more.order) == [*range(len(more))]
    np.testing.assert_array_equal(more.indices[more.kept], core.indices)
    np.testing.assert_array_equal(more.indices[more.order[: len(core)]], core.indices[core.order])
    assert sorted([*more.kept, *more.new]) == [*range(len(more))]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(more)).new, more.new)
    if route != "classes":  # whose few rows are not free to go where they help most
        assert more.report().mmd < core.report().mmd


@pytest.mark.parametrize("route", ROUTES)
def test_any_rows_can_be_kept(route):
    keep = [900, 3, 3, 700, 1499]
    core = ROUTES[route](20, keep=keep, rng=0)
    assert len(core) == 20
    assert core.indices[core.kept].tolist() == core.indices[core.order[:5]].tolist() == keep
    assert core.weights.sum() == pytest.approx(1)
    assert route == "signed" or core.weights.min() >= 0
    assert route != "burn-in" or (core.indices[core.new] % 500 >= 150).all()


@settings(max_examples=60, deadline=None)
@given(st.data())
def test_values_keep_their_shares_so_far_as_the_kept_rows_allow(data):
    values = np.array(data.draw(st.lists(st.integers(0, 5), min_size=2, max_size=30)))
    n = len(values)
    weights = np.array(data.draw(st.lists(st.integers(0, 3), min_size=n, max_size=n).filter(any)))
    size = data.draw(st.integers(1, n))
    keep = data.draw(st.lists(st.integers(0, n - 1), max_size=size))
    core = fp.thin(values, size, sample_weight=weights, keep=keep, rng=0)
    added = core.indices[core.new]
    assert Counter(core.indices.tolist()) == Counter([*keep, *added.tolist()])
    assert len(core) == size
    assert weights[added].all()
    shares = np.bincount(values, weights, 6) * size / weights.sum()
    held, counts = (np.bincount(values[rows], minlength=6) for rows in (keep, core.indices))
    assert (counts <= np.maximum(np.ceil(shares), held)).all()
    if np.maximum(np.floor(shares), held).sum() <= size:
        assert (counts >= np.floor(shares)).all()
    if weights.min() == weights.max() and len(set(keep)) == len(keep):
        assert len(set(core.indices)) == size


def test_classes_keep_their_weights_around_kept_rows():
    keep = np.flatnonzero(CLASSES == 0)[:10]
    core = fp.thin_supervised(X, CLASSES, 14, keep=keep, rng=0)
    np.testing.assert_allclose(np.bincount(core.targets, core.weights), np.bincount(CLASSES) / 1500)
    with pytest.raises(ValueError, match="at least 12"):
        fp.thin_supervised(X, CLASSES, 11, keep=keep)


def test_optimised_weights_discount_a_useless_kept_row():
    x, is_usual = np.vstack([X, np.full(4, 30)]), np.arange(1501) < 1500
    core = fp.thin(x, 20, sample_weight=is_usual, keep=[1500], weights="simplex", rng=0)
    assert core.indices[-1] == 1500
    assert 0 <= core.weights[-1] < 0.005


def test_a_tolerance_counts_the_kept_rows():
    enough = fp.thin(X, tolerance=0.1, rng=0)
    assert len(fp.thin(X, tolerance=0.1, keep=fp.thin(X, 200, rng=0).indices, rng=0)) == 200
    lopsided = fp.thin(X, tolerance=0.1, keep=np.flatnonzero(X[:, 0] > 1)[:30], rng=0)
    assert len(lopsided) > len(enough)
    assert lopsided.report().relative_error <= 0.1


def test_a_saved_coreset_goes_on_as_it_would_have(tmp_path):
    core = fp.thin(FRAME, 20, burn_in=100, keep=[5, 800], rng=0)
    core.save(path := tmp_path / "core.fewpoints")
    np.testing.assert_array_equal(fp.load(path).order, core.order)
    with pytest.raises(ValueError, match="without its sample"):
        fp.load(path).extend(5)
    core.extend(5).save(path)
    resumed = fp.load(path, sample=FRAME).extend(5)
    np.testing.assert_array_equal(resumed.indices, core.extend(5).extend(5).indices)


def test_a_stream_is_ordered_but_not_extended():
    x = RNG.normal(size=(60_000, 2))
    core = fp.Stream(40, rng=0).update(x[np.argsort(x[:, 0])]).coreset()
    assert np.abs(core.points[core.order[:10]].mean(axis=0)).max() < 0.15
    with pytest.raises(ValueError, match=r"keep=core\.indices"):
        core.extend(5)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"keep": [1500]}, "names row 1500"),
        ({"keep": [-1]}, "names row -1"),
        ({"keep": [0.5]}, "whole row numbers"),
        ({"keep": [True, False]}, "for each of 1,500 rows"),
        ({"keep": range(11)}, "includes the 11 kept rows"),
        ({"keep": [1], "method": "kt"}, "can neither keep"),
        ({"target": X, "method": "kt"}, "can neither keep"),
        ({"target": X, "scores": -X}, "give only one"),
        ({"target": X[:, :3]}, "target has 3 columns"),
        ({"target_weight": X[:, 0]}, "needs target"),
        ({"target": X, "target_weight": X[:, 0]}, "target_weight is -"),
    ],
)
def test_what_cannot_mean_anything_is_refused(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fp.thin(X, 10, **options)


@pytest.mark.parametrize("name", ["keep", "target"])
def test_dask_refuses_them(name):
    array = pytest.importorskip("dask.array")
    with pytest.raises(ValueError, match=f"{name} needs all rows in memory"):
        fp.thin(array.from_array(X), 10, **{name: [1]})


STORED = Path(__file__).parents[1] / "stored"


@pytest.mark.parametrize(
    "path",
    [
        *sorted(STORED.glob("format_[12]/coreset_*.gz")),
        *(STORED / "format_1" / f"{name}.gz" for name in ("scores", "streamed", "supervised")),
    ],
    ids=lambda path: f"{path.parent.name}-{path.name}",
)
def test_coresets_stored_before_there_was_an_order_get_one(path):
    stored = pickle.loads(gzip.decompress(path.read_bytes()))
    core = stored[0] if isinstance(stored, tuple) else stored
    assert sorted(core.order) == [*range(len(core))]
    assert (np.diff(core.order) < 0).any()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(core)).order, core.order)
