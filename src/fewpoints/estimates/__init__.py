"""From a few costly runs to what all the rows would have given, with error bars."""

from fewpoints.estimates.estimating import estimate
from fewpoints.estimates.figures import Estimate
from fewpoints.estimates.outputs import Outputs
from fewpoints.estimates.results import Estimates

__all__ = ["Estimate", "Estimates", "Outputs", "estimate"]
