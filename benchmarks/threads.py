"""How much of each call cannot be shared among threads: ``python benchmarks/threads.py``.

Each call is told that it has 16 cores, and its tasks are then run one after another, with one
thread for BLAS and Arrow. All times are CPU times, so the table holds on a busy or small machine.

It does not see memory bandwidth, nor the cost of waking threads. What BLAS and Arrow would share
among threads of their own counts as unshared. Tasks that hold the GIL count as shared, so the last
column gives the time for which they do. It needs Linux or macOS.
"""

import ctypes
import heapq
import signal
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from unittest.mock import patch

import dask
import dask.array as da
import numba
import numpy as np
import pyarrow as pa
from dask.callbacks import Callback
from harness import Table, in_a_stream, in_the_command, main
from threadpoolctl import threadpool_limits
from workloads import labelled, response, skewed

import fewpoints as fp
from fewpoints.workers import Workers

THREADS, LARGE, SIZE = 16, 10_000_000, 256


class Clock:
    """The time spent in tasks, the time that they would take on `THREADS`, and GIL samples."""

    def __init__(self):
        self.in_tasks, self.on_threads = 0.0, 0.0
        self.state = np.zeros(
            3, np.int64
        )  # whether in a task; samples in tasks; those with the GIL

    @contextmanager
    def task(self, durations):
        start, self.state[0] = time.process_time(), 1
        yield
        self.state[0] = 0
        durations.append(time.process_time() - start)
        self.in_tasks += durations[-1]

    def map(self, workers, function, tasks, label=None):
        """Stands in for `Workers.map`. Each task goes to the thread that is free first."""
        if self.state[0] or workers.count == 1 or len(tasks) == 1:
            return [function(task) for task in tasks]
        results, durations, ends = [], [], [0.0] * THREADS
        for task in tasks:
            with self.task(durations):
                results.append(function(task))
            heapq.heapreplace(ends, ends[0] + durations[-1])
        self.on_threads += max(ends)
        return results

    def graphs(self):
        """A Dask graph takes as long as its longest chain of tasks, or its even share."""
        durations, ends, running = [], {}, []

        def before(*_):
            running.append(self.task(durations))
            running[-1].__enter__()

        def after(key, _result, _graph, state, _worker):
            running.pop().__exit__(None, None, None)
            earlier = [ends.get(other, 0) for other in state["dependencies"][key]]
            ends[key] = max(earlier, default=0) + durations[-1]

        def finish(*_):
            self.on_threads += max([sum(durations) / THREADS, *ends.values()])
            durations.clear()
            ends.clear()

        return Callback(pretask=before, posttask=after, finish=finish)

    @contextmanager
    def sampling_the_gil(self):
        """With a native handler, since one in Python would wait for the GIL."""
        address, holds_gil = self.state.ctypes.data, ctypes.CFUNCTYPE(ctypes.c_int)
        holds_gil = holds_gil(("PyGILState_Check", ctypes.pythonapi))
        as_pointer = ctypes.CFUNCTYPE(ctypes.POINTER(ctypes.c_int64), ctypes.c_ssize_t)
        unchanged = numba.cfunc("intp(intp)")(lambda number: number)  # Numba has no such cast
        as_pointer = as_pointer(unchanged.address)

        @numba.cfunc("void(intc)")
        def sample(_):
            state = as_pointer(address)
            state[1] += state[0]
            state[2] += state[0] * holds_gil()

        ctypes.CDLL(None).signal(signal.SIGPROF, ctypes.c_void_p(sample.address))
        signal.setitimer(signal.ITIMER_PROF, 0.001, 0.001)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)

    def measure(self, call):
        """CPU seconds, the share of them that is unshared, and the share with the GIL in tasks."""
        self.in_tasks, self.on_threads, self.state[:] = 0.0, 0.0, 0
        start = time.process_time()
        call()
        total = time.process_time() - start
        speed_up = total / (total - self.in_tasks + self.on_threads)
        unshared = (THREADS / speed_up - 1) / (THREADS - 1)  # Amdahl's law, solved for its share
        return total, unshared, self.in_tasks / total * self.state[2] / max(self.state[1], 1)

    @contextmanager
    def in_charge(self):
        pa.set_cpu_count(1)
        with (
            patch("fewpoints.workers.usable_cores", lambda: THREADS),
            patch.object(Workers, "map", lambda *given, **named: self.map(*given, **named)),
            dask.config.set(scheduler="synchronous"),
            threadpool_limits(1),
            self.graphs(),
        ):
            yield


def calls(x, folder):
    """Each call's name, its rows, and the call. Slow ones get fewer rows."""
    n, kernel = len(x), fp.Gaussian(5.0)
    thin, fifth, tenth = partial(fp.thin, size=SIZE, rng=0), x[: n // 5], x[: n // 10]
    yield "Thinning", n, partial(thin, x)
    yield "Weighted", n, partial(thin, x, sample_weight=np.exp(x[:, 0] / 2))
    yield "Given kernel", n, partial(thin, x, kernel=kernel)
    yield "To 1% of the rows", n, partial(thin, x, size=n // 100)
    yield "Labelled frame", len(fifth), partial(thin, frame := labelled(fifth))
    yield "Stream, in 10 chunks", n, partial(in_a_stream, x, SIZE, n // 10)
    yield "Dask, in 64 chunks", n, partial(thin, da.from_array(x, (n // 64, -1), name=False))
    normal = np.random.default_rng(0).normal(0.3, 1.3, fifth.shape)
    yield "Scores", len(fifth), partial(thin, normal, scores=-normal)
    yield "Target", len(fifth), partial(thin, tenth, target=x[-len(tenth) :])
    yield "Tolerance", len(fifth), partial(fp.thin, fifth, tolerance=0.05, rng=0)
    core = thin(x)
    yield "Report", n, core.report
    yield "Estimate", n, partial(core.estimate, response(core.points))
    yield "Split in 5", len(fifth), partial(fp.partition, fifth, 5, rng=0)
    yield "Two-sample test", n, partial(fp.two_sample_test, x[: n // 2], x[n // 2 :], rng=0)
    learned, given = (fp.ThinnedKernelRidge(SIZE, k, random_state=0) for k in (None, kernel))
    yield "Ridge, learned space", len(fifth), partial(learned.fit, fifth, response(fifth))
    yield "Ridge, given kernel", len(fifth), partial(given.fit, fifth, response(fifth))
    yield "Prediction", len(fifth), lambda: learned.predict(fifth)
    frame.to_parquet(path := folder / "rows.parquet")
    command = partial(in_the_command, "thin", path, "-n", SIZE, "-o", folder / "out.csv", "-q")
    yield "The command, on that frame", len(fifth), command


def unshared():
    """Skewed rows x 10. The unshared part is the one with which Amdahl's law gives that time."""
    table, clock = Table("Call", "Rows", "CPU seconds", "Unshared", "GIL in tasks"), Clock()
    with tempfile.TemporaryDirectory() as folder, clock.in_charge(), clock.sampling_the_gil():
        for _, _, call in calls(skewed(LARGE // 20), Path(folder)):
            call()  # compiles
        for name, n_rows, call in calls(skewed(LARGE), Path(folder)):
            seconds, *shares = clock.measure(call)
            table.add(name, f"{n_rows:,}", f"{seconds:.1f}", *(f"{s:.0%}" for s in shares))
    return [table]


if __name__ == "__main__":
    main(unshared)
