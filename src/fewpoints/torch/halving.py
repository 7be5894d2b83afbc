"""Thinformer: KH-Compress on the key-value pairs, then ordinary attention to the survivors."""

import math
from importlib.util import find_spec

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention

_DELTA = 0.5


def halved_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    valid: Tensor | None,
    keep: int,
    scale: float,
    dropout_p: float,
    generator: torch.Generator | None,
) -> Tensor:
    if valid is not None:  # each sequence is thinned without its padding
        options = None, keep, scale, dropout_p, generator
        sequences = zip(query[:, None], key[:, None], value[:, None], valid, strict=True)
        return torch.cat(
            [
                halved_attention(q, k[:, :, real], v[:, :, real], *options)
                for q, k, v, real in sequences
            ]
        )
    bias = None
    if key.shape[2] > keep:
        kept, counts = compress(key.flatten(0, 1), value.flatten(0, 1), keep, scale, generator)
        kept = kept.view(*key.shape[:2], keep, 1)
        key, value = key.take_along_dim(kept, dim=2), value.take_along_dim(kept, dim=2)
        if counts.min() < counts.max():
            bias = (counts / counts.max()).log().to(query).view(1, 1, 1, keep)
    # Query heads that share a key head become more rows of one head.
    rows = query.reshape(*key.shape[:2], -1, query.shape[3])
    out = scaled_dot_product_attention(rows, key, value, bias, dropout_p, scale=scale)
    return out.reshape(*query.shape[:3], -1)


@torch.no_grad()
def compress(
    key: Tensor, value: Tensor, keep: int, scale: float, generator: torch.Generator | None
) -> tuple[Tensor, Tensor]:
    """The `keep` tokens of each head that survive, and how many tokens each slot stands for.

    Where the length is not `keep` times a power of two, a round leaves its last tokens unpaired.
    """
    heads, length = key.shape[:2]
    points, value = key.float() * math.sqrt(abs(scale)), value.float()
    features = torch.cat([value, value.abs().amax((1, 2), keepdim=True).expand(-1, length, 1)], 2)
    kept, counts = torch.arange(length, device=key.device).expand(heads, -1), torch.ones(length)
    rounds = ((length - 1) // keep).bit_length()
    for remaining in reversed(range(rounds)):
        paired = 2 * min(len(counts) // 2, len(counts) - keep)
        rows, buckets = kept[:, :paired], min(4**remaining, paired // 2)
        swaps = _halve(
            *(x.take_along_dim(rows[..., None], dim=1) for x in (points, features)),
            buckets=buckets,
            delta=_DELTA / (rounds * buckets),
            generator=generator,
        )
        kept = torch.cat([rows[:, 1::2].where(swaps, rows[:, ::2]), kept[:, paired:]], dim=1)
        counts = torch.cat([counts[:paired].view(-1, 2).sum(dim=1), counts[paired:]])
    return kept, counts


def _halve(
    points: Tensor,
    features: Tensor,
    *,
    buckets: int,
    delta: float,
    generator: torch.Generator | None,
) -> Tensor:
    """For each consecutive pair, whether its second token is the one to survive."""
    heads, length = points.shape[:2]
    size = 2 * -(-length // (2 * buckets))
    # Tokens with no features fill the last bucket, and have no say in its walk.
    z, f = (
        pad(x, (0, 0, 0, -length % size)).view(-1, size, x.shape[2]) for x in (points, features)
    )
    shift = z.square().sum(dim=2).amax(dim=1)[:, None, None]
    gram = (z @ z.mT).sub_(shift).exp_().mul_(f @ f.mT)
    gram = gram[:, ::2] - gram[:, 1::2]
    gram = gram[:, :, ::2] - gram[:, :, 1::2]

    gaps = gram.diagonal(dim1=1, dim2=2).double().clamp(min=0).sqrt()
    thresholds = gaps * gaps.cummax(dim=1).values * (0.5 + math.log(2 * size / delta))
    source = z.device if generator is None else generator.device
    draws = torch.rand(
        len(z), size // 2 + 1, dtype=torch.float64, device=source, generator=generator
    )
    draws = 2 * draws.to(z.device) - 1
    swaps = _walk(gram, draws[:, 1:].contiguous(), thresholds.contiguous()) > 0
    return (swaps ^ (draws[:, :1] > 0)).view(heads, -1)[:, : length // 2]


def _walk(grams: Tensor, uniforms: Tensor, thresholds: Tensor) -> Tensor:
    steps, leans = torch.ones_like(uniforms), torch.zeros_like(uniforms)
    if grams.is_cuda and find_spec("triton"):
        from fewpoints.backends.cuda.walking import walk_on_grams

        variances = uniforms.new_zeros(len(uniforms))
        return walk_on_grams(grams, steps, uniforms, thresholds, 0.0, variances, leans, sweeps=0)

    from fewpoints.backends.cpu.loops import walk

    moves = np.empty(uniforms.shape)
    arrays = [x.cpu().numpy() for x in (grams, steps, uniforms, thresholds, leans)]
    for gram, step, uniform, threshold, lean, move in zip(*arrays, moves, strict=True):
        walk(gram, step, uniform, threshold, 0.0, 0.0, lean, move)
    return torch.from_numpy(moves).to(grams.device)
