"""Tells someone at a terminal why the command waits, which the library logs."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager


class _OnceEach(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if (message := record.getMessage()) not in self._said:
            self._said.add(message)
            print(f"\r{message}", file=sys.stderr)  # over any progress bar, which moves down


@contextmanager
def explaining_waits(quiet: bool) -> Iterator[None]:
    log, handler = logging.getLogger("fewpoints"), _OnceEach()
    usual_level = log.level
    if not quiet and sys.stderr is not None and sys.stderr.isatty():
        log.setLevel(logging.INFO)
        log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(usual_level)
