"""Estimates as a table, for a terminal and for a notebook."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from typing import Self

import numpy as np

from fewpoints.arrays import Floats
from fewpoints.report import page, text

_HEADER = ["", "value", "error", "input error", "95% from", "to"]
_FINEST = -7  # the power of ten beyond which, either way, figures are written with exponents
MOST_ROWS = 40


@dataclass(frozen=True)
class Sheet:
    cells: list[list[str]]
    remarks: Sequence[str] = ()
    warnings: Sequence[str] = ()

    @classmethod
    def of(cls, labels: list[str], figures: Floats) -> Self:
        shown = zip(labels[:MOST_ROWS], figures.tolist(), strict=False)
        more = [f"And {len(labels) - MOST_ROWS:,} more."] * (len(labels) > MOST_ROWS)
        return cls([[label, *rounded(*row)] for label, row in shown], more)


def rounded(*figures: float) -> list[str]:
    """A value, its two errors and its interval, to the second digit of the larger error."""
    errors = [error for error in figures[1:3] if 0 < error < math.inf]
    if not errors:
        return [f"{figure:.6g}" for figure in figures]
    step = math.floor(math.log10(max(errors))) - 1
    if _FINEST <= step < -_FINEST:
        texts = [f"{round(figure, -step):z,.{max(-step, 0)}f}" for figure in figures]
    else:
        digits = math.floor(math.log10(max(abs(figures[0]), *errors))) - step
        texts = [f"{figure:.{min(digits, 16)}e}" for figure in figures]
    # The smaller error keeps a digit, so that it never reads as none.
    for place, error in enumerate(figures[1:3], 1):
        if 0 < error < 10.0**step:
            digit = np.format_float_positional(error, 1, fractional=False, trim="-")
            texts[place] = digit if _FINEST <= math.log10(error) < -_FINEST else f"{error:.1g}"
    return texts


def as_text(sheet: Sheet) -> str:
    lines = text.aligned([_HEADER, *sheet.cells], left=[0])
    return "\n".join([*lines, *sheet.remarks, *(f"Warning: {line}" for line in sheet.warnings)])


def as_html(sheet: Sheet) -> str:
    head = "".join(f"<th>{name}</th>" for name in _HEADER)
    body = "".join(
        f'<tr><th class="text">{escape(label)}</th><td>{"</td><td>".join(cells)}</td></tr>'
        for label, *cells in sheet.cells
    )
    remarks = "".join(f"<p>{escape(line)}</p>" for line in sheet.remarks)
    warnings = "".join(f'<p class="warning">{escape(line)}</p>' for line in sheet.warnings)
    table = f"<table><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    return f'<div class="fewpoints">{page.STYLE}{table}{remarks}{warnings}</div>'
