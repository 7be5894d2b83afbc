"""A report as plain text."""

import io
from collections.abc import Sequence

from fewpoints.report import wording
from fewpoints.report.findings import Findings

_COLUMNS_SHOWN, _CATEGORIES_SHOWN = 10, 5
_NEVER_WRAPS = 10_000  # characters in a line


def summary(report: Findings) -> str:
    errors = [
        f"  {name:16}{error}  {ratio}".rstrip() for name, error, ratio in wording.errors(report)
    ]
    worths = [
        f"  {quantity.name:16}{worth:>10}  {remark}".rstrip()
        for quantity, worth, remark in wording.worths(report)
    ]
    return "\n".join(
        [
            f"{wording.kept(report)} {wording.verdict(report)}",
            *report.notes,
            "Worth in random draws, for:",
            *worths,
            f"{wording.measure(report)}:",
            *errors,
            *(f"Warning: {warning}" for warning in report.warnings),
        ]
    )


def details(report: Findings) -> str:
    """The worst columns, and what a coreset is not."""
    shown = report.columns[:_COLUMNS_SHOWN]
    rows, notes = [["column", *wording.GAPS, "", *wording.STATISTICS]], [""]
    for column in shown:
        heads = [wording.label(column.name), *wording.gaps(column), "before"], ["", "", "", "after"]
        for side, statistics in enumerate([column.before, column.after]):
            has_numbers = column.kind != "category"
            rows.append(heads[side] + (wording.cells(column, statistics) if has_numbers else []))
            indent = " " * (side == 1 and not has_numbers)  # "after" is shorter than "before"
            notes.append(indent + wording.shares(column, side, _CATEGORIES_SHOWN))
    table = aligned(rows, left=[0, 3])
    lines = [f"  {line}  {note}".rstrip() for line, note in zip(table, notes, strict=True)]
    count = len(report.columns)
    title = (
        "Columns, worst first"
        if len(shown) == count
        else f"The worst {len(shown)} of {count:,} columns"
    )
    return "\n".join([f"{title}:", *lines, wording.GAP, *wording.cautions(report)])


def aligned(rows: Sequence[Sequence[str]], left: Sequence[int]) -> list[str]:
    """A line for each row, which ends with that row's last cell."""
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    columns = [Column(justify="left" if i in left else "right") for i in range(len(rows[0]))]
    table = Table.grid(*columns, padding=(0, 2))
    for row in rows:
        table.add_row(*map(Text, row))  # Users' names are never markup.
    console = Console(file=io.StringIO(), width=_NEVER_WRAPS, force_jupyter=False)
    lines = console.render_lines(table, pad=False)
    return ["".join(segment.text for segment in line).rstrip() for line in lines]
