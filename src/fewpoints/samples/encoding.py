"""From columns of any kind to the plain rows that a kernel reads."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fewpoints.arrays import Points, scattered_rows
from fewpoints.samples.checks import as_points
from fewpoints.samples.codes import CODE_STEP, stable_code
from fewpoints.samples.columns import Column, Labels, Numbers
from fewpoints.samples.kinds import as_rows, concatenate
from fewpoints.samples.rows import Rows
from fewpoints.samples.selection import CATEGORY, Decisions, Selection, agreed
from fewpoints.samples.stacking import side_by_side

_EVERYTHING = Selection()


@dataclass(frozen=True)
class Encoder:
    """Lays out numbers and times first, and then `n_categories` columns of category codes.

    A blank number takes a typical value, and being blank is a category of its own.
    """

    names: tuple[str, ...]  # of the columns that are read, in the sample's order
    categorical: tuple[str, ...] = ()
    flagged: tuple[str, ...] = ()  # numeric columns in which blanks were seen
    fills: tuple[float, ...] = ()  # for each numeric column of a table
    expects_blanks: bool = False  # then one more category tells which other columns are blank
    by_position: bool = False
    group: str = "posterior"
    date_formats: Decisions = ()  # of the columns that spell their dates

    @classmethod
    def fit(
        cls,
        sample: Any,
        selection: Selection = _EVERYTHING,
        *,
        reserved: Collection[str] = (),
        more_to_come: bool = False,
    ) -> Self:
        """Choose the columns and their kinds. With `more_to_come`, any may have blanks later."""
        rows = as_rows(sample, group=selection.group)
        names = tuple(selection.of(rows, reserved))
        if not rows.has_names:
            return cls(names, by_position=len(names) == len(rows.names), group=selection.group)
        decided = dict(selection.decided)
        if not more_to_come:
            names = tuple(n for n in names if n in decided or not rows.is_blank(n)) or names
        found = decisions(rows, set(names).difference(decided))
        encoder = cls(names, group=selection.group).knowing(selection.decided + found)
        if not rows.is_table:
            return encoder
        numeric = {n: encoder._numbers(rows.column(n), n) for n in encoder.numeric}
        flagged = tuple(name for name, column in numeric.items() if column.has_blanks)
        probe = scattered_rows(len(rows), 255)
        fills = tuple(_typical(column.values, probe) for column in numeric.values())
        return replace(encoder, flagged=flagged, fills=fills, expects_blanks=more_to_come)

    def revised(self, chunk: Rows, earlier: Iterable[Any]) -> Self:
        """This encoder, unless a chunk shows that numbers or blanks were categories or dates."""
        kinds = dict(decisions(chunk, set(self.numeric).intersection(chunk.names)))
        doubtful = [name for name, kind in kinds.items() if kind == CATEGORY]
        if doubtful:
            rows = as_rows(concatenate([*earlier, chunk], self.group), group=self.group)
            if any(rows.column(name).kind != "category" for name in doubtful):
                return self  # which names the stray cell by its row in the chunk
        settled = dict(self.date_formats).keys() - doubtful
        return self.knowing(tuple(pair for pair in kinds.items() if pair[0] not in settled))

    def knowing(self, decided: Decisions) -> Self:
        """With what other rows of the same sample showed."""
        if not decided:
            return self
        kinds = dict(agreed(self.decided, decided))
        categorical = tuple(name for name in self.names if kinds.get(name) == CATEGORY)
        fills = zip(self.numeric, self.fills, strict=False)
        return replace(
            self,
            categorical=categorical,
            flagged=tuple(name for name in self.flagged if name not in categorical),
            fills=tuple(fill for name, fill in fills if name not in categorical),
            date_formats=tuple(pair for pair in kinds.items() if pair[1] != CATEGORY),
        )

    @property
    def decided(self) -> Decisions:
        """The judgements that other rows of the same sample might not repeat."""
        return (*((name, CATEGORY) for name in self.categorical), *self.date_formats)

    @property
    def numeric(self) -> list[str]:
        categorical = set(self.categorical)
        return [name for name in self.names if name not in categorical]

    @property
    def n_categories(self) -> int:
        return len(self.categorical) + len(self.flagged) + self.expects_blanks

    def encode(
        self,
        sample: Any,
        label: str = "sample",
        n_jobs: int | None = None,
        beside: Rows | None = None,
    ) -> Points:
        """Finite rows x columns. A plain array is passed through without a copy.

        Two samples agree on their category codes if each is encoded `beside` the other.
        """
        rows = as_rows(sample, label, self.group)
        own = self._names_in(rows)
        if not self.n_categories and (matrix := rows.matrix(list(own.values()))) is not None:
            return matrix
        numbers = {name: self._numbers(rows.column(own[name]), name) for name in self.numeric}
        values = {name: column.values for name, column in numbers.items()}
        flags = {name: np.zeros(len(rows), bool) for name in self.flagged}
        for name, fill in zip(numbers, self.fills, strict=False):
            if (name in flags or self.expects_blanks) and numbers[name].has_blanks:
                flags[name] = np.isnan(values[name])
                values[name] = np.where(flags[name], fill, values[name])
        others = {} if beside is None else self._labels(beside)
        codes = [labels.hashes(others.get(name)) for name, labels in self._labels(rows).items()]
        codes += [flags.pop(name) * 0.5 for name in self.flagged]
        if self.expects_blanks:
            marks = (flag * (stable_code(n) or CODE_STEP) for n, flag in flags.items())
            codes.append(sum(marks, np.zeros(len(rows))) % 1)
        points = side_by_side([*values.values(), *codes], n_jobs)
        return as_points(points, rows.label, self.numeric)

    def read(self, rows: Rows, name: str) -> Column:
        """One column as the kind that it is encoded as, with its blanks and labels."""
        return self._as_encoded(rows.column(name), name)

    def read_all(self, rows: Rows) -> list[Column]:
        """The same for each of `names`, in rows that may call them otherwise."""
        own = self._names_in(rows)
        return [self._as_encoded(rows.column(own[name]), name) for name in self.names]

    def _as_encoded(self, column: Column, name: str) -> Column:
        return column.as_labels() if name in self.categorical else self._numbers(column, name)

    def _numbers(self, column: Column, name: str) -> Numbers:
        return column.as_numbers(name, dict(self.date_formats).get(name))

    def _labels(self, rows: Rows) -> dict[str, Labels]:
        own = self._names_in(rows)
        return {name: rows.column(own[name]).as_labels() for name in self.categorical}

    def _names_in(self, rows: Rows) -> dict[str, str]:
        """What these rows call each column: by name if both sides have names."""
        present = set(rows.names)
        if self.by_position or not (rows.has_names or present.issuperset(self.names)):
            if len(rows.names) != len(self.names):
                raise ValueError(
                    f"{rows.label} has {len(rows.names)} columns, where {len(self.names)} were "
                    "expected; they must have the same number."
                )
            return dict(zip(self.names, rows.names, strict=True))
        for name in self.names:
            if name not in present:
                raise ValueError(f"{rows.label} has no column {name!r}; add it, or exclude it.")
        return {name: name for name in self.names}


def encoder_for_both(
    first: Rows, other: Rows, selection: Selection, reserved: Collection[str]
) -> Encoder:
    """The first sample's, with room for the other's blanks."""
    encoder = Encoder.fit(first, selection, reserved=reserved)
    if _differ_in_blanks(encoder, selection.of(first, reserved), other):
        return Encoder.fit(first, selection, reserved=reserved, more_to_come=True)
    return encoder


def _differ_in_blanks(encoder: Encoder, names: list[str], other: Rows) -> bool:
    """Whether the other sample has blanks in a full column, or values in a wholly blank one."""
    dropped = set(names).difference(encoder.names).intersection(other.names)
    full = set(encoder.numeric).difference(encoder.flagged).intersection(other.names)
    return not all(map(other.is_blank, dropped)) or (
        other.is_table and any(encoder._numbers(other.column(n), n).has_blanks for n in full)
    )


def decisions(rows: Rows, names: Iterable[str]) -> Decisions:
    """Which of these columns hold categories, and how any others spell their dates."""
    columns = ((name, rows.column(name)) for name in sorted(names) if rows.has_names)
    kinds = ((name, CATEGORY if c.kind == "category" else c.date_format) for name, c in columns)
    return tuple((name, kind) for name, kind in kinds if kind)


def _typical(values: Points, probe: Points) -> float:
    """The median of a few of the values that are there."""
    seen = values[probe][np.isfinite(values[probe])]
    seen = seen if len(seen) else values[np.isfinite(values)]
    return float(np.sort(seen)[len(seen) // 2]) if len(seen) else 0.0
