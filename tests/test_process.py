"""Living in someone else's process: imports, threads, forks, signals and read-only installs."""

import signal
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from processes import posix, python

import fewpoints as fp
from fewpoints.backends import kernel_matrix
from fewpoints.backends.cpu import loops, swaps
from fewpoints.workers import Workers


def test_importing_loads_nothing_heavy():
    loaded = python("import sys, fewpoints; print(*sys.modules)").split()
    assert not {"numba", "llvmlite", "scipy", "pyarrow", "rich", "sklearn", "torch"} & set(loaded)


def test_later_runs_pick_the_same_rows_as_the_first_ever_and_need_no_compiler(tmp_path):
    code = """
import sys, numpy as np, fewpoints as fp
core = fp.thin(np.random.default_rng(0).normal(size=(300_000, 3)), 50, rng=0)
print("numba" in sys.modules, *core.indices)
"""
    compiling, cached = (python(code, NUMBA_CACHE_DIR=str(tmp_path)).split() for _ in range(2))
    assert compiling == ["True", *cached[1:]]
    assert cached[0] == "False"


def test_calls_from_several_threads_at_once():
    x = np.random.default_rng(0).normal(size=(20_000, 7))

    def thin(seed):
        return fp.thin(x, 50, kernel=(1 + seed) * fp.Laplace(), rng=seed).indices.tolist()

    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(thin, range(6))) == list(map(thin, range(6)))


@posix
def test_calls_from_workers_forked_after_a_call():
    code = """
import multiprocessing, threading, numpy as np, fewpoints as fp
x = np.random.default_rng(0).normal(size=(50_000, 3))
def thin(kernel): return fp.thin(x, 50, kernel=kernel, rng=0).indices.tolist()
first = thin(None)
assert threading.active_count() == 1
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(thin, [None, "sech"]) == [first, thin("sech")])
"""
    assert python(code) == "True"


@pytest.fixture
def ctrl_c():
    """Counts kernel values: Ctrl-C is pressed after `allowed`, and as many more may follow it."""
    lock, total, overruns = threading.Lock(), 0, []

    def count(n_values, allowed):
        nonlocal total
        with lock:
            total += n_values
            if total > 2 * allowed:
                overruns.append(total - allowed)
                raise RuntimeError("Ctrl-C went unanswered.")  # or the test would take hours
            if total - n_values < allowed <= total:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield count
    signal.signal(signal.SIGINT, handler)
    assert not overruns


def swap_many_slots(x):
    pool, slots = np.arange(len(x))[None], np.arange(50_000)[None]
    with Workers(2) as workers:
        matrix = kernel_matrix(fp.Gaussian(1), x, workers)
        matrix.swap(pool, slots, np.zeros(pool.shape), np.ones_like(pool))


@posix
@pytest.mark.parametrize(
    "work",
    [
        lambda x: fp.thin(x, kernel="gaussian", method="kt", n_jobs=2),
        lambda x: fp.mmd(x, x[:9], "gaussian", n_jobs=2),
        swap_many_slots,
    ],
    ids=["halving", "sums", "swaps"],
)
def test_ctrl_c_stops_compiled_loops_within_a_seconds_work(ctrl_c, monkeypatch, work):
    def counting(loop, n_values):
        def run(tile, features, *arguments):
            ctrl_c(n_values(*arguments), allowed=10**9)  # about a second for one core
            return loop(tile, features, *arguments)

        return run

    for name, n_values in {
        "add_sums": lambda targets, sources, *_: targets.size * sources.shape[1],
        "balance_pairs": lambda blocks, *_: blocks.size * blocks.shape[1],
        "add_mirrored_sums": lambda rows, lefts, *_: 256 * int(lefts.sum()),
        "swap_slots": lambda pools, slots, first, last, *_: 2 * pools.size * (last - first),
    }.items():
        module = swaps if name == "swap_slots" else loops
        monkeypatch.setattr(module, name, counting(getattr(module, name), n_values))
    with pytest.raises(KeyboardInterrupt):
        work(np.random.default_rng(0).normal(size=(300_000, 4)))


@posix
def test_ctrl_c_stops_a_kernel_function_within_a_seconds_work(ctrl_c):
    def kernel(x, y):
        ctrl_c(len(x) * len(y), allowed=10**8)
        return x @ y.T

    x = np.random.default_rng(0).normal(size=(100_000, 4))
    with pytest.raises(KeyboardInterrupt):
        fp.mmd(x, x[:9], kernel, n_jobs=2)


@pytest.mark.parametrize(("method", "n", "d"), [("auto", 2_000_000, 10), ("kt", 16_384, 100)])
def test_extra_memory_is_of_the_order_of_the_input(method, n, d):
    x = np.random.default_rng(0).normal(size=(n, d))
    fp.thin(x[:5000], method=method)
    tracemalloc.start()
    fp.thin(x, 128, method=method, n_jobs=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes * (1 if method == "auto" else 5)


def test_progress_shows_only_when_asked_or_in_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr("fewpoints.workers._SECONDS_BEFORE_A_BAR", 0)
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    fp.thin(np.arange(5000.0))
    assert capsys.readouterr() == ("", "")
    fp.thin(np.arange(5000.0), progress=True)
    shown = capsys.readouterr()
    assert "Halving" in shown.err
    assert not shown.out
