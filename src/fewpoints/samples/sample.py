"""A user's sample: plain rows for the algorithms, and the way back to the user's own type."""

import hashlib
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, cast

import numpy as np

from fewpoints.arrays import (
    Floats,
    Integers,
    Points,
    float_chunks,
    resampled_rows,
    scattered_rows,
    take_rows,
)
from fewpoints.samples.checks import as_sample_weight
from fewpoints.samples.columns import Numbers
from fewpoints.samples.conversion import check_same_order, plain_array
from fewpoints.samples.encoding import Encoder
from fewpoints.samples.kinds import as_rows
from fewpoints.samples.rows import Rows
from fewpoints.samples.schema import Schema
from fewpoints.samples.selection import Names, Selection, are_names, named

_LEAST_TYPICAL_ROWS, _MOST_TYPICAL_ROWS = 2**12, 2**16
_SLIGHT = 0.25  # the weights' standard deviation, over their mean
_SKETCHED_VALUES, _SKETCHED_LINES = 2**14, 32  # the latter are the least rows, and most columns


@dataclass(frozen=True)
class Sample:
    points: Points  # what the kernel reads
    weights: Floats | None
    rows: Rows
    encoder: Encoder
    targets: Rows | None = None
    target_encoder: Encoder | None = None
    like: Rows | None = None  # a target, whose points follow the others and hold all the weight
    candidates: Integers | None = None  # with a target, the rows that may be chosen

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

    @property
    def schema(self) -> Schema:
        counts = len(self.encoder.numeric), self.encoder.n_categories
        rest = self.points.shape[1] - sum(counts)
        if self.target_encoder is None:
            return Schema(*counts, n_scores=rest)
        return Schema(*counts, n_targets=rest, has_classes=bool(self.target_encoder.categorical))

    @cached_property
    def typical_points(self) -> Points:
        return typical_points(self.points, self.weights)

    def take(self, indices: Integers) -> Any:
        return self.rows.take(indices)

    def take_targets(self, indices: Integers) -> Any:
        if self.targets is None or self.target_encoder is None:
            return None
        if self.targets is self.rows:
            return self.rows.take_columns(indices, self.target_encoder.names)
        return self.targets.take(indices)

    def fingerprint(self) -> str:
        """A digest of the values and weights that are read, whichever library holds them."""
        digest = hashlib.sha256(str(self.points.shape).encode())
        for table in [self.points, *([] if self.weights is None else [self.weights[:, None]])]:
            for _, chunk in float_chunks(table):
                digest.update((chunk + 0.0).astype("<f8", copy=False).tobytes())
        if self.candidates is not None:
            digest.update(self.candidates.astype("<i8").tobytes())
        return digest.hexdigest()

    @cached_property
    def sketch(self) -> tuple[str, str]:
        """Digests of a few of the points and of the user's own cells, as they were at first.

        They take no pass over the rows, and show any change but one to a few cells.
        """
        return self._sketch_now()

    @property
    def has_changed(self) -> bool:
        """Since the `sketch` was taken. The points are often the user's array itself."""
        return self.sketch != self._sketch_now()

    def _sketch_now(self) -> tuple[str, str]:
        count = max(_SKETCHED_VALUES // self.points.shape[1], _SKETCHED_LINES)
        rows, points = scattered_rows(len(self.points), count), hashlib.sha256()
        for table in [self.points, *([] if self.weights is None else [self.weights[:, None]])]:
            for _, chunk in float_chunks(table, rows):
                points.update((chunk + 0.0).astype("<f8", copy=False).tobytes())
        # Where the points are a copy, the report still reads the columns themselves.
        cells, whole, names = hashlib.sha256(), self.rows.whole, self.encoder.numeric
        rows = scattered_rows(len(whole), _SKETCHED_VALUES // _SKETCHED_LINES)
        for place in scattered_rows(len(names), _SKETCHED_LINES):
            column = whole.column(names[place])
            if isinstance(column, Numbers) and isinstance(column.values, np.ndarray):
                cells.update(column.values[rows].tobytes())
        return points.hexdigest(), cells.hexdigest()

    def gradients(self, scores: Any, n_jobs: int | None = None) -> Points:
        """Scores, as names of the sample's columns or as an object like it, in `points`' order."""
        if self.encoder.n_categories:
            name = (*self.encoder.categorical, *self.encoder.flagged)[0]
            raise ValueError(f"Scores need numbers throughout, which column {name!r} lacks.")
        if are_names(scores):
            return Encoder(tuple(named(scores, self.rows))).encode(self.rows, n_jobs=n_jobs)
        check_same_order(self.rows.native, scores, "scores")
        given = as_rows(scores, "scores", self.encoder.group)
        shares_names = given.has_names and not set(given.names).isdisjoint(self.encoder.names)
        names = self.encoder.names if shares_names else Selection().of(given)
        return Encoder(tuple(names)).encode(given, n_jobs=n_jobs)


def typical_points(points: Points, weights: Floats | None) -> Points:
    """Rows to take scales from: with weights that differ much, a systematic resample."""
    if weights is None:
        return points
    relative = weights / weights.max()
    if len(relative) * (relative @ relative) < (1 + _SLIGHT**2) * relative.sum() ** 2:
        return points
    count = min(max(len(weights), _LEAST_TYPICAL_ROWS), _MOST_TYPICAL_ROWS)
    return take_rows(points, resampled_rows(weights, count))


def named_in(rows: Rows, argument: object) -> list[str]:
    """The columns that an argument names; none if it holds values."""
    return named(cast(Names, argument), rows) if are_names(argument) else []


def weights_in(rows: Rows, weights: Any, argument: str) -> tuple[Any, list[str]]:
    """Flat weights, and the column that they came from if they were given as its name."""
    if weights is None:
        return None, []
    if not isinstance(weights, str):
        check_same_order(rows.native, weights, argument)
        is_transposed = getattr(weights, "dims", None) == ("draw", "chain")
        values = plain_array(weights.T if is_transposed else weights)
        return values.ravel() if values.ndim == 2 else values, []  # chain x draw
    names = named(weights, rows)
    if len(names) > 1:
        raise ValueError(f"{argument} is {weights!r}, which names {len(names)} columns; give one.")
    return rows.column(names[0]).as_numbers(names[0]).values, names
