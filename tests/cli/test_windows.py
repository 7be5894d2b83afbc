"""The ways of Windows, imitated: a shell that expands nothing, and files that are locked."""

import errno
import io
import ntpath
import os
import shutil
import sys
from pathlib import Path

import click.core
import numpy as np
import pandas as pd
import psutil
import pytest
import xarray as xr

from fewpoints.cli import run

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=["mu", "tau", "g_1"])
OUTPUTS = ["out.csv", "out.json"]


@pytest.fixture
def typed(monkeypatch, capsys, tmp_path):
    """Run a line as Click receives it on Windows, where ``~name`` is always a home folder."""

    class Windows:
        name = "nt"

        def __getattr__(self, name):
            return getattr(os, name)

    def typed(line):
        monkeypatch.setattr(sys, "argv", ["fewpoints", *line.split()])
        status, printed = run(), capsys.readouterr()
        assert status == 0, printed.err
        return printed

    monkeypatch.setattr(click.core, "os", Windows())
    monkeypatch.setattr(os.path, "expanduser", ntpath.expanduser)
    monkeypatch.setenv("USERPROFILE", str(tmp_path / "me"))
    monkeypatch.setenv("USERNAME", "me")
    for name in "chain_2.csv", "chain_10.csv", "g_notes.csv":
        FRAME.to_csv(name, index=False)
    return typed


def test_patterns_of_files_are_expanded_and_those_of_columns_are_not(typed):
    printed = typed("thin chain_*.csv -n 120 --var-names ~tau --exclude g_* --json r.json")
    assert "Thinned on 1 column: mu." in printed.err
    files = pd.read_csv(io.StringIO(printed.out)).source_file
    assert set(files) == {"chain_2.csv", "chain_10.csv"}
    assert '"source": "chain_2.csv, chain_10.csv"' in Path("r.json").read_text()


def test_a_pattern_after_an_option_stays_that_options(typed):
    for number in 2, 10:
        (-FRAME).to_csv(f"scores_{number}.csv", index=False)
    by_name = "chain_2.csv chain_10.csv --scores-file scores_2.csv --scores-file scores_10.csv"
    assert typed("thin chain_*.csv --scores-file scores_*.csv").out == typed(f"thin {by_name}").out


@pytest.mark.parametrize(
    ("files", "sides"),
    [
        ("chain_*.csv", "x = chain_2.csv (60 rows) and y = chain_10.csv (60 rows)"),
        ("chain_*.csv g_*.csv", "x = chain_2.csv and 1 more (120 rows) and y = g_notes.csv (60"),
    ],
)
def test_patterns_name_the_sides_of_a_comparison(typed, files, sides):
    assert f"Compared {sides} " in typed(f"compare {files}").err


def test_paths_may_start_at_home(typed):
    Path("me").mkdir()
    FRAME.to_csv("me/in.csv", index=False)
    typed("thin ~/in*.csv -qn 5 -o ~/out.csv")
    assert len(pd.read_csv("me/out.csv")) == 5


@pytest.fixture
def lock(monkeypatch):
    """Have a spreadsheet hold a file open against these calls."""

    def lock(name, *calls):
        def guarded(call):
            def move(source, target):
                if name in (Path(source).name, Path(target).name):
                    raise PermissionError(errno.EACCES, "Access is denied", str(source))
                call(source, target)

            return move

        for call in calls:
            monkeypatch.setattr(os, call, guarded(getattr(os, call)))

    return lock


@pytest.mark.parametrize("locked", OUTPUTS)
@pytest.mark.parametrize("other_exists", [False, True])
def test_an_output_that_is_opened_during_the_work_leaves_all_as_they_were(
    refusal, lock, locked, other_exists
):
    FRAME.to_csv("in.csv", index=False)
    for name in OUTPUTS if other_exists else [locked]:
        Path(name).write_text("old")
    lock(locked, "replace")
    message = refusal("thin", "in.csv", "-o", "out.csv", "--json", "out.json")
    assert message.startswith(f"fewpoints: {locked}: Access is denied; if another program has it")


def test_an_output_that_is_open_already_is_refused_before_the_input_is_read(refusal, lock):
    Path("out.csv").write_text("old")
    lock("out.csv", "rename", "replace")
    assert "out.csv: Access is denied" in refusal("thin", "absent.csv", "-o", "out.csv")


def test_outputs_that_replace_old_ones_leave_nothing_else(command):
    FRAME.to_csv("in.csv", index=False)
    for name in OUTPUTS:
        Path(name).write_text("old")
    command("thin", "in.csv", "-o", "out.csv", "--json", "out.json")
    assert {path.name for path in Path().iterdir()} == {"in.csv", ".out.csv.fewpoints", *OUTPUTS}
    assert all(Path(name).read_text() != "old" for name in OUTPUTS)


DRAWS = [("chain", range(3)), ("draw", range(60))]
WRITERS = {
    "npy": lambda frame, path: np.save(path, np.ascontiguousarray(frame)),
    "by_column.npy": lambda frame, path: np.save(path, np.asfortranarray(frame)),
    "csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "parquet": lambda frame, path: frame.to_parquet(path),
    "nc": lambda frame, path: xr.DataTree.from_dict(
        {"posterior": xr.Dataset({"x": xr.DataArray(frame.to_numpy().T, DRAWS)})}
    ).to_netcdf(path, engine="h5netcdf"),
}


@pytest.fixture
def piped(monkeypatch):
    """Thin a file from a pipe, whose copy must be neither open nor mapped when it is deleted."""
    if sys.platform == "darwin":
        pytest.skip("psutil cannot list mappings on macOS")
    in_use = []

    def remove(folder, remove=shutil.rmtree, **options):
        held = [*psutil.Process().open_files(), *psutil.Process().memory_maps()]
        in_use.append([file.path for file in held if Path(folder).name in file.path])
        remove(folder, **options)

    def piped(contents, *flags):
        with monkeypatch.context() as patch:
            patch.setattr(shutil, "rmtree", remove)
            patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(contents)))
            status = run(["thin", "-", "-q", *flags])
        assert in_use == [[]]
        return status

    return piped


@pytest.mark.parametrize("kind", WRITERS)
@pytest.mark.parametrize(
    ("flags", "last", "status"), [("", 0, 0), ("-n 999", 0, 1), ("--stream", np.inf, 1)]
)
def test_the_copy_of_a_pipe_is_let_go(piped, kind, flags, last, status):
    WRITERS[kind](FRAME.assign(tau=[*FRAME.tau[1:], last]), f"in.{kind}")
    assert piped(Path(f"in.{kind}").read_bytes(), *flags.split()) == status


@pytest.mark.parametrize("flag", ["--stream", "--no-stream"])
@pytest.mark.parametrize("before", [200, 1500])
@pytest.mark.parametrize("fault", [b"1,2,3\n", b"1,inf\n"])
def test_it_is_let_go_after_a_fault_midway(piped, monkeypatch, flag, before, fault):
    monkeypatch.setattr("fewpoints.files.source.CELLS_PER_BATCH", 2400)
    assert piped(b"a,b\n" + b"1,2\n" * before + fault + b"3,4\n" * 20_000, flag, "-n", "5") == 1
