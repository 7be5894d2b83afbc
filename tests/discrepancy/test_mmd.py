import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fewpoints as fp


@given(st.integers(1, 1500), st.integers(1, 70), st.booleans())
def test_mmd_equals_the_double_sum(n, m, weighted):
    rng = np.random.default_rng(n)
    x, y = rng.normal(size=(n, 3)).round(1), rng.normal(size=(m, 3))
    p, q = (rng.dirichlet(np.ones(n)), rng.dirichlet(np.ones(m))) if weighted else (None, None)
    expected = naive.mmd(x, y, naive.gaussian(1.3), p, q)
    for kernel in (fp.Gaussian(1.3), naive.gaussian(1.3)):
        assert fp.mmd(x, y, kernel, x_weights=p, y_weights=q) == pytest.approx(expected, rel=1e-11)


def test_a_tiny_mmd_far_from_the_origin_is_accurate():
    x = np.arange(3000.0) / 1024 + 2.0**30
    assert fp.mmd(x, x[::-1]) == 0
    shift = 2.0**-13
    expected = naive.mmd(x[:, None] - 2.0**30, x[:, None] - 2.0**30 + shift, naive.gaussian(1))
    assert fp.mmd(x, x + shift, fp.Gaussian(1)) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("m", [50, 200])
def test_the_default_is_symmetric_and_ignores_units(m):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(200, 2)), rng.normal(size=(m, 2))
    assert fp.mmd(x, y) == pytest.approx(fp.mmd(y, x))
    assert fp.mmd(x, y) == pytest.approx(fp.mmd(x * [1e-9, 1e9], y * [1e-9, 1e9]), rel=0.05)


def test_the_linear_kernel_measures_the_gap_between_means():
    assert fp.mmd([[0, 0], [6, 0]], [[0, 4]], fp.Linear()) == pytest.approx(5)


def test_the_mixture_formula_equals_quadrature():
    means, shares = np.array([[0.0, 1], [2, -1]]), np.array([0.3, 0.7])
    covariances = np.array([[[1, 0.5], [0.5, 1]], [[0.2, 0], [0, 2]]])
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    grid = np.stack(np.meshgrid(nodes, nodes), axis=-1).reshape(-1, 2)
    y = np.vstack(
        [m + grid @ np.linalg.cholesky(c).T for m, c in zip(means, covariances, strict=True)]
    )
    x, kernel = np.random.default_rng(0).normal(size=(30, 2)), fp.Gaussian([1.0, 2.0])
    expected = fp.mmd(x, y, kernel, y_weights=np.kron(shares, np.outer(weights, weights).ravel()))
    got = fp.mmd_to_mixture(x, means, covariances, kernel, proportions=shares)
    assert got == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fp.mmd(np.ones((3, 2)), np.ones((3, 1))), "2 columns and y has 1"),
        (lambda: fp.mmd([1, 2], [1, np.inf]), "y has inf in row 1"),
        (lambda: fp.mmd([1, 2], [1], x_weights=[1]), "one for each of 2 rows"),
        (lambda: fp.mmd([1, 2], [1], x_weights=[0, 0]), "must be positive"),
        (lambda: fp.mmd_to_mixture([1], [0], -1, fp.Gaussian(1)), "positive semidefinite"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_coreset_stands_for_its_weighted_rows_but_cannot_be_tested():
    x = np.random.default_rng(0).normal(size=(300, 2))
    core = fp.thin(x, 10, weights="simplex", rng=0)
    assert (
        fp.mmd(x, core) == fp.mmd(x, core.points, y_weights=core.weights) < fp.mmd(x, core.points)
    )
    assert fp.mmd(core, x) == pytest.approx(fp.mmd(x, core))
    with pytest.raises(TypeError, match="chosen, not drawn at random"):
        fp.two_sample_test(x, core)
