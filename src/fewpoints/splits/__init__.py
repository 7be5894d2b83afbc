"""Balanced splits. scikit-learn's forms are in `model_selection`, which is slow to import."""

from fewpoints.splits.partitioning import partition

__all__ = ["partition"]
