"""From the command line to the options."""

from pathlib import Path

import pytest
from processes import python

import fewpoints as fp
from fewpoints.cli import run
from fewpoints.cli.estimate import EstimateFromFiles


def test_options_have_their_fields_types_and_defaults(command, monkeypatch):
    seen = []
    monkeypatch.setattr(EstimateFromFiles, "run", lambda self: seen.append(self))
    line = "a --chosen c --results r b --results s --above -1e3 --no-header --effort 2 -q --skip 0"
    command("estimate", *line.split())
    files, results = [Path("a"), Path("b")], [Path("r"), Path("s")]
    given = {"above": ["-1e3"], "header": False, "effort": 2.0, "quiet": True, "skip": 0}
    assert seen == [EstimateFromFiles(files, chosen=Path("c"), results=results, **given)]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("thin", "FILES"),
        ("thn a", "choose from thin, estimate"),
        ("thin a --sise 3", "--size"),
        ("thin a --size many", "'many' is not a valid integer"),
        ("thin a --seed -1", "--seed"),
        ("thin a --method best", "'auto', 'kt'"),
        ("estimate a --chosen c", "--results"),
    ],
)
def test_a_wrong_line_is_refused(refusal, line, cause):
    assert cause in refusal(*line.split())


def test_help_and_version(command, capsys):
    assert command("--version").out == f"fewpoints {fp.__version__}\n"
    assert run([]) == 2
    assert capsys.readouterr().err == command("--help").out
    for name in "thin", "estimate", "split", "compare":
        assert "--seed" in command(name, "--help").out


def test_thinning_a_file_imports_nothing_that_it_can_do_without():
    code = """
import sys, numpy as np
from fewpoints.cli import run
np.savetxt("draws.csv", np.random.default_rng(0).normal(size=(4000, 10)), delimiter=",")
assert run(["thin", "draws.csv", "-o", "out.csv"]) == 0
print(*sys.modules)
"""
    python(code)  # may compile
    unused = {"numba", "scipy", "pandas", "rich", "fewpoints.discrepancy", "fewpoints.splits"}
    assert not unused & set(python(code).split())
