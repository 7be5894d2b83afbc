"""The language that kernels are written in and back ends compile.

A closed-form kernel is a map from each row to features, and an expression in the features of
two rows. Arithmetic on a `Term` records the expression instead of computing it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any, TypeAlias

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, float_chunks, spans

FeatureMap: TypeAlias = Callable[[Floats], Floats]  # hashable, so that equal ones are shared

_FEATURES_AT_ONCE = 512  # so that any which lie by columns are transposed within the cache


@dataclass(frozen=True)
class Term:
    """One operation and its arguments.

    The leaves are ``constant``, and ``left``, ``right`` and ``table``, which give one value for
    each step of the ``sum`` or ``product`` around them.
    """

    operation: str
    arguments: tuple[Any, ...]

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        return hash((self.operation, self.arguments))

    @property
    def is_loop(self) -> bool:
        return self.operation in ("sum", "product")

    @cached_property
    def is_stationary(self) -> bool:
        """Whether it reads only differences between the rows, so that k(x, x) is a constant."""
        operands = [x for x in self.arguments if isinstance(x, Term)]
        if self.operation == "subtract" and [x.operation for x in operands] == ["left", "right"]:
            return operands[0].arguments == operands[1].arguments
        return self.operation not in ("left", "right") and all(x.is_stationary for x in operands)

    def parts(self) -> list[Term]:
        """This term and all that it is made of, without looking inside loops."""
        operands = () if self.is_loop else (x for x in self.arguments if isinstance(x, Term))
        return [self, *(part for operand in operands for part in operand.parts())]

    def __add__(self, other: Term | float) -> Term:
        return _apply("add", self, other)

    def __sub__(self, other: Term | float) -> Term:
        return _apply("subtract", self, other)

    def __rsub__(self, other: float) -> Term:
        return _apply("subtract", other, self)

    def __mul__(self, other: Term | float) -> Term:
        return self if other == 1 else _apply("multiply", self, other)

    def __truediv__(self, other: Term) -> Term:
        return _apply("divide", self, other)

    def __rtruediv__(self, other: float) -> Term:
        return _apply("divide", other, self)

    def __abs__(self) -> Term:
        return _apply("abs", self)

    def __pow__(self, exponent: float) -> Term:
        """Whole and half powers avoid the logarithm. Other powers need a positive base."""
        if (2 * exponent) % 1:
            return exp(exponent * _apply("log", self))
        if exponent <= 0:
            return 1 / self**-exponent if exponent else constant(1)
        if exponent % 1:
            return sqrt(self) * self ** (exponent - 0.5) if exponent > 1 else sqrt(self)
        if exponent == 1:
            return self
        half = self ** (exponent // 2)
        return half * half * self if exponent % 2 else half * half

    __radd__ = __add__
    __rmul__ = __mul__


@lru_cache(maxsize=2**13)
def _term(operation: str, *arguments: Any) -> Term:
    """Every call states its formulas anew. Getting the same objects, it soon finds their code."""
    return Term(operation, arguments)


@lru_cache(maxsize=2**13)
def _apply(operation: str, *operands: Term | float) -> Term:
    return _term(operation, *(x if isinstance(x, Term) else constant(x) for x in operands))


def constant(value: float) -> Term:
    return _term("constant", float(value))


def exp(x: Term) -> Term:
    """The exponential of a value that is not large and positive. Tiny results become zero."""
    return _apply("exp", x)


def cosh(x: Term) -> Term:
    return _apply("cosh", x)


def sqrt(x: Term) -> Term:
    return _apply("sqrt", x)


def minimum(x: Term, bound: Term | float) -> Term:
    return _apply("minimum", x, bound)


def positive_part(x: Term) -> Term:
    return _apply("maximum", x, 0)


def by_precision(single: Term, double: Term) -> Term:
    """`double`, for which a back end that works in float32 may take the cheaper `single`."""
    return _apply("by_precision", single, double)


def polynomial(coefficients: Sequence[float], x: Term) -> Term:
    """Horner's rule, with the constant coefficient first."""
    value = constant(coefficients[-1])
    for coefficient in coefficients[-2::-1]:
        value = value * x + coefficient
    return value


