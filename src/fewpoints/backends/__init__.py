"""The few hot primitives that the algorithms are written against."""

from fewpoints.backends.base import KernelBasis, KernelMatrix, Walk
from fewpoints.backends.dispatch import kernel_basis, kernel_matrix, sorted_row_keys

__all__ = [
    "KernelBasis",
    "KernelMatrix",
    "Walk",
    "kernel_basis",
    "kernel_matrix",
    "sorted_row_keys",
]
