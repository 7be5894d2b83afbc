"""The picture of a two-sample test: each column's p-value, and how the strongest ones differ."""

from collections.abc import Callable
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from fewpoints.discrepancy.differences import Difference, Scatter
from fewpoints.discrepancy.result import LEVEL, TwoSampleResult
from fewpoints.report.wording import label

_X, _Y, _ALARM, _QUIET = "#1f6fb2", "#e08a1e", "#d1461f", "#8793a0"
_MOST_LISTED, _MOST_DRAWN, _PER_ROW = 15, 5, 3


def draw(result: TwoSampleResult) -> Figure:
    panels: list[Callable[[Axes], None]] = [partial(_pvalues, result)]
    if result._scatter:
        panels += [partial(_together, result._scatter, side) for side in "xy"]
    else:
        by_strength = zip(result._differences[:_MOST_DRAWN], result.columns, strict=False)
        panels += [partial(_shares, difference, p) for difference, (_, p) in by_strength]
    per_row, n_rows = min(len(panels), _PER_ROW), -(-len(panels) // _PER_ROW)
    figure = Figure(figsize=(12, 4 * n_rows), layout="constrained")
    for place, panel in enumerate(panels, start=1):
        panel(axes := figure.add_subplot(n_rows, per_row, place))
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=9)
    return figure


def _pvalues(result: TwoSampleResult, axes: Axes) -> None:
    names, pvalues = zip(*result.columns[:_MOST_LISTED], strict=True)
    places, colours = range(len(names)), [_ALARM if p <= LEVEL else _QUIET for p in pvalues]
    axes.hlines(places, 1, pvalues, colours)
    axes.scatter(pvalues, places, color=colours, clip_on=False)
    axes.axvline(LEVEL, color=_QUIET, linestyle="--", linewidth=1)
    axes.set(xscale="log", xlim=(1, 0.0007), ylim=(len(names) - 0.5, -0.5))
    axes.set_xticks([1, LEVEL, 0.01, 0.001], ["1", f"{LEVEL}", "0.01", "0.001"])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_yticks(places, map(_name, names), parse_math=False)
    total = len(result.columns)
    which = "Each column" if len(names) == total else f"The first {len(names)} of {total:,} columns"
    axes.set(title=which, xlabel="adjusted p-value")


def _shares(difference: Difference, pvalue: float, axes: Axes) -> None:
    words, x, y = zip(*difference.bars, strict=True)
    places = np.arange(len(words))
    axes.barh(places - 0.2, x, 0.4, color=_X, label="x")
    axes.barh(places + 0.2, y, 0.4, color=_Y, label="y")
    axes.set_yticks(places, words, parse_math=False)
    axes.set_title(f"{_name(difference.name)} (p = {pvalue:.3g})", parse_math=False)
    axes.set(xlabel="share of rows", xlim=(0, 1.25 * max(*x, *y)), ylim=(len(words) - 0.5, -0.5))
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.locator_params("x", nbins=4)
    axes.legend(frameon=False, loc="lower right", handlelength=1)


def _together(scatter: Scatter, side: str, axes: Axes) -> None:
    ranks, colour = (scatter.x, _X) if side == "x" else (scatter.y, _Y)
    axes.scatter(ranks[:, 0], ranks[:, 1], 8, colour, linewidths=0)
    axes.set(title=f"The strongest pair, in {side}", xlim=(0, 1), ylim=(0, 1))
    for axis, name in zip([axes.xaxis, axes.yaxis], scatter.names, strict=True):
        axis.set_label_text(f"{_name(name)}, by rank", parse_math=False)
        axis.set_major_formatter(PercentFormatter(1))


def _name(name: str) -> str:
    return f"column {name}" if name.isdecimal() else label(name)
