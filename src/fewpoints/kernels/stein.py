"""Stein kernels, whose mean under a density is zero. They read rows of the form [x, score]."""

import math
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fewpoints.arrays import Floats, Points
from fewpoints.devices import beside, namespace
from fewpoints.formula import Layout, Term, constant
from fewpoints.kernels.algebra import Kernel
from fewpoints.kernels.choice import KernelLike, unfitted_kernel
from fewpoints.kernels.radial import Gaussian, InverseMultiquadric
from fewpoints.kernels.scales import Scales, median_distance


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
        stein = cls(base, scales.centre, *_fisher_whitening(scores, scales))
        u, s = stein._whitened(np.asarray(typical, np.float64))
        stein = replace(stein, base=replace(base, bandwidth=median_distance(u.T)))
        spread = np.sqrt(np.square(1 + u * s).mean(axis=1)).clip(1)
        return replace(stein, moment_scales=spread) if kernel is None else stein

    def height(self, rows: Points) -> float:
        """About the mean of k(x, x). For the usual base kernels it is exact."""
        d, squares = len(self.centre), np.square(self._features(rows.astype(float))).mean(axis=0)
        of_scores, of_moments = squares[d : 2 * d].sum(), squares[-d - 1 : -1].sum()
        moments = 0 if self.moment_scales is None else of_scores + of_moments
        return float(of_scores + d * squares[-1] + moments)

    def formula(self, layout: Layout) -> Term:
        d = len(self.centre)
        if layout.dimension != 2 * d:
            raise ValueError(
                f"This Stein kernel reads {d} columns and their {d} scores, "
                f"and the data has {layout.dimension} in all."
            )
        is_round = not isinstance(self.base.bandwidth, tuple)
        # The inverse bandwidth is a feature too, so that one compiled formula serves all samples.
        widths = [d] * (2 + (not is_round) + (self.moment_scales is not None)) + [1]
        z, s, *others, inverse = layout.features(self._features, sum(widths)).cut(widths)
        # Up to `unit`, this is the gradient of |z|^2 / 2.
        slope, unit = (z, inverse.sum(inverse.left)) if is_round else (others[0], constant(1))
        value, first, second = self.base.derivatives(z.squared_distance)
        divergence = unit * z.sum(s.difference * slope.difference) + d * inverse.dot
        term = (
            value * s.dot - 2 * first * divergence - 4 * unit**2 * second * slope.squared_distance
        )
        return term if self.moment_scales is None else term + (s.dot + others[-1].dot)

    def _whitened(self, rows: Floats) -> tuple[Floats, Floats]:
        """The coordinates u, and the scores of their density, each as columns x rows."""
        d = len(self.centre)
        x, scores = (rows[:, :d] - beside(rows, self.centre)).T, rows[:, d:].T
        if self.whitening is None or self.for_scores is None:
            return x, scores
        return beside(x, self.whitening).T @ x, beside(x, self.for_scores).T @ scores

    def _features(self, rows: Floats) -> Floats:
        xp, inverses = namespace(rows), 1 / self.base.widths(len(self.centre))
        (u, s), per_width = self._whitened(rows), beside(rows, inverses[:, None])
        blocks = [u * per_width, s]
        if isinstance(self.base.bandwidth, tuple):
            blocks.append(u * per_width**2)
        if self.moment_scales is not None:
            blocks.append((1 + u * s) / beside(u, self.moment_scales[:, None]))
        inverse = xp.full_like(u[:1], math.hypot(*inverses) / math.sqrt(len(inverses)))
        return xp.vstack([*blocks, inverse]).T


def _fisher_whitening(scores: Floats, scales: Scales) -> tuple[Floats, Floats]:
    """Coordinates in which the scores have unit covariance, and so a normal density is round."""
    (n_rows, d), columns = scores.shape, np.ascontiguousarray(scores.T)
    peak = np.abs(columns).max(axis=1)
    relative = columns / np.where(peak > 0, peak, 1)[:, None]
    size = peak * np.sqrt(np.square(relative).mean(axis=1))
    if not peak.all():  # the density is flat along some column
        size = np.where(peak > 0, size, 1 / scales.scale)
    standardised = columns / size[:, None]
    correlation = standardised @ standardised.T / n_rows
    # Few rows cannot pin down a full matrix, so lean toward the diagonal.
    doubt = min((4 * d / n_rows) ** 4 + 1e-10, 1) if peak.all() else 1
    values, vectors = np.linalg.eigh((1 - doubt) * correlation + doubt * np.eye(d))
    root, inverse_root = ((vectors * values**power) @ vectors.T for power in (0.5, -0.5))
    return size[:, None] * root, inverse_root / size[:, None]
