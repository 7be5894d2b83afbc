"""What the library asks of any kind of data, and the simplest kind: arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, take_rows
from fewpoints.devices import is_tensor, namespace, on_host
from fewpoints.samples.checks import as_points
from fewpoints.samples.columns import Column, Numbers
from fewpoints.samples.conventions import Roles, roles_in
from fewpoints.samples.tensors import tensor_points, tensor_rows
from fewpoints.samples.walkers import lies_draw_first


class Rows:
    """A user's object, read by column and cut by row. Chains are laid end to end."""

    native: Any
    label: str  # what errors call it
    names: list[str]
    has_names = True  # or else they are positions
    has_chains = False
    is_table = False  # only a table may have blanks, and columns that number its rows
    weights: Floats | None = None  # that a sampler's object holds apart from the columns
    members: dict[str, Integers] | None = None  # each chain's rows, if no axis or column shows them
    n_divergent = 0
    burnt = 0.0  # the largest share of a chain that was left out as burn-in

    def __len__(self) -> int:
        raise NotImplementedError

    def column(self, name: str) -> Column:
        raise NotImplementedError

    def is_blank(self, name: str) -> bool:
        """Whether this is a table's column with no value at all, and so nothing to balance."""
        return self.is_table and self.column(name).is_blank

    @cached_property
    def roles(self) -> Roles:
        is_table = self.is_table or isinstance(self, NamedRows)
        return roles_in(self.names if self.has_names else (), are_variables=not is_table)

    @cached_property
    def is_nested(self) -> bool:
        return self.roles.convention.is_nested

    def chain_labels(self) -> Sequence[str]:
        """Those of the equally long chains that lie along the first axis, if there are any."""
        return ()

    def count_divergent(self) -> int:
        """The divergences that are recorded apart from the columns."""
        return self.n_divergent

    def matrix(self, names: Sequence[str]) -> Points | None:
        """These columns as finite numbers, if they lie side by side already."""
        return None

    def take(self, indices: Integers) -> Any:
        """These rows, in the object's own type."""
        raise NotImplementedError

    def chosen(self, indices: Integers, weights: Floats) -> Any:
        """The same, for a type that can hold the rows' new weights."""
        return self.take(indices)

    def take_columns(self, indices: Integers, names: Sequence[str]) -> Any:
        """Some columns of these rows, flat if there is one."""
        columns = [self.column(name) for name in names]
        cells = [column.cells(indices) for column in columns]
        return np.column_stack(cells) if len(cells) > 1 else cells[0]

    def joined(self, others: Sequence["Rows"]) -> Any:
        """These rows and then those of the others, in the object's own type."""
        raise NotImplementedError

    # The rest matters only where burn-in was left out.

    @property
    def whole(self) -> "Rows":
        """The object as the user gave it."""
        return self

    def row_numbers(self, places: Integers) -> Integers:
        """Where these rows lie in the whole."""
        return places

    def places(self, row_numbers: Integers) -> Integers:
        """Where these rows of the whole lie here."""
        return row_numbers

    def cut(self, values: Any, name: str) -> Any:
        """The part for these rows, of an argument with a value for each row of the whole."""
        return values


class ArrayRows(Rows):
    has_names = False

    def __init__(self, array: Any, label: str) -> None:
        self.native, self.label = array, label
        self._is_list = isinstance(array, list | tuple)
        ndim = np.ndim(array[:1]) if self._is_list and self._points.size else np.ndim(array)
        self.has_chains, self._is_flat = ndim == 3, ndim == 1
        self.names = [str(place) for place in range(self._points.shape[1])]

    def __len__(self) -> int:
        return len(self._points)

    def column(self, name: str) -> Column:
        return Numbers(self._points[:, self._places[name]])

    def chain_labels(self) -> Sequence[str]:
        return [*map(str, range(len(self.native)))] if self.has_chains else ()

    @cached_property
    def members(self) -> dict[str, Integers] | None:  # type: ignore[override]
        """Walkers, if the array is draw x walker x parameter."""
        first = len(self.chain_labels()) or 1
        shape = first, len(self) // first, len(self.names)
        if not lies_draw_first(shape, partial(take_rows, self._points)):
            return None
        return {str(walker): np.arange(walker, len(self), shape[1]) for walker in range(shape[1])}

    def matrix(self, names: Sequence[str]) -> Points:
        if list(names) == self.names:
            return self._points
        return self._points[:, [self._places[name] for name in names]]

    def take(self, indices: Integers) -> Any:
        return self._in_kind(take_rows(self._rows, indices))

    def joined(self, others: Sequence[Any]) -> Any:
        parts = [part._rows for part in (self, *others)]
        return self._in_kind(namespace(parts[0]).concatenate(parts))

    def _in_kind(self, rows: Any) -> Any:
        return rows.tolist() if self._is_list else rows

    @cached_property
    def _points(self) -> Points:
        is_on_gpu = is_tensor(self.native) and self.native.is_cuda
        return tensor_points(self.native) if is_on_gpu else as_points(self.native, self.label)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    @property
    def _rows(self) -> Any:
        if is_tensor(self.native):
            return tensor_rows(self.native)
        return self._points[:, 0] if self._is_flat else self._points


@dataclass(frozen=True, eq=False)
class Named:
    """An array of finite numbers with a name for each column. It is thinned without a copy."""

    values: Any
    names: Sequence[str]


class NamedRows(ArrayRows):
    has_names = True

    def __init__(self, named: Named, label: str) -> None:
        super().__init__(on_host(named.values), label)
        if not len(self.names) == len(named.names) == len(set(named.names)):
            raise ValueError(f"{label} has {len(self.names)} columns; give each its own name.")
        self.names = list(named.names)

    def _in_kind(self, rows: Any) -> Named:
        return Named(super()._in_kind(rows), self.names)
