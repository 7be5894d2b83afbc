"""Kernel regression and classification on a coreset, as scikit-learn estimators."""

from fewpoints.supervised.ridge import ThinnedKernelRidge, ThinnedKernelRidgeClassifier
from fewpoints.supervised.smoothing import ThinnedNadarayaWatson, ThinnedNadarayaWatsonClassifier

__all__ = [
    "ThinnedKernelRidge",
    "ThinnedKernelRidgeClassifier",
    "ThinnedNadarayaWatson",
    "ThinnedNadarayaWatsonClassifier",
]
