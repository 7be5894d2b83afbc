"""The emulator's kernel, and how much each feature matters to an output."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import optimize
from scipy.linalg import lapack

from fewpoints.arrays import Floats, Integers

_CONSTANT = 10.0  # in the kernel, for the output's level
_STEPS = 20
# Logarithms, each with a normal prior: of the linear term, the noise, and all the relevances.
_PRIOR_MEANS, _PRIOR_SDS = np.array([-1.0, -4.0, -2.0]), np.array([2.0, 4.0, 2.0])
_VIEW_SD, _FEATURE_SD = 3.0, 1.5
_N_VIEWS = 4
LEAST_NOISE = 1e-9


@dataclass(frozen=True, eq=False)
class RelevanceKernel:
    """``c + a x.x' + 1 / (1 + |x - x'|^2)``, for features scaled by the roots of `relevances`."""

    relevances: Floats
    linear: float

    @classmethod
    def at(cls, position: Floats, views: Integers) -> Self:
        """`position` holds all parameters in their priors' units, so zeros give the default."""
        linear, _, common = _PRIOR_MEANS + _PRIOR_SDS * position[:3]
        of_views, own = position[3 : 3 + _N_VIEWS], position[3 + _N_VIEWS :]
        logs = common + _VIEW_SD * of_views[views] + _FEATURE_SD * own
        return cls(np.exp(logs.clip(max=12)) / len(views), float(np.exp(min(linear, 8))))

    def __call__(self, rows: Floats, others: Floats) -> Floats:
        dots, gram = self.parts(rows, others)
        gram += self.linear * dots
        gram += _CONSTANT
        return gram

    def diagonal(self, rows: Floats) -> Floats:
        return _CONSTANT + 1 + self.linear * (np.square(rows) @ self.relevances)

    def parts(self, rows: Floats, others: Floats) -> tuple[Floats, Floats]:
        dots = rows @ (others * self.relevances).T
        curved = -2 * dots
        curved += (1 + np.square(rows) @ self.relevances)[:, None]
        curved += np.square(others) @ self.relevances
        return dots, np.reciprocal(curved, out=curved)


def default_position(views: Integers) -> Floats:
    return np.zeros(3 + _N_VIEWS + len(views))


def likeliest_position(features: Floats, views: Integers, output: Floats) -> Floats:
    """The posterior mode of a Gaussian process's parameters, given one standardised output."""
    start, options = default_position(views), {"maxfun": _STEPS, "ftol": 1e-3}
    arguments = features, views, output
    return optimize.minimize(cost, start, arguments, "L-BFGS-B", jac=True, options=options).x


def cost(
    position: Floats, features: Floats, views: Integers, output: Floats
) -> tuple[float, Floats]:
    """Minus the log posterior, at the output's likeliest scale, and its gradient."""
    kernel, count = RelevanceKernel.at(position, views), len(output)
    noise = np.exp(min(_PRIOR_MEANS[1] + _PRIOR_SDS[1] * position[1], 12))
    dots, curved = kernel.parts(features, features)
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
    by_feature = (by_dot @ features * features).sum(axis=0)
    by_feature += 2 * by_distance.sum(axis=0) @ np.square(features)
    by_feature *= kernel.relevances
    shared = [kernel.linear * (by_entry * dots).sum(), noise * by_entry.trace(), by_feature.sum()]
    by_view = np.bincount(views, by_feature, _N_VIEWS)
    gradient = np.hstack([_PRIOR_SDS * shared, _VIEW_SD * by_view, _FEATURE_SD * by_feature])
    return float(value), gradient + position
