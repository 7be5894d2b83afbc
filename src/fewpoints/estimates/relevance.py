"""The emulator's kernel, and which features, and which mix of them, matter to an output."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import optimize
from scipy.linalg import lapack

from fewpoints.arrays import Floats, Integers, spans

_CONSTANT = 10.0  # in the kernel, for the output's level
_STEPS = 30
# Logarithms, each with a normal prior: of the linear term, the noise, and all the relevances.
_PRIOR_MEANS, _PRIOR_SDS = np.array([-1.0, -4.0, -2.0]), np.array([2.0, 4.0, 2.0])
_VIEW_SD, _FEATURE_SD = 3.0, 1.5
_DIRECTION_SD, _RUNS_PER_FEATURE = 0.2, 2
_MOST_LOG = 10.0
_N_VIEWS = 4
_VALUES_IN_CACHE = 2**16
LEAST_NOISE = 1e-9


@dataclass(frozen=True, eq=False)
class RelevanceKernel:
    """``c + a x.x' + 1 / (1 + |x - x'|^2)``, for x the scaled features and one mix of them."""

    scales: Floats
    direction: Floats
    linear: float

    @classmethod
    def at(cls, position: Floats, views: Integers) -> Self:
        """`position` holds all parameters in their priors' units, so zeros give the default."""
        shared, of_views, own, direction = np.split(position, np.cumsum([3, _N_VIEWS, len(views)]))
        linear, _, common = _PRIOR_MEANS + _PRIOR_SDS * shared
        logs = common + _VIEW_SD * of_views[views] + _FEATURE_SD * own
        scales, unit = np.exp(logs.clip(max=_MOST_LOG) / 2), len(views) ** -0.5
        return cls(unit * scales, unit * _DIRECTION_SD * direction, np.exp(min(linear, _MOST_LOG)))

    def __call__(self, rows: Floats, others: Floats) -> Floats:
        dots, gram = _parts(self.scaled(rows), self.scaled(others))
        gram += self.linear * dots
        gram += _CONSTANT
        return gram

    def sums(self, coefficients: Floats, centres: Floats, rows: Floats) -> Floats:
        """``coefficients @ self(centres, rows)``, in far fewer passes over the kernel's values."""
        centres, rows = self.scaled(centres), self.scaled(rows)
        sums = self.linear * (coefficients @ centres) @ rows.T
        sums += _CONSTANT * coefficients.sum(axis=1, keepdims=True)
        own, theirs = (np.einsum("ij,ij->i", x, x) for x in (centres, rows))
        left = np.column_stack([-2 * centres, 1 + own, np.ones(len(centres))])
        right = np.column_stack([rows, np.ones(len(rows)), theirs])
        for span in spans(len(rows), max(_VALUES_IN_CACHE // len(centres), 64)):
            curved = left @ right[span].T
            sums[:, span] += coefficients @ np.divide(1, curved.clip(1, out=curved), out=curved)
        return sums

    def diagonal(self, rows: Floats) -> Floats:
        return _CONSTANT + 1 + self.linear * np.square(self.scaled(rows)).sum(axis=1)

    def scaled(self, rows: Floats) -> Floats:
        return np.column_stack([rows * self.scales, rows @ self.direction])


def _parts(rows: Floats, others: Floats) -> tuple[Floats, Floats]:
    dots = rows @ others.T
    curved = -2 * dots
    curved += 1 + np.square(rows).sum(axis=1, keepdims=True)
    curved += np.square(others).sum(axis=1)
    return dots, np.reciprocal(curved.clip(1, out=curved), out=curved)


def default_position(views: Integers) -> Floats:
    return np.zeros(3 + _N_VIEWS + 2 * len(views))


def likeliest_position(features: Floats, views: Integers, output: Floats) -> Floats:
    """The posterior mode of a Gaussian process's parameters, given one standardised output."""
    start, options = default_position(views), {"maxfun": _STEPS, "ftol": 1e-3}
    # The mix starts as the linear trend. With too few runs to find it, it starts and stays at zero.
    if len(output) >= _RUNS_PER_FEATURE * len(views):
        ridged = features.T @ features + np.eye(len(views))
        slopes = np.linalg.solve(ridged, output @ features)
        start[-len(views) :] = slopes / (np.sqrt(np.square(slopes).mean()) or 1)
    arguments = features, views, output
    return optimize.minimize(cost, start, arguments, "L-BFGS-B", jac=True, options=options).x


def cost(
    position: Floats, features: Floats, views: Integers, output: Floats
) -> tuple[float, Floats]:
    """Minus the log posterior, at the output's likeliest scale, and its gradient."""
    kernel, count = RelevanceKernel.at(position, views), len(output)
    noise = np.exp(min(_PRIOR_MEANS[1] + _PRIOR_SDS[1] * position[1], _MOST_LOG))
    scaled = kernel.scaled(features)
    dots, curved = _parts(scaled, scaled)
    gram = curved + kernel.linear * dots + _CONSTANT
    gram.flat[:: count + 1] += noise + LEAST_NOISE * gram.diagonal().max()
    lower, _ = lapack.dpotrf(gram, lower=True)
    root, _ = lapack.dtrtri(lower, lower=True)
    inverse = root.T @ root
    solved = inverse @ output
    misfit = max(output @ solved, 1e-12)
    value = count / 2 * np.log(misfit) + np.log(lower.diagonal()).sum() + position @ position / 2

    by_entry = (inverse - count / misfit * np.outer(solved, solved)) / 2
    by_distance = -by_entry * curved * curved
    by_dot = kernel.linear * by_entry - 2 * by_distance
    by_scaled = 2 * by_dot @ scaled + 4 * by_distance.sum(axis=1, keepdims=True) * scaled
    by_feature = (by_scaled * scaled).sum(axis=0)[:-1] / 2
    shared = [kernel.linear * (by_entry * dots).sum(), noise * by_entry.trace(), by_feature.sum()]
    gradient = [
        _PRIOR_SDS * shared,
        _VIEW_SD * np.bincount(views, by_feature, _N_VIEWS),
        _FEATURE_SD * by_feature,
        _DIRECTION_SD / len(views) ** 0.5 * by_scaled[:, -1] @ features,
    ]
    return float(value), np.hstack(gradient) + position
