import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fewpoints as fp
from fewpoints.thinning.problem import apportion

RNG = np.random.default_rng(0)
X = RNG.normal(size=(4096, 2))
Y = np.sin(2 * X[:, 0]) + RNG.normal(size=4096)
K = naive.gaussian(1)


@pytest.mark.parametrize("loss", ["ridge", "smoothing"])
@pytest.mark.parametrize("has_classes", [False, True])
def test_the_loss_kernels_are_the_papers(loss, has_classes):
    y = RNG.integers(3, size=(4096, 1)) if has_classes else RNG.normal(size=(4096, 2))
    joint = fp.thin_supervised(X, y, 10, kernel=fp.Gaussian(1), loss=loss).kernel
    k, rows = K(X[:20], X[:20]), np.hstack([X, y])[:20]
    products = y[:20] == y[:20].T if has_classes else y[:20] @ y[:20].T
    expected = k * (1 + products) if loss == "smoothing" else k**2 + k * products
    np.testing.assert_allclose(joint(rows, rows), expected, atol=1e-13)


@pytest.mark.parametrize("y", [Y, np.column_stack([Y, X[:, 1]]), (Y > 0) * 1.0])
def test_the_units_and_offset_of_y_change_nothing(y):
    core = fp.thin_supervised(X, y, rng=0)
    np.testing.assert_array_equal(core.indices, fp.thin_supervised(X, y * 1e-3 + 50, rng=0).indices)
    np.testing.assert_array_equal(core.targets, y[core.indices])
    assert core.report().mmd < core.report().random_mmd / 2


def test_rare_classes_are_kept_and_weights_restore_every_share():
    labels = np.array(["common"] * 4000 + ["rare"] * 95 + ["unique"], object)
    core = fp.thin_supervised(X, labels, 20, rng=0)
    assert len(set(core.indices)) == 20
    for label in set(labels):
        assert core.weights[core.targets == label].sum() == pytest.approx(np.mean(labels == label))


@given(st.lists(st.integers(1, 1000), min_size=1, max_size=12), st.integers(0, 10_000))
def test_every_class_gets_a_row_and_none_more_than_it_has(counts, extra):
    counts = np.array(counts)
    size = min(len(counts) + extra, counts.sum())
    sizes = apportion(size, counts / counts.sum(), np.ones_like(counts))
    assert sizes.sum() == size
    assert ((sizes >= 1) & (sizes <= counts)).all()


def test_squares_of_kernel_functions_keep_their_means_multiplicatively():
    squares = (K(X, X[:30]) @ RNG.normal(size=(30, 200))) ** 2
    thinned = fp.thin_supervised(X, Y, 64, kernel=fp.Gaussian(1), rng=0).indices
    ours, random = (
        np.abs(squares[rows].mean(axis=0) / squares.mean(axis=0) - 1).mean()
        for rows in (thinned, RNG.integers(4096, size=(64, 50)))
    )
    assert ours < random / 3


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (Y[:5], {}, "each of 4096 rows"),
        (np.where(np.arange(4096) == 7, np.nan, Y), {}, "y has nan in row 7"),
        (["a"] * 4095 + [None], {}, "no label in row 4095"),
        (np.arange(4096).astype(str), {}, "at least 4096"),
        (Y, {"loss": "hinge"}, "choose one of ridge"),
    ],
)
def test_bad_targets_are_named(y, options, message):
    with pytest.raises(ValueError, match=message):
        fp.thin_supervised(X, y, **options)
