"""Training rows, and the smaller sets that are made from them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, take_rows
from fewpoints.backends import kernel_basis
from fewpoints.backends.base import Residuals
from fewpoints.kernels import Kernel
from fewpoints.kernels.scales import Scales
from fewpoints.settings import Loss, Settings
from fewpoints.supervised.many_classes import thin_many_classes
from fewpoints.supervised.partitioned import Partitions
from fewpoints.thinning.imbalance import weights_on
from fewpoints.thinning.problem import Problem
from fewpoints.thinning.supervised import Labelled
from fewpoints.workers import Workers

_MOST_TARGETS, _SKETCHED_TARGETS = 32, 8


@dataclass(frozen=True)
class Training:
    """Rows with their targets. Smaller sets made from it keep its total weight."""

    x: Points
    y: Floats  # rows x outputs
    classes: Integers | None
    weights: Floats | None  # None if they are all 1
    whole: Partitions | None = None  # if these rows only summarise others
    offset: Floats | float = 0.0  # what has been taken from y
    origins: Integers | None = None  # the rows' places in the first set, if this is not it

    def __len__(self) -> int:
        return len(self.x)

    @property
    def row_weights(self) -> Floats:
        return np.ones(len(self)) if self.weights is None else self.weights

    @property
    def places(self) -> Integers:
        return np.arange(len(self)) if self.origins is None else self.origins

    @property
    def units(self) -> Floats | float:
        """The scale of each output, in which their errors count alike."""
        return Scales(self.y).scale if self.classes is None else 1.0

    def find(self, others: Self) -> tuple[Integers, Integers]:
        """The rows that two sets share, as numbered here and among the others."""
        return np.intersect1d(self.places, others.places, True, return_indices=True)[1:]

    def without(self, others: Self) -> Self:
        return self.take(np.flatnonzero(~np.isin(self.places, others.places)))

    def sketch(self, most: int) -> Floats:
        """The targets in at most so many centred columns, of variance 1 on average."""
        y = (self.y - self.y[0]) / self.units  # a constant leaves no rounding error
        y -= np.average(y, axis=0, weights=self.weights)
        if y.shape[1] > most:  # random directions keep squared errors in proportion
            y = y @ np.random.default_rng(0).normal(size=(y.shape[1], most))
        return y / (y.std() or 1)

    @property
    def total(self) -> float:
        return len(self) if self.weights is None else float(self.weights.sum())

    @property
    def mean_weight(self) -> float:
        """Of the rows that the user gave."""
        return self.total / self.count

    @property
    def count(self) -> int:
        """The rows that the user gave."""
        return len(self) if self.whole is None else self.whole.n_rows

    def passes(
        self, kernel: Kernel, centres: Points, exact: bool, workers: Workers
    ) -> Callable[[Floats, bool], Residuals]:
        """A pass over all the rows, given coefficients and whether to subtract the targets."""
        basis = kernel_basis(kernel, centres, workers, exact=exact)

        def run(at: Floats, with_targets: bool) -> Residuals:
            if self.whole is None:
                return basis.residuals(
                    self.x, at, self.y if with_targets else None, self.weights, workers
                )
            at = np.vstack([at[:-1], at[-1] + with_targets * self.offset])
            return self.whole.residuals(kernel, centres, exact, at, with_targets)

        return run

    def take(self, rows: Integers, weights: Floats | None = None) -> Self:
        """These rows, with new weights or their own."""
        if weights is None and self.weights is not None:
            weights = self.weights[rows]
        classes = None if self.classes is None else self.classes[rows]
        x, origins = take_rows(self.x, rows), rows if self.origins is None else self.origins[rows]
        return replace(self, x=x, y=self.y[rows], classes=classes, weights=weights, origins=origins)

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

    def with_few_targets(self) -> Self:
        """These rows, quick to thin: with many classes or outputs, a sketch stands for them."""
        if self.y.shape[1] <= _MOST_TARGETS:
            return self
        return replace(self, y=self.sketch(_SKETCHED_TARGETS), classes=None)

    def with_total(self, total: float) -> Self:
        return replace(self, weights=self.row_weights * (total / self.total))

    def thinned(
        self,
        size: int,
        kernel: Kernel,
        loss: Loss,
        workers: Workers,
        rng: np.random.Generator,
        effort: float = 1.0,
    ) -> Self:
        if size >= len(self):
            return self
        problem = self._problem(kernel, loss, effort)
        size = max(size, len(problem.strata or ()))
        if len(problem.strata or ()) > _MOST_TARGETS:
            rows, shares = thin_many_classes(problem, size, workers, rng)
        else:
            rows, shares = problem.run(size, workers, rng)
        rows, places = np.unique(rows, return_inverse=True)
        return self.take(rows, weights_on(places, len(rows), shares * self.total))

    def _problem(self, kernel: Kernel, loss: Loss, effort: float = 1.0) -> Problem:
        y = self.y if self.classes is None else self.classes[:, None]
        weights = self.weights if self.weights is not None and np.ptp(self.weights) else None
        labelled = Labelled.join(self.x, y, self.classes is not None, weights)
        return labelled.problem(kernel, Settings(loss=loss, effort=effort))

    def halved(self, most: int, kernel: Kernel, workers: Workers, rng: np.random.Generator) -> Self:
        """An unbiased summary of the ridge loss, with at most `most` rows and no swaps."""
        if len(self) <= most:
            return self
        problem = replace(self._problem(kernel, "ridge"), sample_weight=self.row_weights)
        return self.take(*problem.summarise(most // 16, most, most, workers, rng))
