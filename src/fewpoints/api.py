"""The front doors, and the choice of route."""

import os
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fewpoints.arrays import Seed, spans
from fewpoints.coreset import Coreset, as_target
from fewpoints.distributed import thin_collection
from fewpoints.distributed.partitions import is_dask
from fewpoints.in_memory import thin_in_memory
from fewpoints.kernels import KernelLike
from fewpoints.limits import BOOKKEEPING_BYTES_PER_ROW, fits_comfortably
from fewpoints.samples import Names, Selection, as_size
from fewpoints.samples.targets import Task
from fewpoints.settings import NEED_WHOLE_SAMPLE, Inputs, Loss, Method, Settings, Weighting
from fewpoints.stored import read_archive
from fewpoints.streaming import Stream
from fewpoints.workers import Workers

_MAPPED_VALUES_AT_ONCE = 2**18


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
    log_weight: ArrayLike | None = None,
    burn_in: float = 0,
    scores: Any = None,
    keep: ArrayLike | None = None,
    target: Any = None,
    target_weight: ArrayLike | None = None,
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

    Their means, quantiles and correlations are closer to the sample's than random rows' would be.
    The result is a `Coreset`: its `points` are the rows, and its `report()` says how good they are.

    Parameters
    ----------
    sample
        Rows x columns, one column as a flat array, or chain x draw x parameter. Or a pandas,
        Polars or PyArrow table, a dict of draws, an xarray or ArviZ result, or a `Named` array.
        Or the result of dynesty, emcee, GetDist, anesthetic, CmdStanPy or NumPyro.
    size
        How many rows to choose. By default the square root of their number, rounded up.
    kernel
        The measure of similarity between rows, which decides what the chosen rows reproduce. The
        default matches each column's distribution, the correlations and the joint shape. "smooth"
        is better at means and spreads, and worse at quantiles. A kernel with a bandwidth, such as
        ``Gaussian(0.5)``, is used as given; otherwise the scales come from the data. A function
        ``k(x, y)`` must return the matrix of similarities between the rows of two 2-D arrays.
    split_kernel
        The kernel used while halving the rows, as in the papers. By default `kernel` itself. Pass
        another kernel, or one of "target", "root", "power" and "kt+".
    method
        "auto" suits nearly all work. "kt" (slow on long samples) and "compress++" are the published
        algorithms, and may repeat a row. With `scores`, "stein" is Stein thinning and "kt" is
        Stein kernel thinning.
    g
        The oversampling of "compress++": each step up takes 4 times as long and lowers the error.
    delta
        The probability with which the papers' bound on the error may fail.
    effort
        How long to search for better rows: 1 is quick and 100 is thorough.
    weights
        The weights of the chosen rows, which sum to 1. "simplex" optimises positive weights, for
        less error. "signed" also allows negative ones, with absolute values that sum to at most 2.
        Both may return fewer than `size` rows.
    sample_weight
        The weights of the input rows, or the name of their column. A row of weight zero is never
        chosen, and one with more than 1 / size of the weight may be chosen several times.
        By default a sampler's own weights are used, if it has any; False ignores them.
    log_weight
        The logarithms of those weights, instead. They need not be normalised; -inf means zero.
    burn_in
        How much of the start of each chain to leave out: a share below 1, or a number of rows.
        Weights, scores and the result's `indices` still count every row.
    scores
        The gradient of the log density at each row. The rows then stand in for the density itself,
        which corrects burn-in and biased samplers. `kernel` is the base of the Stein kernel.
        Pass an object like `sample`, or the names of the columns that hold them, in order.
    keep
        The numbers of rows that must be among the `size`, such as those already run or labelled.
        The others are chosen around them. See also `Coreset.extend`.
    target
        Another sample or a coreset, with the same columns, for the chosen rows to resemble. No row
        is chosen twice, if there are enough. The sample's own weights then only rule rows out.
    target_weight
        As `sample_weight`, for the target. By default its own, or its column of the same name.
    tolerance
        The error to reach, in standard deviations, in place of `size`. 0.05 finds about the fewest
        rows that are as accurate as 1 / 0.05^2 = 400 random draws, for every kind of quantity in
        the report. With another `kernel` or `scores`, it applies only to `mmd` or `ksd`.
    columns, exclude
        The columns to match, or to ignore: names, variables, patterns such as "theta*", or
        positions. By default all but identifiers are matched. `points` still has every column.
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
    settings = Settings(
        size=size,
        tolerance=tolerance,
        kernel=kernel,
        split_kernel=split_kernel,
        method=method,
        g=g,
        delta=delta,
        effort=effort,
        weights=weights,
        burn_in=burn_in,
        selection=Selection(columns, exclude, group, var_names),
        device=device,
        n_jobs=n_jobs,
        progress=progress,
    )
    inputs = Inputs(sample, sample_weight, scores, log_weight=log_weight, keep=keep)
    return _route(replace(inputs, **as_target(target, target_weight)), settings, rng)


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
    keep: ArrayLike | None = None,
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
        The kernel that the model will use. By default a Gaussian on scaled columns.
    loss
        "ridge" for kernel ridge regression, or "smoothing" for local averages (Nadaraya-Watson).
    task
        "regression" or "classification". By default y holds classes if it is text, or one column
        with at most 20 different values.
    size, effort, sample_weight, keep, columns, exclude, device, n_jobs, progress, rng
        As in `thin`.
    """
    if y is None:
        raise ValueError("y is None; give a target for each row, or use thin.")
    settings = Settings(
        size=size,
        kernel=kernel,
        loss=loss,
        task=task,
        effort=effort,
        selection=Selection(columns, exclude),
        device=device,
        n_jobs=n_jobs,
        progress=progress,
    )
    return _route(Inputs(X, sample_weight, y=y, keep=keep), settings, rng)


def load(path: str | os.PathLike[str], sample: Any = None, **also_given: Any) -> Any:
    """Open a coreset, stream or estimator that its `save` wrote. No code in the file is run.

    A coreset's report needs its `sample` again, and any weights, `scores` or `y` that were not
    columns of it: see `Coreset.with_sample`.
    """
    value = read_archive(path)
    if sample is None and not also_given:
        return value
    if not isinstance(value, Coreset):
        raise TypeError(f"{path} holds a {type(value).__name__}; only a coreset takes a sample.")
    return value.with_sample(sample, **also_given)


def _route(inputs: Inputs, settings: Settings, rng: Seed) -> Coreset:
    sample, *others = vars(inputs).values()
    if is_dask(sample):
        for name in ("scores", "keep", "target", "target_weight"):
            if getattr(inputs, name) is not None:
                raise ValueError(f"{name} needs all rows in memory; leave it out, or compute them.")
        return thin_collection(inputs, settings, rng)
    can_stream = all(other is None for other in others) and not settings.changed(*NEED_WHOLE_SAMPLE)
    if can_stream and isinstance(sample, np.memmap) and _is_large(sample):
        return _thin_map(sample, settings, rng)
    return thin_in_memory(inputs, settings, rng)  # which reads any other map in place


def _is_large(data: Any) -> bool:
    n_rows = data.size // data.shape[-1] if data.ndim > 1 and data.size else data.size
    return not fits_comfortably(data.nbytes + n_rows * BOOKKEEPING_BYTES_PER_ROW)


def _thin_map(data: Any, settings: Settings, rng: Seed) -> Coreset:
    rows = np.asarray(data.reshape(-1, data.shape[-1]) if data.ndim == 3 else data)
    stream = Stream.of(replace(settings, size=as_size(settings.size, len(rows))), rng)
    pieces = spans(len(rows), _MAPPED_VALUES_AT_ONCE // (rows.size // len(rows)))
    with Workers(settings.n_jobs, settings.progress) as workers:
        for span in workers.track(pieces, len(pieces), "Reading"):
            try:
                stream.update(rows[span])
            except ValueError as error:
                raise ValueError(f"In the chunk that starts at row {span.start}: {error}") from None
    return stream.coreset(weights=settings.weights).noting(rng, "a memory map")
