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
_PROGRAMS_WANTED = 16384
_ROWS = 16  # of a tile
_LANES_PER_WARP, _MOST_WARPS = 256, 32  # CUDA allows a block 1,024 threads
OPTIONS: dict[str, Any] = {"enable_fp_fusion": True}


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


def warps_for(lanes: int) -> int:
    """For a program that works on one vector, whose length is a power of two."""
    return min(max(lanes // _LANES_PER_WARP, 1), _MOST_WARPS)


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
        self._constants = {
            "WIDTH": formula.layout.width,
            "TILE": compile_tile(formula.term),
            **OPTIONS,
        }

    def features(self, rows: Tensor, dtype: torch.dtype) -> Tensor:
        out = allocate((len(rows), self._formula.layout.width), rows.new_empty(0, dtype=dtype))
        for span in spans(len(rows), _VALUES_AT_ONCE // rows.shape[1]):
            self._formula.fill_chunk(rows[span].double(), out[span])
        return out

    def gram(self, left: Tensor, right: Tensor) -> Tensor:
        return self.padded_gram(left, right)[:, : left.shape[2], : right.shape[2]]

    def padded_gram(self, left: Tensor, right: Tensor) -> Tensor:
        """With spare rows and columns that make up whole tiles."""
        tiling = self._tiling(right)
        is_square, right = left is right, _whole_tiles(right, tiling["COLUMNS"])
        left = right if is_square else _whole_tiles(left, _ROWS)
        out = allocate((len(left), left.shape[2], right.shape[2]), left)
        down, across = left.shape[2] // _ROWS, right.shape[2] // tiling["COLUMNS"]
        with current(left.device):
            loops.fill_gram[len(left) * down * across,](left, right, out, down, across, **tiling)
        return out

    def sums(self, left: Tensor, right: Tensor, weights: Tensor) -> Tensor:
        (n_blocks, _, n_left), tiling = left.shape, self._tiling(right)
        weights = weights.to(left.dtype).expand(n_blocks, right.shape[2])
        right, weights = (_whole_tiles(array, tiling["COLUMNS"]) for array in (right, weights))
        left = _whole_tiles(left, _ROWS)
        down, across = left.shape[2] // _ROWS, right.shape[2] // tiling["COLUMNS"]
        # Too few programs would idle the device, so each then takes only a stretch of the sum.
        stretch = triton.cdiv(across, max(_PROGRAMS_WANTED // (n_blocks * down), 1))
        out = left.new_empty(
            (triton.cdiv(across, stretch), n_blocks, down * _ROWS), dtype=torch.float64
        )
        with current(left.device):
            loops.fill_sums[n_blocks * down, len(out)](
                left, right, weights, out, down, across, stretch, **tiling
            )
        return out.sum(dim=0)[:, :n_left]

    def _tiling(self, right: Tensor) -> dict[str, Any]:
        """One warp a tile. Each thread holds a vector of columns, and reuses it for every row."""
        n_columns = right.shape[2]
        columns = 16 if n_columns <= 16 else 64 if n_columns <= 64 else 512 // right.element_size()
        return {"ROWS": _ROWS, "COLUMNS": columns, "num_warps": 1, **self._constants}


def padded(array: Tensor, length: int) -> Tensor:
    """Contiguous, with zeros added to the last axis."""
    spare = length - array.shape[-1]
    return (torch.nn.functional.pad(array, (0, spare)) if spare else array).contiguous()


def _whole_tiles(array: Tensor, side: int) -> Tensor:
    """Tiles without a ragged edge can be read as vectors."""
    return padded(array, triton.cdiv(array.shape[-1], side) * side)
