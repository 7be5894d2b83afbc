"""`thin` and `thin_supervised`, the front doors."""

from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from fewpoints.arrays import Seed
from fewpoints.coreset import Coreset
from fewpoints.kernels import KernelLike, resolve_kernel, resolve_split_kernel
from fewpoints.kernels.categories import split_with_categories, with_categories
from fewpoints.kernels.stein import Stein
from fewpoints.samples import (
    Encoder,
    Names,
    Sample,
    Selection,
    as_count,
    as_generator,
    as_positive,
    as_probability,
    as_rows,
    as_size,
    check_choice,
)
from fewpoints.samples.sample import named_in
from fewpoints.samples.scores import join_scores, refuse_implausible_scores
from fewpoints.samples.targets import Targets, Task, as_targets
from fewpoints.samples.tensors import device_for
from fewpoints.thinning.debiasing import debias
from fewpoints.thinning.goal import Goal
from fewpoints.thinning.methods import Method, Thinning, Weighting
from fewpoints.thinning.supervised import Labelled, Loss
from fewpoints.thinning.tolerance import thin_to_tolerance
from fewpoints.workers import Workers


def thin(
    sample: Any,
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
    scores: Any = None,
    tolerance: float | None = None,
    columns: Names = None,
    exclude: Names = None,
    group: str = "posterior",
    var_names: Names = None,
    device: object = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    rng: Seed = None,
) -> Coreset:
    """Choose `size` rows that stand in for the whole sample.

    Parameters
    ----------
    sample
        Rows x columns, one column as a flat array, or chain x draw x parameter. Or a pandas,
        Polars or PyArrow table, a dict of draws, an xarray or ArviZ result, or a `Named` array.
    size
        From 1 to the number of rows. By default the square root of that, rounded up.
    kernel
        What "stand in" means. By default `Balanced`: each column's whole distribution, the
        columns' correlations and their joint shape. "smooth" trades those for means and spreads.
        A kernel with a bandwidth is used as given. A name, or a kernel without a bandwidth, gets
        scaled columns and a bandwidth from the data. A function ``k(x, y)`` from two 2-D arrays to
        their Gram matrix works too.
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
        more than 1 / size of the weight may be chosen several times. Or the name of their column.
    scores
        The gradient of the log density at each row. The rows then stand in for the density itself,
        which corrects burn-in and biased samplers. `kernel` is the base of the Stein kernel.
        Give an object like `sample`, or the names of the columns that hold them, in order.
    tolerance
        In place of `size`: about the fewest rows whose error is at most this share of one random
        row's, so 0.05 is as good as 1 / 0.05^2 = 400 random draws. By default that holds for every
        kind of quantity in the report. With another `kernel` or `scores`, only for the MMD or KSD.
    columns, exclude
        Names, variables, patterns such as "theta*", or positions. By default all columns are
        thinned on except identifiers. The others are still in the result's `points`.
    group, var_names
        As in ArviZ: the group to thin on, and its variables. "~name" leaves one out.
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
    >>> import numpy as np
    >>> draws = np.random.default_rng(0).normal(size=(10_000, 3))
    >>> thin(draws, 100, rng=0).points.shape
    (100, 3)
    """
    check_choice(method, Method, "method")
    check_choice(weights, Weighting, "weights")
    g, delta = as_count(g, "g"), as_probability(delta, "delta")
    seed, rng = rng, as_generator(rng)
    effort, rows = as_positive(effort, "effort"), as_rows(sample, group=group)
    data = Sample.of(
        rows,
        sample_weight,
        Selection(columns, exclude, group, var_names),
        reserved=named_in(rows, scores),
        n_jobs=n_jobs,
    )
    if tolerance is not None and size is not None:
        raise ValueError("Give size or tolerance, not both.")
    tolerance = None if tolerance is None else as_probability(tolerance, "tolerance")
    size = as_size(size, len(data.points))
    _check_method(method, sample_weight is not None, scores is not None, split_kernel is not None)
    with Workers(n_jobs, progress, device_for(device, sample)) as workers:
        if scores is None:
            n_categories = data.encoder.n_categories
            kernel = resolve_kernel(with_categories(kernel, n_categories), data.typical_points)
            split_kernel = split_with_categories(split_kernel, n_categories)
            split = resolve_split_kernel(split_kernel, kernel, data.typical_points)
            goal, shares = Goal(kernel), data.weights
        else:
            data = replace(data, points=join_scores(data.points, data.gradients(scores)))
            refuse_implausible_scores(data.points)
            if method != "auto" and weights == "equal" and getattr(kernel, "bandwidth", None):
                kernel, shares, anchor = Stein.fitted_on(kernel, data.points), None, None
            else:
                kernel, shares, anchor = debias(data.points, data.weights, size, kernel, workers)
            goal = Goal(anchor if method == "auto" else None, kernel)
            split = goal.kernel
        problem = Thinning(data.points, shares, goal, split, method, weights, effort, g, delta)
        if tolerance is None:
            choice = problem.run(size, workers, rng)
        else:
            choice = thin_to_tolerance(problem, tolerance, workers, rng)
    return replace(Coreset.of(data, *choice, kernel, rng), _problem=problem)._noting(seed)


