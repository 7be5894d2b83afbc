"""Where each feature's curve starts from, and the pieces in which it can bend."""

from typing import NamedTuple

import numpy as np

from fewpoints.arrays import Floats
from fewpoints.normal import normal_scores

PIECES = 31  # enough for a bend at every hour of the day
MOST_KNOTS = 256

_KNOTS_PER_PIECE, _ROWS_PER_KNOT = MOST_KNOTS // PIECES, 16
_LEAST_DISTINCT = 0.1  # with more ties, ranks are too jagged to follow within a piece
_INDICATOR_RISE = 1.4  # a rare indicator would be huge if it were standardised
_STRAIGHT = 0.97  # a feature that agrees this well with its normal scores starts as it is


class Curve(NamedTuple):
    knots: Floats
    places: Floats  # of the knots, counted in pieces
    rises: Floats  # of the pieces


def first_curve(ascending: Floats) -> Curve:
    """A curve that leaves a sorted feature with no skew or heavy tail, and a spread of about 1.

    Each piece has knots within it, so that it follows the ranks whatever units the feature is in.
    """
    n, ends = len(ascending), np.unique(ascending)
    knots = ends
    if len(ends) <= 3:  # as an indicator has, with its value for rare labels
        heights = _INDICATOR_RISE * (ends - ends[0]) / (np.ptp(ends) or 1)
        return Curve(ends, np.arange(len(ends), dtype=float), np.diff(heights))
    if len(ends) > PIECES + 1:
        each = min(max(n // (PIECES * _ROWS_PER_KNOT), 1), _KNOTS_PER_PIECE)
        each = each if len(ends) > _LEAST_DISTINCT * n else 1
        ends = _quantiles(ascending, np.arange(PIECES + 1.0))
        # The outermost pieces stay straight, since ranks would hide how far out a value is.
        knots = np.union1d(ends, _quantiles(ascending, np.arange(each, (PIECES - 1) * each) / each))
    ranks = (ascending.searchsorted(knots) + ascending.searchsorted(knots, "right")) / (2 * n)
    bent, straight = normal_scores(0.02 + 0.96 * ranks), (knots - knots[0]) / np.ptp(knots)
    bent_rows, straight_rows = (np.interp(ascending, knots, h) for h in (bent, straight))
    if np.corrcoef(bent_rows, straight_rows)[0, 1] > _STRAIGHT:
        heights = straight / max(straight_rows.std(), 0.1)
    else:
        heights = bent / max(bent_rows.std(), 0.1 * np.ptp(bent))
    at_ends = heights[knots.searchsorted(ends)]
    return Curve(knots, np.interp(heights, at_ends, np.arange(len(ends))), np.diff(at_ends))


def _quantiles(ascending: Floats, places: Floats) -> Floats:
    """The distinct values at these places, where pieces hold fewer rows toward the ends."""
    even = places / PIECES
    levels = even / 4 + 3 / 8 * (1 - np.cos(np.pi * even))
    return np.unique(ascending[np.round(levels * (len(ascending) - 1)).astype(np.int64)])
