"""The public functions on the CUDA back end: on a GPU if there is one, or else interpreted."""

import naive
import numpy as np
import pytest

import fewpoints as fp
from fewpoints.samples import tensors

torch = pytest.importorskip("torch")
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
X = np.random.default_rng(0).normal(size=(150, 2))
Y = np.sin(X[:, 0])


@pytest.fixture
def cuda(triton_device, monkeypatch):
    if triton_device.type == "cpu":
        monkeypatch.setattr(tensors, "as_device", lambda name: name and triton_device)
    return "cuda"


def test_thinning_and_mmd_agree_with_the_cpu(cuda):
    kernel = fp.Gaussian(1)
    here, there = (fp.thin(X, 9, kernel=kernel, method="kt", device=d, rng=0) for d in (None, cuda))
    np.testing.assert_array_equal(here.indices, there.indices)
    points = fp.thin(X, 9, kernel=kernel, device=cuda, rng=0).points
    error = naive.mmd(X, points, naive.gaussian(1))
    assert fp.mmd(X, points, kernel, device=cuda) == pytest.approx(error, rel=1e-10)
    assert error < naive.mmd(X, here.points, naive.gaussian(1)) * 1.2


def test_ridge_fits_as_well_as_on_the_cpu(cuda):
    here, there = (
        fp.ThinnedKernelRidge(14, fp.Gaussian(2), 1e-4, random_state=0, device=device).fit(X, Y)
        for device in (None, cuda)
    )
    assert there.score(X, Y) == pytest.approx(here.score(X, Y), abs=0.003)
    # Any fair fit scores about as well, so hold it to the best one on its own centres.
    gram, on_centres = (naive.gaussian(2)(x, there.centres_) for x in (X, there.centres_))
    design = np.column_stack([gram, np.ones(len(X))])
    penalty = 1e-4 * np.pad(on_centres, (0, 1))
    best = design @ np.linalg.solve(design.T @ design + penalty, design.T @ Y)
    np.testing.assert_allclose(there.predict(X), best, atol=1e-3)


@pytest.mark.parametrize("kind", [fp.ThinnedKernelRidge, fp.ThinnedNadarayaWatson])
def test_a_learned_space_serves_as_on_the_cpu(cuda, kind):
    here, there = (kind(40, random_state=0, device=d).fit(X[:40], Y[:40]) for d in (None, cuda))
    np.testing.assert_allclose(*(m.predict(X, return_std=True) for m in (here, there)), atol=1e-3)


def test_cpu_tensors_come_back_as_tensors():
    x = torch.tensor(X, dtype=torch.bfloat16, requires_grad=True).reshape(3, 50, 2)
    core = fp.thin(x, 5, rng=0)
    assert torch.equal(core.points, x.flatten(0, 1)[core.indices])
    torch.testing.assert_close(core.weights @ core.points, core.points.mean(dim=0))


def test_a_missing_device_is_refused(triton_device):
    with pytest.raises(ValueError, match="CUDA devices"):
        fp.thin(X, device="cuda:99")
    with pytest.raises(ValueError, match="choose 'cpu'"):
        fp.mmd(X, X, device="tpu")


def test_a_kernel_function_is_refused(cuda):
    with pytest.raises(ValueError, match="only on the CPU"):
        fp.thin(X, kernel=naive.gaussian(1), device=cuda)


@needs_gpu
@pytest.mark.parametrize(
    ("size", "options"),
    [(100, {}), (9000, {}), (100, {"method": "compress++", "g": 2}), (100, {"weights": "simplex"})],
)
def test_gpu_tensors_are_thinned_as_well_as_arrays(monkeypatch, size, options):
    monkeypatch.setattr(torch.backends.cuda.matmul, "allow_tf32", True)
    x = naive.metropolis(70_001, 8, np.random.default_rng(0), step=0.5) * np.logspace(-6, 6, 8)
    tensor = torch.tensor(x, device="cuda")
    here, there, again = (fp.thin(s, size, rng=0, **options) for s in (x, tensor, tensor))
    assert torch.equal(there.points, tensor[there.indices])
    np.testing.assert_array_equal(there.indices, again.indices)
    assert there.report().mmd < 1.3 * here.report().mmd


@needs_gpu
def test_gpu_tensors_with_targets_scores_and_faults():
    x = torch.randn(20_000, 3, device="cuda")
    core = fp.thin_supervised(x, x[:, 0] > 0, 50, rng=0)
    assert core.targets.is_cuda
    assert core.report().mmd < core.report().random_mmd / 3
    assert fp.thin(2 * x, 100, scores=-2 * x, rng=0).points.std().item() == pytest.approx(
        1, abs=0.05
    )
    ridge, unseen = fp.ThinnedKernelRidge(100, random_state=0).fit(x, x[:, 0]), x[:500].flip(1)
    assert ridge.score(unseen, unseen[:, 0].cpu().numpy()) > 0.999
    x[77, 2] = torch.nan
    with pytest.raises(ValueError, match="row 77, column 2"):
        fp.thin(x)
