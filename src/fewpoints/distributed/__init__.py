"""Dask scheduling of the same functions. Partitions are summarised where they lie."""

from fewpoints.distributed.partitions import is_dask
from fewpoints.distributed.tree import thin_parts

__all__ = ["is_dask", "thin_parts"]
