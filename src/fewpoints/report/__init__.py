"""How good a coreset is."""

from fewpoints.report.columns import ColumnReport, Statistics
from fewpoints.report.evidence import Evidence
from fewpoints.report.quality import Origin, Report, assess, judge_of

__all__ = ["ColumnReport", "Evidence", "Origin", "Report", "Statistics", "assess", "judge_of"]