def series(summand: Callable[..., Term], *tables: Iterable[float]) -> Term:
    """The sum of ``summand(a[i], b[i], ...)`` over the tables a, b, ..., as a loop."""
    leaves = [_term("table", *map(float, table)) for table in tables]
    return _term("sum", summand(*leaves), len(leaves[0].arguments))


@dataclass(frozen=True)
class FeaturePair:
    """The same run of features in each of the kernel's two arguments."""

    left: Term
    right: Term
    width: int

    @classmethod
    def at(cls, start: int, width: int) -> FeaturePair:
        return cls(_term("left", start), _term("right", start), width)

    def split(self, count: int) -> list[FeaturePair]:
        """This run as so many equal ones."""
        return self.cut([self.width // count] * count)

    def cut(self, widths: Sequence[int]) -> list[FeaturePair]:
        """This run as consecutive ones of these widths."""
        starts = accumulate(widths[:-1], initial=self.left.arguments[0])
        return [self.at(start, width) for start, width in zip(starts, widths, strict=True)]

    def sum(self, summand: Term) -> Term:
        return _term("sum", summand, self.width)

    def product(self, factor: Term) -> Term:
        return _term("product", factor, self.width)

    @property
    def difference(self) -> Term:
        return self.left - self.right

    @property
    def squared_distance(self) -> Term:
        return self.sum(self.difference**2)

    @property
    def dot(self) -> Term:
        return self.sum(self.left * self.right)


@dataclass(frozen=True)
class Layout:
    """Collects the features that a formula asks for, giving equal requests the same place."""

    origin: Floats  # a typical row; measuring from it keeps digits that float32 would lose
    columns: range
    places: dict[tuple[FeatureMap, range], slice] = field(default_factory=dict)
    first: FeatureMap | None = None  # applied to the columns before any feature map

    @property
    def dimension(self) -> int:
        return len(self.origin)

    @property
    def width(self) -> int:
        return sum(place.stop - place.start for place in self.places.values())

    def features(self, feature_map: FeatureMap, width: int | None = None) -> FeaturePair:
        """Store ``feature_map(rows)`` with the rows: by default, one for each column."""
        width = width or self.dimension
        feature_map = feature_map if self.first is None else _Chained(self.first, feature_map)
        fresh = slice(self.width, self.width + width)
        start = self.places.setdefault((feature_map, self.columns), fresh).start
        return FeaturePair.at(start, width)

    def on(self, columns: slice) -> Layout:
        """The same layout, as seen by a kernel that reads only some columns."""
        if self.first is not None:
            return self.through(_Columns(range(self.dimension)[columns]))
        return Layout(self.origin[columns], self.columns[columns], self.places)

    def through(self, first: FeatureMap) -> Layout:
        """The same layout, as seen by a kernel that reads all of ``first(rows)``."""
        both = first if self.first is None else _Chained(self.first, first)
        return replace(self, origin=first(self.origin[None])[0], first=both)


@dataclass(frozen=True)
class _Columns:
    run: range

    def __call__(self, rows: Floats) -> Floats:
        return rows[:, self.run.start : self.run.stop]


@dataclass(frozen=True)
class _Chained:
    first: FeatureMap
    second: FeatureMap

    def __call__(self, rows: Floats) -> Floats:
        return self.second(self.first(rows))


@dataclass(frozen=True)
class Formula:
    """A kernel in closed form, ready for a back end."""

    term: Term
    layout: Layout

    def fill_features(self, points: Points, rows: Integers | slice, out: Points) -> None:
        """Compute the features of the chosen rows in float64, whatever `out` stores them as."""
        with np.errstate(over="ignore"):  # the back end sees the infinity and widens or refuses
            for span, chunk in float_chunks(points, rows):
                self.fill_chunk(chunk, out[span])

    def fill_chunk(self, chunk: Any, out: Any) -> None:
        """The same for float64 rows that are at hand, as an array or as a tensor."""
        for (feature_map, columns), place in self.layout.places.items():
            features, own = feature_map(chunk[:, columns.start : columns.stop]), out[:, place]
            for span in spans(own.shape[1], _FEATURES_AT_ONCE):
                own[:, span] = features[:, span]
