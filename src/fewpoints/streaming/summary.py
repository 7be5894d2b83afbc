"""Weighted summaries: unbiased, mergeable, and much larger than the coreset that they lead to."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from fewpoints import api
from fewpoints.arrays import Floats, Integers, Points
from fewpoints.coreset import Coreset
from fewpoints.kernels import Kernel, KernelLike, resolve_kernel
from fewpoints.kernels.categories import with_categories
from fewpoints.samples import Sample
from fewpoints.samples.kinds import concatenate, take
from fewpoints.samples.selection import Selection
from fewpoints.samples.targets import Task, as_targets
from fewpoints.streaming.result import StreamedCoreset
from fewpoints.thinning.goal import Plan
from fewpoints.thinning.rounding import Rounding
from fewpoints.thinning.supervised import Labelled, Loss
from fewpoints.workers import Workers

_ROWS_PER_POOL = 4  # so that a summary is never the very pool that the swaps are fitted to


@dataclass(frozen=True)
class Summary:
    """Some of `n_rows` rows, in the user's own type and in their order of arrival."""

    rows: Any
    indices: Integers
    weights: Floats
    n_rows: int
    targets: Points | None = None
    columns: tuple[str, ...] | None = None  # as chosen before any row was left out

    def __len__(self) -> int:
        return len(self.indices)

    def shifted(self, offset: int) -> Self:
        return replace(self, indices=self.indices + offset)


@dataclass(frozen=True)
class Recipe:
    """How to summarise rows on the way to a coreset of `size`."""

    size: int
    kernel: KernelLike = None
    selection: Selection = field(default_factory=Selection)
    effort: float = 1.0
    loss: Loss = "ridge"  # this and the task apply to summaries that have targets
    task: Task = "auto"

    @property
    def enough(self) -> int:
        """How many rows a summary may keep."""
        return _ROWS_PER_POOL * Plan(self.size, 4, self.effort).pool

    def joined(self, parts: Sequence[Summary]) -> Summary:
        """One summary from several, whose indices already count from the same first row."""
        if len(parts) == 1:
            return parts[0]
        targets = [part.targets for part in parts if part.targets is not None]
        whole = Summary(
            concatenate([part.rows for part in parts], self.selection.group),
            np.concatenate([part.indices for part in parts]),
            np.concatenate([part.weights for part in parts]),
            sum(part.n_rows for part in parts),
            np.concatenate(targets) if targets else None,
            # The first sizeable part knows best: only there does a row counter start at 0 or 1.
            max(parts, key=lambda part: min(part.n_rows, 100) * bool(part.columns)).columns,
        )
        is_sorted = (np.diff(whole.indices) > 0).all()
        return whole if is_sorted else self._cut(whole, np.argsort(whole.indices, kind="stable"))

    def condensed(
        self, summary: Summary, most: int, workers: Workers, rng: np.random.Generator
    ) -> Summary:
        """About `most` rows or fewer. Scales come from these rows, so no start can mislead."""
        # Weights that are nearly equal would not move the scales, and resampling copies the rows.
        weights = summary.weights if summary.weights.std() > summary.weights.mean() / 4 else None
        sample = Sample.of(summary.rows, weights, self._selection(summary), n_jobs=workers.count)
        summary = replace(summary, columns=sample.encoder.names if sample.rows.has_names else None)
        points, groups = sample.points, [np.flatnonzero(summary.weights > 0)]
        if len(summary) <= most:
            return summary
        kernel = self._kernel(sample, summary.targets is not None)
        if summary.targets is not None:
            y, has_classes = as_targets(summary.targets, len(points), self.task, self.size)
            labelled = Labelled.join(points, y, has_classes, summary.weights)
            points, groups = labelled.points, labelled.groups()
            kernel = labelled.loss_kernel(kernel, self.loss)
        rounding = Rounding(points, kernel, 0.5, workers, rng)
        weights = rounding.summarise(groups, summary.weights, self.size, most)
        kept = np.flatnonzero(weights > 0)
        return self._cut(replace(summary, weights=weights), kept if len(kept) else np.arange(1))

    def coreset(self, summary: Summary, **options: Any) -> Coreset:
        """Thin a summary as any weighted sample is thinned, and number its rows as the input's."""
        selection, is_whole = self._selection(summary), len(summary) == summary.n_rows
        options |= {
            "size": min(self.size, summary.n_rows),
            "kernel": self.kernel,
            "effort": self.effort,
            "columns": selection.columns,
            "exclude": selection.exclude,
            "sample_weight": None if is_whole and (summary.weights == 1).all() else summary.weights,
        }
        if summary.targets is None:
            core = api.thin(
                summary.rows, group=selection.group, var_names=selection.var_names, **options
            )
        else:
            core = api.thin_supervised(
                summary.rows, summary.targets, loss=self.loss, task=self.task, **options
            )
        return (
            core if is_whole else StreamedCoreset.renumbering(core, summary.indices, summary.n_rows)
        )

    def _selection(self, summary: Summary) -> Selection:
        if summary.columns is None:
            return self.selection
        return Selection(list(summary.columns), group=self.selection.group)

    def _kernel(self, sample: Sample, is_supervised: bool) -> Kernel:
        kernel = "gaussian" if self.kernel is None and is_supervised else self.kernel
        kernel = with_categories(kernel, sample.encoder.n_categories)
        return resolve_kernel(kernel, sample.typical_points)

    def _cut(self, summary: Summary, places: Integers) -> Summary:
        return replace(
            summary,
            rows=take(summary.rows, places, self.selection.group),
            indices=summary.indices[places],
            weights=summary.weights[places],
            targets=None if summary.targets is None else summary.targets[places],
        )
