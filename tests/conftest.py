import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of published data sets, which cannot be bundled."""
    folder = os.environ.get("FEWPOINTS_DATA")
    if not folder:
        pytest.skip("FEWPOINTS_DATA does not name a folder of published data sets")
    return Path(folder)
