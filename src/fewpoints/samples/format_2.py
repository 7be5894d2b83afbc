"""How fewpoints 0.3 read tables. Coresets stored then know their sample by that reading."""

from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from fewpoints.arrays import Floats
from fewpoints.samples.codes import stable_code
from fewpoints.samples.columns import Column, Kind, Labels
from fewpoints.samples.rows import Rows


class _LabelsAsWritten(Labels):
    """Local forms of dates are categories, and labels are neither merged nor kept apart."""

    @cached_property
    def spellings(self) -> list[str]:
        return self.texts

    @cached_property
    def kind(self) -> Kind:
        return "category" if self.is_declared or self._spelled.are_local_dates else super().kind

    def hashes(self, beside: Labels | None = None) -> Floats:
        return np.array([stable_code(text) for text in self.spellings])[self.codes]


def read_as_in_format_2(rows: Rows) -> Rows:
    def column(name: str) -> Column:
        found = rows.column(name)
        if isinstance(found, Labels):
            return _LabelsAsWritten(found.codes, found.labels, found.is_declared)
        return found

    earlier: Any = copy(rows)
    earlier.column, earlier.is_blank = column, lambda name: False
    return earlier
