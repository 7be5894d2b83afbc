"""Stein kernels, whose mean under a density is zero. They read rows of the form [x, score]."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fewpoints.arrays import Floats, Points
from fewpoints.devices import beside, namespace
from fewpoints.formula import Layout, Term
from fewpoints.kernels.algebra import Kernel
from fewpoints.kernels.choice import KernelLike, unfitted_kernel
from fewpoints.kernels.radial import Gaussian, InverseMultiquadric
from fewpoints.kernels.scales import Scales, median_distance

_MOMENT_WEIGHT = 1.0


@dataclass(frozen=True, eq=False)
class Stein(Kernel):
    """The Langevin Stein kernel of `base`, in the coordinates ``u = (x - centre) @ whitening``.

    With `moment_scales`, it adds the inner product of each score s and of each ``1 + u s``.
    Their means vanish too, and they hold each column's mean and spread, which the base kernel
    alone lets shrink.
    """

    base: Gaussian | InverseMultiquadric
    centre: Floats = field(repr=False)
    whitening: Floats | None = field(default=None, repr=False)
    for_scores: Floats | None = field(default=None, repr=False)  # its inverse, transposed
    moment_scales: Floats | None = field(default=None, repr=False)

    @classmethod
    def fitted_on(cls, kernel: KernelLike, typical: Points) -> Self:
        """The kernel for rows like these. Without a bandwidth it is preconditioned by them."""
        base = InverseMultiquadric() if kernel is None else unfitted_kernel(kernel)
        if isinstance(base, cls):
            return base
        if not isinstance(base, Gaussian | InverseMultiquadric):
            raise ValueError(f"With scores, kernel is {base!r}; choose 'imq' or 'gaussian'.")
        x, scores = np.hsplit(np.asarray(typical, np.float64), 2)
        scales = Scales(x)
        if base.bandwidth is not None:
            return cls(base, scales.centre)
        stein = cls(base, scales.centre, *_fisher_whitening(scores, scales.scale))
        u, s = stein.whitened(typical)
        stein = replace(stein, base=replace(base, bandwidth=median_distance(u)))
        spread = np.sqrt(np.square(1 + u * s).mean(axis=0)).clip(1)
        return replace(stein, moment_scales=spread) if kernel is None else stein

    def whitened(self, rows: Points) -> tuple[Floats, Floats]:
        """The coordinates u, and the scores of their density."""
        d = len(self.centre)
        x, scores = rows[:, :d] - beside(rows, self.centre), rows[:, d:]
        if self.whitening is None or self.for_scores is None:
            return x, scores
        return x @ beside(x, self.whitening), scores @ beside(x, self.for_scores)

    def formula(self, layout: Layout) -> Term:
        d = len(self.centre)
        if layout.dimension != 2 * d:
            raise ValueError(
                f"This Stein kernel reads {d} columns and their {d} scores, "
                f"and the data has {layout.dimension} in all."
            )
        inverse_squares, is_round = (
            self.base.widths(d) ** -2,
            not isinstance(self.base.bandwidth, tuple),
        )
        count = 2 + (not is_round) + (self.moment_scales is not None)
        z, s, *others = layout.features(self._features, count * d).split(count)
        # Up to `unit`, this is the gradient of |z|^2 / 2.
        slope, unit = (z, float(inverse_squares[0]) ** 0.5) if is_round else (others[0], 1.0)
        value, first, second = self.base.derivatives(z.squared_distance)
        divergence = unit * z.sum(s.difference * slope.difference) + float(inverse_squares.sum())
        term = (
            value * s.dot - 2 * first * divergence - 4 * unit**2 * second * slope.squared_distance
        )
        return (
            term if self.moment_scales is None else term + _MOMENT_WEIGHT * (s.dot + others[-1].dot)
        )

    def _features(self, rows: Floats) -> Floats:
        (u, s), widths = self.whitened(rows), beside(rows, self.base.widths(len(self.centre)))
        blocks = [u / widths, s]
        if isinstance(self.base.bandwidth, tuple):
            blocks.append(u / widths**2)
        if self.moment_scales is not None:
            blocks.append((1 + u * s) / beside(u, self.moment_scales))
        return namespace(rows).hstack(blocks)


def _fisher_whitening(scores: Floats, fallback_scale: Floats) -> tuple[Floats, Floats]:
    """Coordinates in which the scores have unit covariance, and so a normal density is round."""
    n_rows, d = scores.shape
    peak = np.abs(scores).max(axis=0)
    relative = scores / np.where(peak > 0, peak, 1)
    size = np.where(peak > 0, peak * np.sqrt(np.square(relative).mean(axis=0)), 1 / fallback_scale)
    correlation = (scores / size).T @ (scores / size) / n_rows
    # Few rows cannot pin down a full matrix, so lean toward the diagonal.
    doubt = min((4 * d / n_rows) ** 4 + 1e-10, 1) if peak.all() else 1
    values, vectors = np.linalg.eigh((1 - doubt) * correlation + doubt * np.eye(d))
    root, inverse_root = ((vectors * values**power) @ vectors.T for power in (0.5, -0.5))
    return size[:, None] * root, inverse_root / size[:, None]
