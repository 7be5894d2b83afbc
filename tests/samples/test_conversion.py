"""What NumPy's conversion would lose or inflate: masks, indexes, names, zeros and long text."""

import tracemalloc

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import sparse

import fewpoints as fp

RNG = np.random.default_rng(0)
X, W = RNG.normal(size=(60, 2)), RNG.random(60)
IS_MASKED = np.arange(60) == 7
MASKED_X = np.ma.array(X, mask=np.column_stack([IS_MASKED] * 2))
MASKED = np.ma.array(W, mask=IS_MASKED)
FRAME = pd.DataFrame(X, columns=["a", "b"])
WEIGHTS = pd.Series(W)
SHUFFLED = WEIGHTS.sample(frac=1, random_state=0)
ROUTES = {
    "thin": lambda x: fp.thin(x, 5, rng=0).indices.tolist(),
    "supervised": lambda x: fp.thin_supervised(x, W, 5, rng=0).indices.tolist(),
    "stream": lambda x: fp.Stream(5, rng=0).update(x).update(x).coreset().indices.tolist(),
    "mmd": lambda x: fp.mmd(x, X + 1),
    "test": lambda x: fp.two_sample_test(X + 1, x, rng=0).statistic,
}


def in_parts(data, count=3):
    return dd.from_pandas(data, count, sort=False)


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("sample", [MASKED_X, list(MASKED_X), [list(MASKED_X)], {"x": MASKED_X}])
def test_masked_rows_are_refused_in_any_container(route, sample):
    with pytest.raises(ValueError, match="nan in row 7"):
        ROUTES[route](sample)


@pytest.mark.parametrize(
    "call",
    [
        lambda: fp.thin(X, 5, sample_weight=MASKED),
        lambda: fp.thin(X, 5, sample_weight=list(MASKED)),
        lambda: fp.thin(X.reshape(2, 30, 2), 5, sample_weight=list(MASKED.reshape(2, 30))),
        lambda: fp.thin(da.from_array(X, 30), 5, sample_weight=MASKED),
        lambda: fp.thin(X, 5, scores=list(-MASKED_X)),
        lambda: fp.thin_supervised(X, MASKED, 5),
        lambda: fp.thin_supervised(X, np.ma.array(["a", "b"] * 30, mask=IS_MASKED), 5),
        lambda: fp.thin_supervised(da.from_array(X, 30), MASKED, 5),
        lambda: fp.mmd(X, X, y_weights=MASKED),
    ],
)
def test_masked_weights_scores_and_targets_are_refused(call):
    with pytest.raises(ValueError, match=r"(nan|no label) in row 7"):
        call()


def test_an_empty_mask_changes_nothing():
    core = fp.thin(list(np.ma.array(X)), 5, sample_weight=np.ma.array(W), rng=0)
    assert core.indices.tolist() == fp.thin(X, 5, sample_weight=W, rng=0).indices.tolist()


@pytest.mark.parametrize(
    "call",
    [
        lambda: fp.thin(FRAME, 5, sample_weight=SHUFFLED),
        lambda: fp.thin(FRAME[::-1], 5, sample_weight=WEIGHTS),
        lambda: fp.thin(FRAME, 5, scores=-FRAME[::-1]),
        lambda: fp.thin_supervised(FRAME, SHUFFLED, 5),
        lambda: fp.thin_supervised(FRAME, SHUFFLED.to_frame(), 5),
        lambda: fp.mmd(FRAME, FRAME, x_weights=SHUFFLED),
        lambda: fp.thin(in_parts(FRAME), 5, sample_weight=SHUFFLED),
        lambda: fp.thin(in_parts(FRAME), 5, sample_weight=in_parts(SHUFFLED)),
        lambda: fp.thin_supervised(in_parts(FRAME), in_parts(SHUFFLED, 4), 5),
    ],
)
def test_a_reordered_series_is_refused(call):
    with pytest.raises(ValueError, match=r"index of \w+ .* another order.*\.loc\[sample\.index\]"):
        call()


def test_series_in_the_same_order_are_paired():
    def chosen(frame, weights):
        return fp.thin(frame, 5, sample_weight=weights, rng=0).indices.tolist()

    assert chosen(FRAME[::-1], WEIGHTS[::-1]) == chosen(X[::-1], W[::-1])
    assert chosen(FRAME[::2], pd.Series(W[::2])) == chosen(X[::2], W[::2])
    for weights in WEIGHTS, in_parts(WEIGHTS, 2), in_parts(WEIGHTS, 7):
        assert chosen(in_parts(FRAME), weights) == chosen(in_parts(FRAME), W)


def test_weights_with_named_axes_may_have_the_draws_first():
    chains, weights = X.reshape(2, 30, 2), xr.DataArray(W.reshape(2, 30), dims=("chain", "draw"))
    cores = (fp.thin(chains, 5, sample_weight=w, rng=0) for w in (W, weights, weights.T))
    assert len({tuple(core.indices) for core in cores}) == 1


@pytest.mark.parametrize("route", ROUTES)
def test_names_that_read_alike_are_refused(route):
    with pytest.raises(ValueError, match="2 columns named '1'"):
        ROUTES[route](pd.DataFrame(X, columns=[1, "1"]))
    with pytest.raises(ValueError, match="2 columns named '1'"):
        ROUTES[route]({1: W, "1": W})


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize(
    "convert",
    [
        sparse.csr_matrix,
        sparse.coo_array,
        sparse.dok_array,
        lambda x: pd.DataFrame(x, dtype=pd.SparseDtype(float, 0)),
    ],
)
def test_sparse_input_is_read_as_dense(route, convert):
    assert ROUTES[route](convert(X.clip(0))) == ROUTES[route](X.clip(0))


def test_sparse_partitions_are_read_as_dense():
    dense = da.from_array(X.clip(0), (30, 2))
    assert ROUTES["thin"](dense.map_blocks(sparse.csr_matrix)) == ROUTES["thin"](dense)


def test_a_sparse_matrix_too_large_to_fill_in_is_named():
    with pytest.raises(ValueError, match=r"sparse matrix .* GB"):
        fp.thin(sparse.coo_array((10**7, 10**7)), 5)


LABELS = ["x" * 50_000, *(f"label {i % 1000}" for i in range(1999))]
NUMBERS = RNG.normal(size=2000)
DICT = {"x": NUMBERS, "y": LABELS}


@pytest.mark.parametrize(
    "call",
    [
        lambda: fp.thin(pd.DataFrame({"x": NUMBERS, "y": LABELS}), 10).report(),
        lambda: fp.Stream(10).update(DICT).update(DICT).coreset(),
        lambda: fp.mmd(DICT, DICT),
        lambda: fp.thin_supervised(NUMBERS, [LABELS[0], *"ab" * 999, "a"], 10),
        lambda: fp.thin_supervised(NUMBERS, pd.Series([LABELS[0], *"ab" * 999, "a"]), 10),
    ],
)
def test_one_long_label_does_not_widen_the_others(call):
    call()  # Imports and compilation would count too.
    tracemalloc.start()
    try:
        call()
        assert tracemalloc.get_traced_memory()[1] < 50e6  # Padded, they take 200 MB or more.
    finally:
        tracemalloc.stop()
