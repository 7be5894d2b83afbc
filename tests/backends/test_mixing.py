"""No call mixes host and device: on a GPU if there is one, or else on one that is pretended."""

from contextlib import nullcontext

import numpy as np
import pytest

import fewpoints as fp
from fewpoints.thinning.rounding import Rounding

torch = pytest.importorskip("torch")
pretend = pytest.importorskip("pretend_gpu", reason="needs Triton")
X = np.random.default_rng(0).normal(size=(16, 2))
KERNEL = fp.Gaussian(1)
QUICK = {"rng": 0, "n_jobs": 1, "effort": 0.01}


@pytest.fixture(autouse=True)
def _gpu():
    with nullcontext() if torch.cuda.is_available() else pretend.pretend_gpu():
        yield


def gpu(array, dtype=None):
    return torch.tensor(array, dtype=dtype, device="cuda")


@pytest.mark.parametrize(
    "mix",
    [
        np.ravel,
        lambda x: X + x,
        lambda x: x * X,
        lambda x: torch.ones(16, dtype=x.dtype) @ x,
        lambda x: torch.cat([x[1:].abs(), x.cpu()]),
        lambda x: X[x[:, 0] > 0],
        lambda x: torch.tensor(X)[x[:, 0] > 0],
        lambda x: x.sort(dim=0).values.numpy(),
    ],
)
def test_mixing_is_noticed(mix):
    with pytest.raises((pretend.MixedDevicesError, TypeError, RuntimeError)):
        mix(gpu(X))


def test_long_weighted_chains_are_thinned_in_chunks(monkeypatch):
    chunked, in_chunks = [], Rounding._condense_in_chunks
    monkeypatch.setattr("fewpoints.backends.chunks._VALUES_ON_A_GPU", 64)
    monkeypatch.setattr("fewpoints.thinning.goal._LEAST_POOL", 1)
    monkeypatch.setattr(
        Rounding, "_condense_in_chunks", lambda *given: chunked.append(1) or in_chunks(*given)
    )
    x = gpu(np.random.default_rng(0).normal(size=(2, 40, 2)), torch.float32)
    core = fp.thin(x, 2, kernel=KERNEL, sample_weight=1 * (x[..., 0] > -1), **QUICK)
    assert chunked
    assert core.points.is_cuda
    assert torch.equal(core.points, x.flatten(0, 1)[core.indices])
    assert core.points[:, 0].min() > -1


@pytest.mark.parametrize(
    "options",
    [
        lambda x: QUICK,
        lambda x: QUICK | {"kernel": KERNEL, "weights": "simplex", "log_weight": -x[:, 0].abs()},
        lambda x: QUICK | {"scores": -x, "burn_in": 0.25},
        lambda x: {"kernel": KERNEL, "method": "kt", "rng": 0, "n_jobs": 1},
    ],
    ids=["default", "weights", "scores", "kt"],
)
def test_results_are_ready_for_use_where_the_sample_lies(options):
    x = gpu(X, torch.float32)
    core = fp.thin(x, 2, **options(x))
    mean = np.average(X[core.indices], axis=0, weights=core.weights.tolist())
    np.testing.assert_allclose((core.weights @ core.points).cpu(), mean, atol=1e-6)


def test_a_coreset_is_judged_and_stored(tmp_path):
    x = gpu(X)
    core = fp.thin(x, 4, kernel=KERNEL, **QUICK)
    error = fp.mmd(X, X[core.indices], KERNEL)
    assert fp.mmd(x, core.points, KERNEL, y_weights=core.weights, n_jobs=1) == pytest.approx(error)
    core.save(tmp_path / "core.fewpoints")
    again = fp.load(tmp_path / "core.fewpoints")
    np.testing.assert_allclose(again.weights @ again.points, X[core.indices].mean(axis=0))
    assert again.with_sample(x).report(n_jobs=1).mmd == pytest.approx(error, rel=1e-4)


def test_a_coreset_is_ordered_extended_and_aimed_at():
    x = gpu(X)
    core = fp.thin(x, 2, kernel=KERNEL, **QUICK)
    more = core.extend(2, n_jobs=1)
    assert torch.equal(more.points[more.order[:2]], core.points[core.order])
    assert more.weights.tolist() == [0.25] * 4
    alike = fp.thin(x, 2, target=core, kernel=KERNEL, **QUICK)
    assert torch.equal(alike.points, core.points)


def test_targets_and_streams_stay_on_the_device():
    x = gpu(X)
    core = fp.thin_supervised(x, x[:, 0] > 0, 4, kernel=KERNEL, **QUICK)
    assert torch.equal(core.targets, core.points[:, 0] > 0)
    core = fp.Stream(4, KERNEL, **QUICK).update(x[:7]).update(x[7:]).coreset()
    assert torch.equal(core.points, x[core.indices])


@pytest.mark.parametrize(
    ("model", "y"),
    [
        (fp.ThinnedKernelRidge(6, KERNEL, 0.1), X[:, 0]),
        (fp.ThinnedNadarayaWatsonClassifier(4, KERNEL), X[:, 0] > 0),
    ],
    ids=["regressor", "classifier"],
)
def test_estimators_fit_and_score_on_the_device(model, y):
    weights = 1 + (X[:, 1] > 0)
    given = gpu(X), gpu(y), gpu(weights)
    model.set_params(random_state=0, n_jobs=1).fit(*given)
    assert 0.5 < model.score(*given) == pytest.approx(model.score(X, y, weights), abs=1e-4)


@pytest.mark.parametrize("n_pairs", [1, 256, 8192, 8193, 100_000])
def test_no_walk_asks_for_more_threads_than_a_block_may_have(monkeypatch, n_pairs):
    from fewpoints.backends.cuda import loops, walking

    launches = []
    monkeypatch.setattr(loops, "walk", {(1,): lambda *_, **options: launches.append(options)})
    steps = gpu(np.ones((1, n_pairs)))
    walking.walk_on_grams(steps, steps, steps, None, 1.0, steps, steps, 0)
    assert launches[0]["num_warps"] in (1, 2, 4, 8, 16, 32)
