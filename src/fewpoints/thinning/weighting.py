"""Optimising a coreset's rows and weights together.

With the kernel centred at the target and a constant added, A = K - mu 1' - 1 mu' + c + ridge I,
weights that sum to 1 have an error of w'Aw up to a constant. The best are v / sum(v), where
A v = 1. That is a least-squares fit, so rows are exchanged as in stepwise regression: the most
useful ones enter, then the least useful ones leave.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import linalg

from fewpoints.arrays import Floats, Integers, Points
from fewpoints.backends import KernelBasis, kernel_basis, kernel_matrix
from fewpoints.kernels import Kernel
from fewpoints.thinning.goal import Goal, Plan
from fewpoints.thinning.imbalance import merged
from fewpoints.thinning.rounding import Rounding
from fewpoints.thinning.tally import Tally
from fewpoints.workers import Workers

_TARGET_PER_CANDIDATE = 16  # optimised weights can tell a pool from the input it stands for
_RIDGE = 1e-3  # of the equal weights' squared error, for weights that are about equal
_MOST_TOTAL_WEIGHT = 2.0  # the sum of the weights' sizes
_ROUNDS, _TRIED_IN_A_ROUND = 4, 4096


def optimise_weights(
    rounding: Rounding,
    target: Tally,
    start: Integers,
    goal: Goal,
    plan: Plan,
    *,
    signed: bool,
    kept: Integers,
    others: Integers | None,
) -> tuple[Integers, Floats]:
    """Distinct rows, and weights that do no worse than equal ones on `start`.

    No more of them lie outside `kept` than in `start`. They come from `others`, if that is given,
    and else from the target.
    """
    points, workers, size = rounding.points, rounding.workers, len(start)
    most = replace(plan, effort=plan.effort**0.5).pool
    fine = rounding.pool(target, size, _TARGET_PER_CANDIDATE * most)
    pool = rounding.condense(fine, most)
    rows, places = merged(pool.rows if others is None else np.union1d(others, start), start)
    both, in_pool = merged(rows, pool.rows)
    embedding = goal.embedding(points, both, fine, workers, exact=True)
    own_norm = float(embedding[in_pool] @ pool.weights)
    candidates = _Candidates.of(goal, points[both], embedding, workers).only(np.arange(len(rows)))
    is_kept = np.isin(rows, kept)

    support, counts = np.unique(places, return_counts=True)
    best = support, counts / size
    # That norm is only an estimate, so the error may come out below zero or too near to it.
    error = abs(candidates.error(*best) - candidates.constant + own_norm)
    ridge = size * max(_RIDGE * error, 1e-14 * candidates.constant)
    candidates = replace(candidates, ridge=ridge)

    least, rounds = candidates.error(*best), max(round(_ROUNDS * plan.effort**0.7), 2)
    for _ in workers.track(range(rounds), rounds, "Optimising the weights"):
        support = candidates.exchange(support, is_kept, size - len(kept), signed, rounding.rng)
        support, weights = candidates.weigh(support, signed)
        if (error := candidates.error(support, weights)) < least:
            best, least = (support, weights), error
    return rows[best[0]], best[1]


@dataclass(frozen=True)
class _Candidates:
    """The matrix A over a pool of rows."""

    kernel: Kernel
    points: Floats
    embedding: Floats
    diagonal: Floats
    constant: float
    workers: Workers
    ridge: float = 0.0

    @classmethod
    def of(cls, goal: Goal, points: Floats, embedding: Floats, workers: Workers) -> Self:
        matrix = kernel_matrix(goal.kernel, points, workers, exact=True)
        heights = matrix.diagonal(np.arange(len(points)))
        # At least the target's squared norm, which keeps A positive semidefinite.
        constant = float(embedding.max() + np.median(heights)) or 1.0
        diagonal = heights - 2 * embedding + constant
        return cls(goal.kernel, points, embedding, diagonal, constant, workers)

    def only(self, rows: Integers) -> Self:
        points, embedding, diagonal = self.points[rows], self.embedding[rows], self.diagonal[rows]
        return replace(self, points=points, embedding=embedding, diagonal=diagonal)

    @cached_property
    def _basis(self) -> KernelBasis:
        return kernel_basis(self.kernel, self.points, self.workers, exact=True)

    def rows(self, support: Integers) -> Floats:
        """These rows of A, without the ridge."""
        values = self._basis.gram(self.points[support], self.workers)
        values -= self.embedding
        values += self.constant - self.embedding[support, None]
        return values

    def gram(self, support: Integers) -> Floats:
        return self.only(support).rows(np.arange(len(support)))

    def error(self, support: Integers, weights: Floats) -> float:
        """The squared error up to a constant, with the ridge's penalty on uneven weights."""
        return float(weights @ (self.gram(support) @ weights + self.ridge * weights))

    def exchange(
        self, support: Integers, is_kept: Points, n_new: int, signed: bool, rng: np.random.Generator
    ) -> Integers:
        """Let rows in until there are about a quarter too many, then let the surplus out."""
        support, size = np.union1d(support, np.flatnonzero(is_kept)), n_new + is_kept.sum()
        others = rng.permutation(np.setdiff1d(np.arange(len(self.points)), support))
        tried = np.append(support, others[: max(_TRIED_IN_A_ROUND, size)])
        count = size + 1 + int(n_new * rng.uniform(0.15, 0.35))
        larger = tried[self.only(tried)._extend(np.arange(len(support)), count, signed)]
        return larger[_reduce(self.gram(larger), self.ridge, is_kept[larger], n_new, signed)]

    def weigh(self, support: Integers, signed: bool) -> tuple[Integers, Floats]:
        """The best weights that are moderate, or positive, and the rows that keep one."""
        gram, ridge = self.gram(support), self.ridge
        while True:
            weights = linalg.cho_solve(_factor(gram, ridge), np.ones(len(support)))
            weights /= weights.sum()
            if not signed and weights.min() <= 0:
                kept = np.flatnonzero(weights > weights.min())
                support, gram = support[kept], gram[np.ix_(kept, kept)]
            elif np.abs(weights).sum() > _MOST_TOTAL_WEIGHT:
                ridge *= 2
            else:
                return support, weights

    def _extend(self, support: Integers, count: int, signed: bool) -> Integers:
        """Add the row that most improves the fit, one at a time, by a growing Cholesky factor."""
        known, chosen = self.rows(support), support.tolist()
        lower = _factor(known[:, support], self.ridge)[0]
        factor = np.empty((max(count, len(support)), len(self.points)))
        factor[: len(support)] = linalg.solve_triangular(
            lower, known, lower=True, check_finite=False
        )
        filled = factor[: len(support)]
        residual = 1 - linalg.solve_triangular(lower, np.ones(len(support)), lower=True) @ filled
        novelty = self.diagonal + self.ridge - np.einsum("ij,ij->j", filled, filled)
        while len(chosen) < count:
            gain = (np.abs(residual) if signed else residual) / np.sqrt(novelty.clip(self.ridge))
            gain[chosen] = 0
            if gain[best := gain.argmax()] <= 0:
                break
            filled, pivot = factor[: len(chosen)], np.sqrt(max(novelty[best], self.ridge))
            row = factor[len(chosen)] = (
                self.rows(best[None])[0] - filled[:, best] @ filled
            ) / pivot
            residual -= row * (residual[best] / pivot)
            novelty -= row**2
            chosen.append(best)
        return np.array(chosen)


def _reduce(gram: Floats, ridge: float, is_kept: Points, n_new: int, signed: bool) -> Integers:
    """Which rows keep a weight: forbidden weights go first, then new rows that matter least."""
    inverse = np.asfortranarray(linalg.cho_solve(_factor(gram, ridge), np.eye(len(gram))))
    fit, staying = inverse.sum(axis=1), np.arange(len(gram))
    while len(staying) > 1:
        worth = fit[staying] / np.sqrt(np.abs(inverse.diagonal()[staying]))
        worth, is_new = np.abs(worth) if signed else worth, ~is_kept[staying]
        if (signed or worth.min() > 0) and is_new.sum() <= n_new:
            break
        place = np.where(is_new | (worth < 0), worth, np.inf).argmin()
        leaving, column = staying[place], inverse[:, staying[place]].copy()
        fit -= column * (fit[leaving] / column[leaving])
        inverse = linalg.blas.dger(
            -1 / column[leaving], column, column, a=inverse, overwrite_a=True
        )
        staying = np.delete(staying, place)
    return staying


def _factor(gram: Floats, ridge: float) -> tuple[Floats, bool]:
    return linalg.cho_factor(gram + ridge * np.eye(len(gram)), lower=True, check_finite=False)
