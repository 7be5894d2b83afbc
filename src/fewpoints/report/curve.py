"""Error against size, for the coreset's own method and for ordinary thinning."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fewpoints.report.quality import Report
from fewpoints.thinning.problem import Problem
from fewpoints.thinning.reference import Judge
from fewpoints.thinning.tally import NO_ROWS
from fewpoints.workers import Workers

_FRACTIONS = (1 / 27, 1 / 9, 1 / 3, 2)
_LARGEST_EXTRA_SIZE = 4096


@dataclass(frozen=True, order=True)
class Errors:
    size: int
    thinned: float
    every_kth: float
    random: float


def error_curve(
    report: Report, problem: Problem, judge: Judge, workers: Workers, rng: np.random.Generator
) -> list[Errors]:
    """The report's own errors, among those from thinning again to a few other sizes."""

    def errors(size: int) -> Errors:
        posed = problem if size in problem.sizes else replace(problem, kept=NO_ROWS)
        own = judge.squared_error(posed.run(size, workers, rng))
        squares = own, judge.every_kth(size), judge.random(size)
        return Errors(size, *map(math.sqrt, squares))

    least = len(problem.strata or ())
    sizes = {math.ceil(report.size * fraction) for fraction in _FRACTIONS} - {report.size}
    most = min(problem.sizes[-1] - 1, max(report.size, _LARGEST_EXTRA_SIZE))
    own = Errors(report.size, report.mmd, report.every_kth_mmd, report.random_mmd)
    return sorted([own, *(errors(size) for size in sorted(sizes) if least <= size <= most)])
