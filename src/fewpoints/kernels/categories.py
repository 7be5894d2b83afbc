"""Kernels for tables whose last columns are category codes."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from fewpoints.arrays import Floats, scattered_rows
from fewpoints.formula import Layout, Term, positive_part
from fewpoints.kernels.algebra import Kernel
from fewpoints.kernels.balanced import Balanced
from fewpoints.kernels.scales import Scales
from fewpoints.samples.codes import CODE_STEP

_ROWS_FOR_VARIANCE = 64


@dataclass(frozen=True)
class Agreement(Kernel):
    """The share of the columns in which two rows have the same category."""

    def formula(self, layout: Layout) -> Term:
        codes = layout.features(_unchanged)
        matches = codes.sum(positive_part(1 - 1 / CODE_STEP * abs(codes.difference)))
        return 1 / layout.dimension * matches


@dataclass(frozen=True)
class Mixed(Kernel):
    """``k (1 + a) / 2 + emphasis variance a``: k on the numbers, a the categories' `Agreement`.

    The first term balances the numbers, overall and within each category. The second balances
    the categories' shares.
    """

    kernel: Kernel
    n_categories: int
    emphasis: float = 4.0
    variance: float | None = None  # of k; taken from the data

    @property
    def has_formula(self) -> bool:
        return self.kernel.has_formula

    def formula(self, layout: Layout) -> Term:
        return self._expanded(layout.dimension).formula(layout)

    def gram(self, x: Floats, y: Floats) -> Floats:
        return self._expanded(x.shape[1]).gram(x, y)

    def fitted(self, scales: Scales) -> Kernel:
        if self.variance is not None or scales.dimension == self.n_categories:
            return self
        numbers = scales.points[:, : -self.n_categories]
        kernel = self.kernel.fitted(Scales(numbers, scales.stretch))
        probe = numbers[scattered_rows(len(numbers), _ROWS_FOR_VARIANCE)]
        gram = kernel.gram(probe, probe)
        variance = float(np.median(gram.diagonal()) - gram.mean())
        return replace(self, kernel=kernel, variance=variance if variance > 0 else 1.0)

    def dominating(self, d: int) -> Kernel:
        return self._split(d, "dominating")

    def plus(self, d: int, *, alpha: float | None = None) -> Kernel:
        return self._split(d, "plus", alpha=alpha)

    def _power(self, d: int, alpha: float | None) -> Kernel:
        return self._split(d, "power", alpha=alpha)

    def _split(self, d: int, kind: str, **options: float | None) -> Kernel:
        if d == self.n_categories:
            return self
        return replace(self, kernel=getattr(self.kernel, kind)(d - self.n_categories, **options))

    def _expanded(self, d: int) -> Kernel:
        agreement = Agreement().on(slice(-self.n_categories, None))
        if d == self.n_categories:  # the square balances pairs of columns too
            return agreement * agreement + self.emphasis * agreement
        k = self.kernel.on(slice(0, -self.n_categories))
        return 0.5 * (k + k * agreement) + self.emphasis * (self.variance or 1) * agreement


def is_balanced(kernel: Kernel) -> bool:
    """Whether it is the default kernel, with or without categories."""
    return isinstance(kernel.kernel if isinstance(kernel, Mixed) else kernel, Balanced)


def _unchanged(rows: Floats) -> Floats:
    return rows
