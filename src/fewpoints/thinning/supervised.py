"""Supervised kernel thinning (Gong, Choi and Dwivedi, 2024): thin (x, y) for a loss."""

from dataclasses import dataclass
from typing import Literal, Self

import numpy as np

from fewpoints.arrays import Floats, Integers, Points
from fewpoints.kernels import BSpline, Kernel, Linear
from fewpoints.kernels.scales import Scales
from fewpoints.samples import check_choice
from fewpoints.thinning.auto import thin_auto
from fewpoints.thinning.goal import Goal, Plan
from fewpoints.thinning.rounding import Rounding
from fewpoints.thinning.target import Target
from fewpoints.workers import Workers

Loss = Literal["ridge", "smoothing"]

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

    def loss_kernel(self, kernel: Kernel, loss: Loss) -> Kernel:
        """k (1 + y y') for smoothing, and k^2 + k y y' for ridge regression."""
        check_choice(loss, Loss, "loss")
        k = kernel.on(slice(0, self.n_features))
        # On class numbers the triangle is 1 if they are equal, like a product of one-hot rows.
        agreement = BSpline(1, degree=1) if self.has_classes else Linear()
        return (k * k if loss == "ridge" else k) + k * agreement.on(slice(self.n_features, None))

    def thin(
        self,
        size: int,
        loss_kernel: Kernel,
        workers: Workers,
        rng: np.random.Generator,
        effort: float = 1.0,
    ) -> tuple[Integers, Floats]:
        """Ascending rows and their weights. Each class is thinned alone, so none is lost."""
        groups = self.groups()
        totals = np.array(
            [len(g) if self.weights is None else self.weights[g].sum() for g in groups]
        )
        sizes = apportion(size, totals / totals.sum())
        rows, goal = [], Goal(loss_kernel)
        for group, own_size in zip(groups, sizes.tolist(), strict=True):
            points = self.points if len(group) == len(self.points) else self.points[group]
            weights = None if self.weights is None else self.weights[group]
            target = Target.of(points, weights, own_size, workers, rng)
            rounding = Rounding(points, loss_kernel, 0.5, workers, rng)
            plan = Plan.of(own_size, points, goal, effort)
            rows.append(group[thin_auto(rounding, target, goal, plan)])
        indices, shares = np.concatenate(rows), np.repeat(totals / totals.sum() / sizes, sizes)
        order = np.argsort(indices, kind="stable")
        return indices[order], shares[order]

    def groups(self) -> list[Integers]:
        """The rows of each class that has any weight, or all rows if there are no classes."""
        if not self.has_classes:
            return [np.arange(len(self.points))]
        classes = self.points[:, -1].astype(np.int64)
        groups = np.split(np.argsort(classes, kind="stable"), np.cumsum(np.bincount(classes))[:-1])
        return [g for g in groups if (len(g) if self.weights is None else self.weights[g].any())]


def apportion(size: int, shares: Floats) -> Integers:
    """Split `size` nearly in proportion, with at least one for each share."""
    if size < len(shares):
        raise ValueError(f"size is {size}; choose at least {len(shares)}, one row for each class.")
    sizes = np.maximum((size * shares).astype(np.int64), 1)
    while sizes.sum() < size:
        sizes[np.argmax(size * shares - sizes)] += 1
    while sizes.sum() > size:
        sizes[np.argmin(np.where(sizes > 1, shares / sizes, np.inf))] -= 1
    return sizes
