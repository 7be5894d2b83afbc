"""A coreset of a summary, presented as one of all the rows behind it."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fewpoints.arrays import Integers
from fewpoints.coreset import Coreset
from fewpoints.report import Report
from fewpoints.thinning.reference import Judge
from fewpoints.workers import Workers

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class StreamedCoreset(Coreset):
    """Its report is measured against the summary, since the rows themselves have gone by."""

    _of_summary: Coreset
    _n_rows: int

    @classmethod
    def renumbering(cls, core: Coreset, indices: Integers, n_rows: int) -> Self:
        fields: dict[str, Any] = vars(core) | {"indices": indices[core.indices]}
        return cls(**fields, _of_summary=core, _n_rows=n_rows)

    def __repr__(self) -> str:
        return f"<Coreset of {len(self):,} out of {self._n_rows:,} rows>"

    def _assess(self, workers: Workers, rng: np.random.Generator) -> tuple[Report, Judge]:
        report, judge = self._summarised._assess(workers, rng)
        return self._of_all_rows(report), judge

    def _illustrate(self, n_jobs: int | None, progress: bool | None) -> tuple[Report, "Figure"]:
        report, figure = self._summarised._illustrate(n_jobs, progress)
        return self._of_all_rows(report), figure

    @property
    def _summarised(self) -> Coreset:
        return replace(self._of_summary, _origin=self._origin)

    def _of_all_rows(self, report: Report) -> Report:
        return replace(report, n_rows=self._n_rows, exact=False)
