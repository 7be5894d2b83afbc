"""Telling a cell that holds line ends from rows that lie between two stray quotation marks."""

import numpy as np

from fewpoints.files.layout import TextLayout, split_line
from fewpoints.files.text import Lines
from fewpoints.samples.spelling import MISSING, NUMBER_LIKE, is_spelled

_LINES_TO_INSPECT = 20
_MOST_CHANCE_LINES = 3  # of prose that happen to hold as many delimiters as a row


def refuse_stray_quotes(layout: TextLayout, lines: Lines) -> None:
    if b'"' not in lines.block:
        return
    codes = np.frombuffer(lines.block, np.uint8)
    breaks = np.flatnonzero((codes == ord("\n")) | (codes == ord("\r")))
    long = lines[breaks[breaks.searchsorted(lines.starts)] < lines.ends - 2]
    if len(long):  # Most cells of prose are cleared by having too few delimiters for two rows.
        cuts = np.flatnonzero(codes == ord(layout.delimiter))
        n_cuts = cuts.searchsorted(long.ends) - cuts.searchsorted(long.starts)
        long = long[n_cuts >= 2 * (len(layout.names) - 1)]
    for number, line in zip(long.numbers, long, strict=True):
        if _are_rows(layout, inner := line.splitlines()):
            raise ValueError(
                f"a quotation mark in line {number} ({inner[0][:30]!r}) makes one cell of "
                f"{len(inner):,} lines that look like rows. Remove it, or quote its cell properly."
            )


def _are_rows(layout: TextLayout, lines: list[str]) -> bool:
    """Whether most have a cell for each column, with numbers in the same places."""
    lines = [line for line in lines[:_LINES_TO_INSPECT] if line.strip()]
    rows = [row for line in lines if (row := _as_row(layout, line))]
    if len(rows) < 2 or 4 * len(rows) < 3 * len(lines):
        return False
    columns = (
        [cell for cell in cells if not is_spelled(MISSING, cell)]
        for cells in zip(*rows, strict=True)
    )
    if any(len(c) > 1 and all(is_spelled(NUMBER_LIKE, cell) for cell in c) for c in columns):
        return True
    return len(layout.names) > 1 and len(rows) > _MOST_CHANCE_LINES


def _as_row(layout: TextLayout, line: str) -> list[str]:
    """A line's cells, once any odd quotation mark is gone."""
    readings = [line]
    if line.count('"') % 2:
        readings = [line.replace('"', "", 1), "".join(line.rsplit('"', 1))]
    rows = (split_line(reading, layout.delimiter) for reading in readings)
    return next((row for row in rows if len(row) == len(layout.names)), [])
