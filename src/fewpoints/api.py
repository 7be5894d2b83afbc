"""`thin` and `thin_supervised`, the front doors."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fewpoints.arrays import Seed
from fewpoints.coreset import Coreset
from fewpoints.devices import is_tensor
from fewpoints.kernels import KernelLike, resolve_kernel, resolve_split_kernel
from fewpoints.samples import (
    Sample,
    as_count,
    as_generator,
    as_positive,
    as_probability,
    check_choice,
)
from fewpoints.samples.scores import join_scores, refuse_implausible_scores
from fewpoints.samples.targets import Task, as_targets
from fewpoints.samples.tensors import device_for
from fewpoints.thinning.debiasing import debias
from fewpoints.thinning.goal import Goal
from fewpoints.thinning.methods import Method, Thinning, Weighting
from fewpoints.thinning.supervised import Labelled, Loss
from fewpoints.workers import Workers


def thin(
    sample: ArrayLike,
    size: int | None = None,
    *,
    kernel: KernelLike = None,
    split_kernel: KernelLike = None,
    method: Method = "auto",
    g: int = 4,
    delta: float = 0.5,
    effort: float = 1.0,
    weights: Weighting = "equal",
    sample_weight: ArrayLike | None = None,
    scores: ArrayLike | None = None,
    device: object = None,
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
        the published algorithms, and may repeat a row. With `scores`, "stein" is Stein thinning
        and "kt" is Stein kernel thinning.
    g
        The oversampling of "compress++": each step up takes 4 times as long and lowers the error.
    delta
        The failure probability in the guarantee of the self-balancing walk.
    effort
        More time for less error, about in proportion: 1 is quick and 100 is thorough.
    weights
        "equal", or optimised along with the rows: "simplex" weights are positive, and "signed"
        ones have sizes that sum to at most 2. All sum to 1. Optimised weights may need fewer rows.
    sample_weight
        Importance weights of the rows. Rows of weight zero are never chosen, and a row that holds
        more than 1 / size of the weight may be chosen several times.
    scores
        The gradient of the log density at each row. The rows then stand in for the density itself,
        which corrects burn-in and biased samplers. `kernel` is the base of the Stein kernel.
    device
        "cpu" or "cuda". By default a CUDA tensor is thinned where it lies, and all else on the CPU.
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
    check_choice(method, Method, "method")
    check_choice(weights, Weighting, "weights")
    g, delta, rng = as_count(g, "g"), as_probability(delta, "delta"), as_generator(rng)
    effort, data = as_positive(effort, "effort"), Sample.of(sample, sample_weight)
    size = _as_size(size, len(data.points))
    _check_method(method, sample_weight is not None, scores is not None, split_kernel is not None)
    with Workers(n_jobs, progress, device_for(device, sample)) as workers:
        if scores is None:
            kernel = resolve_kernel(kernel, data.typical_points)
            split = resolve_split_kernel(split_kernel, kernel, data.typical_points)
            goal, shares = Goal(kernel), data.weights
        else:
            data = replace(data, points=join_scores(data.points, scores))
            refuse_implausible_scores(data.points)
            debiased = debias(data.points, data.weights, size, kernel, workers)
            kernel, shares = debiased.kernel, debiased.weights
            goal = debiased.goal if method == "auto" else Goal(None, kernel)
            split = goal.kernel
        problem = Thinning(data.points, shares, goal, split, method, weights, effort, g, delta)
        return Coreset.of(data, *problem.run(size, workers, rng), kernel, rng)


def thin_supervised(
    X: ArrayLike,
    y: ArrayLike,
    size: int | None = None,
    *,
    kernel: KernelLike = None,
    loss: Loss = "ridge",
    task: Task = "auto",
    effort: float = 1.0,
    sample_weight: ArrayLike | None = None,
    device: object = None,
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
    size, effort, sample_weight, device, n_jobs, progress, rng
        As in `thin`.
    """
    data, rng = Sample.of(X, sample_weight), as_generator(rng)
    size = _as_size(size, len(data.points))
    targets, has_classes = as_targets(y, len(data.points), task, size)
    labelled = Labelled.join(data.points, targets, has_classes, data.weights)
    on_features = resolve_kernel("gaussian" if kernel is None else kernel, data.typical_points)
    joint = labelled.loss_kernel(on_features, loss)
    with Workers(n_jobs, progress, device_for(device, X)) as workers:
        indices, weights = labelled.thin(size, joint, workers, rng, as_positive(effort, "effort"))
    core = Coreset.of(replace(data, points=labelled.points), indices, weights, joint, rng)
    all_targets: Any = y if is_tensor(y) else np.asarray(y)
    return replace(core, targets=all_targets[indices])


def _check_method(method: Method, weighted: bool, has_scores: bool, has_split: bool) -> None:
    if weighted and method != "auto":
        raise ValueError(f'method="{method}" takes no sample_weight; use method="auto".')
    if method == "stein" and not has_scores:
        raise ValueError('method="stein" needs scores, the gradients of the log density.')
    if has_scores and method == "compress++":
        raise ValueError('method="compress++" takes no scores; use "auto", "stein" or "kt".')
    if has_scores and has_split:
        raise ValueError("With scores the Stein kernel splits too; leave split_kernel out.")


def _as_size(size: int | None, n_rows: int) -> int:
    if size is None:
        return math.isqrt(n_rows - 1) + 1
    if not 1 <= as_count(size, "size", least=-math.inf) <= n_rows:
        raise ValueError(f"size is {size}; choose 1 to {n_rows}, the number of rows.")
    return int(size)
