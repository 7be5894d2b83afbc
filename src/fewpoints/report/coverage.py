"""Whether the candidates reach every part of a target."""

import numpy as np

from fewpoints.arrays import Floats, Integers, resampled_rows, spans
from fewpoints.backends import kernel_matrix
from fewpoints.thinning.problem import Problem
from fewpoints.workers import Workers

_PROBES, _NEIGHBOURS = 256, 2048  # rows of the target: to look around, and to measure distance by
_NEAR = 0.01  # the share of the target that counts as a row's neighbourhood
_LEAST_EXPECTED = 8  # like rows in a neighbourhood, so that hardly any is empty by chance
_NEGLIGIBLE = 0.01  # of the target
_ROUNDING = 1e-9  # of the kernel's height
_ROWS_AT_ONCE = 2**13


def about_coverage(problem: Problem, workers: Workers) -> list[str]:
    share = uncovered_share(problem, workers)
    if share <= _NEGLIGIBLE:
        return []
    return [
        f"No candidate lies near about {share:.0%} of the target, so no choice of rows can stand "
        "in for that part. Add candidates there, or leave out the columns in which the two differ."
    ]


def uncovered_share(problem: Problem, workers: Workers) -> float:
    """The share of the target's rows that have no candidate in their neighbourhood."""
    candidates, weights = problem.candidates, problem.sample_weight
    assert candidates is not None
    assert weights is not None
    probes = resampled_rows(weights, _PROBES)

    def distances(rows: Integers) -> Floats:
        both = np.append(probes, rows)
        matrix = kernel_matrix(problem.goal.kernel, problem.points, workers, both, exact=True)
        places = np.arange(len(both))
        heights, gram = matrix.diagonal(places), matrix.block(places[:_PROBES], places[_PROBES:])
        return heights[:_PROBES, None] * (1 + _ROUNDING) + heights[_PROBES:] - 2 * gram

    near = min(max(_NEAR, _LEAST_EXPECTED / len(candidates)), 1)
    among = distances(resampled_rows(weights, _NEIGHBOURS))
    # A row's own copies, which resampling makes of a short or unevenly weighted target, are passed.
    is_own = among <= 2 * among.min(axis=1, keepdims=True)
    rank = (is_own.sum(axis=1) + int(near * _NEIGHBOURS)).clip(max=_NEIGHBOURS - 1)
    reach = np.sort(among, axis=1)[np.arange(_PROBES), rank]
    is_alone = np.ones(_PROBES, bool)
    for span in spans(len(candidates), _ROWS_AT_ONCE):
        is_alone &= distances(candidates[span]).min(axis=1) > reach * (1 + _ROUNDING)
        if is_alone.mean() <= _NEGLIGIBLE:
            break
    return float(is_alone.mean())
