"""A two-sample test's result as a page that needs no other file."""

from collections.abc import Sequence
from html import escape

from fewpoints.discrepancy.figure import draw
from fewpoints.discrepancy.result import TwoSampleResult
from fewpoints.report.page import STYLE, image, whole_page

_COLUMNS_SHOWN = 15
_ADJUSTED = (
    "The p-values allow for the number of columns or pairs. The least that there can be is 0.001."
)


def page(result: TwoSampleResult, sources: Sequence[str]) -> str:
    named = " ".join(f"{side} is {name}." for side, name in zip("xy", sources, strict=False))
    warnings = "".join(f'<p class="warning">{escape(text)}</p>' for text in result.warnings)
    hows = {d.name: d.how for d in result._differences[: len(result._differing)]}
    rows = [(name, pvalue, hows.get(name, "")) for name, pvalue in result.columns]
    first, rest = rows[:_COLUMNS_SHOWN], rows[_COLUMNS_SHOWN:]
    more = f"<details><summary>The other {len(rest):,} columns</summary>{_table(rest)}</details>"
    pairs = [(f"{one} with {other}", pvalue, "") for one, other, pvalue in result.pairs]
    body = f"""<div class="fewpoints">{STYLE}
<h2>{result._verdict}</h2>
<p>{escape(named)} {escape(result.assumed)}</p>
{warnings}
<p>{escape(result._where)}</p>
{_table(pairs, "pair") if pairs else ""}
{image(draw(result), "Each column's p-value, and how the strongest columns differ")}
<h3>Columns, strongest first</h3>
<p>{_ADJUSTED}</p>
{_table(first)}{more if rest else ""}
</div>"""
    return whole_page(result._verdict, body)


def _table(rows: list[tuple[str, float, str]], what: str = "column") -> str:
    cells = "".join(
        f'<tr><th class="text">{escape(name)}</th><td>{pvalue:.3g}</td>'
        f'<td class="text">{escape(how)}</td></tr>'
        for name, pvalue, how in rows
    )
    head = f'<thead><tr><th class="text">{what}</th><th>p</th><th></th></tr></thead>'
    return f"<table>{head}<tbody>{cells}</tbody></table>"
