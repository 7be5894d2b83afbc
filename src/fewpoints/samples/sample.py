"""A user's sample: plain rows for the algorithms, and the way back to the user's own type."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, resampled_rows, take_rows
from fewpoints.samples.checks import as_sample_weight
from fewpoints.samples.encoding import Encoder
from fewpoints.samples.kinds import as_rows
from fewpoints.samples.rows import Rows
from fewpoints.samples.selection import Names, Selection, are_names, named

_LEAST_TYPICAL_ROWS, _MOST_TYPICAL_ROWS = 2**12, 2**16


@dataclass(frozen=True)
class Sample:
    points: Points  # what the kernel reads
    weights: Floats | None
    rows: Rows
    encoder: Encoder
    targets: Rows | None = None
    target_encoder: Encoder | None = None

    @classmethod
    def of(
        cls,
        sample: Any,
        sample_weight: Any = None,
        selection: Selection | None = None,
        *,
        reserved: Collection[str] = (),
        n_jobs: int | None = None,
    ) -> Self:
        selection = selection or Selection()
        rows = as_rows(sample, group=selection.group)
        sample_weight, source = weights_in(rows, sample_weight, "sample_weight")
        encoder = Encoder.fit(rows, selection, reserved=[*reserved, *source])
        weights = as_sample_weight(sample_weight, len(rows))
        return cls(encoder.encode(rows, n_jobs=n_jobs), weights, rows, encoder)

    @cached_property
    def typical_points(self) -> Points:
        """Rows to take scales from: with weights, a systematic resample."""
        if self.weights is None:
            return self.points
        count = min(max(len(self.weights), _LEAST_TYPICAL_ROWS), _MOST_TYPICAL_ROWS)
        return take_rows(self.points, resampled_rows(self.weights, count))

    @property
    def is_category(self) -> Points:
        """For each column of `points`: numbers, then categories, and then any targets."""
        counts = [len(self.encoder.numeric), self.encoder.n_categories]
        has_classes = bool(self.target_encoder and self.target_encoder.categorical)
        return np.repeat([False, True, has_classes], [*counts, self.points.shape[1] - sum(counts)])

    def take(self, indices: Integers) -> Any:
        return self.rows.take(indices)

    def gradients(self, scores: Any) -> Points:
        """Scores, as names of the sample's columns or as an object like it, in `points`' order."""
        if self.encoder.n_categories:
            name = (*self.encoder.categorical, *self.encoder.flagged)[0]
            raise ValueError(f"Scores need numbers throughout, which column {name!r} lacks.")
        if are_names(scores):
            return Encoder(tuple(named(scores, self.rows))).encode(self.rows)
        given = as_rows(scores, "scores", self.encoder.group)
        shares_names = given.has_names and not set(given.names).isdisjoint(self.encoder.names)
        names = self.encoder.names if shares_names else Selection().of(given)
        return Encoder(tuple(names)).encode(given)


def named_in(rows: Rows, argument: object) -> list[str]:
    """The columns that an argument names; none if it holds values."""
    return named(cast(Names, argument), rows) if are_names(argument) else []


def weights_in(rows: Rows, weights: Any, argument: str) -> tuple[Any, list[str]]:
    """Flat weights, and the column that they came from if they were given as its name."""
    if not isinstance(weights, str):
        return np.ravel(weights) if np.ndim(weights) == 2 else weights, []  # chain x draw
    names = named(weights, rows)
    if len(names) > 1:
        raise ValueError(f"{argument} is {weights!r}, which names {len(names)} columns; give one.")
    return rows.column(names[0]).as_numbers(names[0]).values, names
