"""Every route takes the same options and the same tables."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest

import fewpoints as fp
from fewpoints import api
from fewpoints.kernels.narrow import WithNarrowDirections
from fewpoints.thinning import rounding

X = np.random.default_rng(0).normal(size=(60_000, 2))
FRAME = pd.DataFrame({"a": X[:400, 0], "kind": np.where(X[:400, 1] > 0, "up", "down")})


@pytest.fixture(params=["array", "dask", "map"])
def sample(request, tmp_path, monkeypatch):
    if request.param == "map":
        np.save(tmp_path / "x.npy", X)
        monkeypatch.setattr(api, "fits_comfortably", lambda n_bytes: False)
        return np.load(tmp_path / "x.npy", mmap_mode="r")
    return X if request.param == "array" else da.from_array(X, (30_000, 2))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"g": -5}, "g is -5"),
        ({"g": 2}, 'method="auto" has no use for g'),
        ({"method": "kt", "effort": 10}, 'method="kt" has no use for effort'),
        ({"method": "stein", "delta": 0.1}, "no use for delta"),
        ({"delta": 2}, "between 0 and 1"),
        ({"weights": "even"}, "choose one of equal"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(sample, options, message):
    with pytest.raises(ValueError, match=message):
        fp.thin(sample, 10, **options)


def test_delta_reaches_every_halving(sample, monkeypatch):
    seen, directions = set(), rounding.directions

    def spy(matrix, pairs, steps, longest, delta, rng):
        seen.add(delta)
        return directions(matrix, pairs, steps, longest, delta, rng)

    monkeypatch.setattr(rounding, "directions", spy)
    fp.thin(sample, 10, delta=0.125, rng=0)
    assert seen == {0.125}


def test_weights_for_chains_may_be_flat_on_dask():
    chains, weights = da.from_array(X.reshape(4, -1, 2), (1, -1, 2)), (X[:, 0] > 1) * 1.0
    flat, shaped = (
        fp.thin(chains, 9, sample_weight=w, rng=0) for w in (weights, weights.reshape(4, -1))
    )
    np.testing.assert_array_equal(flat.indices, shaped.indices)
    assert weights[flat.indices].all()


def test_a_tables_kernel_takes_part_in_arithmetic():
    core = fp.thin(FRAME, 20, rng=0)
    doubled = fp.mmd(FRAME, core.points, 2 * core.kernel)
    assert doubled == pytest.approx(np.sqrt(2) * core.report().mmd)


@pytest.mark.parametrize("kernel", [None, "gaussian"])
def test_mmd_fits_the_kernel_that_thin_fitted_to_weighted_rows(kernel):
    x, weights = X[:3000], np.exp(2 * X[:3000, 0])
    core = fp.thin(x, 20, kernel=kernel, sample_weight=weights, rng=0)
    own, fitted = (fp.mmd(x, core.points, k, x_weights=weights) for k in (core.kernel, kernel))
    assert fitted == pytest.approx(own)


def test_the_steps_take_tables():
    halves = fp.halve(FRAME, rng=0)
    ups = (FRAME["kind"].to_numpy()[halves] == "up").sum(axis=1)
    assert abs(ups[0] - ups[1]) <= 6
    chosen = fp.swap(FRAME, fp.split(FRAME, 4, rng=0))
    assert fp.mmd(FRAME, FRAME.iloc[chosen]) < fp.mmd(FRAME, FRAME[::16]) / 2


def test_a_kernel_may_select_among_columns_that_were_derived():
    ridge = X[:500] @ [[1, 1], [0, 0.01]]
    kernel = WithNarrowDirections(fp.Gaussian(1.0).on(slice(1, 3))).fitted_to(ridge)
    derived = kernel.append(ridge[:9])[:, 1:]
    np.testing.assert_allclose(kernel(ridge[:9], ridge[:9]), fp.Gaussian(1.0)(derived, derived))


def test_a_supervised_plot_shows_supervised_thinning():
    x, rare = X[:2000], X[:2000, 0] > 2.5
    core = fp.thin_supervised(x, rare, 30, rng=0)
    rows, weights = core._evidence.problem.run(4, fp.workers.Workers(1), np.random.default_rng(0))
    assert weights[rare[rows]].sum() == pytest.approx(rare.mean())
    lines = {line.get_label(): line.get_xdata() for line in core.plot().axes[1].lines}
    assert list(lines["kernel thinning"]) == [2, 4, 10, 30, 60]
