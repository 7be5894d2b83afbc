"""The maximum mean discrepancy between two samples."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fewpoints.arrays import Floats, Points
from fewpoints.backends import kernel_matrix
from fewpoints.coreset import unwrapped
from fewpoints.kernels import Kernel, KernelLike, fit_kernel
from fewpoints.limits import require_quadratic_time
from fewpoints.samples import Names, Selection, as_weights
from fewpoints.samples.kinds import as_pair
from fewpoints.samples.pairs import Pair
from fewpoints.samples.sample import typical_points
from fewpoints.samples.tensors import device_for
from fewpoints.samples.weighting import given_or_own
from fewpoints.thinning.duplicates import first_copies
from fewpoints.thinning.imbalance import squared_norm
from fewpoints.workers import Workers


def mmd(
    x: Any,
    y: Any,
    kernel: KernelLike = None,
    *,
    x_weights: ArrayLike | None = None,
    y_weights: ArrayLike | None = None,
    columns: Names = None,
    exclude: Names = None,
    group: str = "posterior",
    var_names: Names = None,
    device: object = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> float:
    """How far apart two samples are: their maximum mean discrepancy (MMD, not its square).

    It is zero for identical samples, and is what `thin` makes small. The value is exact, so time
    is quadratic in the number of distinct rows. Memory is linear.

    Parameters
    ----------
    x, y
        Samples with the same columns, in any form that `thin` takes, or coresets. Columns are
        matched by name; one that only one sample has must be excluded.
    kernel
        As in `thin`. Missing scales and bandwidths come from the longer sample, so coresets of
        one sample are all judged by the kernel that `thin` used; for equal lengths, from both.
    x_weights, y_weights
        One weight for each row, or the name of their column. They are scaled to sum to 1.
        By default a coreset's or a sampler's own weights are used.
    columns, exclude, group, var_names, device, n_jobs, progress
        As in `thin`.
    """
    (x, x_weights), (y, y_weights) = unwrapped(x, x_weights), unwrapped(y, y_weights)
    rows = as_pair(x, y, group)
    x_weights, in_x = given_or_own(rows[0], x_weights, "x_weights")
    y_weights, in_y = given_or_own(rows[1], y_weights, "y_weights")
    selection = Selection(columns, exclude, group, var_names)
    pair = Pair.of(*rows, selection, reserved=in_x + in_y)
    left, right = pair.points(n_jobs)
    first = left, as_weights(x_weights, len(left), "x_weights")
    second = right, as_weights(y_weights, len(right), "y_weights")
    weights = np.append(first[1], -second[1])
    fitted = fit_kernel(kernel, _reference(first, second), pair.encoder.n_categories)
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


def _reference(x: tuple[Points, Floats], y: tuple[Points, Floats]) -> Points:
    """The rows to take scales from, the same whichever weighted sample comes first."""
    most = max(len(x[0]), len(y[0]))
    longest = [typical_points(rows, np.abs(w)) for rows, w in (x, y) if len(rows) == most]
    return (
        longest[0] if len(longest) == 1 else np.concatenate(sorted(longest, key=np.ndarray.tobytes))
    )
