"""Other libraries' threads, held down while a call runs and then given back."""

import sys
import threading
from collections.abc import Callable
from contextlib import ContextDecorator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, TypeAlias

from threadpoolctl import ThreadpoolController


class _Pool(NamedTuple):
    size: Callable[[], int]
    resize: Callable[[int], object]


_ByName: TypeAlias = dict[str, _Pool]


class Pools:
    """Their sizes belong to the whole process, so the least that any running call asks for holds.

    None grows beyond the size that the program gave it, and the last call to end restores that.
    """

    def __init__(self, loaded: Callable[[], _ByName]) -> None:
        self._loaded, self._lock = loaded, threading.Lock()
        self._limits: list[int] = []
        self._usual: dict[str, int] = {}
        self._settled: tuple[int | None, int] = None, 0  # the limit, and the modules loaded then

    def held_to(self, count: int) -> "_Hold":
        """A context manager, or a decorator."""
        return _Hold(self, count)

    def hold(self, count: int) -> None:
        self._limits.append(count)
        try:
            self._settle()
        except BaseException:  # such as Ctrl-C
            self.release(count)
            raise

    def release(self, count: int) -> None:
        self._limits.remove(count)
        self._settle()

    def _settle(self) -> None:
        """Apply the limits, also to libraries that were imported since they were set."""
        with self._lock:
            limits = [*self._limits]
            state = min(limits) if limits else None, len(sys.modules)
            if state == self._settled:  # as for nearly every task, and asking is slow
                return
            self._settled = None, 0
            for name, pool in self._loaded().items():
                size = pool.size()
                allowed = min([self._usual.setdefault(name, size), *limits])
                if allowed != size:
                    pool.resize(allowed)
            if not limits:
                self._usual.clear()
            self._settled = state


@dataclass
class _Hold(ContextDecorator):
    pools: Pools
    count: int

    def __enter__(self) -> None:
        self.pools.hold(self.count)

    def __exit__(self, *_: object) -> None:
        self.pools.release(self.count)


@lru_cache(maxsize=1)  # Looking takes milliseconds, and only an import can change the answer.
def _blas_among(n_modules: int) -> _ByName:
    """NumPy and SciPy each bring their own."""
    libraries = ThreadpoolController().select(user_api="blas").lib_controllers
    return {blas.filepath: _Pool(blas.get_num_threads, blas.set_num_threads) for blas in libraries}


def _arrow() -> _ByName:
    arrow = sys.modules.get("pyarrow.lib")
    if arrow is None or not hasattr(arrow, "set_cpu_count"):  # Another thread may be importing it.
        return {}
    return {"arrow": _Pool(arrow.cpu_count, arrow.set_cpu_count)}


BLAS, ARROW = Pools(lambda: _blas_among(len(sys.modules))), Pools(_arrow)

# A decorator for work that must not depend on `n_jobs`. How BLAS rounds depends on its threads.
repeatable = BLAS.held_to(1)
