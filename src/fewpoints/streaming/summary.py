"""Weighted summaries: unbiased, mergeable, and much larger than the coreset that they lead to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, Seed
from fewpoints.coreset import Coreset
from fewpoints.in_memory import thin_in_memory
from fewpoints.pools import repeatable
from fewpoints.samples import as_count
from fewpoints.samples.draws import as_taken
from fewpoints.samples.kinds import concatenate, take
from fewpoints.samples.selection import Decisions, Selection, agreed
from fewpoints.settings import NEED_WHOLE_SAMPLE, Inputs, Settings
from fewpoints.thinning.goal import Plan
from fewpoints.thinning.posing import pose
from fewpoints.workers import Workers

_ROWS_PER_POOL = 4  # so that a summary is never the very pool that the swaps are fitted to
_USUAL_COLUMNS = 4  # a summary's length is settled before any row is seen


@dataclass(frozen=True)
class Summary:
    """Some of `n_rows` rows, in the user's own type and in their order of arrival."""

    rows: Any
    indices: Integers
    weights: Floats
    n_rows: int
    targets: Points | None = None
    columns: tuple[str, ...] | None = None  # as chosen before any row was left out
    log_scale: float = 0.0  # the weights stand for themselves times its exponential
    notes: tuple[str, ...] = ()  # for the report
    decided: Decisions = ()  # the columns' kinds, as judged before any row was left out

    def __len__(self) -> int:
        return len(self.indices)

    def shifted(self, offset: int) -> Self:
        return replace(self, indices=self.indices + offset)


@dataclass(frozen=True)
class Summariser:
    """Summarises rows on the way to a coreset with these settings."""

    settings: Settings

    def __post_init__(self) -> None:
        for name in self.settings.changed(*NEED_WHOLE_SAMPLE):
            raise ValueError(f"{name} needs all rows in memory; leave it out, or compute them.")
        as_count(self.settings.size, "size", least=1)

    @property
    def size(self) -> int:
        assert self.settings.size is not None
        return self.settings.size

    @property
    def group(self) -> str:
        return self.settings.selection.group

    @property
    def enough(self) -> int:
        """How many rows a summary may keep."""
        return _ROWS_PER_POOL * self._pool

    @property
    def _pool(self) -> int:
        return Plan(self.size, _USUAL_COLUMNS, self.settings.effort).pool

    def joined(self, parts: Sequence[Summary]) -> Summary:
        """One summary from several, whose indices already count from the same first row."""
        if len(parts) == 1:
            return parts[0]
        targets = [part.targets for part in parts if part.targets is not None]
        scale = max((part.log_scale for part in parts if part.weights.any()), default=0.0)
        whole = Summary(
            concatenate([part.rows for part in parts], self.group),
            np.concatenate([part.indices for part in parts]),
            np.concatenate([p.weights * np.exp(min(p.log_scale - scale, 0)) for p in parts]),
            sum(part.n_rows for part in parts),
            np.concatenate(targets) if targets else None,
            # The first sizeable part knows best: only there does a row counter start at 0 or 1.
            max(parts, key=lambda part: min(part.n_rows, 100) * bool(part.columns)).columns,
            scale,
            parts[0].notes,
            agreed(*(part.decided for part in parts)),
        )
        is_sorted = (np.diff(whole.indices) > 0).all()
        return whole if is_sorted else self._cut(whole, np.argsort(whole.indices, kind="stable"))

    @repeatable
    def condensed(
        self, summary: Summary, most: int, share: float, workers: Workers, rng: np.random.Generator
    ) -> Summary:
        """About `most` rows or fewer. The smaller its `share` of the input, the less care it needs.

        Scales come from these rows, so no start can mislead.
        """
        if len(summary) <= most:
            return summary
        if not summary.weights.any():
            return self._cut(summary, np.arange(1))
        weights = False if (summary.weights == 1).all() else summary.weights
        inputs = Inputs(as_taken(summary.rows), weights, y=summary.targets)
        settings = self._settings_for(summary)
        sample, problem = pose(inputs, settings, workers)
        places, weights = problem.summarise(self.size, most, share * self._pool, workers, rng)
        # The encoder leaves out blank columns, which later rows may fill.
        columns = tuple(settings.selection.of(sample.rows)) if sample.rows.has_names else None
        return replace(self._cut(summary, places), weights=weights, columns=columns)

    def coreset(self, summary: Summary, seed: Seed) -> Coreset:
        """Thin a summary as any weighted sample is thinned, and number its rows as the input's."""
        is_whole = len(summary) == summary.n_rows
        weights = False if is_whole and (summary.weights == 1).all() else summary.weights
        inputs = Inputs(as_taken(summary.rows), weights, y=summary.targets)
        core = thin_in_memory(inputs, self._settings_for(summary), seed)
        core = core.noting(seed, notes=summary.notes)
        if is_whole and not summary.log_scale:  # or else the weights could not be given again
            return core
        return core.of_summary(summary.indices, summary.n_rows)

    def _settings_for(self, summary: Summary) -> Settings:
        selection = self.settings.selection
        if summary.columns is not None:
            selection = Selection(list(summary.columns), group=self.group)
        selection = replace(selection, decided=summary.decided)
        return replace(self.settings, size=min(self.size, summary.n_rows), selection=selection)

    def _cut(self, summary: Summary, places: Integers) -> Summary:
        return replace(
            summary,
            rows=take(summary.rows, places, self.group),
            indices=summary.indices[places],
            weights=summary.weights[places],
            targets=None if summary.targets is None else summary.targets[places],
        )
