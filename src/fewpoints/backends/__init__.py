"""The few hot primitives that the algorithms are written against."""

from fewpoints.backends.base import KernelBasis, KernelMatrix, Walk, kernel_basis, kernel_matrix

__all__ = ["KernelBasis", "KernelMatrix", "Walk", "kernel_basis", "kernel_matrix"]
