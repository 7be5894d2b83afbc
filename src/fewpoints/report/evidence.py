"""What a coreset keeps of its sample while it is in memory."""

from dataclasses import dataclass
from functools import cached_property

from fewpoints.arrays import Floats, Points
from fewpoints.kernels import Gaussian
from fewpoints.report.holdings import Holdings, holdings
from fewpoints.samples import Sample
from fewpoints.samples.chains import Chains
from fewpoints.thinning.problem import Problem
from fewpoints.thinning.reference import Choice
from fewpoints.thinning.tilting import Tilt
from fewpoints.workers import Workers


@dataclass(frozen=True)
class Evidence:
    """What reports and estimates read. For a stream, the sample is its summary."""

    sample: Sample
    problem: Problem
    choice: Choice
    chains: Chains | None = None  # if they are known apart from the sample

    @cached_property
    def distribution(self) -> tuple[Points, Floats | None]:
        """What the coreset stands for: encoded points, and their weights unless those are equal.

        That is the target if one was given, or else the sample, as any scores reweight it. The
        columns are those of ``problem.points``, in which `choice` numbers the chosen rows.
        """
        points, weights = self.problem.points, self.problem.sample_weight
        if self.problem.goal.stein is not None:
            with Workers(self.problem.settings.n_jobs) as workers:
                # A published method may have had no need of one.
                tilt = self.problem.tilt or Tilt.of(
                    points, weights, len(self.choice[0]), 1, workers
                )
                weights = tilt.weights(points, weights, workers)
        if self.sample.like is None or weights is None:
            return points, weights
        return points[len(self.sample.rows) :], weights[len(self.sample.rows) :]

    @cached_property
    def its_chains(self) -> Chains:
        """Those of the `distribution`."""
        if self.sample.like is not None:
            return Chains.of(self.sample.like)
        return self.chains or Chains.of(self.sample.rows)

    def holdings(self, workers: Workers) -> Holdings:
        (points, weights), order = self.distribution, self.its_chains.in_turn()
        kernel = self.problem.goal.kernel
        if self.problem.goal.stein is not None:
            points = points[:, self.sample.schema.values]
            kernel = Gaussian().fitted_to(points)
        points = points if isinstance(order, slice) else points[order]
        # Labels and blanks mark a table, whose order is no chain.
        is_table = bool(self.sample.encoder.n_categories)
        is_chain = True if self.its_chains.members else False if is_table else None
        return holdings(
            points, None if weights is None else weights[order], kernel, is_chain, workers
        )
