"""ArviZ's NetCDF files and Zarr stores, with one group's variables as columns."""

import re
from collections.abc import Collection, Iterator
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, cast

import numpy as np
import pyarrow as pa

from fewpoints.arrays import Integers, Points
from fewpoints.files.faults import checked_values
from fewpoints.files.npy import numbers_named, refuse_non_finite
from fewpoints.files.source import Kinds, Values
from fewpoints.samples.cells import CellType
from fewpoints.samples.columns import Column, Numbers
from fewpoints.samples.conversion import plain_array
from fewpoints.samples.draws import DatasetRows
from fewpoints.samples.kinds import as_rows
from fewpoints.samples.one_chain import RUN


def open_tree(path: Path) -> Any:
    """NetCDF-4 is HDF5. NetCDF-3 starts with CDF and its variant's number, and has no groups."""
    if not (find_spec("xarray") and find_spec("h5netcdf")):
        raise ImportError("Reading NetCDF needs more packages: pip install xarray h5netcdf h5py")
    import xarray

    with path.open("rb") as file:
        signature = file.read(4)
    if signature == b"CDF\x05":
        raise ValueError("this is NetCDF's CDF-5 variant; convert it with nccopy -k nc4.")
    if signature.startswith(b"CDF"):
        try:
            return xarray.DataTree(xarray.load_dataset(path, engine="scipy", mmap=False))
        except (IndexError, TypeError, ValueError) as error:
            raise ValueError(f"this NetCDF-3 file is damaged or cut short ({error}).") from error
    return xarray.open_datatree(path, engine="h5netcdf")


def open_zarr(folder: Path) -> Any:
    if not (find_spec("xarray") and find_spec("zarr")):
        raise ImportError("Reading Zarr needs more packages: pip install xarray zarr")
    import xarray
    import zarr

    advice = "Save it with xarray or ArviZ, or give the array to fewpoints.thin in Python."
    if isinstance(zarr.open(folder, mode="r"), zarr.Array):
        raise ValueError(f"this Zarr store is one array, with no named variables. {advice}")
    try:
        return xarray.open_datatree(folder, engine="zarr", consolidated=False)
    except KeyError as error:
        raise ValueError(f"this Zarr store does not name its dimensions. {advice}") from error


class NetcdfSource:
    rows_left_out = 0
    has_types, allows_blanks = True, False

    def __init__(self, label: str, tree: Any, group: str | None) -> None:
        if group and tree.is_leaf:
            raise ValueError(f"--group is {group!r}, and the file has no groups.")
        self.label = label
        self.notes: list[str] = []
        self._rows = cast(DatasetRows, as_rows(tree, "the file", group or "posterior"))
        self.expected_rows, self.is_chain = len(self._rows), self._rows.has_chains
        self.n_divergent = self._rows.count_divergent()
        self._coordinates = self._rows.coordinates()
        counters = [name for name in self._coordinates if name in RUN]
        self.names = [*counters, *self._rows.names, *self._coordinates[len(counters) :]]

    def __len__(self) -> int:
        return self.expected_rows

    def cells(self, names: Collection[str]) -> Iterator[pa.Table]:
        labels = {name: c for name in names if (c := self._column(name)).dtype.kind not in "iuf"}
        yield numbers_named([name for name in names if name not in labels])
        yield pa.table(labels)

    def batches(self, kinds: Kinds, whole: bool) -> Iterator[Values]:
        columns = {name: self._column(name) for name in kinds}
        has_labels = any(column.dtype.kind not in "iuf" for column in columns.values())
        if has_labels or {CellType.BOOLEAN, CellType.TEXT}.intersection(kinds.values()):
            checked = [checked_values(n, pa.array(c), kinds[n], 0) for n, c in columns.items()]
            yield pa.table(checked, names=list(kinds))
            return
        values = np.array([*columns.values()], np.float64).T
        refuse_non_finite(values, list(kinds), 0)
        yield np.ascontiguousarray(values)

    def take(self, rows: Integers) -> pa.Table:
        return pa.table({name: self._column(name)[rows] for name in self.names})

    def parts(self) -> list[Self]:
        return [self]

    def cut(self, rows: Integers, added: pa.Table) -> bytes:
        """A file of these draws, in this order, with `added` in place of any earlier such."""
        columns = {re.sub(r"_\d+$", "", n): added[n].to_numpy() for n in added.column_names}
        chosen = self._rows.take_described(rows, columns)
        is_tree = hasattr(chosen, "children")
        chosen = chosen.map_over_datasets(_unencoded) if is_tree else _unencoded(chosen)
        with TemporaryDirectory() as folder:
            try:
                chosen.to_netcdf(path := Path(folder, "draws.nc"), engine="h5netcdf")
            except TypeError as error:  # Zarr's attributes may be any JSON
                raise ValueError(f"NetCDF cannot hold {self.label}: {error}") from error
            return path.read_bytes()

    def _column(self, name: str) -> Points:
        if name in self._coordinates:
            return self._rows.coordinate(name)
        return _plain(self._rows.column(name))


def _unencoded(group: Any) -> Any:
    """Without the input's chunk sizes, which may no longer fit."""
    return group.drop_encoding()


def _plain(column: Column) -> Points:
    return (
        column.values if isinstance(column, Numbers) else plain_array(column.labels)[column.codes]
    )
