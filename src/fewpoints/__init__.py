"""Pick the few rows that best stand in for many."""

from importlib import import_module
from typing import TYPE_CHECKING

from fewpoints import format_1
from fewpoints.api import load, thin, thin_supervised
from fewpoints.coreset import Coreset
from fewpoints.kernels import (
    Balanced,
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
from fewpoints.samples import Named
from fewpoints.steps import compress, halve, split, swap
from fewpoints.streaming import Stream
from fewpoints.version import __version__ as __version__

if TYPE_CHECKING:
    from fewpoints.discrepancy import TwoSampleResult, ksd, mmd, mmd_to_mixture, two_sample_test
    from fewpoints.estimates import Estimate, Estimates
    from fewpoints.splits import partition
    from fewpoints.splits.model_selection import BalancedKFold, train_test_split
    from fewpoints.supervised import (
        ThinnedKernelRidge,
        ThinnedKernelRidgeClassifier,
        ThinnedNadarayaWatson,
        ThinnedNadarayaWatsonClassifier,
    )

__all__ = [
    "BSpline",
    "Balanced",
    "BalancedKFold",
    "Coreset",
    "Estimate",
    "Estimates",
    "Gaussian",
    "InverseMultiquadric",
    "Kernel",
    "Laplace",
    "Linear",
    "Matern",
    "Moments",
    "Named",
    "Polynomial",
    "Report",
    "Sech",
    "Sobolev",
    "Stream",
    "ThinnedKernelRidge",
    "ThinnedKernelRidgeClassifier",
    "ThinnedNadarayaWatson",
    "ThinnedNadarayaWatsonClassifier",
    "TwoSampleResult",
    "Wendland",
    "compress",
    "halve",
    "ksd",
    "load",
    "mmd",
    "mmd_to_mixture",
    "partition",
    "split",
    "swap",
    "thin",
    "thin_supervised",
    "train_test_split",
    "two_sample_test",
]

# These are imported on first use, so that a plain `thin` does not wait for them or for SciPy.
_LATER = {
    "discrepancy": ["TwoSampleResult", "ksd", "mmd", "mmd_to_mixture", "two_sample_test"],
    "estimates": ["Estimate", "Estimates"],
    "splits": ["partition"],
    "splits.model_selection": ["BalancedKFold", "train_test_split"],
    "supervised": [name for name in __all__ if name.startswith("Thinned")],
}

format_1.install()


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})


def __getattr__(name: str) -> object:
    home = next((home for home, names in _LATER.items() if name in names), None)
    if home is None:
        raise AttributeError(f"module 'fewpoints' has no attribute {name!r}")
    return getattr(import_module(f"fewpoints.{home}"), name)
