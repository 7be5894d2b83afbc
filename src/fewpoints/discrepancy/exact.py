"""The maximum mean discrepancy between two samples."""

import math

import numpy as np
from numpy.typing import ArrayLike

from fewpoints.arrays import Floats, Points
from fewpoints.backends import kernel_matrix
from fewpoints.kernels import Kernel, KernelLike, resolve_kernel
from fewpoints.limits import require_quadratic_time
from fewpoints.samples import as_points, as_weights, same_columns
from fewpoints.samples.tensors import device_for
from fewpoints.thinning.duplicates import first_copies
from fewpoints.thinning.imbalance import squared_norm
from fewpoints.workers import Workers


def mmd(
    x: ArrayLike,
    y: ArrayLike,
    kernel: KernelLike = None,
    *,
    x_weights: ArrayLike | None = None,
    y_weights: ArrayLike | None = None,
    device: object = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> float:
    """The maximum mean discrepancy (not its square) between two samples, exactly, in float64.

    Time is quadratic in the number of distinct rows, and memory is linear.

    Parameters
    ----------
    x, y
        Samples with the same columns, in any form that `thin` takes.
    kernel
        As in `thin`. Missing scales and bandwidths come from the longer sample, so coresets of
        one sample are all judged by the kernel that `thin` used; for equal lengths, from both.
    x_weights, y_weights
        One weight for each row. They are scaled to sum to 1.
    device, n_jobs, progress
        As in `thin`.
    """
    left, right = as_points(x, "x"), as_points(y, "y")
    same_columns(left, right)
    weights = np.append(
        as_weights(x_weights, len(left), "x_weights"),
        -as_weights(y_weights, len(right), "y_weights"),
    )
    fitted = resolve_kernel(kernel, _reference(left, right))
    with Workers(n_jobs, progress, device_for(device, x, y)) as workers:
        square = squared_kernel_norm(fitted, np.concatenate([left, right]), weights, workers)
    return math.sqrt(max(square, 0))


def squared_kernel_norm(kernel: Kernel, points: Points, weights: Floats, workers: Workers) -> float:
    """w'Kw. Equal rows are merged first, so what the samples share cancels without rounding."""
    totals = np.bincount(first_copies(points, workers), weights).astype(np.float64)
    rows = np.flatnonzero(totals)
    if not len(rows):
        return 0.0
    require_quadratic_time(len(rows), "The exact MMD", "a coreset's report() estimates it instead")
    matrix = kernel_matrix(kernel, points, workers, rows, exact=True)
    return squared_norm(matrix, np.arange(len(rows)), totals[rows])


def _reference(x: Points, y: Points) -> Points:
    """The rows to take scales from, the same whichever sample comes first."""
    if len(x) != len(y):
        return max(x, y, key=len)
    return np.concatenate(sorted([x, y], key=np.ndarray.tobytes))
