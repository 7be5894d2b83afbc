"""Kernels that depend only on r, the distance between two rows in units of the bandwidth."""

import math
from dataclasses import KW_ONLY, dataclass, field, replace
from fractions import Fraction

import numpy as np

from fewpoints.arrays import Floats
from fewpoints.formula import Layout, Term, by_precision, exp, minimum, polynomial, series, sqrt
from fewpoints.kernels.algebra import Kernel
from fewpoints.kernels.bandwidth import BandwidthKernel
from fewpoints.samples import as_count, as_positive


@dataclass(frozen=True)
class Gaussian(BandwidthKernel):
    """The kernel ``exp(-r^2 / 2)``, with ``r = |x - y| / bandwidth``."""

    def formula(self, layout: Layout) -> Term:
        return self.profile(self.scaled(layout).squared_distance)

    def profile(self, r2: Term) -> Term:
        return exp(-0.5 * r2)

    def derivatives(self, r2: Term) -> tuple[Term, Term, Term]:
        """The kernel and its first two derivatives with respect to r^2."""
        value = self.profile(r2)
        return value, -0.5 * value, 0.25 * value

    def sqrt(self, d: int) -> Kernel:
        return self._root(d, d / 4 * math.log(2 / math.pi))

    def dominating(self, d: int) -> Kernel:
        return self.power(d)

    def _power(self, d: int, alpha: float | None) -> Kernel:
        return self._stretched(math.sqrt(alpha or 0.5))


@dataclass(frozen=True)
class Matern(BandwidthKernel):
    """The Matérn kernel, with scikit-learn's `nu` as smoothness and `length_scale` as bandwidth.

    With ``z = sqrt(2 nu) r`` it is ``2^(1 - nu) / Gamma(nu) z^nu K_nu(z)``. A smoothness of
    0.5, 1.5, 2.5, ... has a closed form, and is much faster than the others.
    """

    _: KW_ONLY
    smoothness: float = 1.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store(smoothness=as_positive(self.smoothness, "smoothness"))

    def formula(self, layout: Layout) -> Term:
        r2, p = self.scaled(layout).squared_distance, int(self.smoothness)
        if self.smoothness != p + 0.5 or p > 12:
            mixtures = (_gaussian_mixture(self.smoothness, depth) for depth in (15, 36))
            return by_precision(*(series(lambda w, c: w * exp(c * r2), *m) for m in mixtures))
        z = math.sqrt(2 * p + 1) * minimum(sqrt(r2), 150 if p else math.inf)  # never inf * 0
        coefficients = [2**i * math.comb(p, i) / math.perm(2 * p, i) for i in range(p + 1)]
        return polynomial(coefficients, z) * exp(-1 * z)

    def sqrt(self, d: int) -> Kernel:
        self.dominating(d)  # raises unless a root exists
        nu, spectral = self.smoothness, self.smoothness + d / 2
        return self._root(
            d,
            d / 4 * math.log(nu / (2 * math.pi))
            + (math.lgamma(spectral) - math.lgamma(nu)) / 2
            + math.lgamma((spectral - d) / 2)
            - math.lgamma(spectral / 2),
        )

    def dominating(self, d: int) -> Kernel:
        if self.smoothness <= d / 2:
            raise self._lacks(
                f"square root in {d} dimensions, which needs a smoothness above {d / 2:g}",
                'use split_kernel="power"',
            )
        return self.power(d, alpha=0.5)

    def _power(self, d: int, alpha: float | None) -> Kernel:
        spectral = self.smoothness + d / 2
        smoothness = round((alpha or 0.5) * spectral - d / 2, 12)
        if alpha is None:
            smoothness = max(smoothness, min(self.smoothness / 2, 0.5))
        if smoothness <= 0:
            raise self._lacks(
                f"power kernel for alpha={alpha} in {d} dimensions",
                f"choose alpha above {d / 2 / spectral:.4g}",
            )
        # The rate sqrt(2 nu) / bandwidth is what stays fixed.
        stretch = math.sqrt(smoothness / self.smoothness)
        return Matern(self._stretched(stretch).bandwidth, smoothness=smoothness)


