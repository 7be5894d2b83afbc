"""The self-balancing walk on inner products that are already on the device."""

import torch
import triton
from torch import Tensor

from fewpoints.backends.cuda import loops
from fewpoints.backends.cuda.panels import OPTIONS, current, warps_for


def walk_on_grams(
    gram: Tensor,
    steps: Tensor,
    uniforms: Tensor,
    thresholds: Tensor | None,
    confidence: float,
    variance: Tensor,
    lean: Tensor,
    sweeps: int,
) -> Tensor:
    """See `Walk`. `gram` is blocks x pairs x pairs, and all else is contiguous float64.

    Given `thresholds` replace those that the walk would work out for itself.
    """
    (n_blocks, n_pairs), moves = steps.shape, torch.empty_like(steps)
    length = max(triton.next_power_of_2(n_pairs), 32)
    with current(gram.device):
        loops.walk[n_blocks,](
            *(gram, steps, uniforms, thresholds, steps.new_full((1,), confidence), variance, lean),
            *(moves, n_pairs, sweeps),
            LENGTH=length,
            num_warps=warps_for(length),
            **OPTIONS,
        )
    return moves
