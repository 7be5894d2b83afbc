"""`n_jobs` binds other libraries' threads too, for the length of the call."""

import numpy as np
import pyarrow as pa
import pytest
from processes import python
from threadpoolctl import threadpool_info, threadpool_limits

import fewpoints as fp
from fewpoints.workers import Workers

X = np.random.default_rng(0).normal(size=(400, 3))


def pool_sizes():
    blas = {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}
    return blas | {pa.cpu_count()}


@pytest.fixture(autouse=True)
def _three_threads_each():
    import scipy.linalg  # noqa: F401

    usual = pa.cpu_count()
    pa.set_cpu_count(3)
    with threadpool_limits(3, "blas"):
        yield
    pa.set_cpu_count(usual)


@pytest.mark.parametrize(
    "call",
    [
        lambda k: fp.thin(X, 9, kernel=k, n_jobs=1),
        lambda k: fp.thin(X, 9, kernel=k, weights="simplex", n_jobs=1),
        lambda k: fp.mmd(X, X[:9], k, n_jobs=1),
        lambda k: fp.two_sample_test(X, -X, kernel=k, n_jobs=1),
        lambda k: fp.ThinnedKernelRidge(9, k, 1.0, n_jobs=1).fit(X, X[:, 0]).predict(X),
    ],
    ids=["thin", "weights", "mmd", "test", "ridge"],
)
def test_one_job_means_one_thread_and_then_the_callers_again(call):
    seen = set()

    def kernel(x, y):
        if max(len(x), len(y)) > 20 and len(seen) < 2:  # Shorter ones may only be checks.
            seen.update(pool_sizes())
        return np.exp(-np.square(x[:, None] - y).sum(axis=2))

    call(kernel)
    assert (seen, pool_sizes()) == ({1}, {3})


def test_optimised_weights_do_not_depend_on_the_threads():
    grid = np.indices((7, 7, 7, 7)).reshape(4, -1).T  # Its ties bring out any change in rounding.
    one, three = (
        fp.thin(grid, 200, kernel="gaussian", weights="simplex", n_jobs=n, rng=0) for n in (1, 3)
    )
    np.testing.assert_array_equal(one.indices, three.indices)
    np.testing.assert_array_equal(one.weights, three.weights)


def test_overlapping_calls_hold_the_least_count_and_never_raise_it():
    many, two, one = Workers(8), Workers(2), Workers(1)
    steps = [many.__enter__, one.__enter__, two.__enter__, one.__exit__, many.__exit__]
    sizes = [(step(), pool_sizes())[1] for step in [*steps, two.__exit__]]
    assert sizes == [{3}, {1}, {1}, {2}, {2}, {3}]


def test_a_failed_call_gives_the_threads_back():
    with pytest.raises(ValueError, match="size"):
        fp.thin(X, 401, n_jobs=1)
    assert pool_sizes() == {3}


def test_a_blas_that_is_loaded_during_the_call_is_held_too():
    code = """
from threadpoolctl import threadpool_info
from fewpoints.workers import Workers
def sizes(_=None): return [pool["num_threads"] for pool in threadpool_info()]
with Workers(1) as workers:
    import scipy.linalg
    loaded = max(sizes(), default=1)
    (held,) = workers.map(sizes, [0])
print(set(held) <= {1}, set(sizes()) <= {loaded})
"""
    assert python(code, OMP_NUM_THREADS="2") == "True True"
