import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from scipy.special import ndtri
from scipy.stats import rankdata

import fewpoints as fp
from fewpoints.backends import kernel_matrix
from fewpoints.backends.curves import interpolate
from fewpoints.devices import DevicePoints
from fewpoints.kernels.scales import Scales
from fewpoints.kernels.views import Ranks
from fewpoints.workers import Workers

Z = np.random.default_rng(0).normal(size=(5000, 3))
X = np.column_stack([np.exp(Z[:, 0]), np.exp(Z[:, 0]) + 0.1 * Z[:, 1], Z[:, 2].round()])


@pytest.mark.parametrize("library", ["numpy", "torch"])
@given(places=st.lists(st.integers(-5, 5), min_size=8, max_size=8))
def test_curves_are_numpys_on_arrays_and_tensors(library, places):
    knots = np.sort(places).astype(float)[None]
    heights, x = knots**3, np.linspace(-6, 6, 97)[None]
    expected = np.interp(x, knots[0], heights[0])
    columns = pytest.importorskip(library).asarray(x)
    np.testing.assert_allclose(interpolate(columns, knots, heights), expected, atol=1e-12)


def test_ranks_are_normal_scores_with_ties_at_their_middle_and_order_kept_beyond():
    columns = np.array([X[:, 0], X[:, 2], np.where(Z[:, 1] < -1, -9999, Z[:, 2])])
    ranks = Ranks.of(columns, np.ones(3), n_knots=128)
    expected = ndtri((rankdata(columns, axis=1) - 0.5) / 5000)
    np.testing.assert_allclose(ranks(columns), expected, atol=0.02)
    assert (np.diff(ranks(columns.max(axis=1)[:, None] + [0, 0.5, 5, 50])) > 0).all()


def test_it_is_the_stated_sum_and_positive_semidefinite():
    kernel, rows = fp.Balanced().fitted_to(X), X[:60]
    fitted, columns = kernel.features, np.ascontiguousarray(X[:60].T)
    s, u = fitted.ranks(columns).T, fitted.standardised(columns).T
    r = fitted.remoteness(np.array([(u[:, :3] ** 2).sum(axis=1), (u**2).sum(axis=1)])).T
    squares = (u[:, :3] ** 2 - 1) * fitted.square_weights.T

    def closeness(a, metric):
        lengths = cdist(a, 0 * a[:1], metric)
        return lengths + lengths.T - cdist(a, a, metric)

    expected = closeness(s, "cityblock") / (0.564 * 3) + closeness(r, "cityblock")
    for a, (shape, means, products) in zip((s, u), fitted.weights.reshape(2, 3), strict=True):
        expected += shape * closeness(a, "euclidean") + means * a @ a.T + products * (a @ a.T) ** 2
    gram = kernel(rows, rows)
    assert u.shape[1] == 4
    np.testing.assert_allclose(gram, expected + squares @ squares.T, atol=1e-9)
    assert np.linalg.eigvalsh(gram)[0] > -1e-9


def test_triton_agrees_and_a_pickle_keeps_it(triton_device):
    kernel, rows = pickle.loads(pickle.dumps(fp.Balanced().fitted_to(X))), np.arange(20)
    on_device = kernel_matrix(kernel, X[:20], Workers(device=triton_device), exact=True)
    expected = fp.Balanced().fitted_to(X)(X[:20], X[:20])
    np.testing.assert_allclose(on_device.block(rows, rows), expected, atol=1e-9)
    with pytest.raises(ValueError, match="fitted to 3 columns"):
        kernel(Z[:, :2], Z[:, :2])


@pytest.mark.parametrize("row", [0, 7])  # among the fitted rows, and not
def test_units_origins_and_an_absurd_value_do_not_matter(row):
    changed, indices = X * [1e-8, -1e12, 1e300] + [0, 3e13, 0], fp.thin(X, 50, rng=0).indices
    error = fp.mmd(X, X[indices])
    assert fp.mmd(changed, changed[indices]) == pytest.approx(error, rel=0.01)
    changed[row, 0] = 1e290
    assert fp.mmd(X, X[fp.thin(changed, 50, rng=0).indices]) < 1.2 * error


def test_rows_on_a_device_are_searched_for_far_values_alike():
    torch = pytest.importorskip("torch")
    x = np.random.default_rng(0).pareto(1.5, (50_000, 2))
    here, there = (fp.Balanced().fitted(Scales(s)) for s in (x, DevicePoints(torch.tensor(x))))
    np.testing.assert_allclose(there(x[:9], x[:9]), here(x[:9], x[:9]))
    mean, sd, _, high = there.features.standardised.by_column[:, 0, 0]
    assert mean + sd * high == pytest.approx(x[:, 0].max())  # which the fitted rows miss


def test_a_scale_that_many_columns_share_is_not_shrunken():
    rng = np.random.default_rng(0)
    scale = rng.lognormal(0, 0.3, (1000, 1))
    x = np.hstack([scale, scale * rng.normal(size=(1000, 1500))])
    errors = [fp.thin(x, 50, rng=seed).points[:, 0].mean() - scale.mean() for seed in range(2)]
    assert np.abs(errors).max() < 0.5 * scale.std() / 50**0.5  # half the error of random rows
