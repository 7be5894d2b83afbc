import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fewpoints as fp
from fewpoints.thinning.tally import Tally
from fewpoints.workers import Workers


def test_importance_weights_move_the_target():
    x = np.random.default_rng(0).normal(size=(60_000, 2)) * 2
    weights = np.exp((x**2).sum(axis=1) / 8 - ((x - 1) ** 2).sum(axis=1) / 0.5)
    core = fp.thin(x, 100, sample_weight=weights, rng=0)
    np.testing.assert_allclose(core.points.mean(axis=0), 1, atol=0.02)
    np.testing.assert_allclose(core.points.std(axis=0), 0.5, atol=0.02)
    truth = fp.mmd(x, core.points, core.kernel, x_weights=weights)
    assert core.report().mmd == pytest.approx(truth, rel=0.1)
    assert core.report().worth <= weights.sum() ** 2 / (weights**2).sum() + 0.5


@given(st.integers(2, 300), st.floats(0, 1), st.floats(0, 30), st.integers(0, 2))
def test_no_row_appears_more_often_than_its_share_rounded_up(n, fraction, skew, digits):
    rng, size = np.random.default_rng(n), max(int(fraction * n), 1)
    x, weights = rng.normal(size=n).round(digits), np.exp(skew * rng.normal(size=n))
    weights[1::3] = 0
    core = fp.thin(x, size, sample_weight=weights, rng=0)
    assert len(core) == size
    shares = weights / weights.sum()
    assert (np.bincount(core.indices, minlength=n) <= np.ceil(size * shares * (1 + 1e-9))).all()


@pytest.mark.parametrize(
    ("weights", "method", "message"),
    [
        ([1, -1, 1], "auto", "-1.0 in row 1"),
        ([0, 0, 0], "auto", "zero in every row"),
        ([1, 1, np.inf], "auto", "inf in row 2"),
        ([1, 1], "auto", "each of 3 rows"),
        ([1, 1, 2], "kt", "takes no sample_weight"),
    ],
)
def test_bad_weights_are_refused(weights, method, message):
    with pytest.raises(ValueError, match=message):
        fp.thin([1, 2, 3], sample_weight=weights, method=method)


def test_copies_with_fractional_weights_keep_their_floor():
    rng, x = np.random.default_rng(0), np.repeat([0.0, 1, 2, 3], 500)[:, None]
    weights = rng.random((4, 500))
    weights = (weights / weights.sum(axis=1, keepdims=True)).ravel()
    tally = Tally.of(x, weights, 8, Workers(1), rng)
    assert tally.bounds(tally.distinct, 8)[0].tolist() == [2, 2, 2, 2]
