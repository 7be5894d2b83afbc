"""A process that is told to end leaves no temporary files, and its old outputs."""

import os
import signal
import subprocess
import sys

import pytest
from processes import posix

from fewpoints.signals import tidy_ending

pytestmark = posix


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_the_command_removes_its_copy_of_a_pipe(tmp_path, name):
    code = f"""
import signal, fewpoints.cli
signal.signal(signal.{name}, signal.SIG_DFL)  # These tests may be run under nohup.
fewpoints.cli.main()
"""
    with subprocess.Popen(
        [sys.executable, "-c", code, "thin", "-"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
    ) as process:
        process.stdin.write(b"1,2\n" * 500_000)  # more than a pipe holds, so it is being read
        process.stdin.flush()
        assert list(tmp_path.rglob("input"))
        process.send_signal(getattr(signal, name))
        assert process.communicate(timeout=60)[1] == b""
    assert process.returncode == -getattr(signal, name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("during", ["fsync", "replace"])
def test_outputs_stay_as_they_were_however_often_the_signal_comes(tmp_path, during):
    code = f"""
import os, pathlib, signal
from fewpoints.files.outputs import write_together
def then_terminate(*arguments, call=os.{during}):
    call(*arguments)
    signal.raise_signal(signal.SIGTERM)
os.{during} = then_terminate
write_together({{pathlib.Path(name): b"new" for name in "ab"}})
"""
    (tmp_path / "a").write_text("old")
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == -signal.SIGTERM
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a": "old"}


@pytest.mark.parametrize("handler", [signal.SIG_IGN, print])
def test_a_programs_own_handler_is_left_to_it(handler):
    usual = signal.signal(signal.SIGTERM, handler)
    with tidy_ending():
        within = signal.getsignal(signal.SIGTERM)
    assert within == signal.signal(signal.SIGTERM, usual) == handler
