"""About the fewest rows whose error is at most a given share of one random row's."""

import math
from dataclasses import dataclass, replace

import numpy as np

from fewpoints.arrays import resampled_rows, scattered_rows
from fewpoints.thinning.methods import Thinning
from fewpoints.thinning.reference import Choice, Judge, judge_for
from fewpoints.workers import Workers

_FIRST_PILOT, _PILOT_STEP, _LARGEST_PILOT = 8, 3, 1000
_PILOT_ROWS_PER_ROW, _LEAST_PILOT_ROWS = 12, 512
_REFERENCE_PER_ROW, _LEAST_REFERENCE = 32, 4096
_AIM = 0.96  # a little under the tolerance, since errors vary from run to run
_NEAR_ENOUGH = 0.85  # a further run must promise to save more rows than this leaves


@dataclass(frozen=True)
class _Trial:
    size: int
    error: float
    choice: Choice

    def size_for(self, error: float, rate: float) -> int:
        """If errors fall as ``size ** -rate``."""
        return max(math.ceil(self.size * min(self.error / error, 1e9) ** (1 / rate)), 1)

    def rate_since(self, other: "_Trial") -> float:
        """No slower than for random rows, and no faster than noise could fake."""
        if not (self.error and other.error) or self.size == other.size:
            return 1.0
        rate = math.log(other.error / self.error) / math.log(self.size / other.size)
        return min(max(rate, 0.5), 1.5)


def thin_to_tolerance(
    problem: Thinning, tolerance: float, workers: Workers, rng: np.random.Generator
) -> Choice:
    """Predict the size from cheap pilots, and then correct it: nearly always in two full runs."""
    n_rows = len(problem.points)
    size, rate = _predict(problem, _AIM * tolerance, workers, rng)
    size = min(size, n_rows)
    judge = _judge(problem, size, max(_REFERENCE_PER_ROW * size, _LEAST_REFERENCE), workers, rng)
    trials: list[_Trial] = []
    while True:
        trials.append(last := _try(problem, size, judge, workers, rng))
        passed = [trial for trial in trials if trial.error <= tolerance]
        size = min(last.size_for(_AIM ** len(trials) * tolerance, rate), n_rows)
        if passed and (len(trials) > 1 or size > _NEAR_ENOUGH * last.size):
            return min(passed, key=lambda trial: trial.size).choice
        if not passed and last.size == n_rows:
            raise ValueError(
                f"tolerance is {tolerance:g}, but {n_rows:,} rows, as many as the sample has, "
                f"reach only {last.error:.2g}; raise it, or optimise the weights."
            )
        if not passed and len(trials) > 2:  # the error is levelling off
            size = min(max(size, 2 * last.size), n_rows)


def _predict(
    problem: Thinning, error: float, workers: Workers, rng: np.random.Generator
) -> tuple[int, float]:
    """Thin small parts of the sample to growing sizes. Returns a size, and the error's rate."""

    def pilot(size: int) -> _Trial:
        count, weights = max(_PILOT_ROWS_PER_ROW * size, _LEAST_PILOT_ROWS), problem.sample_weight
        n_rows = len(problem.points)
        rows = scattered_rows(n_rows, count) if weights is None else resampled_rows(weights, count)
        part = replace(problem, points=problem.points[rows], sample_weight=None)
        size = min(size, len(rows))
        return _try(part, size, _judge(part, size, len(rows), workers, rng), workers, rng)

    last, rate = pilot(_FIRST_PILOT), 1.0
    while last.size <= min(
        last.size_for(error, rate) // (2 * _PILOT_STEP),
        len(problem.points) // (2 * _PILOT_STEP),
        _LARGEST_PILOT // _PILOT_STEP,
    ):
        last, before = pilot(_PILOT_STEP * last.size), last
        rate = last.rate_since(before)
    return last.size_for(error, rate), rate


def _judge(
    problem: Thinning, size: int, most: int, workers: Workers, rng: np.random.Generator
) -> Judge:
    kernel = problem.goal.stein or problem.goal.kernel
    return judge_for(problem.points, problem.sample_weight, kernel, size, most, workers, rng)


def _try(
    problem: Thinning, size: int, judge: Judge, workers: Workers, rng: np.random.Generator
) -> _Trial:
    choice = problem.run(size, workers, rng)
    square, variance = judge.squared_error(choice), judge.variance(choice)
    return _Trial(size, math.sqrt(square / variance) if variance else 0.0, choice)
