"""What the command does about having to compile."""

import subprocess
import sys

import numpy as np
import pytest

from fewpoints.backends.cpu import jit
from fewpoints.cli import first_run
from fewpoints.cli.thin import Thin


@pytest.fixture
def twice(command, monkeypatch):
    """Run a command twice, of which the first compiles two loops."""
    monkeypatch.setenv("NUMBA_CACHE_DIR", "cache")
    monkeypatch.setattr(Thin, "run", lambda _: [jit.compiled(lambda x: x)(x) for x in (1, 1.0)])
    return lambda *flags: [command("thin", "any.csv", *flags) for _ in range(2)]


@pytest.mark.parametrize(
    ("terminal", "flags", "times"), [(True, [], 1), (True, ["-q"], 0), (False, [], 0)]
)
def test_a_terminal_is_told_once(twice, monkeypatch, terminal, flags, times):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    first, second = twice("--jobs", 1, *flags)
    assert [first.err.count("Compiling"), len(first.err.strip().splitlines())] == [times] * 2
    assert first.out == second.out == second.err == ""


@pytest.mark.parametrize(("jobs", "memory", "count"), [(2, 1e10, 1), (1, 1e10, 0), (2, 1e9, 0)])
def test_a_second_process_needs_room_and_ends_with_the_command(
    twice, monkeypatch, jobs, memory, count
):
    started = []

    def start(*arguments, start=subprocess.Popen, **options):
        started.append(start(*arguments, **options))
        return started[-1]

    monkeypatch.setattr(first_run, "_HEAD_START", "import time; time.sleep(60)")
    monkeypatch.setattr(first_run, "free_memory", lambda: memory)
    monkeypatch.setattr(subprocess, "Popen", start)
    twice("--jobs", jobs)
    assert [bool(process.returncode) for process in started] == [True] * count


def test_the_head_start_compiles_the_swaps_and_only_what_thinning_needs(command, monkeypatch):
    def loops_of(work):
        def record(loop, *arguments, call=jit.Loop.__call__):
            seen.add((loop.function.__name__, *map(jit._kind, arguments)))
            return call(loop, *arguments)

        seen = set()
        with monkeypatch.context() as patch:
            patch.setattr(jit.Loop, "__call__", record)
            work()
        return seen

    np.save("draws.npy", np.random.default_rng(0).normal(size=(4000, 10)))
    monkeypatch.setattr("gc.disable", lambda: None)
    ahead = loops_of(lambda: exec(first_run._HEAD_START, {}))
    assert "swap_slots" in {name for name, *_ in ahead}
    assert ahead <= loops_of(lambda: command("thin", "draws.npy", "-n", 100))
