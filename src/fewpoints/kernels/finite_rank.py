"""Kernels made from inner products, which balance finitely many features exactly."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from fewpoints.arrays import Floats
from fewpoints.devices import beside, namespace
from fewpoints.formula import Layout, Term
from fewpoints.kernels.algebra import Kernel
from fewpoints.kernels.bandwidth import BandwidthKernel, PerColumn, Rescale, per_column
from fewpoints.kernels.scales import Scales
from fewpoints.samples import as_count, as_points, as_positive

_MOMENT_BOUND = 20.0  # standard deviations


@dataclass(frozen=True, kw_only=True)
class Polynomial(BandwidthKernel):
    """The kernel ``(u . v + offset)^degree``, where ``u = (x - centre) / bandwidth``."""

    bandwidth: PerColumn | None = 1.0
    degree: int = field(default=2, kw_only=False)
    offset: float = 1.0
    centre: PerColumn = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        centre = as_points(np.ravel(self.centre), "centre").astype(float).ravel().tolist()
        self._store(
            degree=as_count(self.degree, "degree", least=1),
            offset=self.offset and as_positive(self.offset, "offset"),
            centre=tuple(centre) if np.ndim(self.centre) else centre[0],
        )

    def formula(self, layout: Layout) -> Term:
        d = layout.dimension
        centre, widths = per_column(self.centre, d, "centre"), self.widths(d)
        dot = layout.features(Rescale(tuple(centre.tolist()), tuple(widths.tolist()))).dot
        return (dot + self.offset if self.offset else dot) ** self.degree

    def fitted(self, scales: Scales) -> Kernel:
        centred = self if self.bandwidth is not None else replace(self, centre=scales.centre)
        return BandwidthKernel.fitted(centred, scales)


@dataclass(frozen=True, kw_only=True)
class Linear(Polynomial):
    """The kernel ``u . v``, where ``u = (x - centre) / bandwidth``."""

    degree: int = field(default=1, init=False, repr=False)
    offset: float = field(default=0.0, init=False, repr=False)


@dataclass(frozen=True)
class Moments(Kernel):
    """The kernel ``phi(x) . phi(y)``, which balances each column's mean and spread.

    phi lists each standardised column and its standardised square, over ``sqrt(2 d)``. Values are
    capped at 20 standard deviations and outliers count as central, so that no row outweighs the
    rest. The fields come from the data: see `fitted_to`.
    """

    centre: tuple[float, ...] = field(default=(), repr=False)
    scale: tuple[float, ...] = field(default=(), repr=False)
    fence: tuple[float, ...] = field(default=(), repr=False)  # in units of the scale
    square_scale: tuple[float, ...] = field(default=(), repr=False)

    def formula(self, layout: Layout) -> Term:
        if len(self.centre) != layout.dimension:
            raise ValueError(
                f"This Moments kernel was fitted to {len(self.centre)} columns and the data has "
                f"{layout.dimension}; use Moments().fitted_to(sample)."
            )
        return layout.features(_MomentFeatures(self), 2 * layout.dimension).dot

    def fitted(self, scales: Scales) -> Kernel:
        if self.centre:
            return self
        mean = scales.standardised.mean(axis=0)
        squares = np.minimum((scales.standardised - mean) ** 2, _MOMENT_BOUND**2)
        fields = (
            scales.centre + mean * scales.scale,
            scales.scale,
            2 * scales.fence / scales.scale,
            # A two-valued column's square may not vary, and a heavy tail's must still count.
            squares.std(axis=0).clip(1, 3),
        )
        return Moments(*(tuple(values.tolist()) for values in fields))

    def dominating(self, d: int) -> Kernel:
        return self

    def _power(self, d: int, alpha: float | None) -> Kernel:
        return self

    def plus(self, d: int, *, alpha: float | None = None) -> Kernel:
        return 2 * self


@dataclass(frozen=True)
class _MomentFeatures:
    kernel: Moments

    def __call__(self, rows: Floats) -> Floats:
        z, xp = self._standardise(rows), namespace(rows)
        fence, weight, square_weight = beside(rows, self._by_column)
        if max(z.max(), -z.min()) > _MOMENT_BOUND:
            z = xp.where(abs(z) > fence, 0, z.clip(-_MOMENT_BOUND, _MOMENT_BOUND))
        return xp.hstack([z * weight, (z * z - 1) * square_weight])

    @cached_property
    def _standardise(self) -> Rescale:
        return Rescale(self.kernel.centre, self.kernel.scale)

    @cached_property
    def _by_column(self) -> Floats:
        fence = np.array(self.kernel.fence)
        weight = np.full(len(fence), 1 / math.sqrt(2 * max(int(np.count_nonzero(fence)), 1)))
        return np.array([fence, weight, weight / self.kernel.square_scale])
