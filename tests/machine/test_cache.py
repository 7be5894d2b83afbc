"""Whatever happens to the cache of compiled code, it gives the right answers."""

import errno
import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
import platformdirs
import pytest

import fewpoints as fp
from fewpoints.backends.cpu import cache, native, tiles
from fewpoints.backends.cpu.jit import compiled, helper

DIVISOR = 2


@helper
def _divided(x):
    return x // DIVISOR


def halved(x):
    return _divided(x)


@pytest.fixture(autouse=True)
def _cache_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))


@pytest.fixture
def is_loaded(caplog):
    """Call the function as a new process would, and say whether the cache had it."""

    def is_loaded(value=7, expected=3):
        caplog.clear()
        with caplog.at_level(logging.INFO, "fewpoints"):
            assert repr(compiled(halved)(value)) == repr(expected)
        return not caplog.records

    return is_loaded


def flipped(contents):
    middle = len(contents) // 2
    return contents[:middle] + bytes([contents[middle] ^ 1]) + contents[middle + 1 :]


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda b: b[:-9], lambda b: bytes(len(b)), flipped]
)
def test_a_damaged_file_is_compiled_again_and_mended(tmp_path, is_loaded, damage):
    assert not is_loaded()
    (path,) = tmp_path.rglob("*.code")
    path.write_bytes(damage(path.read_bytes()))
    assert [is_loaded(), is_loaded()] == [False, True]


def test_a_full_disk_stops_nothing(monkeypatch, is_loaded):
    def fill_up(path, contents, write=Path.write_bytes):
        write(path, contents[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill_up)
        assert [is_loaded(), is_loaded()] == [False, False]
    assert [is_loaded(), is_loaded()] == [False, True]


@pytest.mark.parametrize("home", ["writable", "read-only", "unknown"])
def test_a_read_only_install_uses_the_users_cache_if_any(tmp_path, monkeypatch, is_loaded, home):
    def users_cache(*_, **__):
        if home == "unknown":
            raise RuntimeError("could not determine the home directory")
        return tmp_path / home / "cache"

    (tmp_path / "read-only").touch()  # Permissions do not bind root, but a file is no folder.
    monkeypatch.delenv("NUMBA_CACHE_DIR")
    monkeypatch.setattr(cache, "_HERE", tmp_path / "read-only")
    monkeypatch.setattr(cache, "_tools", lambda: b"")
    monkeypatch.setattr(platformdirs, "user_cache_path", users_cache)
    assert [is_loaded(), is_loaded()] == [False, home == "writable"]


def test_signatures_and_processors_keep_their_own_files(monkeypatch, is_loaded):
    def each():
        found = [is_loaded(7, 3), is_loaded(7.0, 3.0)]
        with monkeypatch.context() as patch:
            patch.setattr(cache, "host", lambda: replace(native.host(), name="another"))
            return [*found, is_loaded()]

    assert [each(), each()] == [[False] * 3, [True] * 3]


@pytest.mark.parametrize("tool", ["numba", "llvmlite"])
def test_other_versions_compile_again(tmp_path, monkeypatch, is_loaded, tool):
    def of_another_numba(path, read=Path.read_bytes):
        return read(path) + b"#" * (path.parent.name == "numba")

    monkeypatch.setattr(cache, "_tools", cache._tools.__wrapped__)
    assert not is_loaded()
    if tool == "numba":
        monkeypatch.setattr(Path, "read_bytes", of_another_numba)
    else:
        monkeypatch.setattr("llvmlite.__version__", "0.1")
    assert not is_loaded()
    assert len([*tmp_path.rglob("*.code")]) == 1


@pytest.mark.parametrize(
    ("divisor", "callee", "expected"), [(7, _divided.function, 1), (2, lambda x: x % DIVISOR, 1)]
)
def test_an_edit_to_what_a_loop_calls_is_noticed(monkeypatch, is_loaded, divisor, callee, expected):
    assert not is_loaded()
    monkeypatch.setitem(globals(), "DIVISOR", divisor)
    monkeypatch.setitem(globals(), "_divided", helper(callee))
    assert not is_loaded(7, expected)


def test_formulas_that_share_a_file_keep_their_own_values(tmp_path, monkeypatch):
    monkeypatch.setattr(tiles, "_MOST_FILES", 1)
    monkeypatch.setattr(tiles, "_compile", tiles._compile.__wrapped__)
    for factor in 2, 3, 3, 2:
        np.testing.assert_allclose((factor * fp.Linear())([[1.0]], [[5.0]]), 5 * factor)
    assert len([*tmp_path.rglob("tile.*")]) == 1
