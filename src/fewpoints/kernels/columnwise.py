"""Kernels that are a product over the columns of a function of z = (x - y) / bandwidth."""

import math
from dataclasses import KW_ONLY, dataclass, replace
from fractions import Fraction

from fewpoints.formula import Layout, Term, cosh, polynomial, positive_part
from fewpoints.kernels.algebra import Kernel
from fewpoints.kernels.bandwidth import BandwidthKernel, PerColumn
from fewpoints.samples import as_count

_HIGHEST_DEGREE = 15


@dataclass(frozen=True)
class BSpline(BandwidthKernel):
    """The product of centred B-splines of odd degree, with knots one bandwidth apart and peak 1."""

    _: KW_ONLY
    degree: int = 3

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store(degree=as_count(self.degree, "degree"))
        if self.degree % 2 == 0 or self.degree > _HIGHEST_DEGREE:
            raise ValueError(
                f"degree is {self.degree}; choose an odd one up to {_HIGHEST_DEGREE}, since even "
                "B-splines are not positive definite."
            )

    def formula(self, layout: Layout) -> Term:
        z, peak = self.scaled(layout), _spline_peak(self.degree)
        first, *rest = (
            float(height / peak) * positive_part(knot - abs(z.difference)) ** self.degree
            for knot, height in _spline_pieces(self.degree)
        )
        return z.product(sum(rest, first))

    def sqrt(self, d: int) -> Kernel:
        if self.degree % 4 != 3:
            raise self._lacks(f"exact square root at degree {self.degree}", "try .power(d)")
        height = _spline_peak(self.degree // 2) / math.sqrt(_spline_peak(self.degree))
        return self._root(d, d * math.log(height))

    def dominating(self, d: int) -> Kernel:
        if self.degree == 1:
            raise self._lacks("dominating kernel at degree 1", 'use split_kernel="target"')
        return replace(self, degree=(self.degree + 1) // 4 * 2 - 1)

    def _power(self, d: int, alpha: float | None) -> Kernel:
        pairs = (self.degree + 1) // 2  # the spectrum is sinc^2 to this power
        return replace(self, degree=2 * _whole_power(self, pairs, alpha) - 1)

    def _reach(self, d: int) -> float:
        return math.sqrt(12 / (self.degree + 1)) * (math.sqrt(d) if self.degree == 1 else 1)


def _spline_pieces(degree: int) -> list[tuple[int, Fraction]]:
    """The spline is the sum of ``height * max(knot - |z|, 0) ** degree`` over these pairs."""
    half = (degree + 1) // 2
    return [
        (half - j, Fraction((-1) ** j * math.comb(degree + 1, j), math.factorial(degree)))
        for j in range(half)
    ]


def _spline_peak(degree: int) -> Fraction:
    return sum((height * knot**degree for knot, height in _spline_pieces(degree)), Fraction())


@dataclass(frozen=True)
class Sech(BandwidthKernel):
    """The product of ``sech((x - y) / bandwidth)`` over the columns."""

    def formula(self, layout: Layout) -> Term:
        z = self.scaled(layout)
        return 1 / z.product(cosh(z.difference))

    def dominating(self, d: int) -> Kernel:
        return self._stretched(0.5)


@dataclass(frozen=True, kw_only=True)
class Sobolev(BandwidthKernel):
    """The periodic Sobolev kernel, whose period is the bandwidth.

    Each column's factor is ``1 + 2 sum_m cos(2 pi m z) / m^(2 smoothness)``.
    """

    bandwidth: PerColumn | None = 1.0
    smoothness: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store(smoothness=as_count(self.smoothness, "smoothness", least=1))

    def formula(self, layout: Layout) -> Term:
        q, z = self.smoothness, self.scaled(layout, periodic=True)
        # The Bernoulli polynomial of degree 2q is even about 1/2.
        at_half = [(Fraction(2) ** (1 - n) - 1) * b for n, b in enumerate(_bernoulli(2 * q))]
        height = (-1) ** (q - 1) * Fraction(2 * math.pi) ** (2 * q) / math.factorial(2 * q)
        even = [height * math.comb(2 * q, 2 * k) * at_half[2 * (q - k)] for k in range(q + 1)]
        even[0] += 1
        return z.product(polynomial(list(map(float, even)), (abs(z.difference) - 0.5) ** 2))

    def dominating(self, d: int) -> Kernel:
        if self.smoothness == 1:
            raise self._lacks("dominating kernel at smoothness 1", 'use split_kernel="target"')
        return replace(self, smoothness=self.smoothness // 2)

    def _power(self, d: int, alpha: float | None) -> Kernel:
        return replace(self, smoothness=_whole_power(self, self.smoothness, alpha))

    def _reach(self, d: int) -> float:
        return 8 * (math.sqrt(d) if self.smoothness == 1 else 1)


def _bernoulli(last: int) -> list[Fraction]:
    numbers = [Fraction(1)]
    for n in range(1, last + 1):
        numbers.append(
            Fraction(-sum(math.comb(n + 1, k) * b for k, b in enumerate(numbers)), n + 1)
        )
    return numbers


def _whole_power(kernel: Kernel, order: int, alpha: float | None) -> int:
    """alpha times the order of a spectrum, for families that have only whole orders."""
    if alpha is None:
        return math.ceil(order / 2)
    if not math.isclose(alpha * order, round(alpha * order), rel_tol=1e-3):
        raise kernel._lacks(f"power kernel for alpha={alpha}", f"choose a multiple of 1/{order}")
    return round(alpha * order)
