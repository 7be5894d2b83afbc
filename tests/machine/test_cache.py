"""Whatever happens to the cache of compiled loops, they give the right answers."""

import errno
from pathlib import Path

import numba
import pytest

from fewpoints.backends.cpu.jit import compiled


def halved(x):
    return x // 2


@pytest.fixture(autouse=True)
def _cache_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


def is_loaded(value=7):
    """Call the function as a new process would, and say whether the cache had it."""
    loop = compiled(halved)
    assert repr(loop(value)) == repr(value // 2)
    return bool(loop.stats.cache_hits)


def flipped(contents):
    middle = contents.index(b"halved") + 1
    return contents[:middle] + bytes([contents[middle] ^ 1]) + contents[middle + 1 :]


@pytest.mark.parametrize(
    "damage", [lambda _: b"", lambda b: b[:-9], lambda b: bytes(len(b)), flipped]
)
def test_a_damaged_file_is_compiled_again_and_mended(tmp_path, damage):
    assert not is_loaded()
    (path,) = tmp_path.rglob("*.nb*")
    path.write_bytes(damage(path.read_bytes()))
    assert [is_loaded(), is_loaded()] == [False, True]


def test_a_full_disk_stops_nothing(monkeypatch):
    def fill_up(path, contents, write=Path.write_bytes):
        write(path, contents[:100])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", fill_up)
        assert [is_loaded(), is_loaded()] == [False, False]
    assert [is_loaded(), is_loaded()] == [False, True]


def test_processes_that_fill_the_cache_together_keep_their_signatures_apart(tmp_path, monkeypatch):
    for folder, value in ("first", 7), ("second", 7.0):  # Neither sees what the other writes.
        monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / folder))
        assert not is_loaded(value)
    for path in (tmp_path / "first").rglob("*.nb*"):
        path.replace(tmp_path / "second" / path.relative_to(tmp_path / "first"))
    assert [is_loaded(7), is_loaded(7.0)] == [True, True]


def test_another_numba_does_not_load_these_files(monkeypatch):
    assert not is_loaded()
    monkeypatch.setattr(numba, "__version__", "0.1")
    assert not is_loaded()
