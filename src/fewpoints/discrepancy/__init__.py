"""How far apart two distributions are."""

from fewpoints.discrepancy.exact import mmd
from fewpoints.discrepancy.mixtures import mmd_to_mixture
from fewpoints.discrepancy.result import TwoSampleResult
from fewpoints.discrepancy.stein import ksd
from fewpoints.discrepancy.testing import two_sample_test

__all__ = ["TwoSampleResult", "ksd", "mmd", "mmd_to_mixture", "two_sample_test"]
