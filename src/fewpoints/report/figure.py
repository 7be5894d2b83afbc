"""The picture of a coreset: where its rows lie, its error against size, and its marginals."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullFormatter, PercentFormatter

from fewpoints.arrays import Floats, Integers, resampled_rows, scattered_rows
from fewpoints.names import naturally
from fewpoints.report import wording
from fewpoints.report.columns import ColumnReport, columns_of
from fewpoints.report.curve import Errors
from fewpoints.report.quality import Report
from fewpoints.report.squeeze import Squeeze
from fewpoints.samples import Sample
from fewpoints.samples.columns import Column, Labels
from fewpoints.thinning.reference import Choice

_INPUT, _CHOSEN, _EVERY_KTH, _RANDOM = "#c3ccd6", "#d1461f", "#1f6fb2", "#666666"
_ROWS_DRAWN, _MOST_MARGINALS, _MOST_BARS, _PER_ROW = 2**16, 12, 10, 4
_SLANTED: dict[str, Any] = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}


@dataclass(frozen=True)
class _Marginal:
    """A column as positions along an axis: categories by their rank, and blanks as NaN."""

    report: ColumnReport
    before: Floats
    after: Floats
    squeeze: Squeeze | None  # which has been applied to both

    @property
    def limits(self) -> tuple[float, float]:
        """A range that holds every chosen row, and leaves out only the far tails."""
        seen = self.before[np.isfinite(self.before)]
        low, high = np.quantile(seen, [0.001, 0.999]) if len(seen) else (0, 0)
        low, high = np.nanmin([low, *self.after]), np.nanmax([high, *self.after])
        margin = 0.5 if self.report.kind == "category" else 0.03 * (high - low)
        margin = max(margin, 1e-9 * abs(low)) if high > low else 0.5 + 1e-9 * abs(low)
        return low - margin, high + margin


def draw(sample: Sample, choice: Choice, report: Report, curve: list[Errors]) -> Figure:
    marginals = _worst_marginals(sample, choice[0], report)
    whose = "input" if sample.like is None else "target"
    panels: list[Callable[[Axes], None]] = [partial(_error_against_size, report, curve)]
    if len(marginals) > 1:
        pair = sorted(marginals, key=lambda marginal: marginal.report.kind == "category")[:2]
        pair.sort(key=lambda marginal: naturally(marginal.report.name))
        panels.insert(0, partial(_points_over_density, pair[0], pair[1], choice[1], whose))
    if len(report.columns) > len(marginals):
        panels.append(partial(_every_gap, report))
    per_row = min(len(marginals), _PER_ROW)
    n_rows = -(-len(marginals) // per_row)
    figure = Figure(figsize=(12, 4.6 + 2.1 * n_rows), layout="constrained")
    top, bottom = figure.subfigures(2, squeeze=False, height_ratios=[4.2, 0.4 + 2.1 * n_rows]).flat
    for place, panel in enumerate(panels, start=1):
        panel(top.add_subplot(1, len(panels), place))
    for place, marginal in enumerate(marginals, start=1):
        _before_and_after(marginal, choice[1], bottom.add_subplot(n_rows, per_row, place))
    which = "" if len(marginals) == len(report.columns) else f" {len(marginals)} worst"
    bottom.suptitle(f"The{which} marginals, before and after")
    keys = [Patch(color=_INPUT, label=whose), Line2D([], [], color=_CHOSEN, label="chosen rows")]
    bottom.legend(handles=keys, loc="upper right", ncols=2, frameon=False, borderaxespad=0)
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(which="both", labelsize=8)
    return figure


def _worst_marginals(sample: Sample, chosen: Integers, report: Report) -> list[_Marginal]:
    if sample.weights is None:
        rows = scattered_rows(len(sample.points), _ROWS_DRAWN)
    else:
        rows = resampled_rows(sample.weights, _ROWS_DRAWN)
    columns = dict(columns_of(sample))

    def marginal(worst: ColumnReport) -> _Marginal:
        before, after = (_positions(columns[worst.name], worst, r) for r in (rows, chosen))
        if worst.kind == "number" and (squeeze := Squeeze.of(before, after)):
            return _Marginal(worst, squeeze(before), squeeze(after), squeeze)
        return _Marginal(worst, before, after, None)

    return [marginal(worst) for worst in report.columns[:_MOST_MARGINALS]]


def _positions(column: Column, report: ColumnReport, rows: Integers) -> Floats:
    if not isinstance(column, Labels):
        return column.values[rows].astype(np.float64)
    ranks = {label: rank for rank, label in enumerate(list(report.shares)[:_MOST_BARS])}
    return np.array([ranks.get(label, np.nan) for label in column.spellings])[column.codes[rows]]


def _points_over_density(
    x: _Marginal, y: _Marginal, weights: Floats, whose: str, axes: Axes
) -> None:
    bins = [_edges(marginal, int(np.clip(len(x.before) ** 0.4, 10, 60))) for marginal in (x, y)]
    density = np.histogram2d(x.before, y.before, bins)[0]
    shading = PowerNorm(0.5, 0, 1.5 * max(density.max(), 1))
    axes.pcolormesh(*bins, density.T, cmap="Greys", norm=shading, rasterized=True)
    area = np.clip(2000 / len(weights), 2, 24) * np.minimum(abs(weights) * len(weights), 8)
    axes.scatter(x.after, y.after, area, _CHOSEN, linewidths=0, rasterized=len(weights) > 2000)
    axes.set(title=f"Chosen rows over the {whose}'s density", xlim=x.limits, ylim=y.limits)
    _mark(axes, "x", x)
    _mark(axes, "y", y)


def _error_against_size(report: Report, curve: list[Errors], axes: Axes) -> None:
    for field, name, colour, style in [
        ("random", "random rows", _RANDOM, "--"),
        ("every_kth", "every k-th row", _EVERY_KTH, ".-"),
        ("thinned", "kernel thinning", _CHOSEN, ".-"),
    ]:
        errors = [getattr(point, field) or np.nan for point in curve]
        axes.plot([point.size for point in curve], errors, style, color=colour, label=name)
    axes.plot(report.size, report.mmd or np.nan, "o", color=_CHOSEN, ms=9, label="these rows")
    if any(point.random for point in curve):
        axes.loglog()
    axes.set_xticks([point.size for point in curve], [f"{point.size:,}" for point in curve])
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set(title="Error against size", xlabel="rows kept", ylabel=report.measure)
    axes.legend(frameon=False, fontsize=9)


def _every_gap(report: Report, axes: Axes) -> None:
    own = [column.distance for column in report.columns]
    ordinary = sorted((column.every_kth_distance for column in report.columns), reverse=True)
    edges = np.arange(len(own) + 1) + 0.5
    axes.stairs(own, edges, fill=True, color=_CHOSEN, alpha=0.8, label="these rows")
    axes.stairs(ordinary, edges, baseline=None, color=_EVERY_KTH, label="every k-th row")
    axes.set(title=f"All {len(own):,} columns", xlabel="columns, worst first", ylabel="gap")
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(frameon=False, fontsize=9)


def _before_and_after(marginal: _Marginal, weights: Floats, axes: Axes) -> None:
    if marginal.report.kind == "category":
        before, after = np.array(list(marginal.report.shares.values())[:_MOST_BARS]).T
        places = np.arange(len(before))
        axes.bar(places, before, color=_INPUT)
        axes.hlines(after, places - 0.4, places + 0.4, color=_CHOSEN, linewidth=2)
        axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    else:
        edges = _edges(marginal, int(np.clip(len(weights) ** 0.5, 6, 40)))
        before = np.histogram(marginal.before, edges)[0] / len(marginal.before)
        axes.stairs(before, edges, fill=True, color=_INPUT)
        after = np.histogram(marginal.after, edges, weights=weights)[0]
        axes.stairs(after, edges, color=_CHOSEN, linewidth=1.5)
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
    _mark(axes, "x", marginal)


def _edges(marginal: _Marginal, count: int) -> Floats:
    low, high = marginal.limits
    if marginal.report.kind == "category":
        return np.arange(min(len(marginal.report.shares), _MOST_BARS) + 1, dtype=float) - 0.5
    return np.linspace(low, high, count + 1)


def _mark(axes: Axes, side: str, marginal: _Marginal) -> None:
    """Label an axis. Users' text is never read as mathematics."""
    column, axis = marginal.report, axes.xaxis if side == "x" else axes.yaxis
    name = f"column {column.name}" if column.name.isdecimal() else column.name
    remark = " (tails squeezed)" if marginal.squeeze else ""
    axis.set_label_text(wording.label(name, 32) + remark, parse_math=False)
    if marginal.squeeze:
        axis.set_ticks(*marginal.squeeze.ticks(*marginal.limits))
    elif column.kind == "category":
        labels = [wording.label(label, 14) for label in list(column.shares)[:_MOST_BARS]]
        is_crowded = side == "x" and len(labels) * max(map(len, labels)) > 26
        slant = _SLANTED if is_crowded else {}
        axis.set_ticks(range(len(labels)), labels, parse_math=False, **slant)
    elif column.kind == "time" and (before := column.before):
        axis.set_major_locator(MaxNLocator(3))
        axis.set_major_formatter(FuncFormatter(lambda value, _: wording.moment(value, before.sd)))
    else:
        axis.set_major_locator(MaxNLocator(5))
