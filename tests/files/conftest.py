from contextlib import ExitStack

import pytest

from fewpoints.files import source
from fewpoints.files.reading import Options, open_table


@pytest.fixture
def opened():
    """Open files as a table that lasts for the test."""
    with ExitStack() as tables:
        yield lambda *paths, **hints: tables.enter_context(open_table(paths, Options(**hints)))


@pytest.fixture
def small_batches(monkeypatch):
    """Make a few thousand rows span many batches and parts."""
    monkeypatch.setattr(source, "CELLS_PER_BATCH", 1)
    monkeypatch.setattr(source, "CELLS_PER_PART", 1000)
