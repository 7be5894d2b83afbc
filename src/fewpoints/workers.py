"""Threads and progress bars that last for one call, so that nothing global is left behind."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from contextvars import ContextVar
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self, TypeVar

from fewpoints.machine import usable_cores
from fewpoints.pools import ARROW, BLAS

if TYPE_CHECKING:
    from rich.progress import Progress

Task = TypeVar("Task")
Result = TypeVar("Result")

_SECONDS_BEFORE_A_BAR = 0.5
_entered: ContextVar[Workers] = ContextVar("workers")


class Workers:
    """Runs short tasks, which release the GIL, on a pool of threads.

    The caller's thread takes tasks too, which saves waking it, and answers Ctrl-C between them.
    How work is cut into tasks never depends on the number of threads, so neither do results.
    Within a `with` block, BLAS and Arrow have no more threads than these workers.
    """

    def __init__(
        self, n_jobs: int | None = None, progress: bool | None = False, device: Any = None
    ) -> None:
        self.device = device  # a CUDA device for the kernel's values, or None for the CPU
        self.count = _thread_count(n_jobs)
        self._pool = ThreadPoolExecutor(max(self.count - 1, 1), "fewpoints")
        in_terminal = sys.stderr is not None and sys.stderr.isatty()
        self._shows_progress = in_terminal if progress is None else progress
        self._started = time.monotonic()
        self._bars: Progress | None = None

    @staticmethod
    def of_this_call() -> Workers:
        """Those whose `with` block this thread is in, or else the thread alone."""
        return _entered.get(None) or Workers(1)

    def __enter__(self) -> Self:
        self._limits = ExitStack()
        self._limits.callback(_entered.reset, _entered.set(self))
        for pools in BLAS, ARROW:
            self._limits.enter_context(pools.held_to(self.count))
        return self

    def __exit__(self, *_: object) -> None:
        with self._limits:
            self._pool.shutdown(cancel_futures=True)
            if self._bars is not None:
                self._bars.stop()

    def alone(self) -> Workers:
        """Workers for use inside a task: one thread, and the same device."""
        return Workers(1, device=self.device)

    def map(
        self, function: Callable[[Task], Result], tasks: Sequence[Task], label: str | None = None
    ) -> list[Result]:
        """The result of each task, in order. A label gives long work a progress bar."""
        if len(tasks) == 1:
            with BLAS.held_to(self.count):
                return [function(tasks[0])]
        offered, places = tasks[1:] if self.count > 1 else (), range(len(tasks))
        with BLAS.held_to(1):  # its threads would fight with the tasks
            futures = {i: self._pool.submit(function, task) for i, task in enumerate(offered, 1)}
            own = {
                i: function(tasks[i])
                for i in (places if label is None else self.track(places, len(tasks), label))
                if i not in futures or futures[i].cancel()
            }
            return [own[i] if i in own else futures[i].result() for i in places]

    def track(self, steps: Iterable[Task], total: int, label: str) -> Iterator[Task]:
        """Yield the steps, advancing a bar once the call has lasted long enough to need one."""
        bar = None
        for done, step in enumerate(steps, start=1):
            yield step
            if self._shows_progress and time.monotonic() - self._started > _SECONDS_BEFORE_A_BAR:
                self._bars = self._bars or _start_bars()
                bar = self._bars.add_task(label, total=total) if bar is None else bar
                self._bars.update(bar, completed=done)
        if self._bars is not None and bar is not None:
            self._bars.remove_task(bar)


def _thread_count(n_jobs: int | None) -> int:
    if n_jobs is None:
        return usable_cores()
    if not isinstance(n_jobs, Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs is {n_jobs!r}; give a number of threads, or -1 for all cores.")
    return int(n_jobs) if n_jobs > 0 else max(1, usable_cores() + 1 + int(n_jobs))


def _start_bars() -> Progress:
    from rich.console import Console
    from rich.progress import Progress

    bars = Progress(
        console=Console(stderr=True), transient=True, redirect_stdout=False, redirect_stderr=False
    )
    bars.start()
    return bars
