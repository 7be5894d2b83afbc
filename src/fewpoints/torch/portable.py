"""The two steps of merged attention in plain PyTorch: any device and type, with gradients."""

import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention

from fewpoints.torch.merging import Budget, Clusters

_HIDDEN = -30_000.0  # a score that fits float16 and, unlike -inf, leaves gradients finite
_SCORES_AT_ONCE = {"cpu": 2**20, "cuda": 2**28}


def add_up(
    key: Tensor, value: Tensor, weights: Tensor, seeds: Tensor, budget: Budget
) -> tuple[Tensor, Tensor]:
    precise = torch.promote_types(key.dtype, torch.float32)
    n_blocks = -(-key.shape[2] // budget.block)
    labels = _nearest(key.detach().to(precise), seeds, budget)
    cells = labels + torch.arange(key.shape[2], device=key.device) // budget.block * budget.clusters
    weights = weights.to(precise)[..., None]
    pairs = weights * torch.cat([key, value], dim=3)
    tallies = torch.cat([weights, weights.xlogy(weights)], dim=3)
    sums = _sum_by(
        pairs, cells if budget.causal else labels, n_blocks if budget.causal else 1, budget
    )
    return sums, _sum_by(tallies, cells, n_blocks, budget)


def _nearest(key: Tensor, seeds: Tensor, budget: Budget) -> Tensor:
    heads, seeds = key.shape[:2], seeds.flatten(0, 1)
    key = (key - key.take_along_dim(seeds[:, :1].view(*heads, 1, 1), dim=2)).flatten(0, 1)
    centres = key.take_along_dim(seeds[..., None], dim=1)
    lengths, labels = centres.square().sum(dim=2)[:, None], seeds.new_empty(key.shape[:2])
    step = max(_SCORES_AT_ONCE.get(key.device.type, 2**24) // seeds.numel(), 64)
    for start in range(0, key.shape[1], step):
        distances = lengths.baddbmm(key[:, start : start + step], centres.mT, alpha=-2)
        if budget.causal:
            positions = torch.arange(start, start + distances.shape[1], device=key.device)
            distances.masked_fill_(
                seeds[:, None] // budget.block > positions[:, None] // budget.block, torch.inf
            )
        labels[:, start : start + step] = distances.min(dim=2).indices
    return labels.view(*heads, -1)


def _sum_by(rows: Tensor, cells: Tensor, n_blocks: int, budget: Budget) -> Tensor:
    sums = rows.new_zeros(*rows.shape[:2], n_blocks * budget.clusters, rows.shape[3])
    sums.scatter_add_(2, cells[..., None].expand_as(rows), rows)
    return torch.unflatten(sums, 2, (n_blocks, -1))


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    valid: Tensor | None,
    merged: Clusters,
    budget: Budget,
) -> Tensor:
    (batch, heads, length, dim), key_heads, value_dim = query.shape, key.shape[1], value.shape[3]
    # The bias rides in a spare coordinate, so fused attention needs no mask for each head.
    width = -(-max(dim + 1, value_dim) // 8) * 8
    query = pad(query * budget.scale, (0, 1), value=1)
    merged_keys, values = merged.pairs.tensor_split([dim], dim=4)
    keys = _with_bias(merged_keys.expand(*merged.bias.shape, dim), merged.bias, width)
    values = _widened(values, width).expand_as(keys)
    if budget.exact_blocks:
        bias = key.new_zeros(key.shape[:3])
        bias = bias if valid is None else bias.masked_fill(~valid[:, None], _HIDDEN)
        hidden = _with_bias(key.new_zeros(dim), key.new_full((), _HIDDEN), width)
        keys = torch.cat([keys, *_windows(_with_bias(key, bias, width), hidden, budget)], dim=3)
        values = torch.cat([values, *_windows(_widened(value, width), 0 * hidden, budget)], dim=3)

    block = budget.block if budget.exact_blocks else length
    query = pad(_widened(query, width), (0, 0, 0, -length % block))
    # Query heads that share a key head become more rows of the same block.
    query = query.reshape(batch * key_heads, heads // key_heads, -1, block, width).transpose(1, 2)
    past = None
    if budget.causal:
        past = torch.ones(block, keys.shape[3], dtype=torch.bool, device=key.device)
        past = past.tril(keys.shape[3] - block).repeat(heads // key_heads, 1)
    out = scaled_dot_product_attention(
        query.flatten(2, 3),
        keys.flatten(0, 1),
        values.flatten(0, 1),
        past,
        budget.dropout_p,
        scale=1,
    )
    out = torch.unflatten(out[..., :value_dim], 2, (-1, block)).transpose(1, 2)
    return out.reshape(batch, heads, -1, value_dim)[:, :, :length].contiguous()


def _widened(x: Tensor, width: int) -> Tensor:
    return pad(x, (0, width - x.shape[-1]))


def _with_bias(keys: Tensor, bias: Tensor, width: int) -> Tensor:
    column = bias.clamp(min=_HIDDEN).to(keys.dtype)[..., None]
    return torch.cat([keys, _widened(column, width - keys.shape[-1])], dim=-1)


def _windows(tokens: Tensor, filler: Tensor, budget: Budget) -> list[Tensor]:
    """The exact blocks of every block of queries, oldest first, with `filler` beyond the ends."""
    n_blocks, earlier = -(-tokens.shape[2] // budget.block), budget.exact_blocks - 1
    before, after = (
        filler.expand(*tokens.shape[:2], count, -1)
        for count in (earlier * budget.block, -tokens.shape[2] % budget.block)
    )
    blocks = torch.unflatten(torch.cat([before, tokens, after], dim=2), 2, (-1, budget.block))
    return [blocks[:, :, i : i + n_blocks] for i in range(budget.exact_blocks)]
