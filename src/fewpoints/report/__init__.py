"""How good a coreset is."""

from fewpoints.report.columns import ColumnReport, Statistics
from fewpoints.report.quality import Report, assess, judge_of

__all__ = ["ColumnReport", "Report", "Statistics", "assess", "judge_of"]
