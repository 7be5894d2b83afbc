"""A GPU for machines without one. Its tensors lie on the host, but obey the rules of CUDA.

They cannot become NumPy arrays, nor meet host arrays in an operation, and Triton's interpreter
takes no others. So code that mixes host and device fails here as it would there.
"""

from contextlib import contextmanager, nullcontext

import numpy as np
import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only
from triton.runtime.interpreter import GridExecutor

DEVICE = torch.device("cuda:0")
_MOST_WARPS = 32


class MixedDevicesError(BaseException):
    """Not an `Exception`, so that no fallback can hide it."""


class _OnGpu(torch.Tensor):
    device, is_cuda, is_cpu = DEVICE, True, False

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        return _call(function, args, kwargs or {})


class _Placing(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        return _call(function, args, kwargs or {})


def _is_device(value):
    return isinstance(value, torch.device) or (
        isinstance(value, str) and value.partition(":")[0] in ("cpu", "cuda")
    )


def _on_host(values):
    arrays = (
        value for value in tree_leaves(values) if isinstance(value, np.ndarray | torch.Tensor)
    )
    return [array for array in arrays if not isinstance(array, _OnGpu) and array.ndim]


def _call(function, args, kwargs):
    name = function.__name__
    if function is torch.device:
        return function(*args, **kwargs)
    with torch._C.DisableTorchFunction():
        leaves = tree_leaves((args, kwargs))
        has_gpu = any(isinstance(leaf, _OnGpu) for leaf in leaves)
        named = [name] * (name in ("cpu", "cuda")) + [str(v) for v in leaves if _is_device(v)]
        if name == "to" and len(args) > 1 and isinstance(args[1], torch.Tensor):
            named.append(str(args[1].device))
        if has_gpu and not named:
            is_indexing = name in ("__getitem__", "__setitem__")  # Indices may come from the host.
            operands = (args[0], args[2:]) if is_indexing else (args, kwargs)
            if name in ("numpy", "__array__") or _on_host(operands):
                raise MixedDevicesError(f"{name} mixes host and device")
        to_gpu = named[0].startswith("cuda") if named else has_gpu
        if not (has_gpu or to_gpu):
            return function(*args, **kwargs)
        args, kwargs = tree_map(lambda v: "cpu" if _is_device(v) else v, (args, kwargs))
        result = args[0] if name == "cuda" else function(*args, **kwargs)
        kind = _OnGpu if to_gpu else torch.Tensor

        def placed(tensor):
            if type(tensor) is kind:
                return tensor
            return (tensor if to_gpu == has_gpu else tensor.clone()).as_subclass(kind)

        return tree_map_only(torch.Tensor, placed, result)


def _launch(executor, *args, launch=GridExecutor.__call__, **options):
    with torch._C.DisableTorchFunction():
        if _on_host(args):
            raise MixedDevicesError(f"{executor.fn.__name__} is given a host array")
        assert options.get("num_warps", 4) <= _MOST_WARPS
        launch(
            executor, *tree_map_only(_OnGpu, lambda t: t.as_subclass(torch.Tensor), args), **options
        )


@contextmanager
def pretend_gpu():
    with pytest.MonkeyPatch.context() as patch, _Placing():
        patch.setattr(torch.cuda, "device_count", lambda: 1)
        patch.setattr(torch.cuda, "_lazy_init", lambda: None)
        patch.setattr(torch.cuda, "device", nullcontext)
        patch.setattr(GridExecutor, "__call__", _launch)
        yield
