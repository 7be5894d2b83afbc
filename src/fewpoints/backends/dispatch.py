"""Picks the back end for a device. Each is imported on first use, which takes a while."""

import numpy as np
from numpy.typing import NDArray

from fewpoints.arrays import Integers, Points
from fewpoints.backends.base import Compilable, KernelBasis, KernelMatrix
from fewpoints.workers import Workers


def kernel_basis(
    kernel: Compilable, centres: Points, workers: Workers, *, exact: bool = False
) -> KernelBasis:
    """The basis in float32, unless `exact` is set."""
    if workers.device is not None:
        from fewpoints.backends.cuda.basis import CudaBasis

        return CudaBasis(kernel, centres, exact, workers.device)
    from fewpoints.backends.cpu.basis import CpuBasis

    return CpuBasis(kernel, centres, exact)


def kernel_matrix(
    kernel: Compilable,
    points: Points,
    workers: Workers,
    rows: Integers | None = None,
    *,
    exact: bool = False,
) -> KernelMatrix:
    """The Gram matrix of some rows: in float32 where that is safe, unless `exact` is set."""
    if workers.device is not None:
        from fewpoints.backends.cuda.matrix import CudaMatrix

        return CudaMatrix(kernel, points, workers, rows, exact)
    from fewpoints.backends.cpu.matrix import CpuMatrix

    return CpuMatrix(kernel, points, workers, rows, exact)


def sorted_row_keys(
    points: Points, rows: Integers | None, salts: NDArray[np.uint64], low: int, workers: Workers
) -> list[NDArray[np.uint64]]:
    """A hash of each row's values with its place in the `low` bits, in sorted lots.

    Equal hashes are in the same lot, and one that no other row shares may be left out.
    """
    if workers.device is not None:
        from fewpoints.backends.cuda import panels
        from fewpoints.backends.cuda import rows as on_device

        uploaded = panels.upload_rows(points, rows, workers.device)
        return [on_device.sorted_keys(uploaded, salts, low)]
    from fewpoints.backends.cpu.rows import sorted_keys

    return sorted_keys(points, rows, salts, low, workers)
