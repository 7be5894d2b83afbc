"""`thin`, the front door."""

import math
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from fewpoints.arrays import Seed
from fewpoints.coreset import Coreset
from fewpoints.kernels import KernelLike, resolve_kernel, resolve_split_kernel
from fewpoints.samples import Sample, as_count, as_generator, as_probability
from fewpoints.thinning.auto import thin_auto
from fewpoints.thinning.papers import KernelThinning
from fewpoints.workers import Workers

Method = Literal["auto", "kt", "compress++"]


def thin(
    sample: ArrayLike,
    size: int | None = None,
    *,
    kernel: KernelLike = None,
    split_kernel: KernelLike = None,
    method: Method = "auto",
    g: int = 4,
    delta: float = 0.5,
    n_jobs: int | None = None,
    progress: bool | None = None,
    rng: Seed = None,
) -> Coreset:
    """Choose `size` rows that stand in for the whole sample.

    Parameters
    ----------
    sample
        Rows x columns, one column as a flat array, or chain x draw x parameter.
    size
        From 1 to the number of rows. By default the square root of that, rounded up.
    kernel
        What "stand in" means. By default a Gaussian kernel on scaled columns, which also balances
        each column's mean and spread. A kernel with a bandwidth is used as given. A name, or a
        kernel without a bandwidth, gets scaled columns and a bandwidth from the data. A function
        ``k(x, y)`` from two 2-D arrays to their Gram matrix works too.
    split_kernel
        The kernel for halving, by default `kernel` itself: another kernel, or one of "target",
        "root", "power" and "kt+".
    method
        "auto" is near-linear and wastes no row on repeats. "kt" (quadratic) and "compress++" are
        the published algorithms, and may repeat a row.
    g
        The oversampling of "compress++": each step up takes 4 times as long and lowers the error.
    delta
        The failure probability in the guarantee of the self-balancing walk.
    n_jobs
        Threads; all cores by default. The result does not depend on it.
    progress
        Whether long work shows a bar on standard error; by default, if that is a terminal.
    rng
        A seed or a NumPy `Generator`. The same seed gives the same rows.

    Examples
    --------
    >>> draws = np.random.default_rng(0).normal(size=(10_000, 3))
    >>> thin(draws, 100, rng=0).points.shape
    (100, 3)
    """
    if method not in get_args(Method):
        raise ValueError(f"method is {method!r}; choose one of {', '.join(get_args(Method))}.")
    g, delta, rng = as_count(g, "g"), as_probability(delta, "delta"), as_generator(rng)
    data = Sample.of(sample)
    points, size = data.points, _as_size(size, len(data.points))
    target = resolve_kernel(kernel, points)
    split = resolve_split_kernel(split_kernel, target, points)
    with Workers(n_jobs, progress) as workers:
        if size == len(points):
            target.formula_for(points)  # a kernel that does not fit the data is still an error
            indices = np.arange(size)
        elif method == "auto":
            indices = thin_auto(points, size, target, split, delta, workers, rng)
        elif method == "kt":
            papers = KernelThinning.of(points, target, split, workers, rng)
            indices = papers.thin(np.arange(len(points)), size, delta)
        else:
            papers = KernelThinning.of(points, target, split, workers, rng)
            indices = papers.compress_then_thin(size, g, delta)
    return Coreset.of(data, np.sort(indices), np.full(size, 1 / size), target, rng)


def _as_size(size: int | None, n_rows: int) -> int:
    if size is None:
        return math.isqrt(n_rows - 1) + 1
    if not 1 <= as_count(size, "size", least=-math.inf) <= n_rows:
        raise ValueError(f"size is {size}; choose 1 to {n_rows}, the number of rows.")
    return int(size)
