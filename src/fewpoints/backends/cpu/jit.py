"""Loops that are compiled on their first call, and later loaded from disk without Numba.

Importing Numba and filling its tables takes longer than thinning a usual sample, so only
`compiler.py` does, and only when a loop is not on disk. A loop takes arrays and numbers, returns
a number or nothing, and allocates nothing. It runs serially and without the GIL, which is safe
under threads and forks alike.
"""

import ctypes
import logging
import marshal
import threading
from collections.abc import Callable
from types import FunctionType, ModuleType
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from fewpoints.arrays import Integers, Points
from fewpoints.backends.cpu.cache import kept
from fewpoints.backends.cpu.native import Loaded

Function = TypeVar("Function", bound=Callable[..., Any])

_loading = threading.Lock()
_log = logging.getLogger("fewpoints.compiling")


def compiled(function: Function) -> Function:
    """Compile on the first call, with strict arithmetic, and keep the result on disk."""
    return cast(Function, Loop(function))


def compiled_with_free_sums(function: Function) -> Function:
    """Let dot products vectorise."""
    return cast(Function, Loop(function, frozenset({"contract", "reassoc", "nsz"})))


def helper(function: Function) -> Function:
    """Only for other compiled functions to call. Unlike a loop, it may be inlined in them."""
    return cast(Function, Loop(function, is_helper=True))


def call_tile(
    tile: int, features: Points, rows: Integers, panel: Points, n_columns: int, out: Points
) -> None:
    """Call the tile function at an address: the rows against the panel's first columns."""
    raise TypeError("Only a compiled loop can call a tile function.")


def least(x: float, y: float) -> float:
    """The smaller of two numbers that are not NaN. Unlike `min`, it vectorises in a loop."""
    return min(x, y)


class ArrayKind(NamedTuple):
    dtype: np.dtype[Any]
    ndim: int
    contiguous: bool
    writable: bool
    aligned: bool


Signature = tuple[ArrayKind | np.dtype[Any], ...]


class Loop:
    def __init__(
        self, function: Any, fastmath: frozenset[str] = frozenset(), is_helper: bool = False
    ) -> None:
        self.function: FunctionType = function
        self.fastmath = fastmath
        self.is_helper = is_helper
        self._by_signature: dict[Signature, _Entry] = {}
        self._by_looks: dict[object, _Entry] = {}

    def __call__(self, *arguments: Any) -> Any:
        # Quicker to work out than the signature, which it settles.
        looks = tuple(
            [
                (x.dtype, x.ndim, x.flags.num) if isinstance(x, np.ndarray) else type(x)
                for x in arguments
            ]
        )
        entry = self._by_looks.get(looks)
        if entry is None:
            entry = self._by_looks[looks] = self._entry(tuple(map(_kind, arguments)))
        result = entry.result_type()
        if entry.call(result, *arguments):
            raise RuntimeError(f"The compiled loop {self.function.__name__} raised an exception.")
        return result.value if entry.has_result else None

    def used(self) -> dict[str, Any]:
        """The global names that it reads, with their values."""
        names = self.function.__globals__
        return {name: names[name] for name in self.function.__code__.co_names if name in names}

    def source(self) -> object:
        """Its code, with that of the loops it calls and the values of the constants it reads."""
        code = self.function.__code__
        used = [_source(value) for value in self.used().values()]
        return (
            code.co_code,
            code.co_consts,
            code.co_names,
            sorted(self.fastmath),
            self.is_helper,
            used,
        )

    def _entry(self, signature: Signature) -> "_Entry":
        def build() -> bytes:
            _log.info("Compiling for this machine, which takes a few seconds the first time.")
            from fewpoints.backends.cpu.compiler import compile_loop

            return marshal.dumps(compile_loop(self, signature))

        with _loading:
            if signature not in self._by_signature:
                name = f"{self.function.__module__.rpartition('.')[2]}.{self.function.__name__}"
                stored = kept(name, signature, self.source(), build)
                self._by_signature[signature] = _Entry(signature, *marshal.loads(stored))
            return self._by_signature[signature]


class _Entry:
    """``int entry(result *, ...)``, which is zero unless the loop raised.

    Arrays go as Python objects, since asking each for its address would cost more than many loops.
    """

    def __init__(self, signature: Signature, result: str | None, objects: list[bytes]) -> None:
        as_c: Any = np.ctypeslib.as_ctypes_type
        self._code = Loaded(*objects)
        self.has_result = result is not None
        self.result_type = as_c(result) if self.has_result else ctypes.c_byte
        passed = [ctypes.py_object if isinstance(x, ArrayKind) else as_c(x) for x in signature]
        prototype = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.POINTER(self.result_type), *passed)
        self.call = prototype(self._code.address)


def _kind(value: Any) -> ArrayKind | np.dtype[Any]:
    if isinstance(value, np.ndarray):
        flags = value.flags
        return ArrayKind(
            value.dtype, value.ndim, flags.c_contiguous, flags.writeable, flags.aligned
        )
    if not isinstance(value, int | float | np.number | np.bool):
        raise TypeError(f"A compiled loop takes arrays and numbers, not {type(value).__name__}.")
    return np.dtype(type(value))


def _source(value: Any) -> object:
    if isinstance(value, Loop):
        return value.source()
    if isinstance(value, np.ndarray):
        return value.dtype, value.tolist()
    return value.__name__ if isinstance(value, ModuleType | FunctionType) else value
