"""What every back end must do, checked against the dense Gram matrix."""

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fewpoints as fp
from fewpoints.backends import kernel_basis, kernel_matrix
from fewpoints.devices import on_host
from fewpoints.kernels.algebra import Custom
from fewpoints.kernels.choice import DEFAULT_KERNEL, NAMED_KERNELS
from fewpoints.kernels.stein import Stein
from fewpoints.thinning import halving, swapping
from fewpoints.thinning.duplicates import first_copies
from fewpoints.workers import Workers

POINTS = np.random.default_rng(0).normal(size=(700, 3))
GRAM = naive.gaussian(1.5)(POINTS, POINTS)


@pytest.fixture(scope="module", params=["cpu32", "cpu64", "function", "triton32", "triton64"])
def backend(request):
    device = request.getfixturevalue("triton_device") if "triton" in request.param else None
    kernel = Custom(naive.gaussian(1.5)) if request.param == "function" else fp.Gaussian(1.5)
    with Workers(device=device) as workers:
        yield kernel, workers, "32" not in request.param


@pytest.fixture(scope="module")
def matrix(backend):
    return kernel_matrix(backend[0], POINTS, backend[1], exact=backend[2])


@settings(max_examples=8)
@given(st.integers(1, 3), st.integers(1, 300), st.integers(1, 140))
def test_sums_blocks_and_diagonals(backend, matrix, n_blocks, n_targets, n_sources):
    rng, error = np.random.default_rng(n_targets), 1e-14 if backend[2] else 1e-6
    targets, sources = (rng.integers(700, size=(n_blocks, n)) for n in (n_targets, n_sources))
    weights = rng.normal(size=sources.shape)
    dense = GRAM[targets[:, :, None], sources[:, None, :]]
    sums = np.einsum("bij,bj->bi", dense, weights)
    np.testing.assert_allclose(matrix.sums(targets, sources, weights), sums, 0, 10 * error)
    np.testing.assert_allclose(matrix.block(targets[0], sources[0]), dense[0], 0, error)
    np.testing.assert_allclose(matrix.diagonal(sources), np.ones(sources.shape))


def test_the_walk_makes_the_papers_decisions_also_in_stretches(matrix, monkeypatch):
    monkeypatch.setattr(halving, "LONGEST_STRETCH", 20)
    expected = naive.split(GRAM[:90, :90], 2, 0.9, np.random.default_rng(1))
    got = halving.split(matrix, np.arange(90)[None], 2, 0.9, np.random.default_rng(1))
    assert got[0].tolist() == expected


def test_descent_reverses_the_same_moves(matrix):
    pairs, steps = np.arange(140).reshape(2, 35, 2), np.random.default_rng(0).random((2, 35))
    walked, descended = (
        halving.balance(matrix, pairs, steps, 0.5, np.random.default_rng(2), sweeps)
        for sweeps in (0, 2)
    )
    differences = np.kron(np.eye(35), [1, -1])
    for rows, moves in zip(pairs.reshape(2, -1), walked, strict=True):
        gram = differences @ GRAM[np.ix_(rows, rows)] @ differences.T
        for i in [*range(35)] * 2:
            moves[i] *= -1 if moves[i] * (gram[i] @ moves - gram[i, i] * moves[i]) > 0 else 1
    np.testing.assert_array_equal(descended, walked)


@pytest.mark.parametrize("distinct", [False, True])
def test_swaps_equal_brute_force(matrix, distinct):
    pools, start = np.arange(100).reshape(2, 50), [3, 1, 4, 15, 9, 2, 6, 5, 35, 8, 7]
    got = swapping.swap(matrix, pools, np.array([[start]] * 2), distinct=distinct)
    assert got.tolist() == [naive.swap(GRAM[np.ix_(p, p)], [start], distinct) for p in pools]


@pytest.mark.parametrize("passes", [1, 1000])  # so that a few rows are kept, and then all
def test_a_matrix_that_expects_swaps_gives_the_same_answers(backend, passes):
    n, start = (300, 27) if backend[1].device is None else (50, 11)
    start = np.random.default_rng(0).permutation(n)[:start].tolist()
    matrix = kernel_matrix(backend[0], POINTS[:n], backend[1], exact=backend[2])
    matrix.expect_swaps(np.array(start), passes)
    everyone = np.arange(n)[None]
    for sources in np.arange(40) // 2, np.array(start), np.arange(n - 3):
        sums = GRAM[:n, sources].sum(axis=1)
        np.testing.assert_allclose(matrix.sums(everyone, sources[None], 1.0)[0], sums, 1e-6, 1e-5)
    for slots in start, start[::-1], list(range(len(start))):
        got = swapping.swap(matrix, everyone, np.array([[slots]]), distinct=True)
        assert got[0].tolist() == naive.swap(GRAM[:n, :n], [slots], True)


def test_sums_over_a_whole_long_matrix_equal_brute_force(matrix):
    everyone, weights = np.arange(700)[None], np.random.default_rng(0).normal(size=700)
    np.testing.assert_allclose(
        matrix.sums(everyone, everyone, weights[None])[0], GRAM @ weights, 0, 2e-5
    )


def test_the_order_is_a_permutation_that_pairs_near_rows(matrix):
    order = on_host(matrix.neighbourly_order())
    assert sorted(order) == list(range(700))
    assert GRAM[order[::2], order[1::2]].mean() > 0.85 > 0.5 > GRAM.mean()


def test_copies_are_found(backend):
    x = np.random.default_rng(0).choice([-1.0, -0.0, 0.0, 1.0], size=(300, 3))
    expected = (x[:, None] == x).all(axis=2).argmax(axis=1)
    np.testing.assert_array_equal(first_copies(x, backend[1]), expected)


def test_a_basis_multiplies_like_its_gram_matrix(backend):
    (kernel, workers, exact), rng = backend, np.random.default_rng(0)
    basis, x, gram = (
        kernel_basis(kernel, POINTS[:9], workers, exact=exact),
        POINTS[:150],
        GRAM[:150, :9],
    )
    c, y, w = rng.normal(size=(10, 2)), rng.normal(size=(150, 2)), rng.random(150)
    design = np.column_stack([gram, np.ones(150), y])
    errors, residuals = design[:, :10] @ c - y, basis.residuals(x, c, y, w, workers)
    for got, expected in [
        (basis.gram(x, workers), gram),
        (basis.evaluate(x, c[:9], workers), gram @ c[:9]),
        (basis.normal_equations(x, y, w, workers), design.T * w @ design),
        (residuals.sums, design[:, :10].T * w @ errors),
        (residuals.squares, w @ errors**2),
    ]:
        np.testing.assert_allclose(got, expected, 0, 1e-11 if exact else 2e-4)


@pytest.mark.parametrize(
    "kernel",
    [
        *NAMED_KERNELS.values(),
        DEFAULT_KERNEL,
        fp.Matern(smoothness=7),
        fp.InverseMultiquadric(exponent=0.3),
        None,
    ],
    ids=lambda kernel: type(kernel).__name__,
)
def test_triton_computes_every_formula_as_the_cpu_does(triton_device, kernel):
    x = np.hstack([POINTS, -POINTS])[:20]
    kernel = Stein.fitted_on(None, x) if kernel is None else kernel.fitted_to(x)
    matrix = kernel_matrix(kernel, x, Workers(device=triton_device), exact=True)
    np.testing.assert_allclose(
        matrix.block(np.arange(20), np.arange(20)), kernel(x, x), 1e-11, 1e-12
    )
