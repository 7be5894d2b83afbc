"""A coreset's error beside that of ordinary thinning, in near-linear time."""

import json
import math
from dataclasses import asdict, dataclass
from typing import Literal

import numpy as np

from fewpoints.kernels import Gaussian, Kernel
from fewpoints.report import page, text
from fewpoints.report.autocorrelation import effective_size
from fewpoints.report.columns import ColumnReport, compare_columns
from fewpoints.samples import Sample
from fewpoints.thinning.reference import Choice, Density, Judge, judge_for
from fewpoints.workers import Workers

_LEAST_REFERENCE, _REFERENCE_PER_ROW = 2**15, 32
_LONG = 2**17  # rows; hardly any such input could be measured exactly


@dataclass(frozen=True, repr=False)
class Report:
    """Errors are MMDs to the whole input, under the kernel that was thinned with.

    Attributes
    ----------
    mmd, every_kth_mmd, random_mmd
        The error of the coreset, of as many evenly spaced rows, and the root mean square error of
        as many rows drawn at random without replacement.
    relative_error
        `mmd` as a share of one random row's, which is what `tolerance` bounds.
    worth
        How many independent draws from the input have this error, but at most `input_worth`.
    input_worth
        How many independent draws the input holds, given its repeats and its autocorrelation.
    exact
        False if the errors are estimates.
    measure
        "KSD" after thinning with scores: errors and draws then refer to the density itself.
    columns
        Each column before and after, worst first.
    """

    n_rows: int
    size: int
    mmd: float
    every_kth_mmd: float
    random_mmd: float
    relative_error: float
    worth: int
    input_worth: int
    exact: bool
    measure: Literal["MMD", "KSD"]
    columns: list[ColumnReport]

    def summary(self) -> str:
        """The errors and the worth, without the columns."""
        return text.summary(self)

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2, allow_nan=False)

    def __repr__(self) -> str:
        return f"{self.summary()}\n\n{text.details(self)}"

    def _repr_html_(self) -> str:
        return page.fragment(self)


def judge_of(
    sample: Sample, kernel: Kernel, size: int, workers: Workers, rng: np.random.Generator
) -> Judge:
    least = _LEAST_REFERENCE if len(sample.points) <= _LONG else _LEAST_REFERENCE // 2
    most = max(least, _REFERENCE_PER_ROW * size)
    return judge_for(sample.points, sample.weights, kernel, size, most, workers, rng)


def assess(
    sample: Sample, choice: Choice, kernel: Kernel, judge: Judge, workers: Workers
) -> Report:
    size, own = len(choice[0]), judge.squared_error(choice)
    variance, input_worth = judge.variance(choice), _input_worth(sample, kernel, judge, workers)
    return Report(
        n_rows=len(sample.points),
        size=size,
        mmd=math.sqrt(own),
        every_kth_mmd=math.sqrt(judge.every_kth(size)),
        random_mmd=math.sqrt(judge.random(size)),
        relative_error=math.sqrt(own / variance) if variance else 0.0,
        worth=max(round(min(variance / own if own else math.inf, input_worth)), 1),
        input_worth=input_worth,
        exact=judge.is_exact,
        measure="KSD" if isinstance(judge, Density) else "MMD",
        columns=compare_columns(sample, choice, workers),
    )


def _input_worth(sample: Sample, kernel: Kernel, judge: Judge, workers: Workers) -> int:
    points, most = sample.points, len(sample.points)
    if isinstance(judge, Density):
        points = points[:, : points.shape[1] // 2]
        kernel = Gaussian().fitted_to(points)
    else:
        most = judge.n_distinct
    held: float = len(points)
    if not sample.encoder.n_categories:  # labels and blanks mark a table, whose order is no chain
        held = min(effective_size(points, kernel, workers), held)
    if sample.weights is not None:  # Kish's effective size
        relative = sample.weights / sample.weights.max()
        held *= relative.mean() ** 2 / np.square(relative).mean()
    return max(round(min(most, held)), 1)
