"""What every kernel can do, and the kernels made by combining others."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fewpoints.arrays import Floats, Points, scattered_rows
from fewpoints.backends import kernel_matrix
from fewpoints.formula import Formula, Layout, Term
from fewpoints.kernels.scales import Scales
from fewpoints.samples import as_points, as_positive, same_columns
from fewpoints.stored import Storable
from fewpoints.workers import Workers


class Kernel(Storable):
    """A measure of how similar two rows are. It must be positive semidefinite.

    A subclass need only state its `formula`, which is compiled for the CPU or the GPU.
    Kernels combine as ``k1 + k2``, ``k1 * k2`` and ``c * k``, also with plain functions.
    """

    __array_ufunc__ = None  # so that a NumPy number times a kernel is a kernel

    def formula(self, layout: Layout) -> Term:
        """The kernel as an expression in features that it requests from the layout."""
        raise NotImplementedError

    def __call__(self, x: ArrayLike, y: ArrayLike) -> Floats:
        """The Gram matrix of the rows of x against the rows of y."""
        left, right = as_points(x, "x"), as_points(y, "y")
        same_columns(left, right)
        return self.gram(left.astype(np.float64), right.astype(np.float64))

    def fitted_to(self, sample: ArrayLike) -> Kernel:
        """This kernel with every missing bandwidth taken from the sample."""
        return self.fitted(Scales(as_points(sample)))

    def on(self, columns: slice) -> Kernel:
        """This kernel reading only a run of the columns, such as coordinates without labels."""
        return OnColumns(self, columns.start, columns.stop, columns.step)

    def sqrt(self, d: int) -> Kernel:
        """The kernel r in d dimensions for which k(x, y) is the integral of r(x, z) r(z, y)."""
        raise self._lacks("exact square root", "try .dominating(d) or .power(d)")

    def dominating(self, d: int) -> Kernel:
        """A kernel whose squared spectrum bounds this one's: the split kernel of root KT."""
        raise self._lacks("known dominating kernel", 'use split_kernel="target"')

    def power(self, d: int, *, alpha: float | None = None) -> Kernel:
        """The kernel whose spectrum is this one's to the power alpha, up to a constant.

        Alpha lies in [1/2, 1]. By default it is small, among the values that exist.
        """
        if alpha is not None and not 0.5 <= alpha <= 1:
            raise ValueError(f"alpha is {alpha}; a power kernel needs 0.5 <= alpha <= 1.")
        return self if alpha == 1 else self._power(d, alpha)

    def plus(self, d: int, *, alpha: float | None = None) -> Kernel:
        """The split kernel of KT+: this kernel plus its power kernel, each with a peak of 1."""
        origin = np.zeros((1, d))
        target, power = (
            1 / part.gram(origin, origin)[0, 0] * part
            for part in (self, self.power(d, alpha=alpha))
        )
        return Sum(target, power)

    def __add__(self, other: Kernel | Callable[..., Any]) -> Kernel:
        return Sum(self, as_kernel(other)) if callable(other) else NotImplemented

    def __mul__(self, other: Kernel | Callable[..., Any] | float) -> Kernel:
        if isinstance(other, Real):
            return Multiple(self, as_positive(other, "A kernel's multiplier"))
        return Product(self, as_kernel(other)) if callable(other) else NotImplemented

    __radd__ = __add__
    __rmul__ = __mul__

    # The rest is for subclasses and back ends.

    @property
    def has_formula(self) -> bool:
        return True

    def fitted(self, scales: Scales) -> Kernel:
        return self

    def formula_for(self, points: Points) -> Formula | None:
        if not self.has_formula:
            return None
        sample = np.sort(points[scattered_rows(len(points), 63)].astype(np.float64), axis=0)
        layout = Layout(sample[len(sample) // 2], range(points.shape[1]))
        return Formula(self.formula(layout), layout)

    def gram(self, x: Floats, y: Floats) -> Floats:
        """The Gram matrix of two arrays that have already been checked."""
        rows = np.arange(len(x) + len(y))
        with Workers() as workers:
            matrix = kernel_matrix(self, np.concatenate([x, y]), workers, exact=True)
            return matrix.block(rows[: len(x)], rows[len(x) :])

    def _power(self, d: int, alpha: float | None) -> Kernel:
        if alpha in (None, 0.5):
            return self.dominating(d)
        raise self._lacks(f"power kernel for alpha={alpha}", "leave alpha out")

    def _lacks(self, what: str, advice: str) -> ValueError:
        return ValueError(f"The {type(self).__name__} kernel has no {what}; {advice}.")


def as_kernel(kernel: Kernel | Callable[..., Any]) -> Kernel:
    if isinstance(kernel, type) and issubclass(kernel, Kernel):
        raise TypeError(f"{kernel.__name__} is a class; call it, as in {kernel.__name__}().")
    return kernel if isinstance(kernel, Kernel) else Custom(kernel)


@dataclass(frozen=True)
class Custom(Kernel):
    """A user's function from two 2-D arrays to their Gram matrix."""

    function: Callable[..., Any]

    @property
    def has_formula(self) -> bool:
        return False

    def gram(self, x: Floats, y: Floats) -> Floats:
        values = np.asarray(self.function(x, y), np.float64)
        if values.shape != (len(x), len(y)):
            raise ValueError(
                f"The kernel function returned shape {values.shape} for arrays of shapes {x.shape} "
                f"and {y.shape}; it must return their {len(x)} x {len(y)} Gram matrix."
            )
        if not np.isfinite(values).all():
            raise ValueError("The kernel function returned NaN or infinity; it must be finite.")
        return values


@dataclass(frozen=True)
class _Pair(Kernel):
    first: Kernel
    second: Kernel

    def combine(self, first: Any, second: Any) -> Any:
        """Join two terms, or two Gram matrices."""
        raise NotImplementedError

    @property
    def has_formula(self) -> bool:
        return self.first.has_formula and self.second.has_formula

    def formula(self, layout: Layout) -> Term:
        term: Term = self.combine(self.first.formula(layout), self.second.formula(layout))
        return term

    def gram(self, x: Floats, y: Floats) -> Floats:
        return np.asarray(self.combine(self.first.gram(x, y), self.second.gram(x, y)))

    def fitted(self, scales: Scales) -> Kernel:
        return self._each(lambda part: part.fitted(scales))

    def _each(self, change: Callable[[Kernel], Kernel]) -> Self:
        return replace(self, first=change(self.first), second=change(self.second))


class Sum(_Pair):
    """k1 + k2. Powers are taken term by term, which changes their spectrum by at most 2 times."""

    def combine(self, first: Any, second: Any) -> Any:
        return first + second

    def dominating(self, d: int) -> Kernel:
        return self._each(lambda part: part.dominating(d))

    def _power(self, d: int, alpha: float | None) -> Kernel:
        return self._each(lambda part: part.power(d, alpha=alpha))

    def plus(self, d: int, *, alpha: float | None = None) -> Kernel:
        return self._each(lambda part: part.plus(d, alpha=alpha))

    def __repr__(self) -> str:
        return f"({self.first!r} + {self.second!r})"


class Product(_Pair):
    """k1 * k2."""

    def combine(self, first: Any, second: Any) -> Any:
        return first * second

    def __repr__(self) -> str:
        return f"{self.first!r} * {self.second!r}"


@dataclass(frozen=True)
class _Wrapper(Kernel):
    kernel: Kernel

    @property
    def has_formula(self) -> bool:
        return self.kernel.has_formula


@dataclass(frozen=True)
class Multiple(_Wrapper):
    """c * k."""

    factor: float

    def formula(self, layout: Layout) -> Term:
        return self.factor * self.kernel.formula(layout)

    def gram(self, x: Floats, y: Floats) -> Floats:
        return self.factor * self.kernel.gram(x, y)

    def fitted(self, scales: Scales) -> Kernel:
        return self.factor * self.kernel.fitted(scales)

    def sqrt(self, d: int) -> Kernel:
        return float(np.sqrt(self.factor)) * self.kernel.sqrt(d)

    def dominating(self, d: int) -> Kernel:
        return self.factor * self.kernel.dominating(d)

    def _power(self, d: int, alpha: float | None) -> Kernel:
        return self.factor * self.kernel.power(d, alpha=alpha)

    def plus(self, d: int, *, alpha: float | None = None) -> Kernel:
        return self.factor * self.kernel.plus(d, alpha=alpha)

    def __repr__(self) -> str:
        return f"{self.factor!r} * {self.kernel!r}"


@dataclass(frozen=True)
class OnColumns(_Wrapper):
    """A kernel that reads ``row[start:stop]``."""

    start: int | None
    stop: int | None
    step: int | None = None

    def formula(self, layout: Layout) -> Term:
        return self.kernel.formula(layout.on(self._columns(layout.dimension)))

    def gram(self, x: Floats, y: Floats) -> Floats:
        columns = self._columns(x.shape[1])
        return self.kernel.gram(x[:, columns], y[:, columns])

    def fitted(self, scales: Scales) -> Kernel:
        own = Scales(scales.points[:, self._columns(scales.dimension)], scales.stretch)
        return replace(self, kernel=self.kernel.fitted(own))

    def _columns(self, d: int) -> slice:
        columns = slice(self.start, self.stop, self.step)
        if self.step not in (None, 1) or not range(d)[columns]:
            raise ValueError(f"{columns} is not a run of adjacent columns among the data's {d}.")
        return columns

    def __repr__(self) -> str:
        return f"{self.kernel!r}.on(slice({self.start}, {self.stop}))"
