"""Samplers' output: named variables of any shape, as a dict or as xarray and ArviZ objects."""

import math
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import Any

import numpy as np

from fewpoints.arrays import Floats, Integers, Points
from fewpoints.devices import is_tensor, namespace, on_host
from fewpoints.samples import one_chain
from fewpoints.samples.checks import check_distinct
from fewpoints.samples.columns import Column, array_column
from fewpoints.samples.conversion import plain_array, shape_of
from fewpoints.samples.rows import Rows

Shapes = Mapping[Any, tuple[int, ...]]

_SAMPLE_DIMENSIONS = (one_chain.RUN, ("sample",), ("draw",))
_MOST_CHAINS = 16  # a longer first axis is as likely to count a few draws of something wide
_STEPS_READ = 2000
_IN_STEP, _SURE = 0.1, 7.0  # the mean agreement of two rows' signs, and that in standard errors
UNEQUAL_WEIGHTS = (
    "The chosen draws have unequal weights, which ArviZ, PyMC and Stan ignore, so their summaries "
    "of them will be wrong. Apply the weights yourself, or thin with equal ones."
)


class VariableRows(Rows):
    """Each element of each variable is a column, such as ``theta[2,0]``."""

    _shape: tuple[int, ...]  # chains and draws, or draws alone
    shapes: Shapes  # of one draw of each variable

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
        self.shapes = {variable: tuple(map(len, labels)) for variable, labels in axes.items()}
        self.names = []
        for variable, labels in axes.items():
            for place, index in enumerate(product(*labels)):
                suffix = f"[{','.join(map(str, index))}]" if index else ""
                self.names.append(f"{variable}{suffix}")
                self._elements[self.names[-1]] = variable, place
        check_distinct(self.names, self.label)

    def _values(self, variable: Any) -> Points:
        raise NotImplementedError


class DictRows(VariableRows):
    """Arrays whose first `lead` axes count draws: chain x draw, or draws alone."""

    def __init__(self, arrays: Mapping[Any, Any], label: str, lead: int | None = None) -> None:
        super().__init__(arrays, label)
        self._arrays = {key: a if is_tensor(a) else plain_array(a) for key, a in arrays.items()}
        shapes = {key: tuple(array.shape) for key, array in self._arrays.items()}
        first = next(iter(shapes.values()), ())
        if not first or any(shape[:1] != first[:1] for shape in shapes.values()):
            raise ValueError(
                f"{label} has arrays of shapes {shapes}; each must start with chain x draw, or "
                "with the same number of draws."
            )
        lead = lead or _leading_axes(self._arrays, label)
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
    """An xarray `Dataset` or `DataArray`. Draws cut from chains form one chain."""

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
        if added := one_chain.added_coordinates(data):
            weights = self.coordinate(added[-1])
            self.weights = None if are_equal(weights) else weights

    def chain_labels(self) -> Sequence[str]:
        return [*map(str, _labels(self._data["chain"]))] if self.has_chains else ()

    def coordinates(self) -> list[str]:
        """Those that number the draws, and then those that an earlier thinning added."""
        along = [n for n, c in self._data.coords.items() if set(c.dims) <= set(self._dims)]
        numbering = (*one_chain.RUN, *one_chain.ORIGINS)
        found = [name for name in numbering if name in along or name in self._dims]
        return found + one_chain.added_coordinates(self._data)

    def coordinate(self, name: str) -> Points:
        """Its value at each draw."""
        sizes = dict(zip(self._dims, self._shape, strict=True))
        return self._data[name].variable.set_dims(sizes).to_numpy().ravel()

    def take(self, indices: Integers) -> Any:
        return self._with(self._cut_groups(indices))

    def chosen(self, indices: Integers, weights: Floats) -> Any:
        if self._origins is None:
            return self.take(indices)
        if not are_equal(weights):
            warnings.warn(UNEQUAL_WEIGHTS, stacklevel=2)
        return self.take_described(indices, {"weight": weights})

    def take_described(self, indices: Integers, columns: Mapping[str, Any]) -> Any:
        """These draws, with a further coordinate for each of `columns`."""
        groups, dim = self._cut_groups(indices), self._cut_dimension
        left_whole = [data for name, data in self._all_groups.items() if name not in groups]
        taken = {n for data in (*groups.values(), *left_whole) for n in one_chain.names_in(data)}
        return self._with(
            {name: one_chain.described(data, dim, columns, taken) for name, data in groups.items()}
        )

    def joined(self, others: Sequence[Any]) -> Any:
        parts = [part._cut_groups(np.arange(len(part))) for part in (self, *others)]
        return self._with({g: self._concatenated([part[g] for part in parts]) for g in parts[0]})

    @property
    def _origins(self) -> dict[str, Any] | None:
        return one_chain.origins(self._data, self._dims)

    @property
    def _cut_dimension(self) -> str:
        return self._dims[0] if self._origins is None else "draw"

    @property
    def _all_groups(self) -> Mapping[str, Any]:
        return {"": self._data}

    def _cut_groups(self, indices: Integers) -> dict[str, Any]:
        return {"": self._cut(self._data, indices)}

    def _with(self, changed: dict[str, Any]) -> Any:
        return changed[""]

    def _cut(self, data: Any, indices: Integers) -> Any:
        places = dict(zip(self._dims, np.unravel_index(indices, self._shape), strict=True))
        data = data.drop_vars(one_chain.added_coordinates(data))  # they held for all the draws
        origins = self._origins
        return data.isel(places) if origins is None else one_chain.cut(data, places, origins)

    def _concatenated(self, parts: list[Any]) -> Any:
        options = {"data_vars": "minimal"} if hasattr(parts[0], "data_vars") else {}
        whole = sys.modules["xarray"].concat(
            parts, self._cut_dimension, coords="minimal", compat="override", join="exact", **options
        )
        return whole if self._origins is None else one_chain.renumbered(whole)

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
        if "" in self._groups and not self._groups[""].data_vars:
            # Each group has its own copy of the root's coordinates, and only some are cut.
            self._groups[""] = self._groups[""].drop_dims(self._dims, errors="ignore")
        self._alike = [name for name in self._groups if self._has_same_draws(name, group)]

    def count_divergent(self) -> int:
        statistics = self._groups["sample_stats"] if "sample_stats" in self._alike else {}
        return int(statistics["diverging"].sum()) if "diverging" in statistics else 0

    @property
    def _all_groups(self) -> Mapping[str, Any]:
        return self._groups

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


