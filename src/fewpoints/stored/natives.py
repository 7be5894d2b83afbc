"""Other libraries' objects as lists of arrays, Arrow tables and plain values, and back."""

import datetime
import sys
from typing import Any

import numpy as np

from fewpoints.devices import is_tensor, on_host


def take_apart(value: Any) -> tuple[str, list[Any]]:
    """A kind that `assemble` knows, and its parts."""
    if isinstance(value, np.generic):
        return "scalar", [np.asarray(value)]
    if isinstance(value, np.ndarray):
        return "objects", [value.ravel().tolist(), value.shape]
    if isinstance(value, np.random.Generator):
        return "generator", [value.bit_generator.state]
    if isinstance(value, np.random.RandomState):
        return "random state", [value.get_state()]
    if isinstance(value, datetime.datetime | datetime.date):
        return "moment" if isinstance(value, datetime.datetime) else "date", [value.isoformat()]
    if isinstance(value, range | set) or _is(value, "pandas", "Index"):
        return "plain", [list(value)]
    if _is(value, "torch", "device"):
        return "plain", [str(value)]
    if is_tensor(value):
        return "tensor", [on_host(value), str(value.dtype).removeprefix("torch.")]
    if _is(value, "pandas", "DataFrame", "Series"):
        return "pandas", _pandas_parts(value)
    if _is(value, "polars", "DataFrame", "Series"):
        return "polars", [_as_frame(value).to_arrow(), not hasattr(value, "columns")]
    if _is(value, "pyarrow", "Array", "ChunkedArray"):
        return "arrow column", [sys.modules["pyarrow"].table({"values": value})]
    if _is(value, "xarray", "Dataset", "DataArray"):
        return type(value).__name__, [value.to_dict(data="array")]
    if _is(value, "xarray", "DataTree"):
        return "DataTree", [value.to_dict()]
    if callable(getattr(type(value), "groups", None)):  # ArviZ's older InferenceData
        return "DataTree", [{group: getattr(value, group) for group in value.groups()}]
    raise TypeError(
        f"Cannot save {value!r:.60}, since a saved file holds only data and built-in kernels; "
        "use pickle for this object."
    )


def assemble(kind: str, parts: list[Any]) -> Any:
    match kind, parts:
        case "plain", [value]:
            return value
        case "scalar", [array]:
            return array[()]
        case "objects", [items, shape]:
            return np.fromiter(items, object, len(items)).reshape(shape)
        case "generator", [state]:
            bits = _BIT_GENERATORS[state["bit_generator"]]()
            bits.state = state
            return np.random.Generator(bits)
        case "random state", [state]:
            (generator := np.random.RandomState()).set_state(state)
            return generator
        case "moment", [text]:
            return datetime.datetime.fromisoformat(text)
        case "date", [text]:
            return datetime.date.fromisoformat(text)
        case "tensor", [array, dtype]:
            import torch

            return torch.from_numpy(array).to(getattr(torch, dtype))
        case "pandas", _:
            return _pandas_from(*parts)
        case "polars", [table, is_series]:
            import polars

            frame = polars.DataFrame(table)
            return frame.to_series() if is_series else frame
        case "arrow column", [table]:
            return table.column(0)
        case "Dataset" | "DataArray" | "DataTree", [contents]:
            import xarray

            return getattr(xarray, kind).from_dict(contents)
    raise ValueError(f"unknown kind of data {kind!r}")


_BIT_GENERATORS = {
    name: getattr(np.random, name) for name in ("PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64")
}


def _is(value: object, library: str, *names: str) -> bool:
    module = sys.modules.get(library)
    return module is not None and isinstance(value, tuple(getattr(module, n) for n in names))


def _as_frame(data: Any) -> Any:
    return data if hasattr(data, "columns") else data.to_frame()


def _pandas_parts(data: Any) -> list[Any]:
    """Arrow takes only text for names, and would give columns of objects a type."""
    import pyarrow as pa

    frame, is_series = _as_frame(data), not hasattr(data, "columns")
    labels = [data.name] if is_series else list(frame.columns)
    numbered = frame.set_axis([f"_{place}" for place in range(len(labels))], axis=1)
    for name, dtype in numbered.dtypes.items():
        if str(dtype).startswith("Sparse"):  # which Arrow has no form for
            numbered[name] = numbered[name].sparse.to_dense()
    try:
        table = pa.Table.from_pandas(numbered)
    except pa.ArrowException as error:
        raise TypeError(
            f"Cannot save these rows: {error}. Use pickle, or one type a column."
        ) from None
    objects = [name for name, dtype in numbered.dtypes.items() if dtype == np.dtype(object)]
    return [table, labels, list(frame.columns.names), objects, is_series]


def _pandas_from(
    table: Any, labels: list[Any], levels: list[Any], objects: list[str], is_series: bool
) -> Any:
    import pandas

    frame = table.to_pandas()
    for name in objects:
        frame[name] = pandas.Series(table[name].to_pylist(), frame.index, object)
    if is_series:
        return frame.iloc[:, 0].rename(labels[0])
    return frame.set_axis(pandas.Index(labels).set_names(levels), axis=1)
