"""Kernels that measure each column in units of a bandwidth."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np

from fewpoints.arrays import Floats
from fewpoints.devices import beside, namespace
from fewpoints.formula import FeaturePair, Layout
from fewpoints.kernels.algebra import Kernel
from fewpoints.kernels.scales import Scales
from fewpoints.samples import as_positive

PerColumn: TypeAlias = float | Sequence[float] | Floats


@dataclass(frozen=True)
class Rescale:
    """The feature map ``(row - origin) / unit``, taken modulo 1 for a periodic kernel."""

    origin: tuple[float, ...]
    unit: tuple[float, ...]
    periodic: bool = False

    def __call__(self, rows: Floats) -> Floats:
        origin, unit = beside(rows, self._as_array)
        scaled = rows - origin
        scaled /= unit
        if self.periodic:
            scaled -= namespace(rows).floor(scaled)
        return scaled

    @cached_property
    def _as_array(self) -> Floats:
        return np.array([self.origin, self.unit])


@dataclass(frozen=True)
class BandwidthKernel(Kernel):
    """`bandwidth` is one number, one for each column, or None to take it from the data."""

    bandwidth: PerColumn | None = None

    def __post_init__(self) -> None:
        if self.bandwidth is not None:
            widths = [
                as_positive(width, "bandwidth") for width in np.ravel(self.bandwidth).tolist()
            ]
            self._store(bandwidth=tuple(widths) if np.ndim(self.bandwidth) else widths[0])

    def fitted(self, scales: Scales) -> Kernel:
        if self.bandwidth is not None:
            return self
        reach = scales.stretch * scales.median_distance * self._reach(scales.dimension)
        return replace(self, bandwidth=reach * scales.scale)

    def widths(self, d: int) -> Floats:
        """The bandwidth of each of d columns."""
        return per_column(self._given_bandwidth(), d, "bandwidth")

    def scaled(self, layout: Layout, *, periodic: bool = False) -> FeaturePair:
        """Two rows in units of the bandwidth, for `formula` to combine."""
        widths = tuple(self.widths(layout.dimension).tolist())
        return layout.features(Rescale(tuple(layout.origin.tolist()), widths, periodic))

    _scaled = scaled  # users' kernels call it by this name too, which the manual once taught

    def _reach(self, d: int) -> float:
        """The bandwidth at which the kernel is about as wide as a Gaussian of bandwidth 1."""
        return 1.0

    def _stretched(self, factor: float, **changes: Any) -> Self:
        return replace(self, bandwidth=factor * np.array(self._given_bandwidth()), **changes)

    def _root(self, d: int, log_height: float) -> Kernel:
        """The half-power kernel, at the height that makes it a root when the bandwidth is 1."""
        log_height -= np.log(self.widths(d)).sum() / 2
        if abs(log_height) > 300:
            raise ValueError(
                f"The square root's constant, exp({log_height:.0f}), is beyond float64; "
                "use .dominating(d), which splits in the same way."
            )
        return math.exp(log_height) * self.power(d, alpha=0.5)

    def _given_bandwidth(self) -> PerColumn:
        if self.bandwidth is None:
            raise ValueError(
                f"This {type(self).__name__} kernel has no bandwidth yet; give it one, or use "
                '.fitted_to(sample). In thin, split_kernel="root" needs neither.'
            )
        return self.bandwidth

    def _store(self, **checked: object) -> None:
        for name, value in checked.items():
            object.__setattr__(self, name, value)


def per_column(values: PerColumn, d: int, name: str) -> Floats:
    if np.ndim(values) and np.size(values) != d:
        raise ValueError(
            f"The kernel's {name} has {np.size(values)} values and the data has {d} columns; "
            "give one value, or one for each column."
        )
    return np.full(d, values, np.float64)
