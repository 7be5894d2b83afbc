"""A report as HTML: a fragment for notebooks, and a page that needs no other file."""

from __future__ import annotations

import base64
import io
import warnings
from html import escape
from typing import TYPE_CHECKING

from fewpoints.report import wording
from fewpoints.report.columns import ColumnReport
from fewpoints.report.findings import Findings

if TYPE_CHECKING:
    from matplotlib.figure import Figure


_COLUMNS_SHOWN, _CATEGORIES_SHOWN = 12, 12

_WORTH = (
    "A worth of N means that an estimate from these rows is typically as close to the whole "
    "input's as one from N independent random draws; {size:,} random rows are worth {size:,}. "
    "Each figure is an average over many quantities, so a single one may be better or worse. "
    "Outputs and probabilities are measured on made-up simulators, which the rows never saw."
)
_EVERY_KTH = "Beside it is the gap that ordinary thinning, to as many evenly spaced rows, leaves."
_MEASURES = {
    "MMD": "The maximum mean discrepancy (MMD) is the one number that thinning lowers. Since the "
    "rows were fitted to it, it flatters them; use it to compare choices of rows, and no more.",
    "KSD": "The kernel Stein discrepancy (KSD) is the distance to the density that the scores "
    "describe. Since the rows were fitted to it, it flatters them.",
}

STYLE = """<style>
.fewpoints table { border-collapse: collapse; font-variant-numeric: tabular-nums; margin: .6em 0 }
.fewpoints th, .fewpoints td { padding: .15em .7em; text-align: right; white-space: nowrap }
.fewpoints .text { text-align: left; white-space: normal; overflow-wrap: anywhere }
.fewpoints tbody { border-top: 1px solid #8884; vertical-align: top }
.fewpoints .before { opacity: .65 }
.fewpoints .warning { border-left: 4px solid #d1461f; background: #d1461f14; padding: .5em .8em }
.fewpoints .wide { overflow-x: auto }
.fewpoints summary { cursor: pointer }
.fewpoints img { width: 100% }
</style>"""

_PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>fewpoints: {title}</title>
<body style="font: 15px/1.45 system-ui, sans-serif; color: #222; background: #fff;
  max-width: 72em; margin: 2em auto; padding: 0 1em">
{body}
</body>
</html>
"""


def fragment(report: Findings, picture: str = "") -> str:
    errors = "".join(
        f'<tr><th class="text">{name}</th><td>{error}</td><td class="text">{ratio}</td></tr>'
        for name, error, ratio in wording.errors(report)
    )
    warnings = "".join(f'<p class="warning">{escape(text)}</p>' for text in report.warnings)
    worst, rest = report.columns[:_COLUMNS_SHOWN], report.columns[_COLUMNS_SHOWN:]
    more = f"<details><summary>The other {len(rest):,} columns</summary>{_table(rest)}</details>"
    return f"""<div class="fewpoints">{STYLE}
<h2>{_headline(report)}</h2>
<p>{wording.kept(report)} {wording.verdict(report)}</p>
{warnings}
<h3>What the rows are worth</h3>
<p>{_WORTH.format(size=report.size)}</p>
{_worths(report)}
<p>{escape(" ".join([*report.notes, *wording.cautions(report)]))}</p>
{picture}
<h3>Columns, worst first</h3>
<p>{wording.GAP} {_EVERY_KTH}</p>
{_table(worst)}{more if rest else ""}
<h3>{wording.measure(report)}</h3>
<p>{_MEASURES[report.measure]}</p>
<table>{errors}</table>
<h3>Record</h3>
{_record(report)}
</div>"""


def page(report: Findings, figure: Figure) -> str:
    description = "The chosen rows over the input, error against size, and marginals"
    return whole_page(wording.kept(report), fragment(report, image(figure, description)))


def whole_page(title: str, body: str) -> str:
    return _PAGE.format(title=escape(title), body=body)


def image(figure: Figure, description: str) -> str:
    from matplotlib import rc_context

    drawing = io.BytesIO()
    # The browser draws the text, with its fonts for scripts that Matplotlib's lack.
    with (
        rc_context({"svg.fonttype": "none", "svg.hashsalt": "fewpoints"}),
        warnings.catch_warnings(),
    ):
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(drawing, format="svg", metadata={"Date": None})
    encoded = base64.b64encode(drawing.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/svg+xml;base64,{encoded}">'


def _headline(report: Findings) -> str:
    if not (count := len(report.warnings)):
        return f"These {report.size:,} rows can stand in for the input"
    return f"Read {'the warning' if count == 1 else f'{count} warnings'} before using these rows"


def _worths(report: Findings) -> str:
    rows = "".join(
        f'<tr><th class="text">{quantity.name}</th><td>{worth}</td>'
        f'<td class="text">{quantity.meaning}</td><td class="text before">{remark}</td></tr>'
        for quantity, worth, remark in wording.worths(report)
    )
    return f'<table><thead><tr><th class="text">for</th><th>draws</th></tr></thead>{rows}</table>'


def _record(report: Findings) -> str:
    facts = {
        "source": report.source,
        "seed": "not recorded" if report.seed is None else str(report.seed),
        "kernel": wording.label(report.kernel, 200),
        "version": f"fewpoints {report.version}",
    }
    rows = (
        f'<tr><th class="text">{name}</th><td class="text">{escape(fact)}</td></tr>'
        for name, fact in facts.items()
    )
    return f"<table>{''.join(rows)}</table>"


def _table(columns: list[ColumnReport]) -> str:
    head = "".join(f"<th>{name}</th>" for name in [*wording.GAPS, "", *wording.STATISTICS])
    return (
        f'<div class="wide"><table><thead><tr><th class="text">column</th>{head}</tr></thead>\n'
        f"{''.join(map(_rows, columns))}</table></div>"
    )


def _rows(column: ColumnReport) -> str:
    def cells(side: int) -> str:
        shares = escape(wording.shares(column, side, _CATEGORIES_SHOWN))
        if column.kind == "category":
            return f'<td class="text" colspan="{len(wording.STATISTICS)}">{shares}</td>'
        numbers = wording.cells(column, (column.before, column.after)[side])
        return "".join(f"<td>{cell}</td>" for cell in [*numbers, *filter(None, [shares])])

    gaps = "".join(f'<td rowspan="2">{gap}</td>' for gap in wording.gaps(column))
    return (
        f'<tbody><tr><th class="text" rowspan="2">{escape(column.name)}</th>'
        f'{gaps}<td class="before">before</td>{cells(0)}</tr>'
        f"<tr><td>after</td>{cells(1)}</tr></tbody>\n"
    )
