"""What every back end must do, checked against the dense Gram matrix."""

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fewpoints as fp
from fewpoints.backends import kernel_matrix
from fewpoints.kernels.algebra import Custom
from fewpoints.workers import Workers

POINTS = np.random.default_rng(0).normal(size=(700, 3))
GRAM = naive.gaussian(1.5)(POINTS, POINTS)


@pytest.fixture(scope="module", params=["float32", "float64", "function"])
def matrix(request):
    kernel = Custom(naive.gaussian(1.5)) if request.param == "function" else fp.Gaussian(1.5)
    with Workers() as workers:
        yield kernel_matrix(kernel, POINTS, workers, exact=request.param == "float64")


@given(st.integers(1, 3), st.integers(1, 600), st.integers(1, 300))
def test_sums_blocks_and_diagonals(matrix, n_blocks, n_targets, n_sources):
    rng = np.random.default_rng(n_targets)
    targets, sources = (rng.integers(700, size=(n_blocks, n)) for n in (n_targets, n_sources))
    weights = rng.normal(size=sources.shape)
    dense = GRAM[targets[:, :, None], sources[:, None, :]]
    sums = np.einsum("bij,bj->bi", dense, weights)
    np.testing.assert_allclose(matrix.sums(targets, sources, weights), sums, atol=1e-5)
    np.testing.assert_allclose(matrix.block(targets[0], sources[0]), dense[0], atol=1e-6)
    np.testing.assert_allclose(matrix.diagonal(sources), np.ones(sources.shape))


def test_the_order_is_a_permutation_that_pairs_near_rows(matrix):
    order = matrix.neighbourly_order()
    assert sorted(order) == list(range(700))
    assert GRAM[order[::2], order[1::2]].mean() > 0.93 > 0.5 > GRAM.mean()
