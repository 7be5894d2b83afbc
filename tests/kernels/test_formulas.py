import dataclasses
import pickle

import numpy as np
import pytest
from scipy import interpolate, special
from scipy.spatial.distance import cdist

import fewpoints as fp
from fewpoints.backends import kernel_matrix
from fewpoints.kernels.choice import NAMED_KERNELS
from fewpoints.workers import Workers

X, Y = np.random.default_rng(0).normal(size=(2, 37, 3))
WIDTHS = np.array([1.5, 2.0, 4.0])
R, Z = cdist(X / WIDTHS, Y / WIDTHS), (X[:, None] - Y) / WIDTHS
INSIDE = np.maximum(1 - R, 0)


def matern(nu):
    z = np.sqrt(2 * nu) * R
    return 2 ** (1 - nu) / special.gamma(nu) * z**nu * special.kv(nu, z)


def spline(degree):
    element = interpolate.BSpline.basis_element(np.arange(degree + 2) - (degree + 1) / 2, False)
    return np.nan_to_num(element(Z) / element(0)).prod(axis=2)


def sobolev(q):
    m = np.arange(1, 3000.0)
    return (1 + 2 * np.cos(2 * np.pi * Z[..., None] * m) @ m ** (-2 * q)).prod(axis=2)


CASES = [
    (fp.Gaussian(WIDTHS), np.exp(-(R**2) / 2)),
    (fp.Laplace(WIDTHS), np.exp(-R)),
    *[(fp.Matern(WIDTHS, smoothness=nu), matern(nu)) for nu in (0.05, 0.5, 1, 1.5, 3.2, 4.5, 40)],
    *[(fp.InverseMultiquadric(WIDTHS, exponent=b), (1 + R**2) ** -b) for b in (0.5, 0.3, 1, 2.5)],
    *[(fp.BSpline(WIDTHS, degree=degree), spline(degree)) for degree in (1, 3, 5, 7)],
    (fp.Sech(WIDTHS), (1 / np.cosh(Z)).prod(axis=2)),
    (fp.Wendland(WIDTHS, smoothness=0), INSIDE**2),
    (fp.Wendland(WIDTHS, smoothness=1), INSIDE**4 * (4 * R + 1)),
    (fp.Wendland(WIDTHS, smoothness=2), INSIDE**6 * (35 * R**2 + 18 * R + 3) / 3),
    (fp.Wendland(WIDTHS, smoothness=3), INSIDE**8 * (32 * R**3 + 25 * R**2 + 8 * R + 1)),
    (
        fp.Sobolev(bandwidth=WIDTHS),
        (1 + 2 * np.pi**2 * ((Z % 1) ** 2 - Z % 1 + 1 / 6)).prod(axis=2),
    ),
    (fp.Sobolev(bandwidth=WIDTHS, smoothness=3), sobolev(3)),
    (fp.Linear(), X @ Y.T),
    (fp.Polynomial(3, offset=0.5, bandwidth=2), (X @ Y.T / 4 + 0.5) ** 3),
    (np.float64(2) * fp.Laplace(WIDTHS) + fp.Linear(), 2 * np.exp(-R) + X @ Y.T),
    (fp.Laplace(WIDTHS) * fp.Linear().on(slice(2, 3)), np.exp(-R) * np.outer(X[:, 2], Y[:, 2])),
    (3 * fp.Laplace(WIDTHS) * (lambda x, y: x @ y.T), 3 * np.exp(-R) * (X @ Y.T)),
]


@pytest.mark.parametrize(("kernel", "expected"), CASES, ids=lambda case: type(case).__name__)
def test_kernel_equals_its_definition_in_both_precisions(kernel, expected):
    np.testing.assert_allclose(kernel(X, Y), expected, rtol=1e-12, atol=2e-13)
    fast = kernel_matrix(kernel, np.vstack([X, Y]), Workers(1))
    values = fast.block(np.arange(37), np.arange(37, 74))
    np.testing.assert_allclose(values, expected, atol=4e-6 * np.abs(expected).max())


