import pickle
from functools import partial

import numpy as np
import pytest

import fewpoints as fp
from fewpoints.backends import kernel_matrix
from fewpoints.workers import Workers

thin, mmd = partial(fp.thin, kernel="smooth"), partial(fp.mmd, kernel="smooth")
PLAIN = fp.Gaussian() + 2 * fp.Moments()
Z = np.random.default_rng(0).normal(size=(8000, 3))
RIDGE = np.column_stack([Z[:, 0], Z[:, 0] + 0.01 * Z[:, 1], Z[:, 2]])


def test_functions_of_a_narrow_direction_are_integrated_well():
    values = np.column_stack([Z[:, 1], Z[:, 1] ** 2, np.cos(Z[:, 1] + 1)])
    values = (values - values.mean(axis=0)) / values.std(axis=0)

    def error(kernel):
        cores = (thin(RIDGE, 100, kernel=kernel, rng=seed) for seed in range(8))
        return np.mean([np.abs(values[core.indices].mean(axis=0)) for core in cores])

    assert max(error("smooth"), error(None)) < error(PLAIN) / 3


@pytest.mark.parametrize(
    "x",
    [Z, np.column_stack([Z, Z.sum(axis=1), np.ones(len(Z))]), RIDGE[:20]],
    ids=["uncorrelated", "exactly dependent", "few rows"],
)
def test_without_one_the_kernel_is_plain(x):
    assert thin(x, 5, rng=0).kernel == PLAIN.fitted_to(x)


def test_it_is_the_plain_kernel_on_one_more_column(triton_device):
    kernel = pickle.loads(pickle.dumps(thin(RIDGE[:1000], 5, rng=0).kernel))
    z = RIDGE[:1000] / RIDGE[:1000].std(axis=0)
    wider = np.column_stack([RIDGE[:1000], z @ np.linalg.eigh(np.cov(z.T))[1][:, 0]])
    expected, rows = PLAIN.fitted_to(wider)(wider[:20], wider[:20]), np.arange(20)
    np.testing.assert_allclose(kernel(RIDGE[:20], RIDGE[:20]), expected, atol=1e-8)
    on_device = kernel_matrix(kernel, RIDGE[:20], Workers(device=triton_device), exact=True)
    np.testing.assert_allclose(on_device.block(rows, rows), expected, atol=1e-8)
    with pytest.raises(ValueError, match="fitted to 3 columns"):
        kernel(wider, wider)


def test_units_origins_and_outliers_do_not_matter():
    changed = RIDGE * [1e-8, -1e12, 1] + [0, 3e13, 1e4]
    core = thin(RIDGE, 50, rng=0)
    assert mmd(changed, changed[core.indices]) == pytest.approx(mmd(RIDGE, core.points), 1e-3)
    changed[7, 0] = 1e290
    assert mmd(RIDGE, RIDGE[thin(changed, 50, rng=0).indices]) < 2 * mmd(RIDGE, core.points)


@pytest.mark.parametrize("split_kernel", ["root", "power", "kt+"])
def test_split_kernels_follow_it(split_kernel):
    core = thin(RIDGE[:1024], method="kt", split_kernel=split_kernel, rng=0)
    assert mmd(RIDGE[:1024], core.points) < mmd(RIDGE[:1024], RIDGE[:32]) / 4
