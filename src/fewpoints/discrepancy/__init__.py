"""How far apart two distributions are."""

from fewpoints.discrepancy.exact import mmd
from fewpoints.discrepancy.mixtures import mmd_to_mixture

__all__ = ["mmd", "mmd_to_mixture"]
