"""What the talks' experiments share: their settings, and curves of error against size."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harness import Table
from matplotlib.figure import Figure

# Okabe and Ito's colours, which stay apart for colour-blind readers.
COLOURS = ["#D55E00", "#0072B2", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]


@dataclass(frozen=True)
class Settings:
    quick: bool
    plots: Path
    hinch: list[Path] | None = None
    susy: Path | None = None

    @property
    def lengths(self):
        """The inputs of the first talk, each of which is thinned to its square root."""
        return 4 ** np.arange(2, 6 if self.quick else 8)

    @property
    def repetitions(self):
        return 2 if self.quick else 10

    def save(self, figure, name):
        figure.savefig(self.plots / f"{name}.png", dpi=50 if self.quick else 90)


@dataclass
class Curves:
    """A value for each method at each x."""

    x: np.ndarray
    by_method: dict[str, np.ndarray]
    ylabel: str = "MMD"
    xlabel: str = "n, thinned to √n"

    @classmethod
    def of(cls, x, trial, repetitions, *labels):
        """The means of ``trial(x)``, which gives a dict with a value for each method."""
        runs = [[trial(int(value)) for _ in range(repetitions)] for value in x]
        means = {
            m: np.array([np.mean([run[m] for run in at], axis=0) for at in runs])
            for m in runs[0][0]
        }
        return cls(x, means, *labels)

    def part(self, index, ylabel):
        """One of several values that each trial gave."""
        parts = {method: values[:, index] for method, values in self.by_method.items()}
        return Curves(self.x, parts, ylabel, self.xlabel)

    def slope(self, method):
        return np.polyfit(np.log(self.x), np.log(self.by_method[method]), 1)[0]


def draw(panels, columns=4):
    """A log-log plot for each title and its curves, with the fitted slopes in the legends."""
    columns = min(columns, len(panels))
    rows = -(-len(panels) // columns)
    figure = Figure((max(3.3 * columns, 5), 3.2 * rows), layout="constrained")
    for place, (title, curves) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(rows, columns, place)
        for (method, values), colour in zip(curves.by_method.items(), COLOURS, strict=False):
            label = f"{method}: {curves.slope(method):.2f}"
            axes.loglog(curves.x, values, "o-", color=colour, markersize=3, label=label)
        axes.set_title(title, fontsize="medium")
        axes.set(xlabel=curves.xlabel, ylabel=curves.ylabel)
        axes.legend(fontsize="x-small", edgecolor="none", framealpha=0.7)
    return figure


def slopes(heading, panels):
    """For each panel and method: the fitted slope, and the value at the largest x."""
    table = Table(heading, *next(iter(panels.values())).by_method)
    for title, curves in panels.items():
        cells = (f"{curves.slope(m):.2f}, {y[-1]:.1e}" for m, y in curves.by_method.items())
        table.add(title, *cells)
    return table
