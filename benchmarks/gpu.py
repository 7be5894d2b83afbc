"""Every GPU figure: ``python benchmarks/gpu.py [TABLE ...]``."""

import sys

import numpy as np
import torch
from harness import Table, main, race
from pytorch import gpu_graph, gpu_time
from supervised import susy_like

import fewpoints as fp


def thinning():
    """4^10 x 38 normal rows to 1,024. The error is the exact MMD."""
    x = np.random.default_rng(0).normal(size=(4**10, 38))
    tensor, table = (
        torch.tensor(x, device="cuda"),
        Table("Kernel", "CUDA tensor", "Array, device=cuda", "CPU"),
    )
    for name, kernel in [("Gaussian", fp.Gaussian(76**0.5)), ("Default", None)]:
        runs = [
            lambda seed, k=kernel, s=sample, d=device: fp.thin(
                s, 1024, kernel=k, device=d, rng=seed
            )
            for sample, device in [(tensor, None), (x, "cuda"), (x, None)]
        ]
        table.add(name, *race(runs, exact_scorer(tensor, runs[0](0).kernel), seeds=5, peers=0))
    return [table]


def exact_scorer(tensor, kernel):
    """Shares the quadratic term between coresets: one exact MMD, then differences from it."""
    from fewpoints.backends import kernel_matrix
    from fewpoints.workers import Workers

    x, everyone = tensor.cpu().numpy(), np.arange(len(tensor))[None]
    matrix = kernel_matrix(kernel, x, Workers(device=tensor.device), exact=True)

    def varying_part(rows):
        own, cross = (matrix.sums(rows[None], r, 1 / r.size).mean() for r in (rows[None], everyone))
        return own - 2 * cross

    constant = fp.mmd(tensor, x[:1024], kernel) ** 2 - varying_part(np.arange(1024))
    return lambda core: np.sqrt(constant + varying_part(core.indices))


def ridge():
    """4,000,000 x 18 SUSY-shaped rows in host memory, 2,048 centres, bandwidth and alpha given."""
    p, table = susy_like(4_100_000), Table("Estimator", "device=cuda", "CPU")
    x, y, fresh, truth = p.x[10**5 :], p.y[10**5 :], p.x[: 10**5], p.y[: 10**5]
    for kind in (fp.ThinnedKernelRidge, fp.ThinnedKernelRidgeClassifier):
        fits = [
            lambda seed, k=kind, d=device: k(
                2048, fp.Gaussian(18**0.5), 1, random_state=seed, device=d
            ).fit(x, y)
            for device in ("cuda", None)
        ]
        table.add(kind.__name__, *race(fits, lambda m: p.error(m, fresh, truth), seeds=3, peers=0))
    return [table]


if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("These benchmarks need a GPU.")
    print(torch.cuda.get_device_name())
    main(thinning, ridge, gpu_time, gpu_graph)
