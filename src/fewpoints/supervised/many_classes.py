"""Thinning classes that get only a few rows each, where a full search would mostly be overhead."""

from dataclasses import replace

import numpy as np

from fewpoints.arrays import Floats, Integers, resampled_rows
from fewpoints.backends import kernel_matrix
from fewpoints.thinning.problem import Problem, apportion
from fewpoints.workers import Workers

_MOST_HERDED = 32  # rows of one class
_CANDIDATES = 256


def thin_many_classes(
    problem: Problem, size: int, workers: Workers, rng: np.random.Generator
) -> tuple[Integers, Floats]:
    """Rows and their shares. Each class keeps its own share, as in `Problem.run`."""
    assert problem.strata is not None
    points, weights = problem.points, problem.sample_weight
    weights = np.ones(len(points)) if weights is None else weights
    shares = np.array([weights[rows].sum() for rows in problem.strata]) / weights.sum()
    sizes, chosen = apportion(size, shares, np.ones(len(shares), np.int64)), []
    matrix = kernel_matrix(problem.split_kernel, points, workers)
    for rows, count in zip(problem.strata, sizes.tolist(), strict=True):
        if count > _MOST_HERDED:
            own = replace(problem, points=points[rows], sample_weight=weights[rows], strata=None)
            chosen.append(rows[own.run(count, workers, rng)[0]])
            continue
        rows = rng.permutation(rows)
        rows, copies = np.unique(
            rows[resampled_rows(weights[rows], _CANDIDATES)], return_counts=True
        )
        chosen.append(rows[_herd(matrix.block(rows, rows), copies / _CANDIDATES, count)])
    return np.concatenate(chosen), np.repeat(shares / sizes, sizes)


def _herd(gram: Floats, shares: Floats, count: int) -> list[int]:
    """Each row in turn is the one that lowers the MMD most."""
    means, cost, chosen = gram @ shares, gram.diagonal() / 2, []
    for _ in range(count):
        cost = cost - means
        chosen.append(int(cost.argmin()))
        cost += gram[chosen[-1]]
    return chosen
