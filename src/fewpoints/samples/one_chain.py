"""Draws cut from several chains, laid out as the single chain that ArviZ and PyMC expect."""

import sys
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from fewpoints.arrays import Integers
from fewpoints.names import added_earlier, unused_name

RUN = ("chain", "draw")
ORIGINS = ("source_chain", "source_draw")
_CUT = "__cut__"  # a name that no dimension of a user's has


def origins(data: Any, dims: Collection[str]) -> dict[str, Any] | None:
    """Each draw's chain and number in the sampler's run, or None if these are no run's draws.

    Streams of formats 1 and 2 hold theirs along one dimension. A stacked one is the user's own.
    """
    is_loose = all(name in data.coords and name not in data.indexes for name in RUN)
    if tuple(dims) != RUN and not (is_loose and all(data[n].dims == tuple(dims) for n in RUN)):
        return None
    return {
        origin: data[origin if origin in data.coords else name].variable.to_base_variable()
        for name, origin in zip(RUN, ORIGINS, strict=True)
    }


def added_coordinates(data: Any) -> list[str]:
    """What an earlier thinning said of these draws, apart from their origins. Weights are last."""
    marked = {name for name, c in data.coords.items() if c.attrs.get("added_by") == "fewpoints"}
    unmarked = added_earlier([*map(str, data.coords)])  # in the files of versions before 0.4
    return sorted((marked or unmarked).difference(ORIGINS))


def names_in(data: Any) -> list[str]:
    variables = data.data_vars if hasattr(data, "data_vars") else [data.name]
    return [*map(str, (*data.dims, *data.coords, *variables))]


def cut(data: Any, places: Mapping[str, Integers], sources: Mapping[str, Any]) -> Any:
    """The draws at these places along each dimension, as chain 0, with their `sources`."""
    variable = sys.modules["xarray"].Variable
    labelled = data.drop_vars([*RUN, *places], errors="ignore").assign_coords(sources)
    picks = {dim: variable(_CUT, along) for dim, along in places.items()}
    picked = labelled.isel(picks).rename({_CUT: "draw"})
    if not hasattr(picked, "data_vars"):
        return renumbered(_in_a_chain(picked))
    drawn = {k: _in_a_chain(a).variable for k, a in picked.data_vars.items() if "draw" in a.dims}
    return renumbered(picked.assign(drawn))


def renumbered(data: Any) -> Any:
    """PyMC and xarray match draws by their numbers, so a repeated draw needs one of its own."""
    return data.assign_coords(chain=[0], draw=np.arange(data.sizes["draw"]))


def described(data: Any, dim: str, columns: Mapping[str, Any], taken: Collection[str]) -> Any:
    """With a coordinate for each column. One whose name is `taken` by a variable is numbered."""
    mark = {"added_by": "fewpoints"}  # since a coordinate named weight may be the user's own
    return data.assign_coords(
        {unused_name(name, taken): (dim, values, mark) for name, values in columns.items()}
    )


def _in_a_chain(array: Any) -> Any:
    return array.expand_dims("chain").transpose(*RUN, ...).copy()
