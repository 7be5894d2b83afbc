"""Arrays that may live on a GPU. Nothing here imports PyTorch unless a caller has asked for it."""

import re
import sys
from importlib.util import find_spec
from typing import Any

import numpy as np

from fewpoints.arrays import Points


def is_tensor(array: object) -> bool:
    if isinstance(array, np.ndarray):
        return False
    return isinstance(array, getattr(sys.modules.get("torch"), "Tensor", ()))


def namespace(array: object) -> Any:
    """NumPy or PyTorch, for code that uses only the functions that they share."""
    return sys.modules["torch"] if is_tensor(array) else np


def beside(array: Any, values: Any) -> Any:
    """Host values as an array of the same library and device, keeping their float64 or int64."""
    values = np.asarray(values)
    return namespace(array).asarray(values, device=array.device) if is_tensor(array) else values


def nonzero(mask: Any) -> Any:
    return mask.nonzero()[:, 0] if is_tensor(mask) else mask.ravel().nonzero()[0]


def on_host(array: Any) -> Points:
    if not is_tensor(array):
        return array
    array = array.detach()
    return (array.float() if array.dtype == namespace(array).bfloat16 else array).cpu().numpy()


class DevicePoints:
    """Rows on a GPU, standing in for an array. Indexing fetches only the rows that it names."""

    def __init__(self, tensor: Any) -> None:
        self.tensor = tensor
        self.shape = tuple(tensor.shape)

    def __len__(self) -> int:
        return len(self.tensor)

    def __getitem__(self, key: Any) -> Points:
        return on_host(self.tensor[key])

    def are_equal(self, rows: Points, others: Points) -> Points:
        """Compares pairs of rows where they lie."""
        return on_host((self.tensor[rows] == self.tensor[others]).all(dim=1))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Points:
        return np.asarray(on_host(self.tensor), dtype)


def as_device(device: object) -> Any:
    """None for the CPU, or the CUDA device that was named."""
    if device is None or str(device) == "cpu":
        return None
    if not re.fullmatch(r"cuda(:\d+)?", str(device)):
        raise ValueError(f"device is {device!r}; choose 'cpu', 'cuda' or 'cuda:N'.")
    if not (find_spec("torch") and find_spec("triton")):
        raise ValueError(
            f"device={str(device)!r} needs PyTorch and Triton: pip install torch triton"
        )
    import torch

    chosen = torch.device(str(device))
    if (chosen.index or 0) >= torch.cuda.device_count():
        raise ValueError(
            f"device is {str(device)!r}, but PyTorch {torch.__version__} sees "
            f"{torch.cuda.device_count()} CUDA devices; leave device out to use the CPU."
        )
    return chosen