def _gaussian_mixture(nu: float, depth: float) -> tuple[Floats, Floats]:
    """Weights and rates that make a sum of Gaussians equal the Matérn kernel to exp(-depth).

    The kernel is the mean of exp(-r^2 / (2u)) over u ~ Gamma(nu, rate nu). In t = ln u the
    trapezoidal rule converges geometrically, and its sum is itself positive definite.
    """
    step = 1 / (3.4 * depth / 36 + 1.35 * math.sqrt(nu * depth / 36))
    t = step * np.arange(-min(int(64 / step), 1000), min(int(12 / step), 1000))
    log_weights = nu * (t - np.expm1(t))
    weights = np.exp(log_weights)
    weights[0] /= -math.expm1(-nu * step)  # all that lies below the first node
    kept = log_weights > -depth
    return weights[kept] / weights[kept].sum(), -0.5 * np.exp(-t[kept])


@dataclass(frozen=True)
class Laplace(Matern):
    """The kernel ``exp(-r)``, with the Euclidean ``r = |x - y| / bandwidth``."""

    smoothness: float = field(default=0.5, init=False, repr=False)


@dataclass(frozen=True)
class InverseMultiquadric(BandwidthKernel):
    """The kernel ``(1 + r^2)^-exponent``, with ``r = |x - y| / bandwidth``."""

    _: KW_ONLY
    exponent: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store(exponent=as_positive(self.exponent, "exponent"))

    def formula(self, layout: Layout) -> Term:
        return self.profile(self.scaled(layout).squared_distance)

    def profile(self, r2: Term) -> Term:
        return (1 + r2) ** -self.exponent

    def derivatives(self, r2: Term) -> tuple[Term, Term, Term]:
        """The kernel and its first two derivatives with respect to r^2."""
        value = self.profile(r2)
        inverse = value * value if self.exponent == 0.5 else 1 / (1 + r2)
        first = -self.exponent * inverse * value
        return value, first, -(self.exponent + 1) * inverse * first

    def dominating(self, d: int) -> Kernel:
        return self._stretched(0.49, exponent=self.exponent / 2 + d / 4)  # any factor below 1/2


@dataclass(frozen=True)
class Wendland(BandwidthKernel):
    """Wendland's piecewise polynomial of class C^(2 smoothness), zero beyond one bandwidth.

    It is positive definite in up to `dimension` dimensions, by default those of the data.
    At smoothness 0 it is ``(1 - r)^(dimension // 2 + 1)``.
    """

    _: KW_ONLY
    smoothness: int = 1
    dimension: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._store(smoothness=as_count(self.smoothness, "smoothness"))
        if self.dimension is not None:
            self._store(dimension=as_count(self.dimension, "dimension", least=1))

    def formula(self, layout: Layout) -> Term:
        q, order = self.smoothness, self._order(layout.dimension)
        r = minimum(sqrt(self.scaled(layout).squared_distance), 1)
        return (1 - r) ** (order + q) * polynomial(_wendland_factor(order, q), r)

    def dominating(self, d: int) -> Kernel:
        if 2 * self.smoothness < d + 1:
            raise self._lacks(
                f"dominating kernel in {d} dimensions below smoothness {d // 2 + 1}",
                'use split_kernel="target"',
            )
        smoothness = (2 * self.smoothness - d - 1) // 4
        # The triangle's spectrum has zeros, so one dimension borrows the function for two.
        return replace(self, smoothness=smoothness, dimension=max(d, 1 if smoothness else 2))

    def _order(self, d: int) -> int:
        if self.dimension is not None and self.dimension < d:
            raise ValueError(f"dimension is {self.dimension}; it must be at least the data's {d}.")
        return (self.dimension or d) // 2 + self.smoothness + 1

    def _reach(self, d: int) -> float:
        return (self._order(d) + 2 * self.smoothness) / math.sqrt(2 * self.smoothness + 1)


def _wendland_factor(order: int, q: int) -> list[float]:
    """The polynomial in r left after integrating r (1 - r)^order from r to 1, q times over."""
    in_u = [Fraction(1)]  # coefficients of u^lowest, u^(lowest + 1), ..., with u = 1 - r
    for lowest in range(order + 1, order + q + 1):
        times_r = [
            now - before
            for now, before in zip([*in_u, Fraction()], [Fraction(), *in_u], strict=True)
        ]
        in_u = [Fraction(c, lowest + k) for k, c in enumerate(times_r)]
    in_r = [(-1) ** j * sum(c * math.comb(k, j) for k, c in enumerate(in_u)) for j in range(q + 1)]
    return [float(c / in_r[0]) for c in in_r]
