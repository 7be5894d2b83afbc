"""The default kernel, which balances whole distributions and not only smooth functions."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from fewpoints.arrays import Floats, scattered_rows, spans, take_rows
from fewpoints.devices import beside, namespace
from fewpoints.formula import FeaturePair, Layout, Term, minimum, sqrt
from fewpoints.kernels.algebra import Kernel
from fewpoints.kernels.scales import Scales
from fewpoints.kernels.views import Ranks, Standardised
from fewpoints.workers import Workers

# Each term's variance over the rows, beside 1 for the columns' distributions. They were fitted to
# the worth of 100 rows of posteriors and of skewed, sparse and wide samples.
_OF_SCORES = np.array([0.7, 0.12, 0.28])  # shape, means and products
_OF_VALUES = np.array([0.9, 0.3, 0.5])
_SQUARES = 0.24
# Among the columns, and along narrow directions too. Without it, swaps favour central rows.
_REMOTENESS = np.array([[0.3], [0.04]])
_FEW = 10  # columns; with more, little but the means can be matched, so they gain weight
_MOST_STRESS = 10  # any more, and rows are chosen for their small noise at the spreads' cost
_MANY = 100  # columns; with more, so many means draw swaps inward that remoteness must gain weight
_TAIL_DISCOUNT = 0.56  # a square is divided by its spread to this power, so heavy tails still count

_WIDE = 512  # beyond so many columns, a coarser fit is all that a coreset can tell
_ROWS_AND_KNOTS, _WIDE_ROWS_AND_KNOTS = (4096, 128), (1024, 32)
# So that the work stays in the cache. Rows that are fitted in blocks have no narrow directions:
# the blocks have too few rows for each column to find any.
_COLUMNS_TO_FIT, _COLUMNS_AT_ONCE = 288, _WIDE
_ROWS_FOR_VARIANCES = 128
_NORMAL_GAP = 0.564  # half the mean distance between two standard normal values
# Features other than the scores are stored shrunken, so that neighbours are found by rank.
_SHRINK, _SHRINK_TOTALS = 0.25, 2.0**-12


@dataclass(frozen=True)
class Balanced(Kernel):
    """Balances each column's whole distribution, the columns' correlations and their joint shape.

    It reads a row as the normal scores s of its columns' ranks, and as standardised values u, which
    include any narrow directions among the columns. It is a weighted sum of

    - ``-sum |s - s'|``, for every quantile of every column;
    - ``-|s - s'|`` and ``-|u - u'|``, for the joint shape;
    - ``s . s'``, ``u . u'``, their squares, and the product of squared values, for the moments;
    - ``-|r - r'|``, where r is the normal score of the row's distance from the centre.

    Each distance is made positive definite by adding the two rows' distances from zero, which
    changes no MMD. The scores and weights come from the data: see `fitted_to`.
    """

    features: BalancedFeatures | None = field(default=None, repr=False)

    def fitted(self, scales: Scales) -> Kernel:
        return Balanced(BalancedFeatures.of(scales)) if self.features is None else self

    def formula(self, layout: Layout) -> Term:
        d = 0 if self.features is None else self.features.dimension
        if self.features is None or d != layout.dimension:
            raise ValueError(
                f"This Balanced kernel was fitted to {d} columns and the data has "
                f"{layout.dimension}; use Balanced().fitted_to(sample)."
            )
        # Weights are features too, so that one compiled formula serves all samples of a shape.
        widths = [d, d + len(self.features.standardised.whitening), d, 2, *[1] * 9]
        s, u, squares, r, *single = layout.features(self.features, sum(widths)).cut(widths)
        height, s_length, u_length = (_both(total) * (1 / _SHRINK_TOTALS) for total in single[:3])
        s_weights, u_weights = ([w.sum(w.left) for w in ws] for ws in (single[3:6], single[6:]))
        return (
            height
            + 2 / (_NORMAL_GAP * d) * s.sum(minimum(s.left, s.right))  # which is cheaper than |.|
            + _joint(s.squared_distance, s_length, *s_weights)
            + _joint(_SHRINK**-2 * u.squared_distance, u_length, *u_weights)
            + _SHRINK**-2 * squares.dot
            - 1 / _SHRINK * r.sum(abs(r.difference))
        )

    # It is already as rough as a split kernel need be.

    def dominating(self, d: int) -> Kernel:
        return self

    def _power(self, d: int, alpha: float | None) -> Kernel:
        return self

    def plus(self, d: int, *, alpha: float | None = None) -> Kernel:
        return self


def _both(feature: FeaturePair) -> Term:
    return feature.sum(feature.left + feature.right)


def _joint(square: Term, lengths: Term, shape: Term, means: Term, products: Term) -> Term:
    """One view's terms, from the rows' squared distance and the sum of their squared lengths."""
    dot = 0.5 * (lengths - square)
    return dot * (means + products * dot) - shape * sqrt(square)


@dataclass(frozen=True, eq=False)
class BalancedFeatures:
    ranks: Ranks
    standardised: Standardised
    remoteness: Ranks
    square_weights: Floats
    weights: Floats  # of the shape, the means and the products: for scores, and then for values

    @classmethod
    def of(cls, scales: Scales) -> Self:
        d = scales.dimension
        if d <= _WIDE:
            ranks, standardised, kurtosis, s, u = _fitted_views(scales, *_ROWS_AND_KNOTS)
        else:
            blocks = Workers.of_this_call().map(
                lambda span: _fitted_views(Scales(scales.points[:, span]), *_WIDE_ROWS_AND_KNOTS),
                spans(d, _COLUMNS_TO_FIT),
            )
            all_ranks, all_standardised, *arrays = zip(*blocks, strict=True)
            ranks, standardised = Ranks.joined(all_ranks), Standardised.joined(all_standardised)
            kurtosis, s, u = map(np.concatenate, arrays)

        lengths = np.array([_squared_lengths(u[:d]), _squared_lengths(u)])
        tails = np.sqrt(((kurtosis - 1) / 2).clip(1))  # the squares' spread, beside a normal one's
        stress = np.array([1, min(max(d / _FEW, 1) ** 0.5, _MOST_STRESS), 1])
        # The sample may lack the far values, whose share of these variances the kurtosis gives.
        least = np.array([0, np.count_nonzero(kurtosis), kurtosis.sum()])
        of_values = np.maximum(_variances(u), least)
        weights = stress * np.array([_OF_SCORES / _variances(s), _OF_VALUES / of_values])
        remoteness = Ranks.of(lengths, lengths.std(axis=1) + 1, n_knots=32)
        hold = _REMOTENESS * max(d / _MANY, 1)
        return cls(
            ranks,
            standardised,
            replace(remoteness, heights=hold / _NORMAL_GAP * remoteness.heights),
            np.sqrt(_SQUARES / (2 * d)) / tails**_TAIL_DISCOUNT,
            weights.ravel(),
        )

    @property
    def dimension(self) -> int:
        return len(self.square_weights)

    def __call__(self, rows: Floats) -> Floats:
        xp, d = namespace(rows), self.dimension
        blocks = spans(d, _COLUMNS_AT_ONCE if xp is np else d)
        s, u, squares, totals = zip(*(self._of_columns(rows, span) for span in blocks), strict=True)
        below, s_length, z_length, u_length = sum(totals[1:], totals[0])
        r = self.remoteness(xp.stack([z_length, u_length]))
        height = (
            -2 / (_NORMAL_GAP * d) * below
            + self.weights[0] * xp.sqrt(s_length)
            + self.weights[3] * xp.sqrt(u_length)
            + abs(r).sum(axis=0)
        )
        single = _SHRINK_TOTALS * xp.stack([height, s_length, u_length])
        weights = xp.broadcast_to(beside(r, self.weights[:, None]), (6, len(rows)))
        return xp.vstack([*s, *u, *squares, _SHRINK * r, single, weights]).T

    def _of_columns(self, rows: Floats, span: slice) -> tuple[Floats, Floats, Floats, Floats]:
        """Some columns' three features, and what they add to each row's totals."""
        xp, own = namespace(rows), rows[:, span].T
        columns = own.copy() if xp is np else own.contiguous()  # type: ignore[attr-defined]
        s, u = self.ranks[span](columns), self.standardised[span](columns)
        z, whitened = u[: len(columns)], u[len(columns) :]
        squares = z * z
        z_length = squares.sum(axis=0)
        totals = [
            s.clip(max=0).sum(axis=0),
            _squared_lengths(s),
            z_length,
            z_length + _squared_lengths(whitened),
        ]
        squares -= 1
        squares *= beside(u, _SHRINK * self.square_weights[span])
        u *= _SHRINK
        return s, u, squares, xp.stack(totals)


def _fitted_views(
    scales: Scales, n_rows: int, n_knots: int
) -> tuple[Ranks, Standardised, Floats, Floats, Floats]:
    """Both views, each column's kurtosis, and the fitted rows as each view sees them."""
    sample = take_rows(scales.points, scattered_rows(len(scales.points), n_rows))
    columns = np.array(sample.T, np.float64, order="C")
    ranks = Ranks.of(columns, scales.scale, n_knots)
    standardised, kurtosis = Standardised.of(columns, scales)
    s = ranks(columns)
    mean = s.mean(axis=1, keepdims=True)
    spread = np.where(np.ptp(s, axis=1) > 0, s.std(axis=1), 1)[:, None]
    ranks, s = replace(ranks, heights=(ranks.heights - mean) / spread), (s - mean) / spread
    with np.errstate(over="ignore"):
        return ranks, standardised, kurtosis, s, standardised(columns)


def _squared_lengths(columns: Floats) -> Floats:
    return namespace(columns).einsum("ij,ij->j", columns, columns)


def _variances(columns: Floats) -> Floats:
    """Those of minus the distance, the dot product and its square, as kernels on these rows."""
    few = columns[:, scattered_rows(columns.shape[1], _ROWS_FOR_VARIANCES)]
    dots, lengths = few.T @ few, _squared_lengths(columns)
    distances = np.sqrt((dots.diagonal() + dots.diagonal()[:, None] - 2 * dots).clip(0))
    np.fill_diagonal(dots, 0)
    mean = lengths.mean()
    # The floors matter where nearly all rows are equal, or where there are hardly any.
    products = max(np.square(lengths).mean() - np.square(dots).mean(), mean)
    return np.array([max(distances.mean() / 2, np.sqrt(mean) / 8), mean, products]) + (mean == 0)
