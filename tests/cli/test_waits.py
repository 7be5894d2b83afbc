import sys

import pytest

from fewpoints.backends.cpu.jit import compiled
from fewpoints.cli.thin import Thin


@pytest.mark.parametrize(
    ("terminal", "flags", "times"), [(True, [], 1), (True, ["-q"], 0), (False, [], 0)]
)
def test_a_terminal_is_told_once_of_compiling(command, monkeypatch, terminal, flags, times):
    monkeypatch.setenv("NUMBA_CACHE_DIR", "cache")
    monkeypatch.setattr(Thin, "run", lambda _: [compiled(lambda x: x)(x) for x in (1, 1.0)])
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    first, second = (command("thin", "any.csv", *flags) for _ in range(2))
    assert [first.err.count("Compiling"), len(first.err.strip().splitlines())] == [times] * 2
    assert first.out == second.out == second.err == ""
