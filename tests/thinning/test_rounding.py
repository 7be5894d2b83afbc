import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fewpoints as fp
from fewpoints.backends import kernel_matrix
from fewpoints.backends.cpu import rows as compiled_rows
from fewpoints.thinning import rounding
from fewpoints.thinning.duplicates import first_copies, totals_of_copies
from fewpoints.thinning.halving import balance
from fewpoints.thinning.tally import Tally
from fewpoints.workers import Workers

KERNEL, SERIAL = fp.Gaussian(1.0), Workers(1)


def rounded(x, size, seed):
    masses = rounding.Masses.of(Tally.of(x, None, size, SERIAL, np.random.default_rng(0)), size)
    condensed = rounding.Rounding(x, KERNEL, 0.5, SERIAL, np.random.default_rng(seed)).condense(
        masses
    )
    return np.bincount(condensed.entries, minlength=len(x))


@given(st.integers(1, 200), st.integers(0, 1000))
def test_descent_ends_no_worse_than_the_walk_and_where_no_reversal_helps(n_pairs, seed):
    rng = np.random.default_rng(seed)
    x, steps = rng.normal(size=(2 * n_pairs, 3)), rng.uniform(0.1, 1, (1, n_pairs))
    matrix, pairs = (
        kernel_matrix(KERNEL, x, SERIAL, exact=True),
        np.arange(len(x)).reshape(1, -1, 2),
    )
    walked, descended = (
        balance(matrix, pairs, steps, 0.5, np.random.default_rng(seed), sweeps)[0]
        for sweeps in (0, 99)
    )
    differences = np.kron(np.eye(n_pairs), [1, -1])
    gram = differences @ naive.gaussian(1)(x, x) @ differences.T
    neighbours = descended * (1 - 2 * np.eye(n_pairs))
    assert descended @ gram @ descended <= walked @ gram @ walked + 1e-12
    assert descended @ gram @ descended <= ((neighbours @ gram) * neighbours).sum(1).min() + 1e-12


@given(st.lists(st.integers(1, 40), min_size=1, max_size=60), st.floats(0, 1))
def test_every_value_gets_its_share_rounded_up_or_down(counts, fraction):
    x = np.repeat(np.random.default_rng(0).normal(size=(len(counts), 2)), counts, axis=0)
    size = max(int(fraction * len(x)), 1)
    got = rounded(x, size, 0)[np.cumsum(counts) - counts]
    assert got.sum() == size
    assert (np.abs(got - size * np.array(counts) / len(x)) < 1).all()


@pytest.mark.parametrize(("size", "chunk"), [(2, 8), (7, 999), (40, 999)])
def test_rounding_is_unbiased(monkeypatch, size, chunk):
    monkeypatch.setattr("fewpoints.backends.chunks.CHUNK", chunk)
    counts = np.random.default_rng(0).integers(1, 6, size=21)
    x = np.repeat(np.random.default_rng(1).standard_t(2, size=(21, 2)), counts, axis=0)
    mean = np.mean([rounded(x, size, seed) for seed in range(600)], axis=0)[
        np.cumsum(counts) - counts
    ]
    share = size * counts / len(x)
    assert (np.abs(mean - share) < 4 * np.sqrt(share % 1 * (1 - share % 1) / 600) + 1e-9).all()


def places_alone(bits, salts, first, low, out):
    out[:] = first + np.arange(len(out))


@pytest.mark.parametrize("collide", [False, True])
def test_copies_are_exactly_the_equal_rows(monkeypatch, collide):
    if collide:
        monkeypatch.setattr(compiled_rows, "hash_rows", places_alone)
    x = np.random.default_rng(0).choice([-1.0, -0.0, 0.0, 1.0], size=(300, 3))
    expected = (x[:, None] == x).all(axis=2).argmax(axis=1)
    np.testing.assert_array_equal(first_copies(x, SERIAL), expected)


@pytest.mark.parametrize("values", [3, 2**9, 2**30])
@pytest.mark.parametrize("some", [False, True])
def test_copies_in_a_long_input_are_found_and_counted(values, some):
    rng = np.random.default_rng(0)
    x, counts = rng.integers(values, size=(300_000, 2)), rng.integers(5, size=300_000)
    rows = np.flatnonzero(counts) if some else np.arange(len(x))
    _, firsts, which = np.unique(x[rows] @ [values, 1], return_index=True, return_inverse=True)
    expected = np.arange(len(x))
    expected[rows] = rows[firsts[which]]
    with Workers(2) as workers:
        first = first_copies(x, workers, rows if some else None)
        totals = totals_of_copies(first, counts if some else None, workers)
    np.testing.assert_array_equal(first, expected)
    np.testing.assert_array_equal(totals, np.bincount(first, counts if some else None, len(x)))
