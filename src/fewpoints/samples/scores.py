"""Gradients of a log density, joined to their draws and checked against them."""

import numpy as np
from numpy.typing import ArrayLike

from fewpoints.arrays import Floats, Points, scattered_rows
from fewpoints.samples.checks import as_points

_ROWS_TO_CHECK, _LEAST_ROWS_TO_CHECK = 400, 20


def join_scores(points: Points, scores: ArrayLike) -> Points:
    gradients = as_points(scores, "scores")
    if gradients.shape != points.shape:
        raise ValueError(
            f"scores has shape {gradients.shape} and the sample has {points.shape}; give the "
            "gradient of the log density at every row, for every column."
        )
    return np.hstack([points, gradients])


def refuse_implausible_scores(joined: Points) -> None:
    """Scores point toward the bulk, and fall from one row to its neighbour.

    Either alone can fail honestly, the first between modes and the second in a heavy tail, so
    scores are refused only when both fail. Unrelated numbers pass each half of the time.
    """
    rows = np.ascontiguousarray(joined[scattered_rows(len(joined), _ROWS_TO_CHECK)], float)
    rows = rows[np.unique(rows.view(f"V{rows[0].nbytes}"), return_index=True)[1]]
    if len(rows) < _LEAST_ROWS_TO_CHECK:
        return
    x, scores = np.hsplit(rows, 2)
    x = x - _medians(x)
    nearest = _nearest_neighbours(x)
    products = x * scores, (x - x[nearest]) * (scores - scores[nearest])
    agreement = max(np.mean(product.sum(axis=1) < 0) for product in products)
    if min(np.mean(product.sum(axis=1) > 0) for product in products) > 0.7:
        raise ValueError(
            "The scores point away from the sample; give the gradient of the log density, not of "
            "its negative. Stan's g_ columns need a minus sign."
        )
    if agreement < 0.6 and len(rows) >= _ROWS_TO_CHECK // 2:
        raise ValueError(
            "The scores do not vary with the sample as gradients of its log density would; check "
            "that they belong to the same rows and columns, in the same order and units."
        )


def _medians(rows: Floats) -> Floats:
    return np.sort(rows, axis=0)[len(rows) // 2]


def _nearest_neighbours(centred: Floats) -> Points:
    spread = _medians(np.abs(centred))
    z = (centred / np.where(spread > 0, spread, 1)).clip(-1e6, 1e6)
    distances = np.hstack([-2 * z, np.ones((len(z), 1))]) @ np.vstack(
        [z.T, np.square(z).sum(axis=1)]
    )
    np.fill_diagonal(distances, np.inf)
    return distances.argmin(axis=1)
