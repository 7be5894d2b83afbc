"""Letting a kernel see the directions in which strongly correlated columns hardly vary.

Scaling each column leaves such a direction too thin to matter. In a posterior it is what the data
pinned down, and so what a simulator's output often turns on.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from fewpoints.arrays import Floats
from fewpoints.devices import beside, namespace
from fewpoints.formula import Layout, Term
from fewpoints.kernels.algebra import Kernel
from fewpoints.kernels.bandwidth import Rescale
from fewpoints.kernels.scales import Scales

_WIDEST = 0.05  # variance among standardised columns: that of a pair with correlation 0.95
_THINNEST = 1e-7  # below this lies the rounding of columns that depend on others exactly
_MOST = 3  # data with more has low rank, and the rest are its noise
_ROWS_PER_COLUMN = 8  # with fewer, directions look narrow by chance


@dataclass(frozen=True)
class _Append:
    """Adds a column for each direction. Outliers count as lying at their column's fence."""

    to_fences: Rescale
    directions: tuple[tuple[float, ...], ...]  # in units of the fence

    def __call__(self, rows: Floats) -> Floats:
        inside = self.to_fences(rows).clip(-1, 1)
        return namespace(rows).hstack([rows, inside @ beside(rows, self.directions).T])


@dataclass(frozen=True)
class WithNarrowDirections(Kernel):
    """`kernel` on the columns and on up to three narrow directions, if the data has any."""

    kernel: Kernel
    append: _Append | None = None

    def fitted(self, scales: Scales) -> Kernel:
        if self.append is not None:
            return self
        directions = _narrow_directions(scales.standardised)
        if not len(directions):
            return self.kernel.fitted(scales)
        fence = np.where(scales.fence > 0, scales.fence, 1)
        by_fence = tuple(map(tuple, (directions * (fence / scales.scale)).tolist()))
        append = _Append(Rescale(tuple(scales.centre.tolist()), tuple(fence.tolist())), by_fence)
        with np.errstate(over="ignore"):
            return WithNarrowDirections(self.kernel.fitted(scales.extended(append)), append)

    def formula(self, layout: Layout) -> Term:
        if self.append is None:
            return self.kernel.formula(layout)
        if (d := len(self.append.to_fences.origin)) != layout.dimension:
            raise ValueError(
                f"This kernel was fitted to {d} columns and the data has {layout.dimension}."
            )
        return self.kernel.formula(layout.through(self.append))

    def dominating(self, d: int) -> Kernel:
        return replace(self, kernel=self.kernel.dominating(d + self._count))

    def plus(self, d: int, *, alpha: float | None = None) -> Kernel:
        return replace(self, kernel=self.kernel.plus(d + self._count, alpha=alpha))

    def _power(self, d: int, alpha: float | None) -> Kernel:
        return replace(self, kernel=self.kernel.power(d + self._count, alpha=alpha))

    @property
    def _count(self) -> int:
        return len(self.append.directions) if self.append else 0

    def __repr__(self) -> str:
        return f"({self.kernel!r} with narrow directions: {self._count})"


def _narrow_directions(standardised: Floats) -> Floats:
    """Unit vectors as rows, the narrowest first."""
    n_rows, d = standardised.shape
    if d == 1 or n_rows < _ROWS_PER_COLUMN * d:
        return np.empty((0, d))
    variances, vectors = np.linalg.eigh(np.cov(standardised.T))
    return vectors.T[(variances > _THINNEST) & (variances < _WIDEST)][:_MOST]
