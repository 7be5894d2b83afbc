"""The one place that sets Numba's options, and the two instructions that Numba lacks."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.extending import intrinsic

from fewpoints.backends.cpu.cache import LoopCache

Function = TypeVar("Function", bound=Callable[..., Any])

# Serial loops without the GIL, run from a thread pool, are safe under threads and forks alike.
_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    # Strict arithmetic. Which copy of a shared loop runs depends on what was compiled or loaded
    # first, so any freedom in rounding would let one seed give different rows.
    "fastmath": False,
    "no_cfunc_wrapper": True,
    "_nrt": False,  # the loops allocate nothing, so slices need no reference counting
}


def compiled(function: Function, **changes: object) -> Function:
    """Compile on the first call, and keep the result on disk wherever that is allowed."""
    loop = numba.njit(**_OPTIONS | changes)(function)
    with suppress(RuntimeError):  # no folder is writable
        loop._cache = LoopCache(function)
    return cast(Function, loop)


def compiled_with_free_sums(function: Function) -> Function:
    """Let dot products vectorise. Only for a function that no other compiled function calls."""
    return compiled(function, fastmath={"contract", "reassoc", "nsz"})


def helper(function: Function) -> Function:
    """Compile a function that only other compiled functions call."""
    return cast(Function, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def _call_tile(
    _: Any, tile: Any, features: Any, rows: Any, panel: Any, n_columns: Any, out: Any
) -> Any:
    """Call the tile function at an address: the rows against the panel's first columns."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        features, rows, panel, out = (
            context.make_array(signature.args[i])(context, builder, values[i]) for i in (1, 2, 3, 5)
        )
        stride = builder.extract_value(out.shape, 1)
        passed = [features.data, rows.data, rows.nitems, panel.data, values[4], out.data, stride]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in passed])
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), passed)

    assert all(array.layout == "C" for array in (features, rows, panel, out))
    return numba.void(numba.int64, features, rows, panel, numba.int64, out), emit


def _least(_: Any, x: Any, y: Any) -> Any:
    """The smaller of two numbers that are not NaN. Unlike `min`, it vectorises in a loop."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * 2)
        function = builder.module.declare_intrinsic("llvm.minnum", [ir.DoubleType()], kind)
        return builder.call(function, values, fastmath=("nnan", "nsz"))

    return numba.float64(numba.float64, numba.float64), emit


call_tile: Callable[..., None] = intrinsic(_call_tile)
least: Callable[[float, float], float] = intrinsic(_least)
