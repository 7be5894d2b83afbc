import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

import fewpoints as fp

X, KERNEL = np.random.default_rng(0).normal(size=(12_000, 4)), fp.Gaussian(2.5)


def error(core, x=X, kernel=KERNEL, **options):
    return fp.mmd(x, core.points, kernel, y_weights=core.weights, **options)


def test_error_falls_with_effort():
    errors = [error(fp.thin(X, 64, kernel=KERNEL, effort=e, rng=0)) for e in (0.05, 1, 30)]
    assert errors[0] > 1.1 * errors[1] > 1.1**2 * errors[2]


@pytest.mark.parametrize("weights", ["simplex", "signed"])
@pytest.mark.parametrize("method", ["auto", "compress++"])
def test_optimised_weights_are_far_better_and_use_every_row(weights, method):
    equal, optimised = (
        fp.thin(X, 100, kernel=KERNEL, weights=w, method=method, rng=0) for w in ("equal", weights)
    )
    assert error(optimised) < error(equal) / 3
    assert len(set(optimised.indices)) == 100
    assert optimised.weights.sum() == pytest.approx(1)


def test_simplex_weights_solve_the_quadratic_programme_on_their_rows():
    x = X[:500]
    core, k = fp.thin(x, 12, kernel=fp.Gaussian(1), weights="simplex", rng=0), naive.gaussian(1)
    gram, embedding = k(core.points, core.points), k(core.points, x).mean(axis=1)
    best = optimize.minimize(
        lambda w: w @ gram @ w - 2 * w @ embedding,
        np.full(12, 1 / 12),
        bounds=[(0, 1)] * 12,
        constraints={"type": "eq", "fun": lambda w: w.sum() - 1},
        tol=1e-12,
    )
    np.testing.assert_allclose(core.weights, best.x, atol=2e-4)


@settings(max_examples=60)
@given(
    n=st.integers(1, 300),
    fraction=st.floats(0, 1),
    digits=st.integers(0, 4),
    kernel=st.sampled_from([None, "linear", fp.Gaussian(300), fp.Gaussian(1), fp.Gaussian(0.01)]),
    weights=st.sampled_from(["simplex", "signed"]),
)
def test_weights_are_moderate_and_never_worse_even_when_singular(
    n, fraction, digits, kernel, weights
):
    x, size = X[:n, :2].round(digits), max(int(fraction * n), 1)
    equal, core = (fp.thin(x, size, kernel=kernel, weights=w, rng=0) for w in ("equal", weights))
    assert error(core, x, core.kernel) <= error(equal, x, core.kernel) + 2e-7
    assert len(core) <= size
    assert (np.diff(core.indices) > 0).all()
    assert core.weights.sum() == pytest.approx(1)
    assert np.abs(core.weights).sum() <= (2 if weights == "signed" else 1 + 1e-12)


def test_few_values_get_their_exact_weighted_shares():
    core = fp.thin([0, 1, 5] * 100, 10, weights="simplex", sample_weight=[1, 2, 4] * 100, rng=0)
    np.testing.assert_allclose(
        core.weights[np.argsort(core.points)], np.array([1, 2, 4]) / 7, atol=1e-3
    )
