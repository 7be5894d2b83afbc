"""How well a small kernel ridge fit predicts in some space, and how to move rows to improve it.

The loss is the log of the cross-validated squared error of a fit with a few centres. The kernel
is ``exp(c - sqrt(r^2 + c^2))``, and c is its softness. The folds share one product of the Gram
matrix with itself, and the gradient by that matrix has low rank, so a step is cheap.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from fewpoints.arrays import Floats, Points, spans

_FOLDS = 4
_JITTER = 1e-4  # on the centres' Gram matrix, which keeps float32's rounding out of the fit
_LEAST_ERROR = 1e-6  # of the targets' variance; float32 cannot steer below it
_HORIZON = 20  # further out the kernel is nothing, and would soon be subnormal, which is slow


class Gradient(NamedTuple):
    loss: float
    points: Points
    log_penalty: float
    log_softness: float


def cross_validation(
    points: Points, n_centres: int, y: Floats, weights: Floats, penalty: float, softness: float
) -> Gradient:
    """The first `n_centres` points are the centres; y and the weights belong to the others.

    The kernel and its gradient are in the points' own precision, and the fit is in float64.
    """
    points, m = points - points.mean(axis=0), n_centres
    centres = points[:m]
    reach = _softened_distances(points, centres, softness)
    gram = np.exp(softness - reach)
    precise = centres.astype(np.float64)  # or rounding could leave their Gram matrix indefinite
    on_centres = np.exp(softness - _softened_distances(precise, precise, softness))
    on_centres = penalty * (on_centres + _JITTER * np.eye(m))

    shares, root = weights / weights.sum(), np.sqrt(weights)[:, None]
    features = gram[m:] - shares.astype(gram.dtype) @ gram[m:]
    loss, left, right, by_centres = _ridge(features * root, (y - shares @ y) * root, on_centres)
    left *= root
    left -= shares[:, None] * left.sum(axis=0)

    by_gram = np.empty_like(gram)
    by_gram[:m] = penalty * by_centres
    np.matmul(left.astype(gram.dtype), right.T.astype(gram.dtype), out=by_gram[m:])
    by_gram *= gram
    total = by_gram.sum()
    by_gram /= reach  # now minus twice the gradient by each squared distance
    with_ones = np.hstack([points, np.ones_like(points[:, :1])])
    across, down = by_gram @ with_ones[:m], by_gram.T @ with_ones
    by_points = across[:, :-1] - across[:, -1:] * points
    by_points[:m] += down[:, :-1] - down[:, -1:] * centres
    by_softness = softness * (total - softness * down[:, -1].sum())
    return Gradient(loss, by_points, float(np.vdot(by_centres, on_centres)), float(by_softness))


def _ridge(features: Floats, y: Floats, penalty: Floats) -> tuple[float, Floats, Floats, Floats]:
    """The loss, its gradient by the features as ``left @ right.T``, and that by the penalty."""
    folds = spans(len(y), -(-len(y) // _FOLDS))
    moments = [features[fold].T @ features[fold] for fold in folds]
    sums = [features[fold].T @ y[fold] for fold in folds]
    all_moments, all_sums = sum(moments, penalty), sum(sums)
    solutions, pulls, squares = [], [], _LEAST_ERROR * float(np.vdot(y, y)) + 1e-20
    for fold, own_moments, own_sums in zip(folds, moments, sums, strict=True):
        rest = (all_moments - own_moments).T
        factor = linalg.cho_factor(rest, lower=True, overwrite_a=True, check_finite=False)
        solutions.append(linalg.cho_solve(factor, all_sums - own_sums, check_finite=False))
        errors = y[fold] - features[fold] @ solutions[-1]
        pulls.append(linalg.cho_solve(factor, features[fold].T @ errors, check_finite=False))
        squares += float(np.vdot(errors, errors))

    right = np.hstack([*solutions, *pulls])
    fitted, pulled = np.hsplit(features @ right, 2)
    left = np.hstack([pulled, fitted - np.tile(y, len(folds))])
    by_fold = left.reshape(len(y), 2, len(folds), -1)
    for place, fold in enumerate(folds):  # a fold's own rows judge its fit, and have no part in it
        by_fold[fold, 0, place] = by_fold[fold, 1, place]
        by_fold[fold, 1, place] = 0
    by_penalty = np.hstack(pulls) @ np.hstack(solutions).T * (2 / squares)
    return float(np.log(squares / len(y))), left * (2 / squares), right, by_penalty


def _softened_distances(points: Points, centres: Points, softness: float) -> Points:
    """``sqrt(r^2 + softness^2)``, by one product. The centres are the first of the points."""
    norms, ones = np.square(points).sum(axis=1, keepdims=True), np.ones_like(points[:, :1])
    m = len(centres)
    right = np.hstack([-2 * centres, ones[:m], norms[:m] + softness**2])
    squares = np.hstack([points, norms, ones]) @ right.T
    squares.clip(softness**2, (softness + _HORIZON) ** 2, out=squares)
    return np.sqrt(squares, out=squares)
