"""The space that a kernel works in: a monotone curve for each feature, then a mixing of them."""

from dataclasses import dataclass

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, spans
from fewpoints.backends.curves import interpolate
from fewpoints.formula import Layout, Term, exp, sqrt
from fewpoints.kernels.bandwidth import BandwidthKernel
from fewpoints.supervised.features import Features
from fewpoints.workers import Workers

_VALUES_PER_TASK = 2**17


@dataclass(frozen=True)
class SoftLaplace(BandwidthKernel):
    """The kernel ``exp(softness - sqrt(r^2 + softness^2))``, between Laplace and Gaussian."""

    softness: float = 1.0

    def formula(self, layout: Layout) -> Term:
        r2 = self.scaled(layout).squared_distance
        return exp(self.softness - sqrt(r2 + self.softness**2))


@dataclass(frozen=True)
class Space:
    """The curves are linear between their knots, and flat beyond them."""

    knots: Floats  # features x knots; a feature with few values repeats its last
    heights: Floats
    mixing: Floats  # features x mixed coordinates
    unmixed: Integers  # the features that are also coordinates of their own

    def __call__(self, features: Floats) -> Floats:
        columns = np.ascontiguousarray(features.T, np.float64)
        curves = interpolate(columns, self.knots, self.heights)
        return np.hstack([curves.T @ self.mixing, curves[self.unmixed].T])

    @property
    def dimension(self) -> int:
        return self.mixing.shape[1] + len(self.unmixed)

    def overshoot(self, features: Floats) -> Floats:
        """How much further out each row would lie if the curves went on at their mean slopes."""
        low, high = self.knots[:, 0], self.knots[:, -1]
        beyond = np.abs(features - features.clip(low, high)) / np.where(high > low, high - low, 1)
        pull = np.square(self.mixing).sum(axis=1)
        pull[self.unmixed] += 1
        return np.sqrt(np.square(beyond.clip(max=1e6) * np.ptp(self.heights, axis=1)) @ pull)


def embed(rows: Points, features: Features, space: Space | None, workers: Workers) -> Points:
    """Rows from `Features.with_means`, as the kernel reads them."""
    if space is None:
        return features.expand(rows)
    out = np.empty((len(rows), space.dimension), np.float32)

    def fill(span: slice) -> None:
        out[span] = space(features.expand(rows[span]))

    workers.map(fill, spans(len(rows), max(_VALUES_PER_TASK // len(space.knots), 64)))
    return out
