"""The promises of `thin`, and the inputs that break other libraries."""

import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fewpoints as fp
from fewpoints.kernels.choice import NAMED_KERNELS

METHODS = ["auto", "kt", "compress++"]


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def oversampling(method, g):
    return {"g": g} if method == "compress++" else {}


def gain(x, indices, kernel="smooth"):
    """How many times lower the error is than that of random rows."""
    rng = np.random.default_rng(0)
    random = [
        fp.mmd(x, x[rng.choice(len(x), len(indices), replace=False)], kernel) for _ in range(5)
    ]
    return np.mean(random) / fp.mmd(x, x[indices], kernel)


@pytest.mark.parametrize("method", METHODS)
@given(
    n=st.integers(1, 400), fraction=st.floats(0, 1), g=st.integers(0, 2), digits=st.integers(0, 3)
)
def test_any_size_from_any_number_of_rows(method, n, fraction, g, digits):
    x, size = normal(n, 2, seed=n).round(digits), max(round(fraction * n), 1)
    core = fp.thin(x, size, method=method, **oversampling(method, g), rng=0)
    assert (core.indices.dtype, core.indices.shape) == (np.int64, (size,))
    assert (np.diff(core.indices) >= (method == "auto")).all()
    np.testing.assert_array_equal(core.points, x[core.indices])
    np.testing.assert_array_equal(core.weights, np.full(size, 1 / size))


def test_the_default_size_is_the_square_root_rounded_up():
    assert [len(fp.thin(normal(n))) for n in (1, 2, 100, 101)] == [1, 2, 10, 11]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("n", [1001, 4000, 16_383])
