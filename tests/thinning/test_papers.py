import itertools

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fewpoints as fp
from fewpoints.thinning import papers

KERNEL, REFERENCE = fp.Gaussian(1.0), naive.gaussian(1.0)


def sample(n, seed=0):
    x = np.random.default_rng(seed).normal(size=(n, 2))
    return x, REFERENCE(x, x)


@pytest.mark.parametrize(("n", "m"), [(2, 1), (7, 1), (64, 3), (203, 4), (2500, 1), (2200, 2)])
def test_split_makes_the_papers_decisions(n, m):
    x, gram = sample(n)
    expected = naive.split(gram, m, 0.3, np.random.default_rng(5))
    assert fp.split(x, m, KERNEL, delta=0.3, rng=5).tolist() == expected


def test_halving_swaps_with_the_papers_probabilities():
    x = np.array([[0.0], [1.0], [0.1], [1.3], [0.9], [-0.4]])
    gram, runs = REFERENCE(x, x), 3000
    seen = [tuple(fp.halve(x, KERNEL, delta=0.9, rng=seed)[0] % 2) for seed in range(runs)]
    for swaps in itertools.product([0, 1], repeat=3):
        _, _, chances = naive.halve(gram, range(6), 0.9, [0.999 if s else -0.999 for s in swaps])
        expected = np.prod([p if s else 1 - p for p, s in zip(chances, swaps, strict=True)])
        assert abs(seen.count(swaps) / runs - expected) < 4 * np.sqrt(expected / runs)


def test_a_pair_of_equal_rows_gets_a_fair_coin():
    x = np.repeat(np.random.default_rng(0).normal(size=2000), 2)
    assert np.mean(fp.halve(x, KERNEL, rng=0)[0] % 2) == pytest.approx(0.5, abs=0.04)


@given(st.integers(5, 40), st.integers(1, 4), st.booleans(), st.integers(0, 1000))
def test_swap_equals_brute_force(n, size, distinct, seed):
    x = sample(n, seed)[0]
    kernel = KERNEL + 0.2 * fp.Linear()  # its diagonal varies, which the swap must allow for
    rng = np.random.default_rng(seed)
    candidates = [rng.permutation(n)[:size].tolist() for _ in range(3)]
    expected = naive.swap(REFERENCE(x, x) + 0.2 * x @ x.T, candidates, distinct)
    assert fp.swap(x, candidates, kernel, distinct=distinct).tolist() == expected


@pytest.mark.parametrize("n", [128, 135])
def test_kt_is_split_by_one_kernel_then_swap_by_the_other(n):
    x, gram = sample(n)
    root = naive.gaussian(np.sqrt(0.5))(x, x)
    expected = naive.swap(gram, naive.split(root, 3, 0.5, np.random.default_rng(1)))
    for split_kernel in ("root", KERNEL.sqrt(2)):
        core = fp.thin(x, 16, kernel=KERNEL, split_kernel=split_kernel, method="kt", rng=1)
        assert core.indices.tolist() == sorted(expected)


def test_four_rows_are_halved_optimally_and_either_half_is_kept():
    for seed in range(20):
        x, gram = sample(4, seed)
        best = min(naive.subset_error(gram, list(c)) for c in itertools.combinations(range(4), 2))
        assert naive.subset_error(gram, fp.compress(x, KERNEL, rng=seed).indices) == pytest.approx(
            best
        )
    assert len({tuple(fp.compress(x, KERNEL, rng=seed).indices) for seed in range(20)}) == 2


def test_compress_gives_a_users_halver_the_papers_buckets():
    x, buckets = np.arange(1024.0), []

    def alternate(rows, rng):
        buckets.append(rows[:, 0])
        return np.arange(0, len(rows), 2)

    assert len(fp.compress(x, g=1, halve=alternate, rng=0)) == 2 * 32
    assert [len(b) for b in buckets] == [16] * 64 + [32] * 16 + [64] * 4 + [128]
    assert all(b.min() // (len(b) ** 2 / 16) == b.max() // (len(b) ** 2 / 16) for b in buckets)


@pytest.mark.parametrize("n", [64, 91])
def test_compress_is_unbiased_even_when_its_halver_is_not(n):
    x, total = np.arange(float(n)), np.zeros(n)
    for seed in range(1500):
        core = fp.compress(x, KERNEL, halve=lambda rows, _: np.arange(len(rows) // 2), rng=seed)
        total[core.indices] += core.weights
        assert core.weights.sum() == pytest.approx(1)
    np.testing.assert_allclose(total / 1500, 1 / n, rtol=0.27)


def test_compress_plus_plus_spends_the_papers_budget(monkeypatch):
    calls, split = [], papers.split

    def spy(matrix, blocks, levels, delta, rng):
        calls.append((*blocks.shape, levels, delta))
        return split(matrix, blocks, levels, delta, rng)

    monkeypatch.setattr(papers, "split", spy)
    fp.thin(sample(1024)[0], method="compress++", g=1, delta=0.5, rng=0)
    last = 2 / (2 + 4 * 3)
    rounds = [
        (1024 * 16 // n**2, n, 1, (1 - last) / 2 * n**2 / (16 * 1024 * 3)) for n in (16, 32, 64)
    ]
    np.testing.assert_allclose(calls, [*rounds, (1, 128, 2, last / 2)])


@pytest.mark.parametrize(
    ("half", "message"), [([0], "positions of 2"), ([1, 1], "repeat"), ([0, 4], "from 0 to 3")]
)
def test_a_faulty_halver_is_named(half, message):
    with pytest.raises(ValueError, match=message):
        fp.compress(np.arange(16.0), halve=lambda rows, rng: half)


@pytest.mark.parametrize("method", ["auto", "kt", "compress++"])
def test_error_to_the_true_distribution_falls_at_the_fast_rate(method):
    means, sizes = np.array([[-3, 3], [3, 3], [-3, -3], [3, -3]]), 4 ** np.arange(2, 7)

    def error(n, rng):
        x = means[rng.integers(4, size=n)] + rng.normal(size=(n, 2))
        core = fp.thin(x, kernel=fp.Gaussian(2), method=method, rng=rng)
        return fp.mmd_to_mixture(core.points, means, 1, fp.Gaussian(2))

    rng = np.random.default_rng(0)
    errors = [np.mean([error(n, rng) for _ in range(8)]) for n in sizes]
    assert np.polyfit(np.log(sizes), np.log(errors), 1)[0] < -0.45
