"""What a two-sample test found, as data and in words."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from fewpoints.discrepancy.differences import Difference, Scatter
from fewpoints.kernels import Kernel
from fewpoints.report.wording import column_name, label

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEVEL = 0.05  # of the verdicts in words


@dataclass(frozen=True)
class TwoSampleResult:
    """A small `pvalue` is evidence that two samples come from different distributions.

    Attributes
    ----------
    statistic, kernel
        The squared MMD between the compressed samples, and its kernel: of several that were
        given, the one that tells the samples apart best.
    columns
        Every column's name and p-value, strongest first. The p-values allow for there being many
        columns, and none is below `pvalue`.
    only_together
        Whether the samples differ at the 5% level in how columns vary together, with no sign of
        a difference in the columns taken one by one.
    pairs
        If so, the pairs of columns that show it at that level: two names and an adjusted p-value.
    autocorrelated, assumed
        Whether rows were taken to depend on their neighbours, and a sentence that says so.
    too_short
        Whether the samples hold too few independent rows for any p-value to reach 5%.
    warnings
        Sentences; empty when all is well.
    """

    statistic: float
    pvalue: float
    kernel: Kernel
    columns: tuple[tuple[str, float], ...] = ()
    only_together: bool = False
    pairs: tuple[tuple[str, str, float], ...] = ()
    autocorrelated: bool = False
    too_short: bool = False
    assumed: str = field(default="", compare=False)
    warnings: tuple[str, ...] = field(default=(), compare=False)
    _differences: tuple[Difference, ...] = field(default=(), compare=False)  # of the first columns
    _scatter: Scatter | None = field(default=None, compare=False)

    def __repr__(self) -> str:
        facts = [f"statistic={self.statistic:.4g}", f"pvalue={self.pvalue:.4g}"]
        facts += [f"autocorrelated={self.autocorrelated}"] + ["too_short=True"] * self.too_short
        return f"TwoSampleResult({', '.join(facts)})"

    def __str__(self) -> str:
        """The verdict, where the samples differ, and what was assumed."""
        lines = [self._verdict, self._where]
        for (name, pvalue), difference in zip(self._differing, self._differences, strict=False):
            lines.append(f"  {column_name(name)} (p = {pvalue:.3g}): {difference.how}")
        if (more := len(self._differing) - len(self._differences)) > 0:
            lines.append(f"  and {more:,} more")
        for first, second, pvalue in self.pairs:
            lines.append(f"  {column_name(first)} with {column_name(second)} (p = {pvalue:.3g})")
        return "\n".join(filter(None, [*lines, self.assumed, *self.warnings]))

    def plot(self) -> Figure:
        """Every column's p-value, and how the strongest columns or pair differ."""
        from fewpoints.discrepancy.figure import draw

        return draw(self)

    def to_html(self, sources: Sequence[str] = ()) -> str:
        """The findings and the figure, as a page. `sources` may say what x and y are."""
        from fewpoints.discrepancy.page import page

        return page(self, sources)

    @property
    def _differing(self) -> list[tuple[str, float]]:
        return [(name, pvalue) for name, pvalue in self.columns if pvalue <= LEVEL]

    @property
    def _verdict(self) -> str:
        if self.too_short:
            return f"The samples are too short to tell: p = {self.pvalue:.3g}."
        verdict = "The samples differ" if self.pvalue <= LEVEL else "No difference was found"
        return f"{verdict} at the {LEVEL:.0%} level: p = {self.pvalue:.3g}."

    @property
    def _where(self) -> str:
        if self.pvalue > LEVEL or not self.columns:
            return ""
        if count := len(self._differing):
            verb = "differs" if count == 1 else "differ"
            return f"{count:,} of {len(self.columns):,} columns {verb}."
        if self.only_together:
            return "No column differs on its own; the difference is in how columns vary together."
        nearest = ", ".join(label(name, 40) for name, _ in self.columns[:3])
        return f"No one column can be singled out. The likeliest come first: {nearest}."
