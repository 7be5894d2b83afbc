"""A dict of 4 x 1,000 is chains, unless its values show four draws of something long."""

import numpy as np
import pytest

import fewpoints as fp
from fewpoints.samples import as_rows


@pytest.mark.parametrize("count", [2, 4, 16])
def test_a_few_draws_of_a_long_vector_are_not_read_as_chains(count):
    rng = np.random.default_rng(count)
    effects = rng.normal(size=1000) + rng.normal(size=(count, 1000))
    for read in as_rows, fp.Stream(2).update:
        with pytest.raises(ValueError, match=f"may be {count} draws"):
            read({"effects": effects})
    assert len(as_rows({"effects": effects[None]})) == count


@pytest.mark.parametrize("count", [2, 4, 16])
@pytest.mark.parametrize("length", [16, 100, 3000])
def test_chains_are_read_as_chains_whatever_they_share(count, length):
    noise = np.random.default_rng(length).normal(size=(count, length, 3))
    chains = {
        "drifting": noise + 1000 * np.exp(-np.arange(length) / 2)[:, None] * (length > 100),
        "walk": noise[..., 0].cumsum(axis=1) + np.arange(length),
        "sticky": noise[:, np.arange(length) // 5, 1],
        "counter": np.tile(np.arange(length) ** 2, (count, 1)),
    }
    for name, array in chains.items():
        assert len(as_rows({name: array})) == count * length
