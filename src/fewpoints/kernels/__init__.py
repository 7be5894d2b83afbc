"""Kernels: immutable values that state their formula once and combine by arithmetic."""

from fewpoints.kernels.algebra import Kernel
from fewpoints.kernels.balanced import Balanced
from fewpoints.kernels.choice import KernelLike
from fewpoints.kernels.columnwise import BSpline, Sech, Sobolev
from fewpoints.kernels.finite_rank import Linear, Moments, Polynomial
from fewpoints.kernels.fitting import fit_kernel, fit_split_kernel
from fewpoints.kernels.radial import Gaussian, InverseMultiquadric, Laplace, Matern, Wendland

__all__ = [
    "BSpline",
    "Balanced",
    "Gaussian",
    "InverseMultiquadric",
    "Kernel",
    "KernelLike",
    "Laplace",
    "Linear",
    "Matern",
    "Moments",
    "Polynomial",
    "Sech",
    "Sobolev",
    "Wendland",
    "fit_kernel",
    "fit_split_kernel",
]
