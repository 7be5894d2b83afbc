"""About the fewest rows whose error is at most a given share of one random row's.

The error is the kernel's. Under the default kernel it is also that of each kind of quantity.
"""

import math
from dataclasses import dataclass, replace
from statistics import geometric_mean

import numpy as np

from fewpoints.arrays import resampled_rows, scattered_rows
from fewpoints.kernels.categories import is_balanced
from fewpoints.thinning.probes import Probes
from fewpoints.thinning.problem import Problem
from fewpoints.thinning.reference import Choice, Judge, Reference, judge_for
from fewpoints.thinning.tally import NO_ROWS
from fewpoints.workers import Workers

_FIRST_PILOT, _PILOT_STEP, _LARGEST_PILOT = 8, 3, 1000
_PILOT_ROWS_PER_ROW, _LEAST_PILOT_ROWS = 12, 512
_REFERENCE_PER_ROW, _LEAST_REFERENCE = 32, 2048
_FLATTENING = 0.85  # errors fall ever more slowly
_AIM = 0.96  # a little under the tolerance, since errors vary from run to run
_FAR_UNDER, _MOST_RUNS = 0.5, 4  # an error so far under the tolerance earns further runs
_NEAR_ENOUGH = 0.85  # a further run must promise to save more rows than this leaves


@dataclass(frozen=True)
class _Trial:
    size: int
    error: float
    choice: Choice

    def size_for(self, error: float, rate: float) -> int:
        """If errors have fallen as ``size ** -rate`` so far."""
        rate *= _FLATTENING if error < self.error else 1
        return max(math.ceil(self.size * min(self.error / error, 1e9) ** (1 / rate)), 1)

    def rate_since(self, other: "_Trial") -> float:
        """No slower than for random rows, and no faster than noise could fake."""
        if not (self.error and other.error) or self.size == other.size:
            return 1.0
        rate = math.log(other.error / self.error) / math.log(self.size / other.size)
        return min(max(rate, 0.5), 1.5)


def thin_to_tolerance(
    problem: Problem, tolerance: float, workers: Workers, rng: np.random.Generator
) -> Choice:
    """Predict the size from cheap pilots, and then correct it: nearly always in two full runs."""
    problem = problem.reweighted(workers)
    least, n_rows = problem.sizes[0], problem.sizes[-1]
    last, rate = _pilots(problem, _AIM * tolerance, workers, rng)
    size = min(max(last.size_for(_AIM * tolerance, rate), least), n_rows)
    judge = _judge(problem, max(_REFERENCE_PER_ROW * size, _LEAST_REFERENCE), workers, rng)
    trials: list[_Trial] = []
    while True:
        before, last = last, _try(problem, size, judge, workers, rng)
        trials.append(last)
        if last.size > 2 * before.size:
            rate = last.rate_since(before)
        passed = [trial for trial in trials if trial.error <= tolerance]
        aim = _AIM ** (len(trials) + (not passed)) * tolerance
        size = round(geometric_mean(trial.size_for(aim, rate) for trial in trials[-2:]))
        size = min(max(size, least), n_rows)
        if passed:
            best = min(passed, key=lambda trial: trial.size)
            most_runs = 2 if best.error > _FAR_UNDER * tolerance else _MOST_RUNS
            if len(trials) >= most_runs or size > _NEAR_ENOUGH * best.size:
                return best.choice
        if not passed and last.size == n_rows:
            raise ValueError(
                f"tolerance is {tolerance:g}, but {n_rows:,} rows, as many as the sample has, "
                f"reach only {last.error:.2g}; raise it, or optimise the weights."
            )
        if not passed:  # after three misses the error must be levelling off
            size = min(max(size, last.size + 1 if len(trials) < 3 else 2 * last.size), n_rows)


def _pilots(
    problem: Problem, error: float, workers: Workers, rng: np.random.Generator
) -> tuple[_Trial, float]:
    """Thin small parts of the sample to growing sizes: the last try, and the error's rate."""

    def pilot(size: int) -> _Trial:
        count, weights = max(_PILOT_ROWS_PER_ROW * size, _LEAST_PILOT_ROWS), problem.sample_weight
        n_rows = len(problem.points)
        rows = scattered_rows(n_rows, count) if weights is None else resampled_rows(weights, count)
        part = replace(problem, points=problem.points[rows], sample_weight=None)
        part = replace(part, kept=NO_ROWS, candidates=None)
        size = min(size, len(rows))
        return _try(part, size, _judge(part, len(rows), workers, rng), workers, rng)

    last, rate = pilot(_FIRST_PILOT), 1.0
    while last.size <= min(
        last.size_for(error, rate) // (2 * _PILOT_STEP),
        len(problem.points) // (2 * _PILOT_STEP),
        _LARGEST_PILOT // _PILOT_STEP,
    ):
        last, before = pilot(_PILOT_STEP * last.size), last
        rate = last.rate_since(before)
    return last, rate


def _judge(problem: Problem, most: int, workers: Workers, rng: np.random.Generator) -> Judge:
    kernel, size = problem.goal.measure, max(most // _REFERENCE_PER_ROW, 1)
    return judge_for(
        problem.points, problem.sample_weight, kernel, size, most, workers, rng, rough=True
    )


def _try(
    problem: Problem, size: int, judge: Judge, workers: Workers, rng: np.random.Generator
) -> _Trial:
    choice = problem.run(size, workers, rng)
    square, variance = judge.squared_error(choice), judge.variance(choice)
    errors = [square / variance if variance else 0.0]
    if isinstance(judge, Reference) and is_balanced(problem.goal.kernel):
        probes = Probes.of(problem.points, problem.schema.is_category, *judge.beside(choice), rng)
        errors += [*probes.of_columns().values(), *probes.joint(workers, rng).values()]
    return _Trial(size, math.sqrt(max(errors)), choice)
