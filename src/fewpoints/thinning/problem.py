"""The one problem that every route and estimator states, and the choice of method for it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Self, TypeAlias

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, take_rows
from fewpoints.kernels import Kernel
from fewpoints.pools import repeatable
from fewpoints.samples.schema import Schema
from fewpoints.settings import Settings
from fewpoints.thinning.auto import thin_auto
from fewpoints.thinning.debiasing import thin_to_density
from fewpoints.thinning.goal import Goal, Plan
from fewpoints.thinning.offers import Offer
from fewpoints.thinning.papers import KernelThinning
from fewpoints.thinning.rounding import Rounding
from fewpoints.thinning.steering import thin_steered
from fewpoints.thinning.stein import stein_kernel_thinning, stein_thinning
from fewpoints.thinning.tally import NO_ROWS, Tally
from fewpoints.thinning.tilting import Tilt
from fewpoints.workers import Workers

_MOST_WEIGHTS = 5000
_RESAMPLED_PER_CANDIDATE = 3
_Way: TypeAlias = Callable[[Rounding, Tally, Goal, Plan], Integers]


@dataclass(frozen=True)
class Problem:
    """Choose among `points` to match them as `sample_weight` weights them, for any size."""

    points: Points
    sample_weight: Floats | None
    goal: Goal
    split_kernel: Kernel
    schema: Schema
    settings: Settings
    strata: list[Integers] | None = None  # groups of rows that each keep their total weight
    kept: Integers = field(default_factory=NO_ROWS.copy)  # rows that every coreset must hold
    candidates: Integers | None = None  # the rows to choose among, if not those that have weight
    tilt: Tilt | None = None  # a change that scores call for, still to be made to the weights

    def __post_init__(self) -> None:
        if self.settings.method != "auto" and (len(self.kept) or self.candidates is not None):
            raise ValueError(
                f'method="{self.settings.method}" can neither keep rows nor aim at a target; '
                'use method="auto", with keep=core.indices to add to a coreset.'
            )

    @property
    def sizes(self) -> range:
        """Those that a coreset can have."""
        unrepresented = sum(not np.isin(rows, self.kept).any() for rows in self.strata or ())
        n_rows = len(self.points if self.candidates is None else self.candidates)
        least = max(len(self.kept) + unrepresented, 1)
        return range(least, max(n_rows, least) + 1)

    def reweighted(self, workers: Workers) -> Self:
        """The same problem, with any tilt applied to every row."""
        if self.tilt is None:
            return self
        weights = self.tilt.weights(self.points, self.sample_weight, workers)
        return replace(self, sample_weight=weights, tilt=None)

    @repeatable
    def run(self, size: int, workers: Workers, rng: np.random.Generator) -> tuple[Integers, Floats]:
        """Ascending rows, and their weights."""
        if size < len(self.kept):
            raise ValueError(
                f"size is {size}, and includes the {len(self.kept):,} kept rows; give that many "
                "or more."
            )
        if self.strata is not None:
            return self._by_stratum(self.strata, size, workers, rng)
        if self.settings.weights != "equal" and size > _MOST_WEIGHTS:
            raise ValueError(
                f"Optimising {size:,} weights takes time cubic in their number, which is limited "
                f'to {_MOST_WEIGHTS:,}; use weights="equal".'
            )
        is_plain = self.sample_weight is None and self.goal.stein is None and not len(self.kept)
        if size == len(self.points) and is_plain:
            self.goal.kernel.formula_for(self.points)  # refuses a kernel that does not fit
            return np.arange(size), np.full(size, 1 / size)
        if self.settings.is_published:
            return np.sort(self._published(size, workers, rng)), np.full(size, 1 / size)

        plan = Plan.of(size, self.points, self.goal, self.settings.effort)
        is_fresh = self.settings.weights == "equal" and not len(self.kept)
        if self.tilt is None or not (is_fresh and plan.swaps_all):
            return self.reweighted(workers)._search(plan, workers, rng)
        # The swaps aim at the density itself, so a part of the sample can supply their candidates.
        rows, weights = self.tilt.part(self.points, self.sample_weight, plan.pool // 2, workers)
        part = replace(self, points=take_rows(self.points, rows), sample_weight=weights, tilt=None)
        chosen, shares = part._search(plan, workers, rng, thin_to_density)
        return rows[chosen], shares

    def summarise(
        self, size: int, most: int, pool: float, workers: Workers, rng: np.random.Generator
    ) -> tuple[Integers, Floats]:
        """About `most` rows with unbiased weights; see `Rounding.summarise`."""
        equal = np.broadcast_to(1.0, len(self.points))
        weights = equal if self.sample_weight is None else self.sample_weight
        rounding = Rounding(self.points, self.split_kernel, self.settings.delta, workers, rng)
        return rounding.summarise(self.strata, weights, size, most, pool)

    def _search(
        self, plan: Plan, workers: Workers, rng: np.random.Generator, way: _Way = thin_auto
    ) -> tuple[Integers, Floats]:
        size = plan.size
        shares, split_kernel, kept, per_row = self.sample_weight, self.split_kernel, self.kept, None
        if self.goal.stein is not None and shares is not None and plan.swaps_all:
            # The sample need only supply candidates. A power of two is quickest to round.
            per_row = 1 << (_RESAMPLED_PER_CANDIDATE * plan.pool // size - 1).bit_length()
            split_kernel = self.goal.toward or split_kernel
        target = Tally.of(self.points, shares, size, workers, rng, kept=kept, per_row=per_row)
        rounding = Rounding(self.points, split_kernel, self.settings.delta, workers, rng)
        supply, pool = target, None
        if self.candidates is not None:
            is_offered = np.bincount(self.candidates, minlength=len(self.points)).astype(float)
            supply = Tally.of(self.points, is_offered, size, workers, rng, kept=kept)
        if len(kept) or supply is not target:
            offered = Offer.of_shares if supply is target else Offer.of_copies
            offer = offered(supply, kept, size, workers)
            added, pool = thin_steered(rounding, offer, target, kept, self.goal, plan)
            rows = np.sort(np.append(kept, supply.spread(added, kept)))
        elif self.settings.method == "auto":
            rows = way(rounding, target, self.goal, plan)
        else:
            rows = self._published(size, workers, rng)
        if self.settings.weights == "equal":
            return rows, np.full(size, 1 / size)

        from fewpoints.thinning.weighting import optimise_weights  # importing SciPy is slow

        signed = self.settings.weights == "signed"
        start, held = supply.first[rows], supply.first[kept]
        values, weights = optimise_weights(
            rounding, target, start, self.goal, plan, signed=signed, kept=held, others=pool
        )
        rows = np.sort(np.append(kept, supply.spread(np.setdiff1d(values, held))))
        own = supply.first[rows]  # a kept value may be repeated, or be left without weight
        return rows, np.bincount(values, weights, len(self.points))[own] / np.bincount(own)[own]

    def _by_stratum(
        self, strata: list[Integers], size: int, workers: Workers, rng: np.random.Generator
    ) -> tuple[Integers, Floats]:
        """Each is thinned alone, so none is lost."""
        weights = self.sample_weight
        totals = np.array(
            [len(rows) if weights is None else weights[rows].sum() for rows in strata]
        )
        times_kept = np.bincount(self.kept, minlength=len(self.points))
        least = np.array([max(times_kept[rows].sum(), 1) for rows in strata])
        strays = self.kept[~np.isin(self.kept, np.concatenate(strata))]  # their class has no weight
        if size < self.sizes.start:
            raise ValueError(
                f"size is {size}; choose at least {self.sizes.start}, one row for each class"
                f"{' beside the kept rows' * bool(len(self.kept))}."
            )
        sizes, chosen = apportion(size - len(strays), totals / totals.sum(), least), [strays]
        for rows, own_size in zip(strata, sizes.tolist(), strict=True):
            own = replace(
                self,
                points=self.points[rows],
                sample_weight=None if weights is None else weights[rows],
                strata=None,
                kept=np.repeat(np.arange(len(rows)), times_kept[rows]),
            )
            chosen.append(rows[own.run(own_size, workers, rng)[0]])
        indices = np.concatenate(chosen)
        shares = np.append(np.zeros(len(strays)), np.repeat(totals / totals.sum() / sizes, sizes))
        order = np.argsort(indices, kind="stable")
        return indices[order], shares[order]

    def _published(self, size: int, workers: Workers, rng: np.random.Generator) -> Integers:
        points, kernel = self.points, self.goal.kernel
        if self.settings.method == "stein":
            return stein_thinning(points, size, kernel, workers)
        if self.goal.stein is not None:
            return stein_kernel_thinning(points, size, kernel, self.settings.delta, workers, rng)
        papers = KernelThinning.of(points, kernel, self.split_kernel, workers, rng)
        if self.settings.method == "kt":
            return papers.thin(np.arange(len(points)), size, self.settings.delta)
        return papers.compress_then_thin(size, self.settings.g, self.settings.delta)


def apportion(size: int, shares: Floats, least: Integers) -> Integers:
    """Split `size` nearly in proportion, with at least so many for each share."""
    sizes = np.maximum((size * shares).astype(np.int64), least)
    while sizes.sum() < size:
        sizes[np.argmax(size * shares - sizes)] += 1
    while sizes.sum() > size:
        sizes[np.argmin(np.where(sizes > least, shares / sizes, np.inf))] -= 1
    return sizes
