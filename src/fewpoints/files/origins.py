"""Finding the rows of an earlier output in the files that they were chosen from."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from fewpoints.arrays import Integers
from fewpoints.files.source import Source
from fewpoints.files.stan_draws import ADDED_TO_STAN
from fewpoints.files.table import Table
from fewpoints.files.writing import spelled_out
from fewpoints.names import added_earlier
from fewpoints.samples.buffers import numpy_floats
from fewpoints.samples.cells import CellType, spelled, values_of
from fewpoints.samples.one_chain import ORIGINS, RUN
from fewpoints.samples.spelling import MISSING

_DIGITS = 1e-6  # the relative change that float32, or another program's rounding, may make


def input_rows(chosen: Table, table: Table) -> Integers:
    """For each row of an earlier output, in its own order, that row's number in `table`.

    An unknown origin is an error, and so is a value that differs in a column that both have.
    """
    label = chosen.sources[0].label
    added = added_columns(chosen)
    file_column, row_column, _ = added
    everyone = np.arange(len(chosen))
    files = np.array(cells_of(chosen, everyone, [file_column])[file_column], str)
    if added == list(ADDED_TO_STAN):  # which holds each file's place among the inputs
        labels = {str(place): source.label for place, source in enumerate(table.sources, 1)}
        files = np.array([labels.get(file, f"file {file}") for file in files])
    numbers = chosen.numbers([row_column])[:, 0]
    rows, lengths = np.empty(len(chosen), np.int64), table.lengths()
    for file in np.unique(files).tolist():
        place, own = _place_of(file, table.sources, label), files == file
        source = table.sources[place]
        within = numbers[own] - 1 - source.rows_left_out
        if (unknown := (within < 0) | (within >= lengths[place]) | (within % 1 != 0)).any():
            raise ValueError(
                f"{label} names row {numbers[own][unknown][0]:.15g} of {file}, which is not among "
                f"the {lengths[place]:,} rows read from {source.label}. Give the files, and any "
                "burn-in, that it was made with."
            )
        rows[own] = sum(lengths[:place]) + within

    rewritten = [*added, table.roles.weight, *(RUN if ORIGINS[0] in chosen.names else ())]
    names = [name for name in table.names if name in chosen.names and name not in rewritten]
    before, now = cells_of(chosen, everyone, names), cells_of(table, rows, names)
    for name in names:
        if len(changed := _changed(before[name], now[name])):
            row = changed[0]
            raise ValueError(
                f"Row {row + 1} of {label} has {before[name][row]!r} in column {name!r}, where "
                f"row {numbers[row]:.0f} of {files[row]} has {now[name][row]!r}. One of the files "
                "has changed since the rows were chosen."
            )
    return rows


def added_columns(chosen: Table) -> list[str]:
    """The names of the file, the row and the weight that the latest thinning added."""
    if set(ADDED_TO_STAN) <= set(chosen.names):
        return list(ADDED_TO_STAN)
    added = sorted(added_earlier(chosen.names), key=chosen.names.index)[-3:]
    if not added or not added[0].startswith("source_file"):
        raise ValueError(
            f"{chosen.sources[0].label} has no columns source_file, source_row and weight; give a "
            "table that `fewpoints thin` wrote."
        )
    return added


def _place_of(file: str, sources: Sequence[Source], label: str) -> int:
    """The source whose path ends most like this one, since a folder may have moved."""
    if len(sources) == 1 and "stdin" in (file, sources[0].label):
        return 0  # a pipe has no name, so only the values can tell
    paths = [Path(source.label) for source in sources]
    if Path(file) in paths:
        return paths.index(Path(file))
    parts = Path(file).parts
    for depth in range(1, len(parts) + 1):
        alike = [i for i, path in enumerate(paths) if path.parts[-depth:] == parts[-depth:]]
        if len(alike) == 1:
            return alike[0]
    raise ValueError(
        f"{label} has rows from {file}, which is not among the input files. Give the files that "
        "it was made from, under the same names."
    )


def cells_of(table: Table, rows: Integers, names: Sequence[str]) -> dict[str, list[str]]:
    """These rows as text, in the order given."""
    distinct, places = np.unique(rows, return_inverse=True)
    found: dict[str, list[str]] = {name: [] for name in names}
    for _, _, piece in table.take(distinct):
        for name in names:
            found[name] += spelled_out(piece[name])
    return {name: [texts[place] for place in places] for name, texts in found.items()}


def _changed(before: list[str], now: list[str]) -> list[int]:
    """Where the cells differ, other than in how a number, date, boolean or blank is spelled."""
    # An apostrophe may have been put in front, to keep a spreadsheet from running the text.
    suspects = [i for i, cell in enumerate(now) if before[i] not in (cell, f"'{cell}")]
    if not suspects:
        return []
    old, new = (pa.array([cells[i] for i in suspects], pa.string()) for cells in (before, now))
    alike = np.logical_and(*(spelled(MISSING, cells) for cells in (old, new)))
    for kind, tolerance in [(CellType.NUMBER, _DIGITS), (CellType.DATE, 0), (CellType.BOOLEAN, 0)]:
        a, b = (numpy_floats(values_of(cells, kind)) for cells in (old, new))
        alike |= np.isclose(a, b, rtol=tolerance, atol=0)
    return [i for i, is_alike in zip(suspects, alike, strict=True) if not is_alike]
