"""`thin` and `thin_supervised`, the front doors."""

import math
from dataclasses import replace
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from fewpoints.arrays import Seed
from fewpoints.coreset import Coreset
from fewpoints.kernels import KernelLike, resolve_kernel, resolve_split_kernel
from fewpoints.samples import Sample, as_count, as_generator, as_probability
from fewpoints.samples.targets import Task, as_targets
from fewpoints.thinning.auto import thin_auto
from fewpoints.thinning.papers import KernelThinning
from fewpoints.thinning.rounding import Rounding
from fewpoints.thinning.supervised import Labelled, Loss
from fewpoints.thinning.target import Target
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
    sample_weight: ArrayLike | None = None,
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
    sample_weight
        Importance weights of the rows. Rows of weight zero are never chosen, and a row that holds
        more than 1 / size of the weight may be chosen several times.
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
    data = Sample.of(sample, sample_weight)
    points, size = data.points, _as_size(size, len(data.points))
    if data.weights is not None and method != "auto":
        raise ValueError(f'method="{method}" takes no sample_weight; use method="auto".')
    kernel = resolve_kernel(kernel, data.typical_points)
    split = resolve_split_kernel(split_kernel, kernel, data.typical_points)
    with Workers(n_jobs, progress) as workers:
        if size == len(points) and data.weights is None:
            kernel.formula_for(points)  # a kernel that does not fit the data is still an error
            indices = np.arange(size)
        elif method == "auto":
            target = Target.of(points, data.weights, size, workers, rng)
            indices = thin_auto(Rounding(points, split, delta, workers, rng), target, size, kernel)
        elif method == "kt":
            papers = KernelThinning.of(points, kernel, split, workers, rng)
            indices = papers.thin(np.arange(len(points)), size, delta)
        else:
            papers = KernelThinning.of(points, kernel, split, workers, rng)
            indices = papers.compress_then_thin(size, g, delta)
    return Coreset.of(data, np.sort(indices), np.full(size, 1 / size), kernel, rng)


def thin_supervised(
    X: ArrayLike,
    y: ArrayLike,
    size: int | None = None,
    *,
    kernel: KernelLike = None,
    loss: Loss = "ridge",
    task: Task = "auto",
    sample_weight: ArrayLike | None = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    rng: Seed = None,
) -> Coreset:
    """Choose `size` rows on which a kernel model fits nearly as it does on all of them.

    The result's `targets` holds their part of y. Every class gets at least one row, and the
    `weights` give each class its share of the input.

    Parameters
    ----------
    X, y
        The features, in any form that `thin` takes, and one or several targets for each row.
        The units and offsets of y do not matter.
    kernel
        The model's kernel k on the features. By default a Gaussian on scaled columns.
    loss
        "ridge" thins with k^2 + k y y', and "smoothing" (Nadaraya-Watson) with k (1 + y y').
    task
        "regression" or "classification". By default y holds classes if it is text, or one column
        with at most 20 different values.
    size, sample_weight, n_jobs, progress, rng
        As in `thin`.
    """
    data, rng = Sample.of(X, sample_weight), as_generator(rng)
    size = _as_size(size, len(data.points))
    targets, has_classes = as_targets(y, len(data.points), task, size)
    labelled = Labelled.join(data.points, targets, has_classes, data.weights)
    on_features = resolve_kernel("gaussian" if kernel is None else kernel, data.typical_points)
    joint = labelled.loss_kernel(on_features, loss)
    with Workers(n_jobs, progress) as workers:
        indices, weights = labelled.thin(size, joint, workers, rng)
    core = Coreset.of(replace(data, points=labelled.points), indices, weights, joint, rng)
    return replace(core, targets=np.asarray(y)[indices])


def _as_size(size: int | None, n_rows: int) -> int:
    if size is None:
        return math.isqrt(n_rows - 1) + 1
    if not 1 <= as_count(size, "size", least=-math.inf) <= n_rows:
        raise ValueError(f"size is {size}; choose 1 to {n_rows}, the number of rows.")
    return int(size)
