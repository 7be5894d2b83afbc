"""Thinning data that is never held whole. These routes only feed the same algorithms."""

from fewpoints.streaming.stream import Stream
from fewpoints.streaming.summary import Summariser, Summary

__all__ = ["Stream", "Summariser", "Summary"]
