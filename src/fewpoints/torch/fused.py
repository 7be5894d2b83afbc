"""The two steps of merged attention as one Triton kernel each, for inference on a GPU."""

from functools import cache
from importlib.util import find_spec

import torch
from torch import Tensor

from fewpoints.torch.merging import Budget, Clusters

# The fastest of five settings each, on an H100.
_ADDING = {"ROWS": 128, "COLUMNS": 32, "num_warps": 4, "num_stages": 3}
_ATTENDING = {"ROWS": 128, "COLUMNS": 64, "num_warps": 4, "num_stages": 3}


def can_run(query: Tensor, key: Tensor, value: Tensor, budget: Budget) -> bool:
    tensors = query, key, value
    return (
        query.is_cuda
        and query.dtype in (torch.float16, torch.bfloat16)
        and key.shape[3] == value.shape[3] in (16, 32, 64, 128)
        and all(x.stride(3) == 1 for x in tensors)
        and not (torch.is_grad_enabled() and any(x.requires_grad for x in tensors))
        and not budget.dropout_p
        and not torch.are_deterministic_algorithms_enabled()  # atomic sums round in any order
        and _is_supported(query.device)
    )


@cache
def _is_supported(device: torch.device) -> bool:
    return find_spec("triton") is not None and torch.cuda.get_device_capability(device) >= (8, 0)


def add_up(
    key: Tensor, value: Tensor, weights: Tensor, seeds: Tensor, budget: Budget
) -> tuple[Tensor, Tensor]:
    from fewpoints.backends.cuda.panels import current
    from fewpoints.torch import kernels

    batch, heads, length, dim = key.shape
    n_blocks = -(-length // budget.block)
    sums = weights.new_zeros(
        batch, heads, n_blocks if budget.causal else 1, budget.clusters, 2 * dim
    )
    tallies = weights.new_zeros(batch, heads, n_blocks, budget.clusters, 2)
    with current(key.device):
        kernels.add_up[batch * heads * -(-length // _ADDING["ROWS"]),](
            *(key, value, weights.contiguous(), seeds, sums, tallies),
            *(*key.stride()[:3], *value.stride()[:3], heads, length, budget.clusters, budget.block),
            CAUSAL=budget.causal,
            DIM=dim,
            **_ADDING,
        )
    return sums, tallies


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    valid: Tensor | None,
    merged: Clusters,
    budget: Budget,
) -> Tensor:
    from fewpoints.backends.cuda.panels import current
    from fewpoints.torch import kernels

    batch, heads, length, dim = query.shape
    block = budget.block if budget.exact_blocks else length
    tiles = -(-length // block) * -(-block // _ATTENDING["ROWS"])
    out = query.new_empty(query.shape)
    with current(key.device):
        kernels.attend[batch * heads * tiles,](
            *(query, key, value, None if valid is None else valid.contiguous()),
            *(merged.pairs.contiguous(), merged.bias.contiguous(), out),
            *(*query.stride()[:3], *key.stride()[:3], *value.stride()[:3]),
            *(heads, key.shape[1], length, budget.clusters, block, float(budget.scale)),
            EXACT_BLOCKS=budget.exact_blocks,
            DIM=dim,
            **_ATTENDING,
        )
    return out
