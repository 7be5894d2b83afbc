"""ArviZ's NetCDF files, with one group's variables as columns."""

from collections.abc import Collection, Iterator
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
import pyarrow as pa

from fewpoints.arrays import Integers, Points
from fewpoints.files.npy import numbers_named, refuse_non_finite
from fewpoints.files.source import Kinds
from fewpoints.names import added_earlier
from fewpoints.samples.columns import Column, Numbers
from fewpoints.samples.kinds import as_rows


def open_tree(path: Path) -> Any:
    if not (find_spec("xarray") and find_spec("h5netcdf")):
        raise ImportError("Reading NetCDF needs an extra: pip install 'fewpoints[netcdf]'")
    import xarray

    return xarray.open_datatree(path, engine="h5netcdf")


class NetcdfSource:
    rows_left_out = 0
    has_types, allows_blanks = True, False

    def __init__(self, label: str, tree: Any, group: str | None) -> None:
        self.label, self._tree, self._group = label, tree, group or "posterior"
        self.notes: list[str] = []
        self._rows = as_rows(tree, "the file", self._group)
        self.expected_rows, self.is_chain = len(self._rows), self._rows.has_chains
        self.n_divergent = self._rows.count_divergent()
        # Cutting lays chain and draw along one dimension, where they read like any column.
        first = self._dataset(self._rows.take(np.zeros(1, np.int64)))
        self._counters = [name for name in ("chain", "draw") if name in first.coords]
        coordinates = list(first.coords)
        self._added = sorted(added_earlier(coordinates), key=coordinates.index)
        self.names = [*self._counters, *self._rows.names, *self._added]

    def __len__(self) -> int:
        return self.expected_rows

    def cells(self, names: Collection[str]) -> Iterator[pa.Table]:
        yield numbers_named([name for name in names if self._column(name).dtype.kind in "biuf"])

    def batches(self, kinds: Kinds, whole: bool) -> Iterator[Points]:
        values = np.array([self._column(name) for name in kinds], np.float64).T
        refuse_non_finite(values, list(kinds), 0)
        yield np.ascontiguousarray(values)

    def take(self, rows: Integers) -> pa.Table:
        return pa.table({name: self._column(name)[rows] for name in self.names})

    def parts(self) -> list[Self]:
        return [self]

    def cut(self, rows: Integers, added: pa.Table) -> bytes:
        """A file of these draws in every group that has them, with `added` as coordinates."""
        tree = self._rows.take(rows)
        (dimension,) = (
            self._dataset(tree)[self._counters[-1]].dims if self._counters else ("sample",)
        )
        coordinates = {name: (dimension, added[name].to_numpy()) for name in added.column_names}

        def finished(group: Any) -> Any:
            is_cut = group.sizes.get(dimension) == len(rows)
            return (group.assign_coords(coordinates) if is_cut else group).drop_encoding()

        groups = tree.to_dict() if hasattr(tree, "children") else {"/": tree}
        tree = type(self._tree).from_dict({path: finished(g) for path, g in groups.items()})
        with TemporaryDirectory() as folder:
            tree.to_netcdf(path := Path(folder, "draws.nc"), engine="h5netcdf")
            return path.read_bytes()

    def _dataset(self, tree: Any) -> Any:
        return tree[self._group] if getattr(tree, "children", None) else tree

    def _column(self, name: str) -> Points:
        if name not in (*self._counters, *self._added):
            return _plain(self._rows.column(name))
        data = self._dataset(self._tree)
        if not self.is_chain:
            return data[name].to_numpy()
        chains, draws = np.meshgrid(data["chain"], data["draw"], indexing="ij")
        return (chains if name == "chain" else draws).ravel()


def _plain(column: Column) -> Points:
    return column.values if isinstance(column, Numbers) else np.array(column.labels)[column.codes]
