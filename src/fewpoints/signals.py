"""Tidying up when a scheduler, or a terminal that closes, ends the process."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class _Ended(BaseException):
    pass


@contextmanager
def tidy_ending() -> Iterator[None]:
    """Let a signal that would end the process at once first unwind this block, as Ctrl-C does.

    Signals that the program handles or ignores are left to it.
    """
    received = []

    def unwind(number: int, _: object) -> None:
        received.append(number)
        if not isinstance(sys.exception(), _Ended):  # A repeat must not cut the tidying short.
            raise _Ended

    may_handle = threading.current_thread() is threading.main_thread()
    taken = [n for n in _ENDINGS if may_handle and signal.getsignal(n) == signal.SIG_DFL]
    try:
        for number in taken:
            signal.signal(number, unwind)
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
            sys.exit(128 + received[0])  # A container's first process is immune to that.
