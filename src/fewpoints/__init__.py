"""Pick the few rows that best stand in for many."""

from fewpoints.api import thin
from fewpoints.coreset import Coreset
from fewpoints.discrepancy import mmd, mmd_to_mixture
from fewpoints.kernels import (
    BSpline,
    Gaussian,
    InverseMultiquadric,
    Kernel,
    Laplace,
    Linear,
    Matern,
    Moments,
    Polynomial,
    Sech,
    Sobolev,
    Wendland,
)
from fewpoints.report import Report
from fewpoints.steps import compress, halve, split, swap

__version__ = "0.1.0"

__all__ = [
    "BSpline",
    "Coreset",
    "Gaussian",
    "InverseMultiquadric",
    "Kernel",
    "Laplace",
    "Linear",
    "Matern",
    "Moments",
    "Polynomial",
    "Report",
    "Sech",
    "Sobolev",
    "Wendland",
    "compress",
    "halve",
    "mmd",
    "mmd_to_mixture",
    "split",
    "swap",
    "thin",
]
