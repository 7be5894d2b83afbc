from importlib.util import find_spec

import pytest


class _NeedsTorch(pytest.Module):
    def collect(self):
        pytest.skip("needs torch")


def pytest_pycollect_makemodule(module_path, parent):
    """Without torch these files cannot be imported, so each is reported as skipped."""
    return None if find_spec("torch") else _NeedsTorch.from_parent(parent, path=module_path)


def pytest_generate_tests(metafunc):
    import torch

    if "device" in metafunc.fixturenames:
        devices = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
        metafunc.parametrize("device", devices, scope="session")


@pytest.fixture(autouse=True)
def _seeded_on_one_thread():
    """Tensors this small only lose time to threads."""
    import torch

    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)
