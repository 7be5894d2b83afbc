"""Which chosen row each result belongs to, and which of the results' columns are outputs."""

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import PurePath

import numpy as np

from fewpoints.arrays import Floats, Integers, Points
from fewpoints.files.results import Results, TextColumns
from fewpoints.names import is_bookkeeping
from fewpoints.samples.conventions import roles_in

_UNNAMED = re.compile(r"column_\d+")
_RUN_NUMBER = re.compile(
    r"(?i)|unnamed: 0|\.\.\.1|i?(run|job|task|array|sim|row|index)[_. ]?(id|no|num|number|index)?"
)
_EXIT_CODE = re.compile(r"(?i)(exit|return)[_. ]?(code|status)|ierr")  # which is 0 if all is well
_STATUS = re.compile(rf"{_EXIT_CODE.pattern}|(run[_. ]?)?status")
_FAILED = re.compile(
    r"(?i)\s*(node_)?(fail|err|crash|abort|kill|cancel|timed?[-_ ]?out|out.of.memory)"
)
_SEED = re.compile(r"(?i)((rng|random)[_. ]?)?seed")
# How far printing may move a parameter: as a share of its size, and of its spread among the rows.
_ROUNDING, _BLUR = 1e-3, 0.03
_LEAST_TO_RECOGNISE = 5  # runs; fewer could match a column of CHOSEN, or count up, by chance


