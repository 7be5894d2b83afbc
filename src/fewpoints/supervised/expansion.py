"""A fitted function: a weighted sum of kernels at a few centres."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from fewpoints.arrays import Floats, Points
from fewpoints.backends import KernelBasis, kernel_basis
from fewpoints.kernels import Kernel
from fewpoints.workers import Workers


@dataclass(frozen=True)
class Expansion:
    kernel: Kernel
    centres: Points
    coefficients: Floats  # centres x outputs
    exact: bool = True  # or else in float32

    def __call__(self, points: Points, workers: Workers) -> Floats:
        return self._basis_on(workers).evaluate(points, self.coefficients, workers)

    def gram(self, points: Points, workers: Workers) -> Floats:
        return self._basis_on(workers).gram(points, workers)

    def _basis_on(self, workers: Workers) -> KernelBasis:
        return self._basis if workers.device is None else self._basis_for(workers)

    @cached_property
    def _basis(self) -> KernelBasis:
        return self._basis_for(Workers(1))

    def _basis_for(self, workers: Workers) -> KernelBasis:
        return kernel_basis(self.kernel, self.centres, workers, exact=self.exact)

    def __getstate__(self) -> dict[str, Any]:
        """Leave out the basis, which points at code in this process."""
        return {field.name: getattr(self, field.name) for field in fields(self)}
