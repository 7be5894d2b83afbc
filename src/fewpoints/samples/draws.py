"""Samplers' output: named variables of any shape, as a dict or as xarray and ArviZ objects."""

import math
import sys
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from fewpoints.arrays import Integers, Points
from fewpoints.devices import is_tensor, namespace, on_host
from fewpoints.samples.columns import Column, array_column
from fewpoints.samples.rows import Rows

_SAMPLE_DIMENSIONS = (("chain", "draw"), ("sample",), ("draw",))


class VariableRows(Rows):
    """Each element of each variable is a column, such as ``theta[2,0]``."""

    _shape: tuple[int, ...]  # chains and draws, or draws alone

    def __init__(self, native: Any, label: str) -> None:
        self.native, self.label = native, label
        self._elements: dict[str, tuple[Any, int]] = {}
        self._flat: dict[Any, Points] = {}

    def __len__(self) -> int:
        return math.prod(self._shape)

    def column(self, name: str) -> Column:
        variable, place = self._elements[name]
        if variable not in self._flat:
            self._flat[variable] = self._values(variable).reshape(len(self), -1)
        return array_column(self._flat[variable][:, place], name)

    def chain_labels(self) -> Sequence[str]:
        return [*map(str, range(self._shape[0]))] if self.has_chains else ()

    def _describe(self, shape: tuple[int, ...], axes: Mapping[Any, Sequence[Any]]) -> None:
        """Name the columns, given the labels along each variable's own axes."""
        self._shape, self.has_chains = shape, len(shape) == 2
        for variable, labels in axes.items():
            for place, index in enumerate(product(*labels)):
                suffix = f"[{','.join(map(str, index))}]" if index else ""
                self._elements[f"{variable}{suffix}"] = variable, place
        self.names = list(self._elements)

    def _values(self, variable: Any) -> Points:
        raise NotImplementedError


class DictRows(VariableRows):
    """Arrays that share two leading axes are chain x draw, unless the first is the longer."""

    def __init__(self, arrays: Mapping[Any, Any], label: str) -> None:
        super().__init__(arrays, label)
        self._arrays = {key: a if is_tensor(a) else np.asarray(a) for key, a in arrays.items()}
        shapes = {key: tuple(array.shape) for key, array in self._arrays.items()}
        first = next(iter(shapes.values()), ())
        if not first or any(shape[:1] != first[:1] for shape in shapes.values()):
            raise ValueError(
                f"{label} has arrays of shapes {shapes}; each must start with chain x draw, or "
                "with the same number of draws."
            )
        are_chains = len(first) > 1 and first[0] <= first[1]
        lead = 2 if are_chains and all(s[:2] == first[:2] for s in shapes.values()) else 1
        self._describe(first[:lead], {k: [*map(range, s[lead:])] for k, s in shapes.items()})

    def take(self, indices: Integers) -> Any:
        places = np.unravel_index(indices, self._shape)
        return {key: array[places] for key, array in self._arrays.items()}

    def joined(self, others: Sequence[Any]) -> Any:
        parts = [part.take(np.arange(len(part))) for part in (self, *others)]
        return {k: namespace(a).concatenate([p[k] for p in parts]) for k, a in parts[0].items()}

    def _values(self, variable: Any) -> Points:
        return on_host(self._arrays[variable])


class DatasetRows(VariableRows):
    """An xarray `Dataset` or `DataArray`. Chosen draws lie along one `sample` dimension."""

    def __init__(self, data: Any, label: str) -> None:
        super().__init__(data, label)
        self._data = data
        self._dims: tuple[Any, ...] = next(
            (dims for dims in _SAMPLE_DIMENSIONS if set(dims) <= set(data.dims)),
            tuple(data.dims)[:1],
        )
        arrays = data.data_vars if hasattr(data, "data_vars") else {data.name or "x": data}
        self._arrays = {key: a for key, a in arrays.items() if set(self._dims) <= set(a.dims)}
        self._describe(
            tuple(data.sizes[dim] for dim in self._dims),
            {
                key: [_labels(array[dim]) for dim in array.dims if dim not in self._dims]
                for key, array in self._arrays.items()
            },
        )

    def chain_labels(self) -> Sequence[str]:
        return [*map(str, _labels(self._data["chain"]))] if self.has_chains else ()

    def take(self, indices: Integers) -> Any:
        return self._cut(self._data, indices)

    def joined(self, others: Sequence[Any]) -> Any:
        parts = [self, *others]
        return self._concatenated([part._cut(part._data, np.arange(len(part))) for part in parts])

    def _cut(self, data: Any, indices: Integers) -> Any:
        if len(self._dims) == 1:
            return data.isel({self._dims[0]: indices})
        labelled = data.assign_coords({dim: data[dim] for dim in self._dims})
        places = zip(self._dims, np.unravel_index(indices, self._shape), strict=True)
        variable = sys.modules["xarray"].Variable
        return labelled.isel({dim: variable("sample", along) for dim, along in places})

    def _concatenated(self, parts: list[Any]) -> Any:
        dim = "sample" if self.has_chains else self._dims[0]
        options = {"data_vars": "minimal"} if hasattr(parts[0], "data_vars") else {}
        concat = sys.modules["xarray"].concat
        return concat(parts, dim, coords="minimal", compat="override", join="exact", **options)

    def _values(self, variable: Any) -> Points:
        return self._arrays[variable].transpose(*self._dims, ...).to_numpy()


class TreeRows(DatasetRows):
    """A `DataTree` or `InferenceData`. Groups that hold the same draws are cut alike."""

    def __init__(self, tree: Any, label: str, group: str) -> None:
        if callable(tree.groups):
            self._groups = {name: getattr(tree, name) for name in tree.groups()}
        else:
            self._groups = {path.strip("/"): tree[path].to_dataset() for path in tree.groups}
        if group not in self._groups:
            found = ", ".join(filter(None, self._groups))
            raise ValueError(f"group is {group!r}; {label} has the groups {found}.")
        super().__init__(self._groups[group], label)
        self.native = tree
        self._alike = [name for name in self._groups if self._has_same_draws(name, group)]

    def count_divergent(self) -> int:
        statistics = self._groups["sample_stats"] if "sample_stats" in self._alike else {}
        return int(statistics["diverging"].sum()) if "diverging" in statistics else 0

    def take(self, indices: Integers) -> Any:
        return self._with(self._cut_groups(indices))

    def joined(self, others: Sequence[Any]) -> Any:
        parts = [part._cut_groups(np.arange(len(part))) for part in (self, *others)]
        return self._with({g: self._concatenated([p[g] for p in parts]) for g in self._alike})

    def _cut_groups(self, indices: Integers) -> dict[str, Any]:
        return {name: self._cut(self._groups[name], indices) for name in self._alike}

    def _has_same_draws(self, name: str, group: str) -> bool:
        """Prior and warm-up draws are other draws, even when they are numbered alike."""
        data = self._groups[name]
        return all((run in name) == (run in group) for run in ("prior", "warmup")) and all(
            dim in data.dims and np.array_equal(data[dim], self._data[dim]) for dim in self._dims
        )

    def _with(self, changed: dict[str, Any]) -> Any:
        groups, kind = self._groups | changed, type(self.native)
        if callable(self.native.groups):
            return kind(attrs=self.native.attrs, **groups)
        return kind.from_dict({f"/{name}": data for name, data in groups.items()})


def _labels(coordinate: Any) -> Sequence[Any]:
    labels = [str(label) for label in coordinate.to_numpy()]
    return labels if len(set(labels)) == len(labels) else range(len(labels))
