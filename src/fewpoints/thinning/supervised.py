"""Supervised kernel thinning (Gong, Choi and Dwivedi, 2024): thin (x, y) for a loss."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fewpoints.arrays import Floats, Integers, Points
from fewpoints.kernels import BSpline, Kernel, Linear
from fewpoints.kernels.scales import Scales
from fewpoints.samples.schema import Schema
from fewpoints.settings import Settings
from fewpoints.thinning.goal import Goal
from fewpoints.thinning.problem import Problem

_TARGET_BOUND = 20.0  # standard deviations


@dataclass(frozen=True)
class Labelled:
    """Features joined to their targets: standardised numbers, or one column of class numbers."""

    points: Points
    n_features: int
    has_classes: bool
    weights: Floats | None

    @classmethod
    def join(cls, x: Points, y: Points, has_classes: bool, weights: Floats | None) -> Self:
        if not has_classes:
            scales = Scales(y)
            y = (y - scales.centre) / scales.scale - scales.standardised.mean(axis=0)
            y = y.clip(-_TARGET_BOUND, _TARGET_BOUND) / np.sqrt(y.shape[1])
        # Rounded, so that a change of units leaves the very same numbers.
        return cls(np.hstack([x, y.astype(np.float32)]), x.shape[1], has_classes, weights)

    def problem(self, kernel: Kernel, settings: Settings) -> Problem:
        """Thinning with k (1 + y y') for smoothing, or with k^2 + k y y' for ridge regression."""
        k = kernel.on(slice(0, self.n_features))
        # On class numbers the triangle is 1 if they are equal, like a product of one-hot rows.
        agreement = BSpline(1, degree=1) if self.has_classes else Linear()
        own = k * k if settings.loss == "ridge" else k
        joint = own + k * agreement.on(slice(self.n_features, None))
        n_targets = self.points.shape[1] - self.n_features
        schema = Schema(self.n_features, n_targets=n_targets, has_classes=self.has_classes)
        strata = self._classes() if self.has_classes else None
        return Problem(self.points, self.weights, Goal(joint), joint, schema, settings, strata)

    def _classes(self) -> list[Integers]:
        """The rows of each class that has any weight."""
        classes = self.points[:, -1].astype(np.int64)
        groups = np.split(np.argsort(classes, kind="stable"), np.cumsum(np.bincount(classes))[:-1])
        return [g for g in groups if (len(g) if self.weights is None else self.weights[g].any())]
