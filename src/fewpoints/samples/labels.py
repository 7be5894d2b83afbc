"""Asking the judge about labels, converting each once however many rows have it."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from fewpoints.arrays import Floats, Integers
from fewpoints.samples.buffers import arrow_numbers, arrow_strings, numpy_floats, numpy_values
from fewpoints.samples.cells import CellType, misfits, spelled_type, values_of


class SpelledLabels:
    """What a column's labels spell, and their values as that."""

    def __init__(self, spellings: Sequence[str], codes: Integers) -> None:
        self._codes, self._labels = codes, arrow_strings(spellings)
        self._readings: dict[str, tuple[pa.Array, Integers]] = {}
        cells = pa.DictionaryArray.from_arrays(arrow_numbers(codes), self._labels, safe=False)
        found = first = spelled_type(cells) or CellType.NUMBER
        if first != CellType.TEXT and len(self._read(first)[1]):
            found = spelled_type(cells, whole=True) or first
        self.are_categories = found == CellType.TEXT
        self.date_format = None if found in (CellType.TEXT, CellType.NUMBER) else found

    @property
    def are_local_dates(self) -> bool:
        return self.date_format not in (None, CellType.DATE)

    @property
    def are_blank(self) -> bool:
        values, stray_rows = self._read(self.date_format or CellType.NUMBER)
        return not len(stray_rows) and bool(np.isnan(numpy_floats(values))[self._codes].all())

    def numbers(self, name: str, date_format: str | None) -> Floats:
        values, stray_rows = self._read(date_format or CellType.NUMBER)
        for row in stray_rows[:1]:
            cell = f"row {row} (counting from 0) holds {str(self._labels[self._codes[row]])[:40]!r}"
            if date_format == CellType.UNCLEAR_DATE:
                raise ValueError(
                    f"In column {name!r}, {cell}, {date_format}; convert the column to dates, "
                    "exclude it, or make it categorical."
                )
            raise ValueError(
                f"Column {name!r} holds {'dates' if date_format else 'numbers'}, but {cell}; "
                "correct or blank that cell, exclude the column, or make it categorical."
            )
        return numpy_floats(values)[self._codes]

    def _read(self, cell_type: str) -> tuple[pa.Array, Integers]:
        """Each label's value, and the rows whose labels do not fit."""
        if cell_type not in self._readings:
            values = values_of(self._labels, cell_type)
            places = numpy_values(misfits(self._labels, values, cell_type), np.int64, 0)
            self._readings[cell_type] = values, np.flatnonzero(np.isin(self._codes, places))
        return self._readings[cell_type]
