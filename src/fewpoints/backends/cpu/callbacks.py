"""Lets a Python function stand where the compiled loops expect a tile function."""

import ctypes
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from fewpoints.arrays import Floats, Points
from fewpoints.backends.cpu.tiles import GROUP

_NUMBERS, _INDEX = ctypes.POINTER(ctypes.c_double), ctypes.c_int64
_SIGNATURE = ctypes.CFUNCTYPE(
    None, _NUMBERS, ctypes.POINTER(_INDEX), _INDEX, _NUMBERS, _INDEX, _NUMBERS, _INDEX
)


class PythonTile:
    """The tile function of a kernel that has no formula. Its features are the rows themselves."""

    def __init__(self, gram: Callable[[Floats, Floats], Floats], points: Points) -> None:
        self._gram = gram
        self._points = points

    def run(self, loop: Callable[..., Any], *arguments: object) -> Any:
        """Run a compiled loop, then raise what the function raised, since C cannot carry it."""
        failures: list[BaseException] = []

        def fill(*tile_arguments: Any) -> None:
            try:
                if not failures:
                    self._fill(*tile_arguments)
            except BaseException as failure:
                failures.append(failure)

        callback = _SIGNATURE(fill)
        # Not on the main thread, where a Ctrl-C that lands in the callback would be swallowed.
        with ThreadPoolExecutor(1) as thread:
            try:
                address = ctypes.cast(callback, ctypes.c_void_p).value
                result = thread.submit(loop, address, *arguments).result()
            except KeyboardInterrupt as interrupt:
                failures.append(interrupt)
        if failures:
            raise failures[0]
        return result

    def _fill(
        self, _: Any, rows: Any, n_rows: int, panel: Any, n_columns: int, out: Any, stride: int
    ) -> None:
        view, width = np.ctypeslib.as_array, self._points.shape[1]
        groups = view(panel, (-(-n_columns // GROUP), width, GROUP))
        columns = groups.transpose(0, 2, 1).copy().reshape(-1, width)[:n_columns]
        values = self._gram(self._points[view(rows, (n_rows,))], columns)
        view(out, (n_rows, stride))[:, :n_columns] = values
