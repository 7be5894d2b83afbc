"""The MMD from a sample to a Gaussian mixture, in closed form."""

import math

import numpy as np
from numpy.typing import ArrayLike

from fewpoints.arrays import Floats
from fewpoints.discrepancy.exact import squared_kernel_norm
from fewpoints.kernels import Gaussian
from fewpoints.samples import as_points, as_weights
from fewpoints.workers import Workers


def mmd_to_mixture(
    x: ArrayLike,
    means: ArrayLike,
    covariances: ArrayLike,
    kernel: Gaussian,
    *,
    proportions: ArrayLike | None = None,
    x_weights: ArrayLike | None = None,
) -> float:
    """How far a sample is from a known mixture of Gaussians, as `mmd` measures distance.

    Parameters
    ----------
    x
        The sample, with d columns.
    means
        Components x d.
    covariances
        One variance for all, one d x d matrix for all, or components x d x d.
    kernel
        A `Gaussian` with a bandwidth.
    proportions, x_weights
        The weights of the components and of the rows; equal by default.
    """
    if not isinstance(kernel, Gaussian):
        raise TypeError(f"kernel is {kernel!r}; the closed form needs Gaussian(bandwidth).")
    points = as_points(x, "x")
    d = points.shape[1]
    centres = as_points(means if d == 1 else np.atleast_2d(means), "means")
    if centres.shape[1] != d:
        raise ValueError(f"means has {centres.shape[1]} columns and x has {d}; they must match.")
    shares = as_weights(proportions, len(centres), "proportions")
    weights = as_weights(x_weights, len(points), "x_weights")
    widths = kernel.widths(d)
    spreads = _as_covariances(covariances, len(centres), d) / np.outer(widths, widths)

    def embedding(rows: Floats, blur: Floats | float) -> Floats:
        """The mean of the kernel between the mixture and N(row, blur), for each row."""
        total = np.zeros(len(rows))
        for share, centre, spread in zip(shares, centres, spreads, strict=True):
            factor = np.linalg.cholesky(np.eye(d) + spread + blur)
            whitened = np.linalg.solve(factor, ((rows - centre) / widths).T)
            total += share * np.exp(
                -(whitened**2).sum(axis=0) / 2 - np.log(factor.diagonal()).sum()
            )
        return total

    own = [embedding(c[None], spread)[0] for c, spread in zip(centres * 1.0, spreads, strict=True)]
    with Workers() as workers:
        square = squared_kernel_norm(kernel, points, weights, workers)
    square += shares @ own - 2 * weights @ embedding(points.astype(np.float64), 0)
    return math.sqrt(max(square, 0))


def _as_covariances(covariances: ArrayLike, n_components: int, d: int) -> Floats:
    given = np.asarray(covariances, np.float64)
    if given.shape not in [(), (d, d), (n_components, d, d)]:
        raise ValueError(
            f"covariances has shape {given.shape}; "
            f"give a number, or the shape {(d, d)} or {(n_components, d, d)}."
        )
    full = np.broadcast_to(given if given.ndim else given * np.eye(d), (n_components, d, d))
    symmetric = np.isfinite(full).all() and np.allclose(full, full.mT)
    if not symmetric or np.linalg.eigvalsh(full).min() < -1e-10 * np.abs(full).max():
        raise ValueError("covariances must be finite, symmetric and positive semidefinite.")
    return full
