"""A formula on the device: its features, and Gram matrices and sums between panels of them."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import torch
import triton
from torch import Tensor

from fewpoints.arrays import Integers, Points, spans, take_rows
from fewpoints.backends.base import Compilable
from fewpoints.backends.cuda import loops
from fewpoints.backends.cuda.tiles import compile_tile
from fewpoints.devices import DevicePoints, is_tensor
from fewpoints.limits import TooLargeError

_VALUES_AT_ONCE = 2**26
_PROGRAMS_WANTED = 2048


def upload(array: Any, device: torch.device, dtype: torch.dtype | None = None) -> Tensor:
    if not is_tensor(array):
        array = torch.from_numpy(np.require(array, array.dtype.newbyteorder("="), ["C", "W"]))
    return array.to(device).to(dtype or array.dtype).contiguous()


def upload_rows(
    points: Points | DevicePoints, rows: Integers | None, device: torch.device
) -> Tensor:
    if not isinstance(points, DevicePoints):
        return upload(points if rows is None else take_rows(points, rows), device)
    return (
        points.tensor if rows is None else points.tensor[upload(rows, points.tensor.device)]
    ).to(device)


def current(device: torch.device) -> AbstractContextManager[Any]:
    """Triton launches on the current device. Its interpreter runs on CPU tensors."""
    return torch.cuda.device(device) if device.type == "cuda" else nullcontext()


def allocate(shape: tuple[int, ...], like: Tensor) -> Tensor:
    try:
        return like.new_empty(shape)
    except torch.OutOfMemoryError:
        raise TooLargeError(
            f"The GPU has no room for an array of shape {shape}; lower the size or the effort, "
            "or use the CPU."
        ) from None


class DeviceFormula:
    def __init__(self, kernel: Compilable, points: Points) -> None:
        formula = kernel.formula_for(points)
        if formula is None:
            raise ValueError(
                "A kernel function runs only on the CPU; on CUDA use built-in kernels."
            )
        self._formula = formula
        self._constants = {"WIDTH": formula.layout.width, "TILE": compile_tile(formula.term)}

    def features(self, rows: Tensor, dtype: torch.dtype) -> Tensor:
        out = allocate((len(rows), self._formula.layout.width), rows.new_empty(0, dtype=dtype))
        for span in spans(len(rows), _VALUES_AT_ONCE // rows.shape[1]):
            self._formula.fill_chunk(rows[span].double(), out[span])
        return out

    def gram(self, left: Tensor, right: Tensor) -> Tensor:
        (n_blocks, _, n_left), n_right = left.shape, right.shape[2]
        out, side = allocate((n_blocks, n_left, n_right), left), _side(left, right)
        grid = (n_blocks * triton.cdiv(n_left, side) * triton.cdiv(n_right, side),)
        with current(left.device):
            loops.fill_gram[grid](left, right, out, n_left, n_right, SIDE=side, **self._constants)
        return out

    def sums(self, left: Tensor, right: Tensor, weights: Tensor) -> Tensor:
        (n_blocks, _, n_left), n_right, side = left.shape, right.shape[2], _side(left, right)
        programs = n_blocks * triton.cdiv(n_left, side)
        # Too few programs would idle the device, so each then takes only a stretch of the sum.
        stretch = side * triton.cdiv(n_right, side * max(_PROGRAMS_WANTED // programs, 1))
        out = left.new_empty((triton.cdiv(n_right, stretch), n_blocks, n_left), dtype=torch.float64)
        w = weights.to(left.dtype).expand(n_blocks, n_right).contiguous()
        with current(left.device):
            loops.fill_sums[programs, len(out)](
                left, right, w, out, n_left, n_right, stretch, SIDE=side, **self._constants
            )
        return out.sum(dim=0)


def _side(left: Tensor, right: Tensor) -> int:
    return (
        16 if max(left.shape[2], right.shape[2]) <= 16 else 64 if left.element_size() == 4 else 32
    )
