"""A compiled loop does what its Python does, whatever arrays and numbers it is given."""

import math
import threading

import numpy as np
import pytest

from fewpoints.backends.cpu.jit import compiled


@pytest.fixture(autouse=True)
def _cache_in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))


@compiled
def copy(source, target):
    for i in range(source.shape[0]):
        for j in range(source.shape[1]):
            target[i, j] = source[i, j]


def test_arrays_of_every_layout_are_read_alike():
    x = np.arange(24.0).reshape(4, 6)
    unaligned = np.frombuffer(bytes(1) + x.tobytes(), offset=1).reshape(4, 6)
    for source in x, x.T, x[::-1, 1::2], np.broadcast_to(x[0], (3, 6)), x[:0], unaligned:
        target = np.full(source.shape, np.nan, np.float32)
        assert copy(source, target) is None
        np.testing.assert_array_equal(target, source)


def test_a_read_only_array_is_never_written():
    x = np.zeros((1, 1))
    copy(x, x)
    x.flags.writeable = False
    with pytest.raises(Exception, match="readonly"):
        copy(np.ones((1, 1)), x)


def test_numbers_go_in_and_come_back():
    same = compiled(lambda x: x)
    for x in -(2**62), 0.1, True, False, np.float32(0.1), np.uint64(2**63 + 1), np.int32(-5):
        assert repr(same(x)) == repr(np.asarray(x).item())
    with pytest.raises(TypeError, match="arrays and numbers, not list"):
        same([1])


def test_functions_of_the_c_library_are_found():
    assert compiled(lambda x: math.exp(x) + math.log(x))(2.0) == pytest.approx(8.0822032795)


def test_what_needs_numba_to_run_is_refused():
    with pytest.raises(TypeError, match="must run without Numba"):
        compiled(lambda x: math.gamma(x))(2.0)


def test_an_exception_is_not_lost():
    count = compiled(lambda step: len(range(0, 9, step)))
    assert count(2) == 5
    with pytest.raises(RuntimeError, match="raised an exception"):
        count(0)


def test_python_runs_while_a_loop_does():
    @compiled
    def wait(started, flag, places):
        for i in range(10**10):
            started[0] = 1  # For all LLVM knows this sets the flag, so that is read anew.
            if flag[places[i & 1]]:
                return True
        return False

    started, flag, results = np.zeros(1, int), np.zeros(1, int), []
    thread = threading.Thread(target=lambda: results.append(wait(started, flag, np.zeros(2, int))))
    thread.start()
    while thread.is_alive() and not started[0]:
        thread.join(0.01)
    flag[0] = 1
    thread.join()
    assert results == [True]