def are_equal(weights: Floats) -> bool:
    return np.allclose(weights, weights[0], atol=0)


def as_taken(data: Any) -> Any:
    """What `Rows.take` returned, ready to be read again: a dict of those is always flat."""
    return DictRows(data, "sample", lead=1) if isinstance(data, dict) else data


def read_like(data: Any, other: Any, label: str) -> Any:
    """A dict as the rows whose variables have the shapes of the other's, if there are such."""
    if not (isinstance(data, dict) and isinstance(other, VariableRows)):
        return data
    own = other.shapes
    shapes = {key: shape_of(data[key]) for key in data.keys() & own.keys()}
    for lead in 1, 2:
        fits = all(len(s) >= lead and s[lead:] == own[key] for key, s in shapes.items())
        if shapes and fits and len({shape_of(array)[:lead] for array in data.values()}) == 1:
            return DictRows(data, label, lead)
    return data


def _leading_axes(arrays: Mapping[Any, Any], label: str) -> int:
    """Two shared lengths are chain x draw if the first is small, and draws if it is the larger."""
    shared, *others = {tuple(array.shape[:2]) for array in arrays.values()}
    if others or len(shared) < 2 or shared[0] > shared[1]:
        return 1
    if shared[0] <= _MOST_CHAINS and not _move_in_step(arrays.values()):
        return 2
    first, second = shared
    raise ValueError(
        f"The arrays in {label} start with {first:,} x {second:,}, which may be {first:,} draws "
        f"or {first:,} chains of {second:,} draws. For draws, give each array as array[None]. For "
        "chains, give an xarray or ArviZ result, or array.reshape(-1, *array.shape[2:])."
    )


def _move_in_step(arrays: Iterable[Any]) -> bool:
    """Chains jitter independently, where draws of a long vector share the pattern of its elements.

    Second differences leave out a drift that chains share in their burn-in.
    """
    products, n_pairs = 0.0, 0.0
    for array in arrays:
        if not math.prod(array.shape):
            continue
        rows = on_host(array[(slice(None), slice(_STEPS_READ), *[0] * (array.ndim - 2))])
        if rows.dtype.kind not in "iuf" or (rows == rows[0]).all():  # as a counter's are
            continue
        with np.errstate(all="ignore"):
            signs = np.nan_to_num(np.sign(np.diff(rows.astype(np.float64), 2)))
        counts = np.abs(signs).sum(axis=0)
        products += (np.square(signs.sum(axis=0)) - counts).sum() / 2
        n_pairs += (counts * (counts - 1)).sum() / 2
    return products > max(_IN_STEP * n_pairs, _SURE * math.sqrt(n_pairs))
