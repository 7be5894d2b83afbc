import os
from pathlib import Path

import pytest
from hypothesis import settings

if "PYTEST_XDIST_WORKER" in os.environ:  # Idle threads of BLAS spin, on the other worker's core.
    os.environ.setdefault("OMP_NUM_THREADS", "1")

try:
    import torch
except ModuleNotFoundError:
    has_gpu = False
else:
    has_gpu = torch.cuda.is_available()
if not has_gpu:
    os.environ["TRITON_INTERPRET"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of published data sets, which cannot be bundled."""
    folder = os.environ.get("FEWPOINTS_DATA")
    if not folder:
        pytest.skip("FEWPOINTS_DATA does not name a folder of published data sets")
    return Path(folder)


@pytest.fixture(scope="session")
def triton_device():
    """The GPU if there is one, or else the CPU, where Triton's interpreter runs the same code."""
    torch = pytest.importorskip("torch")
    pytest.importorskip("triton")
    return torch.device("cuda" if has_gpu else "cpu")