@dataclass(frozen=True)
class Runs:
    chosen: TextColumns
    label: str  # of the chosen rows' file
    added: Sequence[str]  # their columns of file, row and weight
    results: Results
    asked: Sequence[str]  # the outputs, if they were named

    @cached_property
    def outputs(self) -> dict[str, Floats]:
        """A value for each chosen row, with NaN where its run failed or has not finished."""
        self._check_carried()
        outputs, has_failed = {}, self._failures()
        for name in self.asked or filter(self._is_output, self.results.texts):
            outputs[name] = np.full(len(self.chosen), np.nan)
            outputs[name][self._places] = self.results.output(name)
            outputs[name][self._places[has_failed]] = np.nan
        if not outputs:
            raise ValueError(
                f"Found no output in {self.results.label}: each column is blank, text, a run's "
                f"number or a copy from {self.label}. Name the outputs with --outputs."
            )
        return outputs

    @property
    def matched_by(self) -> str:
        if self._origins:
            return " and ".join(map(repr, self._origins))
        return "position" if self._counter is None else f"the run's number in {self._counter!r}"

    @property
    def unused(self) -> list[str]:
        used = {*self.outputs, *self._origins}
        return [name for name in self.results.texts if name not in used]

    @property
    def warnings(self) -> list[str]:
        """A run that failed may have written numbers all the same. Codes differ in meaning."""
        counts = np.isfinite(np.array(list(self.outputs.values()))[:, self._places]).any(axis=0)
        for name in filter(_STATUS.fullmatch, self.results.texts):
            words, uses = np.unique(np.array(self.results.texts[name])[counts], return_counts=True)
            if len(words) > 1 and name not in self.outputs and not self._is_carried(name):
                doubt = (
                    f"Column {name!r} is {str(words[uses.argmin()])[:40]!r} in {uses.min():,} of "
                    "the runs that have outputs. If those failed, make their outputs blank or NA."
                )
                if self._numbers[name] is None or _EXIT_CODE.fullmatch(name):
                    return [doubt]
                raise ValueError(f"{doubt} If not, rename that column.")
        return []

    def _failures(self) -> Points:
        """For each row of the results, whether its status says that the run failed."""
        has_failed = np.zeros(len(self.results), bool)
        for name in filter(_STATUS.fullmatch, self.results.texts):
            if name in self.asked or self._is_carried(name):
                continue
            codes = self._numbers[name]
            if codes is None:
                has_failed |= [bool(_FAILED.match(word)) for word in self.results.texts[name]]
            elif _EXIT_CODE.fullmatch(name):
                has_failed |= np.nan_to_num(codes) != 0
        return has_failed

    @cached_property
    def _places(self) -> Integers:
        """For each row of the results, that of the chosen rows."""
        return self._by_origin() if self._origins else self._by_position()

    @cached_property
    def _origins(self) -> list[str]:
        """The results' column of source rows, after that of source files if there is one."""
        names = list(self.results.texts)
        spelled = {name.lower(): name for name in names}
        if self.added[1] in spelled:
            return [spelled[name] for name in self.added[:2] if name in spelled]
        # With no header, the values show it.
        unnamed = [name for name in names if _UNNAMED.fullmatch(name) and name not in self.asked]
        files, rows = (set(map(_tidy, self.chosen.texts[name])) for name in self.added[:2])
        for name, following in pairwise(unnamed):
            if _tidy(self.results.texts[name][0]) in files and self._numbers[name] is None:
                return [name, following]
        if len(unnamed) > 1 and self._counter is None and len(rows) >= _LEAST_TO_RECOGNISE:
            own = set(map(_tidy, self.results.texts[unnamed[0]]))
            if 2 * len(own & rows) > len(self.results):
                return unnamed[:1]
        return []

    def _by_origin(self) -> Integers:
        """A heavy row may be listed several times, and then has as many runs."""
        ours = self.added[2 - len(self._origins) : 2]
        if len(_distinct(self.chosen, ours)) < len(_distinct(self.chosen, self.added[:2])):
            raise ValueError(
                f"Several files in {self.label} have the same {self.added[1]}; add "
                f"{self.added[0]} to the results."
            )
        waiting: dict[tuple[str, ...], deque[int]] = defaultdict(deque)
        for place, key in enumerate(_keys(self.chosen, ours)):
            waiting[key].append(place)
        places = []
        for row, key in enumerate(_keys(self.results, self._origins)):
            if not waiting.get(key):
                fault = (
                    "more often than it is listed in {}. Remove the repeated run"
                    if key in waiting
                    else "which is not in {}. Give the chosen rows that were run"
                )
                raise ValueError(
                    f"At {self.results.where(row)}, the results name row "
                    f"{' of '.join(key[::-1])}, {fault.format(self.label)}."
                )
            places.append(waiting[key].popleft())
        return np.array(places)

    def _by_position(self) -> Integers:
        count, is_filled = len(self.chosen), self.results.is_filled
        if count not in (len(self.results), len(is_filled)):
            raise ValueError(
                f"There are {len(self.results):,} rows in {self.results.label} and {count:,} in "
                f"{self.label}. Copy {self.added[0]} and {self.added[1]} into the results, or give "
                "a row for each run in the same order, with NA for one that did not finish."
            )
        places = np.arange(count) if len(self.results) == count else np.flatnonzero(is_filled)
        numbers = None if self._counter is None else self._numbers[self._counter]
        if numbers is None or (np.diff(numbers) > 0).all():
            return places
        by_file = [numbers[span] for _, span in self.results.spans]
        if all(own[0] == numbers[0] and _counts_up(own) for own in by_file):
            return places  # each job numbered its own rows
        if not _counts_up(np.sort(numbers)):
            raise ValueError(
                f"Column {self._counter!r} of {self.results.label} shows that the runs are out of "
                f"order or repeated. Copy {self.added[0]} and {self.added[1]} into the results."
            )
        return places[numbers.argsort().argsort()]

    @cached_property
    def _counter(self) -> str | None:
        """The column that numbers the runs, such as R's row names."""
        for place, (name, numbers) in enumerate(self._numbers.items()):
            if numbers is None or name in self.asked or self._is_carried(name):
                continue
            may_count = not place and len(self._numbers) > 1 and len(numbers) >= _LEAST_TO_RECOGNISE
            if _RUN_NUMBER.fullmatch(name) and not (numbers % 1).any() and np.ptp(numbers):
                return name
            if may_count and numbers.min() in (0, 1) and _counts_up(np.sort(numbers)):
                return name
        return None

    def _check_carried(self) -> None:
        """Copies of the chosen rows' own values show whether each run is beside its row."""
        for name in filter(self._is_carried, self.results.texts):
            ours, theirs = self._parameters.get(name), self._numbers[name]
            if ours is None or theirs is None:
                continue
            slack = _ROUNDING * np.abs(theirs) + _BLUR * np.nanstd(ours)
            for row in np.flatnonzero(np.abs(theirs - ours[self._places]) > slack)[:1]:
                raise ValueError(
                    f"Column {name!r} is {theirs[row]:g} in {self.results.where(row)}, but "
                    f"{ours[self._places[row]]:g} in row {self._places[row] + 1} of {self.label}. "
                    "The results are of other rows or in another order; if that column is an "
                    "output, name it in --outputs."
                )

    def _is_carried(self, name: str) -> bool:
        is_label = _UNNAMED.fullmatch(name) or not name  # which each file has of its own
        return name in self.chosen.texts and not is_label and name not in self.asked

    def _is_output(self, name: str) -> bool:
        values = self._numbers[name]
        if values is None or name in (*self._origins, self._counter) or self._is_carried(name):
            return False
        if is_bookkeeping(name) or any(p.fullmatch(name) for p in (_RUN_NUMBER, _STATUS, _SEED)):
            return False
        return not self._is_copy(name, values)

    def _is_copy(self, name: str, values: Floats) -> bool:
        """A parameter may come with no name, or with another: R writes x[1] as x.1."""
        is_known = np.isfinite(values)
        if is_known.sum() < _LEAST_TO_RECOGNISE or not self._parameters:
            return False
        values, ours = values[is_known], self._all_parameters[:, self._places[is_known]]
        blur = _BLUR * ours.std(axis=1)
        if (np.abs(ours - values).max(axis=1) < blur).any():
            return True
        is_shuffled = np.abs(np.sort(ours) - np.sort(values)).max(axis=1) < blur / 10
        if is_shuffled.any() and len(np.unique(values)) >= _LEAST_TO_RECOGNISE:
            raise ValueError(
                f"Column {name!r} of {self.results.label} holds {self.label}'s "
                f"{list(self._parameters)[is_shuffled.argmax()]!r} in another order. Sort the "
                f"runs, or copy {self.added[0]} and {self.added[1]} into the results."
            )
        return False

    @cached_property
    def _numbers(self) -> dict[str, Floats | None]:
        return {name: self.results.numbers(name) for name in self.results.texts}

    @cached_property
    def _parameters(self) -> dict[str, Floats]:
        """Weights are not among them, since each thinning with --keep rewrites those."""
        names = list(self.chosen.texts)
        rewritten = {self.added[2], roles_in(names).weight}
        columns = ((name, self.chosen.numbers(name)) for name in names if name not in rewritten)
        return {name: values for name, values in columns if values is not None}

    @cached_property
    def _all_parameters(self) -> Floats:
        return np.array(list(self._parameters.values()))


def _counts_up(numbers: Floats) -> bool:
    return bool((np.diff(numbers) == 1).all())


def _keys(cells: TextColumns, names: Sequence[str]) -> list[tuple[str, ...]]:
    return list(zip(*(map(_tidy, cells.texts[name]) for name in names), strict=True))


def _distinct(cells: TextColumns, names: Sequence[str]) -> set[tuple[str, ...]]:
    return set(_keys(cells, names))


def _tidy(origin: str) -> str:
    """R writes row 100000 as 1e+05, and a path may have lost its ./ on the way."""
    try:
        return f"{float(origin.lower().replace('d', 'e')):.15g}"
    except ValueError:
        return PurePath(origin.strip()).as_posix()
