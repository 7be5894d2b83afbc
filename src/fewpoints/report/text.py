"""A report as plain text."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fewpoints.report import wording

if TYPE_CHECKING:
    from fewpoints.report.quality import Report

_COLUMNS_SHOWN, _CATEGORIES_SHOWN = 10, 5


def summary(report: Report) -> str:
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
            "Worth in random draws, for:",
            *worths,
            f"{wording.measure(report)}:",
            *errors,
            *(f"Warning: {warning}" for warning in report.warnings),
        ]
    )


def details(report: Report) -> str:
    """The worst columns, and what a coreset is not."""
    shown = report.columns[:_COLUMNS_SHOWN]
    rows, notes = [["column", *wording.GAPS, "", *wording.STATISTICS]], [""]
    for column in shown:
        heads = [wording.label(column.name), *wording.gaps(column), "before"], ["", "", "", "after"]
        for side, statistics in enumerate([column.before, column.after]):
            has_numbers = column.kind != "category"
            rows.append(heads[side] + (wording.cells(column, statistics) if has_numbers else []))
            notes.append(wording.shares(column, side, _CATEGORIES_SHOWN))
    widths = [max(len(row[i]) for row in rows if i < len(row)) for i in range(len(rows[0]))]

    def line(row: list[str], note: str) -> str:
        cells = (f"{c:{'<' if i in (0, 3) else '>'}{widths[i]}}" for i, c in enumerate(row))
        return "  ".join(["", *cells, note]).rstrip()

    count = len(report.columns)
    title = (
        "Columns, worst first"
        if len(shown) == count
        else f"The worst {len(shown)} of {count:,} columns"
    )
    return "\n".join([f"{title}:", *map(line, rows, notes), wording.GAP, *wording.cautions(report)])
