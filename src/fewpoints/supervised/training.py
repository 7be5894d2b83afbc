"""Training rows, and the smaller sets that are made from them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, take_rows
from fewpoints.kernels import Kernel
from fewpoints.thinning.imbalance import weights_on
from fewpoints.thinning.rounding import Masses, Rounding
from fewpoints.thinning.supervised import Labelled, Loss
from fewpoints.thinning.target import Target
from fewpoints.workers import Workers


@dataclass(frozen=True)
class Training:
    """Rows with their targets. Smaller sets made from it keep its total weight."""

    x: Points
    y: Floats  # rows x outputs
    classes: Integers | None
    weights: Floats | None  # None if they are all 1

    def __len__(self) -> int:
        return len(self.x)

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def total(self) -> float:
        return len(self) if self.weights is None else float(self.weights.sum())

    def take(self, rows: Integers, weights: Floats | None = None) -> Self:
        """These rows, with new weights or their own."""
        if weights is None and self.weights is not None:
            weights = self.weights[rows]
        classes = None if self.classes is None else self.classes[rows]
        return replace(
            self, x=take_rows(self.x, rows), y=self.y[rows], classes=classes, weights=weights
        )

    def sampled(self, most: int, rng: np.random.Generator) -> Self:
        """About `most` random rows. Every class is among them, reweighted to keep its share."""
        if len(self) <= most:
            return self
        if self.classes is None and self.weights is None:
            return self.take(np.sort(rng.choice(len(self), most, replace=False, shuffle=False)))
        classes = np.zeros(len(self), int) if self.classes is None else self.classes
        counts = np.bincount(classes)
        chances = np.maximum(most / len(self), 64 / np.maximum(counts, 1))[classes]
        if self.weights is not None:
            chances = np.maximum(chances, self.weights * (most / self.total))
        rows = np.flatnonzero(rng.random(len(self)) < chances)
        weights = self.row_weights[rows] / np.minimum(chances[rows], 1)
        return self.take(rows, weights * (most / len(self)))

    def with_total(self, total: float) -> Self:
        return replace(self, weights=self.row_weights * (total / self.total))

    def thinned(
        self, size: int, kernel: Kernel, loss: Loss, workers: Workers, rng: np.random.Generator
    ) -> Self:
        if size >= len(self):
            return self
        labelled = self._labelled()
        size = max(size, len(labelled.groups()))
        rows, shares = labelled.thin(size, labelled.loss_kernel(kernel, loss), workers, rng)
        rows, places = np.unique(rows, return_inverse=True)
        return self.take(rows, weights_on(places, len(rows), shares * self.total))

    def _labelled(self) -> Labelled:
        y = self.y if self.classes is None else self.classes[:, None]
        weights = self.weights if self.weights is not None and np.ptp(self.weights) else None
        return Labelled.join(self.x, y, self.classes is not None, weights)

    def halved(self, most: int, kernel: Kernel, workers: Workers, rng: np.random.Generator) -> Self:
        """An unbiased summary of the ridge loss, with at most `most` rows and no swaps."""
        if len(self) <= most:
            return self
        labelled, size = self._labelled(), max(most // 16, 1)
        target = Target.of(labelled.points, labelled.weights, size, workers, rng)
        rounding = Rounding(
            labelled.points, labelled.loss_kernel(kernel, "ridge"), 0.5, workers, rng
        )
        pool = rounding.condense(Masses.of(target, size), most)
        return self.take(pool.rows, pool.weights * self.total)
