"""How good a coreset is."""

from fewpoints.report.quality import Report, assess

__all__ = ["Report", "assess"]
