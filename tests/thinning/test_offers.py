from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewpoints.thinning import offers
from fewpoints.thinning.offers import FINENESS, Offer, drawn
from fewpoints.thinning.tally import Tally
from fewpoints.workers import Workers


@given(st.integers(0, 1000), st.integers(1, 20), st.sampled_from(["of_shares", "of_copies"]))
def test_an_offer_is_the_same_in_pieces(seed, n_kept, kind):
    rng, workers = np.random.default_rng(seed), Workers(1)
    tally = Tally.of(rng.geometric(0.1, (200, 1)), None, 30, workers, rng)
    arguments = tally, rng.choice(200, n_kept, replace=False), 30, workers
    whole = getattr(Offer, kind)(*arguments)
    with patch.object(offers, "_ROWS_PER_TASK", 7):
        pieces, count = getattr(Offer, kind)(*arguments), whole.room.sum() / 3
        assert pieces.levelled(count, workers).expected(workers).sum() == pytest.approx(count)
    np.testing.assert_equal(vars(pieces), vars(whole))


def test_rows_of_a_long_offer_are_drawn_by_their_chances_whatever_their_period():
    expected, totals = np.tile([0.0, 1.0, 3.0, 4.0], FINENESS), np.zeros(4)
    for seed in range(20):
        places, counts = drawn(expected, 1, np.random.default_rng(seed))
        assert counts.sum() == FINENESS
        own = np.bincount(places % 4, counts, 4) / FINENESS
        np.testing.assert_allclose(own, expected[:4] / 8, atol=0.07)
        totals += own
    np.testing.assert_allclose(totals / 20, expected[:4] / 8, atol=0.015)
    assert not totals[0]
