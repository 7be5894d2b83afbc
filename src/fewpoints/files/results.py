"""A simulator's results as its jobs wrote them: a row for each run, in one file or in many."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import accumulate, pairwise, starmap
from pathlib import Path
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fewpoints.arrays import Floats, Points
from fewpoints.files.delimited import TextSource
from fewpoints.files.faults import checked_values
from fewpoints.files.origins import cells_of
from fewpoints.files.reading import Options, open_table
from fewpoints.files.source import Source
from fewpoints.files.table import Table, naming
from fewpoints.limits import require_memory
from fewpoints.samples.buffers import numpy_floats
from fewpoints.samples.cells import CellType, misfits, spelled_type, values_of

_FORTRAN_EXPONENT = r"^(\s*[-+]?[0-9.]+)[dD]([-+][0-9]+\s*)$"
_EMPTY = re.compile(r"the file has no (rows|draws)")
_BYTES_PER_CELL = 150  # as a Python string, and then in Arrow


@dataclass(frozen=True)
class TextColumns:
    """Columns of text, and the numbers that they spell. A blank, NA or NaN is no number."""

    texts: dict[str, list[str]]

    @classmethod
    def of(cls, table: Table) -> Self:
        require_memory(_BYTES_PER_CELL * len(table) * len(table.names), table.sources[0].label)
        return cls(cells_of(table, np.arange(len(table)), table.names))

    def __len__(self) -> int:
        return len(next(iter(self.texts.values())))

    def numbers(self, name: str) -> Floats | None:
        """NaN for any cell that is not one, or None if the column is blank or holds text."""
        cells = self._with_usual_exponents(name)
        kind = _kind_of(cells)
        if kind not in (CellType.NUMBER, CellType.BOOLEAN):
            return None
        return numpy_floats(values_of(cells, kind).cast(pa.float64()))

    def _with_usual_exponents(self, name: str) -> pa.Array:
        cells = pa.array(self.texts[name], pa.string())
        return pc.replace_substring_regex(cells, _FORTRAN_EXPONENT, r"\1e\2")


@dataclass(frozen=True)
class Results(TextColumns):
    label: str
    spans: list[tuple[str, slice]]  # each file that has rows, and which they are
    is_filled: Points  # for each row, blank ones included
    notes: list[str]

    @classmethod
    def read(cls, paths: Sequence[Path], options: Options) -> Self:
        """A job that crashed may have left an empty file, or only a header."""
        sources: list[Source] = []
        is_filled: list[bool] = []
        with ExitStack() as files:
            for path in paths:
                own = _sources_in(path, options, files)
                is_filled += [flag for source in own for flag in _filled(source)] or [False]
                sources += own
            if not sources:
                raise ValueError(f"{paths[0]} has no rows; no run has finished yet.")
            table = Table(sources)
            texts, lengths = TextColumns.of(table).texts, table.lengths()
        labels = [source.label for source in sources]
        label = labels[0] if len(paths) == 1 else f"the {len(paths):,} files of --results"
        edges = pairwise(accumulate(lengths, initial=0))
        spans = list(zip(labels, starmap(slice, edges), strict=True))
        return cls(texts, label, spans, np.array(is_filled), table.notes)

    def output(self, name: str) -> Floats:
        """A cell that is neither missing nor a finite number, true or false is refused."""
        cells = self._with_usual_exponents(name)
        kind = CellType.BOOLEAN if _kind_of(cells) == CellType.BOOLEAN else CellType.NUMBER
        values = values_of(cells, kind)
        for label, span in self.spans if len(misfits(cells, values, kind)) else ():
            with naming(label):
                checked_values(name, cells[span], kind, 0)  # which names the cell
        return numpy_floats(values.cast(pa.float64()))

    def where(self, row: int) -> str:
        label, span = next((label, span) for label, span in self.spans if row < span.stop)
        return f"row {row - span.start + 1} of {label}"


def _kind_of(cells: pa.Array) -> str | None:
    return spelled_type(cells, untyped=True, whole=True)


def _sources_in(path: Path, options: Options, files: ExitStack) -> Sequence[Source]:
    try:
        table = files.enter_context(open_table([path], options))
        return table.sources if len(table) else []
    except ValueError as error:
        if _EMPTY.search(str(error)):
            return []
        raise


def _filled(source: Source) -> list[bool]:
    return source.filled_rows() if isinstance(source, TextSource) else [True] * len(source)
