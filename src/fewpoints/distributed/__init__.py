"""Dask scheduling of the same functions. Partitions are summarised where they lie."""

from fewpoints.distributed.tree import thin_collection, thin_parts

__all__ = ["thin_collection", "thin_parts"]
