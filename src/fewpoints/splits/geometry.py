"""The space in which parts are compared, and the kernel that measures their distance there."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, float_chunks, scattered_rows
from fewpoints.formula import Layout, Term, sqrt
from fewpoints.kernels import Kernel
from fewpoints.kernels.balanced import BalancedFeatures
from fewpoints.kernels.scales import Scales
from fewpoints.samples import Sample

_RANKS = 0.2  # beside the values; they tell rows apart where outliers or skew squeeze the values
_MOST_AXES = 16  # of a categorical column
_OF_MANY = 2.0  # how far out each category lies, if there are more than that
_RAREST = 0.01  # share of the rows; rarer categories lie no farther out
_MEANS = 0.25  # beside the energy distance, which would suffer from more
_TOTALS = 16.0  # the same for the parts' total weights
_LEAST_TARGET = 0.5  # of the features' spread, so that a target is not lost among many of them
_ROWS_FOR_SPREADS = 1024


@dataclass(frozen=True)
class Categories:
    """A point for each category of a column. Rare ones lie farther out, so that they count."""

    codes: Points  # ascending
    places: Points

    @classmethod
    def of(cls, column: Points) -> Self:
        codes, counts = np.unique(column, return_counts=True)
        shares = counts / len(column)
        if len(codes) <= _MOST_AXES:
            places = np.diag(shares.clip(_RAREST) ** -0.5)
        else:  # random directions are nearly at right angles too
            places = np.random.default_rng(0).normal(size=(len(codes), _MOST_AXES))
            places *= _OF_MANY / _MOST_AXES**0.5
        return cls(codes, (places - shares @ places).astype(np.float32))

    def __call__(self, column: Points) -> Points:
        return self.places[np.searchsorted(self.codes, column)]


@dataclass(frozen=True)
class _View:
    """A row's categories, its standardised values, and the normal scores of their ranks."""

    points: Points  # numbers, and then category codes
    features: BalancedFeatures | None
    categories: list[Categories]

    @classmethod
    def of(cls, sample: Sample) -> Self:
        points, d = sample.points, len(sample.encoder.numeric)
        features = BalancedFeatures.of(Scales(sample.typical_points[:, :d])) if d else None
        return cls(
            points, features, [Categories.of(points[:, c]) for c in range(d, points.shape[1])]
        )

    def __getitem__(self, rows: slice | Integers) -> Points:
        return np.vstack([self._placed(chunk) for _, chunk in float_chunks(self.points, rows)])

    def _placed(self, rows: Floats) -> Points:
        d = rows.shape[1] - len(self.categories)
        pieces = [place(column) for place, column in zip(self.categories, rows.T[d:], strict=True)]
        if self.features is not None:
            columns = rows[:, :d].T.copy()
            with np.errstate(over="ignore"):
                values = self.features.standardised(columns)[:d]
            pieces += [values.T, _RANKS * self.features.ranks(columns).T]
        return np.hstack(pieces, dtype=np.float32)


@dataclass(frozen=True)
class Geometry:
    """The rows' coordinates, worked out when asked for, as all might not fit in memory."""

    views: list[_View]
    scales: list[float]
    shape: tuple[int, int]

    @classmethod
    def of(cls, samples: Sequence[Sample]) -> Self:
        """From samples of the same rows, such as features and then targets."""
        views, n_rows = [_View.of(sample) for sample in samples], len(samples[0].points)
        probes = [view[scattered_rows(n_rows, _ROWS_FOR_SPREADS)] for view in views]
        spreads = [float(np.linalg.norm(probe)) or 1.0 for probe in probes]
        scales = [max(_LEAST_TARGET * spreads[0] / spread, 1.0) for spread in spreads]
        return cls(views, scales, (n_rows, sum(probe.shape[1] for probe in probes)))

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> Points:
        return np.hstack([s * view[rows] for s, view in zip(self.scales, self.views, strict=True)])


@dataclass(frozen=True)
class Energy(Kernel):
    """``|x| + |y| - |x - y|``, whose squared MMD is the energy distance, plus a term for the means.

    If `is_weighted`, a last column holds the rows' weights in any unit, and their totals count too.
    """

    spread: float  # the root mean square of |x|
    is_weighted: bool

    def formula(self, layout: Layout) -> Term:
        d = layout.dimension - self.is_weighted
        x = layout.on(slice(0, d)).features(_unchanged)
        term = _MEANS / self.spread * x.dot - sqrt(x.squared_distance)
        if not self.is_weighted:
            return term  # the lengths cancel between equal weights
        length, weight = layout.features(_length_and_weight, 2).split(2)
        lengths = length.sum(length.left + length.right)
        return weight.dot * (term + lengths + _TOTALS * self.spread)


def _unchanged(rows: Floats) -> Floats:
    return rows


def _length_and_weight(rows: Floats) -> Floats:
    return np.column_stack([np.linalg.norm(rows[:, :-1], axis=1), rows[:, -1]])
