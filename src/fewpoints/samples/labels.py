"""Asking the judge about labels, converting each once however many rows have it."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from fewpoints.arrays import Floats, Integers
from fewpoints.samples.buffers import arrow_numbers, arrow_strings, numpy_floats, numpy_values
from fewpoints.samples.cells import CellType, misfits, spelled_type, values_of


class SpelledLabels:
    """What a column's labels spell, and their values as that."""

    def __init__(self, spellings: Sequence[str], codes: Integers) -> None:
        self._codes, self._labels = codes, arrow_strings(spellings)
        cells = pa.DictionaryArray.from_arrays(arrow_numbers(codes), self._labels, safe=False)
        found = spelled_type(cells)
        self.are_times = found == CellType.DATE
        self._type = CellType.DATE if self.are_times else CellType.NUMBER
        if found != CellType.TEXT and len(self._stray_rows):
            found = spelled_type(cells, whole=True)
        self.are_categories = found == CellType.TEXT

    def numbers(self, name: str) -> Floats:
        for row in self._stray_rows[:1]:
            raise ValueError(
                f"Column {name!r} holds {'dates' if self.are_times else 'numbers'}, but row {row} "
                f"(counting from 0) holds {str(self._labels[self._codes[row]])[:40]!r}; correct or "
                "blank that cell, exclude the column, or make it categorical."
            )
        return numpy_floats(self._values)[self._codes]

    @cached_property
    def _values(self) -> pa.Array:
        return values_of(self._labels, self._type)

    @cached_property
    def _stray_rows(self) -> Integers:
        places = numpy_values(misfits(self._labels, self._values, self._type), np.int64, 0)
        return np.flatnonzero(np.isin(self._codes, places))
