"""Work on the rows themselves, as whole-array operations: hashing, and k-d tree order."""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from fewpoints.arrays import spans
from fewpoints.backends.base import MOST_SORTED_FEATURES
from fewpoints.backends.cuda.panels import upload
from fewpoints.devices import on_host

_ODD_MULTIPLIERS = (0x1E3779B97F4A7C15, 0x3F58476D1CE4E5B9)
_ROWS_TO_CHOOSE_A_CUT = 16


def sorted_keys(rows: Tensor, salts: NDArray[np.uint64], low: int) -> NDArray[np.uint64]:
    """Each row's hash with its place in the `low` bits, with equal hashes side by side."""
    keys, salt = (
        rows.new_empty(len(rows), dtype=torch.int64),
        upload(salts.view(np.int64), rows.device),
    )
    for span in spans(len(rows), 2**26 // rows.shape[1]):
        mixed = (rows[span].double() + 0.0).view(torch.int64) + salt  # -0.0 becomes 0.0
        for multiplier in _ODD_MULTIPLIERS:
            mixed = (mixed ^ (mixed >> 32)) * multiplier
        keys[span] = (mixed ^ (mixed >> 32)).sum(dim=1) * _ODD_MULTIPLIERS[0]
    keys = keys & ~low | torch.arange(len(rows), device=rows.device)
    return on_host(keys.sort().values).view(np.uint64)


def neighbourly_order(features: Tensor) -> Tensor:
    """Sort every cell along its widest feature and cut it in half, one level at a time."""
    n_rows, device = len(features), features.device
    sample = features[:: max(n_rows // 128, 1)]
    widest = (sample - sample.flip(0)).abs().sum(dim=0).argsort(descending=True, stable=True)
    coordinates = features[:, widest[:MOST_SORTED_FEATURES]].float().nan_to_num()
    # Repeats of the first rows fill the tree to a power of two, and are dropped at the end.
    depth = max((n_rows - 1).bit_length(), 1)
    order = torch.arange(1 << depth, device=device)
    for level in range(depth - 1):
        cells = order.view(1 << level, -1)
        rows = cells % n_rows
        sample = coordinates[rows[:, :: max(cells.shape[1] // _ROWS_TO_CHOOSE_A_CUT, 1)]]
        values = coordinates[rows, sample.var(dim=1).argmax(dim=1, keepdim=True)]
        order = cells.gather(1, values.argsort(dim=1, stable=True)).ravel()
    return order[order < n_rows]
