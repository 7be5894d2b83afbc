"""Telling a cell that holds line ends from rows that lie between two stray quotation marks."""

from collections.abc import Sequence

import numpy as np

from fewpoints.files.layout import TextLayout, split_line
from fewpoints.files.text import Lines
from fewpoints.samples.spelling import MISSING, NUMBER_LIKE, is_spelled

_LINES_TO_INSPECT, _ROWS_TO_LEARN = 20, 200
_MOST_CHANCE_LINES = 3  # of prose that happen to hold as many delimiters as a row
_MOST_STRAYS = 3  # in a block; more cells that all look like rows follow a pattern, as addresses do


def refuse_stray_quotes(layout: TextLayout, lines: Lines) -> None:
    if b'"' not in lines.block:
        return
    codes = np.frombuffer(lines.block, np.uint8)
    breaks = np.flatnonzero((codes == ord("\n")) | (codes == ord("\r")))
    is_long = breaks[breaks.searchsorted(lines.starts)] < lines.ends - 2
    long = lines[is_long]
    if not (n_long := len(long)):
        return
    # Most cells of prose are cleared by having too few delimiters for two rows.
    cuts = np.flatnonzero(codes == ord(layout.delimiter))
    n_cuts = cuts.searchsorted(long.ends) - cuts.searchsorted(long.starts)
    long = long[n_cuts >= 2 * (len(layout.names) - 1)]
    found = [(n, line.splitlines()) for n, line in zip(long.numbers, long, strict=True)]
    suspects = [(n, inner, rows) for n, inner in found if (rows := _as_rows(layout, inner))]
    if not suspects:
        return
    # In a table that has prose, some cells with line ends do not happen to look like rows.
    are_alone = len(suspects) == n_long <= min(_MOST_STRAYS, len(lines) / 2)
    known = _cells_by_column(layout, lines[~is_long][:_ROWS_TO_LEARN])
    for number, inner, rows in suspects:
        is_telling = len(layout.names) > 1 and (are_alone or len(rows) > _MOST_CHANCE_LINES)
        if is_telling or any(map(_fits, zip(*rows, strict=True), known)):
            raise ValueError(
                f"a quotation mark in line {number} ({inner[0][:30]!r}) makes one cell of "
                f"{len(inner):,} lines that look like rows. Remove it, or if that is one cell, "
                "give the table as Parquet."
            )


def _as_rows(layout: TextLayout, lines: list[str]) -> list[list[str]]:
    """Nothing, unless most have a cell for each column."""
    lines = [line for line in lines[:_LINES_TO_INSPECT] if line.strip()]
    rows = [row for line in lines if (row := _as_row(layout, line))]
    return rows if len(rows) > 1 and 4 * len(rows) >= 3 * len(lines) else []


def _cells_by_column(layout: TextLayout, lines: Lines) -> list[set[str]]:
    rows = [row for line in lines if (row := _as_row(layout, line))]
    return [{row[place] for row in rows} for place in range(len(layout.names))]


def _fits(cells: Sequence[str], known: set[str]) -> bool:
    """Whether these are all numbers, or all labels that their column has in other rows."""
    filled = [cell for cell in cells if not is_spelled(MISSING, cell)]
    are_numbers = all(is_spelled(NUMBER_LIKE, cell) for cell in filled)
    return len(filled) > 1 and (are_numbers or known.issuperset(filled))


def _as_row(layout: TextLayout, line: str) -> list[str]:
    """A line's cells, once any odd quotation mark is gone."""
    readings = [line]
    if line.count('"') % 2:
        readings = [line.replace('"', "", 1), "".join(line.rsplit('"', 1))]
    rows = (split_line(reading, layout.delimiter) for reading in readings)
    return next((row for row in rows if len(row) == len(layout.names)), [])