def thin_supervised(
    X: Any,
    y: Any,
    size: int | None = None,
    *,
    kernel: KernelLike = None,
    loss: Loss = "ridge",
    task: Task = "auto",
    effort: float = 1.0,
    sample_weight: ArrayLike | None = None,
    columns: Names = None,
    exclude: Names = None,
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
        The units and offsets of y do not matter. y may also name one or several columns of X.
    kernel
        The model's kernel k on the features. By default a Gaussian on scaled columns.
    loss
        "ridge" thins with k^2 + k y y', and "smoothing" (Nadaraya-Watson) with k (1 + y y').
    task
        "regression" or "classification". By default y holds classes if it is text, or one column
        with at most 20 different values.
    size, effort, sample_weight, columns, exclude, device, n_jobs, progress, rng
        As in `thin`.
    """
    rows, seed, rng = as_rows(X, "X"), rng, as_generator(rng)
    given = Targets.of(y, rows)
    reserved = given.names if given.is_in_x else ()
    data = Sample.of(
        rows, sample_weight, Selection(columns, exclude), reserved=reserved, n_jobs=n_jobs
    )
    size = as_size(size, len(data.points))
    targets, has_classes = as_targets(given.values(), len(data.points), task, size)
    labelled = Labelled.join(data.points, targets, has_classes, data.weights)
    kernel = with_categories("gaussian" if kernel is None else kernel, data.encoder.n_categories)
    on_features = resolve_kernel(kernel, data.typical_points)
    joint = labelled.loss_kernel(on_features, loss)
    with Workers(n_jobs, progress, device_for(device, X)) as workers:
        indices, weights = labelled.thin(size, joint, workers, rng, as_positive(effort, "effort"))
    target_encoder = Encoder(given.names, categorical=given.names if has_classes else ())
    data = replace(data, points=labelled.points, targets=given.rows, target_encoder=target_encoder)
    core = Coreset.of(data, indices, weights, joint, rng)._noting(seed)
    return replace(core, targets=given.take(indices))


def _check_method(method: Method, weighted: bool, has_scores: bool, has_split: bool) -> None:
    if weighted and method != "auto":
        raise ValueError(f'method="{method}" takes no sample_weight; use method="auto".')
    if method == "stein" and not has_scores:
        raise ValueError('method="stein" needs scores, the gradients of the log density.')
    if has_scores and method == "compress++":
        raise ValueError('method="compress++" takes no scores; use "auto", "stein" or "kt".')
    if has_scores and has_split:
        raise ValueError("With scores the Stein kernel splits too; leave split_kernel out.")
