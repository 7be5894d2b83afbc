"""The few hot primitives that the algorithms are written against."""

from fewpoints.backends.base import KernelMatrix, Walk, kernel_matrix

__all__ = ["KernelMatrix", "Walk", "kernel_matrix"]
