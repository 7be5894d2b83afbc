"""The kernel Stein discrepancy between a sample and a density."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fewpoints.arrays import resampled_rows
from fewpoints.discrepancy.exact import squared_kernel_norm
from fewpoints.kernels import KernelLike
from fewpoints.kernels.stein import Stein
from fewpoints.samples import Names, Sample, Selection, as_rows, as_weights
from fewpoints.samples.sample import named_in
from fewpoints.samples.scores import join_scores
from fewpoints.samples.weighting import given_or_own
from fewpoints.workers import Workers


def ksd(
    x: Any,
    scores: Any,
    *,
    weights: ArrayLike | None = None,
    kernel: KernelLike = None,
    columns: Names = None,
    exclude: Names = None,
    group: str = "posterior",
    var_names: Names = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> float:
    """How far a sample is from a density: the kernel Stein discrepancy (KSD, not its square).

    It needs only the gradients of the log density. The value is exact, and takes quadratic time.

    Parameters
    ----------
    x, scores
        The sample, and the gradient of the log density at each of its rows, as in `thin`.
    weights
        One for each row. They are scaled to sum to 1. By default a sampler's own, if it has any.
    kernel
        A `Gaussian` or `InverseMultiquadric` base kernel. With a bandwidth it gives the textbook
        Langevin Stein kernel; without one it is preconditioned on `x`, as the default is. To
        compare samples, hold the kernel fixed, for example at a coreset's `kernel`.
    columns, exclude, group, var_names, n_jobs, progress
        As in `thin`.
    """
    rows = as_rows(x, "x", group)
    weights, source = given_or_own(rows, weights, "weights")
    selection = Selection(columns, exclude, group, var_names)
    data = Sample.of(rows, None, selection, reserved=source + named_in(rows, scores), n_jobs=n_jobs)
    joined = join_scores(data.points, data.gradients(scores))
    shares = as_weights(weights, len(joined), "weights")
    typical = joined[resampled_rows(np.abs(shares), min(len(joined), 2048))]
    with Workers(n_jobs, progress) as workers:
        square = squared_kernel_norm(Stein.fitted_on(kernel, typical), joined, shares, workers)
    return math.sqrt(max(square, 0))
