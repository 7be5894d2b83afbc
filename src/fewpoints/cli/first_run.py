"""When the loops must be compiled: a word to the terminal, and help from a second core."""

import logging
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from fewpoints.machine import free_memory

# Compiling holds the GIL, so it takes another process. That reaches first the loops that the
# command reaches last, the swaps and the report's sums, and leaves them in the cache.
_HEAD_START = """
import gc; gc.disable()
import numpy as np, fewpoints as fp
x = np.arange(20.0).reshape(10, 2)
fp.swap(x, [0, 1], kernel=fp.Gaussian(1), n_jobs=1)
fp.mmd(x, x[:2], fp.Gaussian(1), n_jobs=1)
"""
_ROOM_FOR_A_HEAD_START = 2 * 10**9  # bytes; it takes about a tenth of this


class _OnCompiling(logging.Handler):
    def __init__(self, speaks: bool, gets_help: bool) -> None:
        super().__init__()
        self._speaks, self._gets_help = speaks, gets_help
        self._helper: subprocess.Popen[bytes] | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if self._speaks:
            print(f"\r{record.getMessage()}", file=sys.stderr)  # over any progress bar
        if self._gets_help and free_memory() > _ROOM_FOR_A_HEAD_START:
            unheard = subprocess.DEVNULL
            with suppress(OSError):  # -P keeps the files in the current folder from being imported.
                self._helper = subprocess.Popen(
                    [sys.executable, "-P", "-c", _HEAD_START],
                    stdin=unheard,
                    stdout=unheard,
                    stderr=unheard,
                )
        self._speaks = self._gets_help = False

    def close(self) -> None:
        if self._helper:
            self._helper.kill()  # A file that is left half written fails its checksum.
            self._helper.wait()
        super().close()


@contextmanager
def easing_first_run(quiet: bool, head_start: bool) -> Iterator[None]:
    in_terminal = sys.stderr is not None and sys.stderr.isatty()
    handler = _OnCompiling(speaks=in_terminal and not quiet, gets_help=head_start)
    log = logging.getLogger("fewpoints.compiling")
    usual_level = log.level
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(usual_level)
        handler.close()
