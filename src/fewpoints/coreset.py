"""The result of thinning."""

from dataclasses import dataclass, field, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fewpoints.arrays import Floats, Integers
from fewpoints.kernels import Kernel
from fewpoints.report import Origin, Report, assess, judge_of
from fewpoints.report.curve import error_curve
from fewpoints.report.page import page
from fewpoints.samples import Sample
from fewpoints.samples.tensors import device_for
from fewpoints.thinning.goal import Goal
from fewpoints.thinning.methods import Thinning
from fewpoints.thinning.reference import Judge
from fewpoints.workers import Workers

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False)
class Coreset:
    """A few weighted rows that stand in for a sample.

    Attributes
    ----------
    indices
        Ascending row numbers. Chains are numbered end to end.
    weights
        One for each index, summing to 1.
    points
        The chosen rows, in the sample's own type.
    kernel
        The kernel that was used, with its bandwidths filled in.
    targets
        The chosen rows' targets, after `thin_supervised`.
    """

    indices: Integers
    weights: Floats
    points: Any
    kernel: Kernel
    _sample: Sample = field(repr=False)
    _seed: int = field(repr=False)
    targets: Any = None
    _problem: Thinning | None = field(default=None, repr=False)  # for the plot's other sizes
    _origin: Origin = field(default=Origin(version="0.2.0 or earlier"), repr=False)

    @classmethod
    def of(
        cls,
        sample: Sample,
        indices: Integers,
        weights: Floats,
        kernel: Kernel,
        rng: np.random.Generator,
    ) -> Self:
        points, seed = sample.take(indices), int(rng.integers(2**63))
        return cls(indices, weights, points, kernel, sample, seed, _origin=Origin())

    def _noting(self, seed: object, **facts: Any) -> Self:
        """With the seed that the caller gave, and other facts for the report."""
        number = int(seed) if isinstance(seed, Integral) else None
        return replace(self, _origin=replace(self._origin, seed=number, **facts))

    @property
    def columns(self) -> list[str]:
        """The columns that were thinned on. Those of an array are named by their positions."""
        return list(self._sample.encoder.names)

    def __len__(self) -> int:
        return len(self.indices)

    def __repr__(self) -> str:
        return f"<Coreset of {len(self):,} out of {len(self._sample.points):,} rows>"

    def report(self, *, n_jobs: int | None = None, progress: bool | None = None) -> Report:
        """What these rows are worth for each kind of quantity, and any warnings.

        It reads the sample again, so call it before changing the sample in place.
        """
        with self._workers(n_jobs, progress) as workers:
            return self._assess(workers, np.random.default_rng(self._seed))[0]

    def plot(self, *, n_jobs: int | None = None, progress: bool | None = None) -> "Figure":
        """The rows over the input's density, error against size, and marginals before and after.

        The sample is thinned again to four other sizes. The figure is not known to pyplot.
        """
        return self._illustrate(n_jobs, progress)[1]

    def to_html(self, *, n_jobs: int | None = None, progress: bool | None = None) -> str:
        """The report and the plot, as one page that needs no other file."""
        return page(*self._illustrate(n_jobs, progress))

    def _assess(self, workers: Workers, rng: np.random.Generator) -> tuple[Report, Judge]:
        judge = judge_of(self._sample, self.kernel, len(self), workers, rng)
        choice = self.indices, self.weights
        return assess(self._sample, choice, self.kernel, self._origin, judge, workers, rng), judge

    def _illustrate(self, n_jobs: int | None, progress: bool | None) -> tuple[Report, "Figure"]:
        from fewpoints.report.figure import draw

        sample, kernel, rng = self._sample, self.kernel, np.random.default_rng(self._seed)
        problem = self._problem or Thinning(
            sample.points, sample.weights, Goal(kernel), kernel, "auto", "equal", 1.0, 4, 0.5
        )
        with self._workers(n_jobs, progress) as workers:
            report, judge = self._assess(workers, rng)
            curve = error_curve(report, problem, judge, workers, rng)
        return report, draw(sample, (self.indices, self.weights), report, curve)

    def _workers(self, n_jobs: int | None, progress: bool | None) -> Workers:
        return Workers(n_jobs, progress, device_for(None, self._sample.rows.native))