def test_exponentials_keep_their_relative_accuracy_over_the_whole_range():
    z = np.linspace(0, 600, 5001)
    np.testing.assert_allclose(fp.Laplace(1)([0], z)[0], np.exp(-z), rtol=2e-13)
    np.testing.assert_allclose(fp.Sech(1)([0], z)[0], 1 / np.cosh(z), rtol=2e-13)


@pytest.mark.parametrize("name", NAMED_KERNELS)
@pytest.mark.parametrize("d", [1, 30])
def test_named_kernels_are_positive_semidefinite_and_see_their_neighbours(name, d):
    x = np.random.default_rng(1).normal(size=(80, d)) * np.logspace(-3, 3, d)
    gram = NAMED_KERNELS[name].fitted_to(x)(x, x)
    assert np.linalg.eigvalsh(gram).min() > -1e-12 * np.trace(gram)
    if name != "linear":
        assert 0.1 < np.median(gram) / np.median(gram.diagonal()) < 0.9


@pytest.mark.parametrize(
    "kernel",
    [fp.Gaussian, fp.Laplace, fp.Matern, fp.InverseMultiquadric, fp.BSpline, fp.Sech, fp.Wendland],
)
def test_far_rows_give_zero_and_equal_rows_give_one(kernel):
    np.testing.assert_allclose(kernel(1.0)([0, 1e200], [0, 1e200]), np.eye(2), atol=1e-15)


def test_kernels_are_values():
    kernel = 2 * fp.Matern([1, 2]) + fp.Gaussian(np.float32(1))
    assert pickle.loads(pickle.dumps(kernel)) == kernel
    assert len({kernel, 2 * fp.Matern(np.array([1.0, 2])) + fp.Gaussian(1)}) == 1
    with pytest.raises(dataclasses.FrozenInstanceError):
        fp.Gaussian(1).bandwidth = 2


def test_a_missing_bandwidth_is_the_median_distance_of_the_scaled_columns():
    x = np.random.default_rng(2).normal(size=(5000, 3)) * [1e-6, 1, 1e6] + 7
    median = np.sqrt(2 * special.chdtri(3, 0.5))
    np.testing.assert_allclose(fp.Gaussian().fitted_to(x).bandwidth, median * x.std(0), rtol=0.1)
    assert fp.Gaussian(3).fitted_to(x) == fp.Gaussian(3)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: fp.Gaussian(0), "bandwidth is 0"),
        (lambda: fp.Gaussian([1, np.nan]), "bandwidth is nan"),
        (lambda: fp.Gaussian([1, 2])(X, Y), "2 values and the data has 3 columns"),
        (lambda: fp.Gaussian()(X, Y), "no bandwidth yet"),
        (lambda: fp.Matern(1, smoothness=-1), "smoothness is -1"),
        (lambda: fp.BSpline(1, degree=2), "not positive definite"),
        (lambda: fp.Wendland(1, dimension=2)(X, Y), "at least the data's 3"),
        (lambda: -1 * fp.Linear(), "multiplier is -1"),
        (lambda: fp.Linear()(X, Y[:, :2]), "3 columns and y has 2"),
        (lambda: fp.Linear().on(slice(3, 5))(X, Y), "among the data's 3"),
        (lambda: fp.Polynomial(9)(X * 1e30, Y), "overflow"),
    ],
)
def test_bad_kernels_are_named(make, message):
    with pytest.raises(ValueError, match=message):
        make()


@pytest.mark.parametrize("smoothness", [0.05, 0.3, 1, 2, 7.2, 40])
def test_the_matern_kernel_keeps_its_digits_in_float32(smoothness):
    x = np.append(0, np.geomspace(1e-3, 8, 200))[:, None]
    kernel, rows = fp.Matern(1, smoothness=smoothness), np.arange(len(x))
    single = kernel_matrix(kernel, x, Workers(1)).block(rows, rows)
    np.testing.assert_allclose(single, kernel(x, x), atol=3e-5 if smoothness < 1 else 3e-6)