def test_a_mode_in_the_last_tenth_gets_a_tenth(method, n):
    x = normal(n, 3)
    x[-n // 10 :] += 12
    assert (fp.thin(x, 100, method=method, rng=0).points[:, 0] > 6).sum() == 10


@pytest.mark.parametrize("size", [100, 999, 1000])
def test_repeated_rows_never_come_back_twice(size):
    for x in (np.repeat(normal(1000, 2), 5, axis=0), np.tile(normal(1000, 2), (5, 1))):
        assert len(np.unique(fp.thin(x, size, rng=0).points, axis=0)) == size


@pytest.mark.parametrize("size", [30, 900, 5000])
def test_a_value_repeats_only_up_to_its_share(size):
    x = naive.metropolis(12_000, 1, np.random.default_rng(0), step=12)[:, 0]
    values, counts = np.unique(x, return_counts=True)
    core = fp.thin(x, size, rng=0)
    kept = np.bincount(np.searchsorted(values, core.points), minlength=len(values))
    assert (kept <= np.ceil(counts * size / len(x))).all()
    assert len(set(core.indices)) == size


@pytest.mark.parametrize("method", METHODS)
def test_three_values_keep_their_shares_and_one_value_works(method):
    x = np.random.default_rng(0).permutation(np.repeat([0, 1, 5], [3500, 1000, 500]))
    points = fp.thin(x, 100, method=method, rng=0).points
    assert np.unique(points, return_counts=True)[1].tolist() == [70, 20, 10]
    assert fp.thin(np.full((500, 2), 3.0), 7, method=method).points.tolist() == [[3, 3]] * 7


@pytest.mark.parametrize(
    "disguise",
    [
        lambda x: x * [1e-9, 1, 1e9],
        lambda x: x * [1e-300, 1, 1e300],
        lambda x: x + np.array([1e9, 0, 0]),
        lambda x: np.column_stack([x, np.full(len(x), 7.7)]),
        lambda x: x.astype(np.float32),
        lambda x: (x * 1e6).astype(np.int64),
        np.asfortranarray,
        lambda x: np.broadcast_to(x, x.shape),
        lambda x: x.tolist(),
        lambda x: x.reshape(4, -1, 3),
    ],
)
def test_quality_does_not_depend_on_units_or_containers(disguise):
    x = normal(8000, 3)
    assert gain(x, fp.thin(disguise(x), 100, kernel="smooth", rng=0).indices) > 9
    plain, disguised = (fp.thin(sample, 100, rng=0).indices for sample in (x, disguise(x)))
    assert fp.mmd(x, x[disguised]) < 1.1 * fp.mmd(x, x[plain])


@pytest.mark.parametrize("n", [1000, 8000])
@pytest.mark.parametrize("kernel", ["smooth", fp.Gaussian(2.0)])
def test_one_huge_outlier_does_not_harm_the_other_rows(kernel, n):
    x = normal(n, 3)
    indices = fp.thin(np.vstack([x, [[1e12, 0, -1e12]]]), 100, kernel=kernel, rng=0).indices
    assert gain(x, indices, kernel) > 8


def test_sorted_wide_and_boolean_samples():
    x = normal(8000, 3)
    ordered, wide = x[x[:, 0].argsort()], normal(60, 500)
    assert gain(ordered, fp.thin(ordered, 100, kernel="smooth", rng=0).indices) > 9
    assert gain(wide, fp.thin(wide, 10, rng=0).indices, None) > 1.03
    flags = x > [0, 1, 2]
    points = fp.thin(flags, 100, rng=0).points
    assert points.dtype == bool
    np.testing.assert_allclose(points.mean(axis=0), flags.mean(axis=0), atol=0.011)


@pytest.mark.parametrize(
    ("x", "bandwidth"),
    [
        (normal(20_000), 1e-3),
        (normal(4000, 2), 1e3),
        (normal(4000, 2) + 1e9 * (normal(4000, 1, seed=1) > 0), 1),
    ],
)
def test_extreme_bandwidths_keep_their_quality(x, bandwidth):
    kernel = fp.Gaussian(bandwidth)
    assert gain(x, fp.thin(x, 1000, kernel=kernel, rng=0).indices, kernel) > 1.4


def test_points_have_the_samples_own_form():
    assert fp.thin(np.arange(9, dtype=np.int8), 1, kernel="rbf").points.tolist() == [4]
    assert fp.thin([[0, 1], [1, 2], [2, 3]], 1).points == [[1, 2]]
    assert fp.thin(normal(4, 50, 3).astype(np.float32), 5).points.dtype == np.float32


@pytest.mark.parametrize("name", NAMED_KERNELS)
def test_every_named_kernel_beats_random_rows_by_its_own_measure(name):
    x = normal(3000, 2) * [1e-3, 1e3] + 5
    assert gain(x, fp.thin(x, 100, kernel=name.upper(), rng=0).indices, name) > 2


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("split_kernel", ["target", "root", "power", "kt+", "laplace"])
def test_split_kernels(method, split_kernel):
    x = normal(1024, 2)
    options = {"split_kernel": split_kernel, "method": method, "rng": 0} | oversampling(method, 1)
    assert gain(x, fp.thin(x, kernel="smooth", **options).indices) > 4
    assert gain(x, fp.thin(x, **options).indices, None) > 2.5


@pytest.mark.parametrize("method", METHODS)
def test_a_function_serves_as_a_kernel(method):
    x, kernel = normal(5000, 2), naive.gaussian(1)
    assert gain(x, fp.thin(x, 50, kernel=kernel, method=method, rng=0).indices, fp.Gaussian(1)) > 4


@pytest.mark.parametrize(("n", "size"), [(1000, 100), (3000, 1500), (20_000, 5000), (60_000, 6000)])
def test_never_worse_than_every_kth_row_even_where_that_is_excellent(n, size):
    x, kernel = np.sort(normal(n)), fp.Laplace(1)
    ordinary = fp.mmd(x, x[n // size - 1 :: n // size], kernel)
    assert fp.mmd(x, fp.thin(x, size, kernel=kernel, rng=0).points, kernel) <= ordinary * 1.0001


@pytest.mark.parametrize(("d", "least_gain"), [(2, 10), (40, 1.8)])
def test_large_sizes_are_far_better_than_random_rows(d, least_gain):
    x = normal(20_001, d)
    assert gain(x, fp.thin(x, 7000, kernel="smooth", rng=0).indices) > least_gain


@pytest.mark.parametrize("name", ["lotka_volterra", "eight_schools", "kilpisjarvi"])
def test_means_and_spreads_of_real_posteriors(data, name):
    x = np.loadtxt(data / "mcmc" / f"{name}.csv.gz", delimiter=",", skiprows=1)[:, 2:]
    z = (fp.thin(x, 100, kernel="smooth", rng=0).points - x.mean(axis=0)) / x.std(axis=0)
    assert np.sqrt(np.mean(z.mean(axis=0) ** 2)) < 0.1 / 10
    assert np.sqrt(np.mean((z.std(axis=0) - 1) ** 2)) < 0.07 / 3


@pytest.mark.parametrize(("method", "n"), [("auto", 150_000), ("kt", 5000), ("compress++", 20_000)])
def test_the_seed_alone_decides_the_rows(method, n):
    x = normal(n, 3)
    before = x.copy()
    first = fp.thin(x, 90, method=method, n_jobs=1, rng=3).indices
    again = fp.thin(x, 90, method=method, n_jobs=5, rng=np.random.default_rng(3)).indices
    np.testing.assert_array_equal(first, again)
    assert set(first) != set(fp.thin(x, 90, method=method, rng=4).indices)
    np.testing.assert_array_equal(x, before)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_value_that_is_not_finite_is_located(value):
    x = normal(200_000, 3)
    x[150_007, 2] = value
    with pytest.raises(ValueError, match="row 150007, column 2"):
        fp.thin(x)
    with pytest.raises(ValueError, match="chain 3, draw 7"):
        fp.thin(x.reshape(4, -1, 3))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sample": []}, "at least one row"),
        ({"sample": [[1, 2], [3]]}, "all of one length"),
        ({"sample": ["a", "b"]}, "real numbers"),
        ({"sample": [1j, 2]}, "real numbers"),
        ({"sample": np.ma.masked_equal([1, 2, 3], 2)}, "row 1"),
        ({"sample": np.broadcast_to(1.0, (10**12, 2))}, "GB of memory"),
        ({"size": 0}, "choose 1 to 50"),
        ({"size": 51}, "choose 1 to 50"),
        ({"size": 0.1}, "size is 0.1; give a whole number"),
        ({"kernel": "gauss"}, "choose one of balanced"),
        ({"kernel": fp.Gaussian}, "call it"),
        ({"kernel": 3}, "kernel is 3"),
        ({"kernel": fp.Gaussian([1, 2, 3]), "size": 50}, "3 values and the data has 2"),
        ({"kernel": lambda x, y: x[:, 0]}, "Gram matrix"),
        ({"kernel": lambda x, y: np.nan * x @ y.T}, "NaN"),
        ({"split_kernel": "sqrt"}, "choose one of target"),
        ({"method": "herding"}, "choose one of auto"),
        ({"g": -1}, "g is -1"),
        ({"delta": 1}, "between 0 and 1"),
        ({"n_jobs": 0}, "n_jobs is 0"),
        ({"rng": -1}, "rng is -1"),
        ({"sample": np.arange(5_000_001), "method": "kt"}, "quadratic"),
    ],
)
def test_bad_input_is_named(arguments, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fp.thin(**{"sample": normal(50, 2), **arguments})


def test_an_error_in_a_kernel_function_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        fp.thin(normal(50, 2), kernel=lambda x, y: 1 / 0)
