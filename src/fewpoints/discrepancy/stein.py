"""The kernel Stein discrepancy between a sample and a density."""

import math

import numpy as np
from numpy.typing import ArrayLike

from fewpoints.arrays import resampled_rows
from fewpoints.discrepancy.exact import squared_kernel_norm
from fewpoints.kernels import KernelLike
from fewpoints.kernels.stein import Stein
from fewpoints.samples import as_points, as_weights
from fewpoints.samples.scores import join_scores
from fewpoints.workers import Workers


def ksd(
    x: ArrayLike,
    scores: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    kernel: KernelLike = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> float:
    """The kernel Stein discrepancy (not its square), exactly, in quadratic time.

    Parameters
    ----------
    x, scores
        The sample, and the gradient of the log density at each of its rows.
    weights
        One for each row. They are scaled to sum to 1.
    kernel
        A `Gaussian` or `InverseMultiquadric` base kernel. With a bandwidth it gives the textbook
        Langevin Stein kernel; without one it is preconditioned on `x`, as the default is. To
        compare samples, hold the kernel fixed, for example at a coreset's `kernel`.
    n_jobs, progress
        As in `thin`.
    """
    joined = join_scores(as_points(x, "x"), scores)
    shares = as_weights(weights, len(joined), "weights")
    typical = joined[resampled_rows(np.abs(shares), min(len(joined), 2048))]
    with Workers(n_jobs, progress) as workers:
        square = squared_kernel_norm(Stein.fitted_on(kernel, typical), joined, shares, workers)
    return math.sqrt(max(square, 0))
