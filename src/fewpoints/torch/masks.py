"""Reading an attention mask as padding and causality, the two things that thinning can honour."""

from typing import NamedTuple

import torch
from torch import Tensor

_HIDDEN = -9_000  # models hide a key with -1e4 (rounded, in bfloat16), the lowest float, or -inf


class MaskError(ValueError):
    """The mask says more than which keys are padding and which lie in the future."""

    def __init__(self, fault: str) -> None:
        super().__init__(
            f"attn_mask {fault}, but thinned attention honours only padding and causal masks; "
            "leave keep=None for exact attention under this mask."
        )


class Visibility(NamedTuple):
    valid: Tensor | None  # batch x keys, false at padding
    offset: int | None  # if causal, query i sees the keys up to i + offset


def read_mask(mask: Tensor | None, is_causal: bool, scores: tuple[int, ...]) -> Visibility:
    """`scores` is the shape (..., heads, queries, keys) that the mask must broadcast to."""
    if mask is None:
        return Visibility(None, 0 if is_causal else None)
    allowed = _as_booleans(_without_repeats(mask, scores))
    valid, offset = allowed.any(dim=-2, keepdim=True).any(dim=-3, keepdim=True), None
    if not torch.equal(allowed, valid.expand_as(allowed)):
        offset = _causal_offset(allowed, valid)
    valid = valid.expand(*scores[:-3], 1, 1, scores[-1]).reshape(-1, scores[-1])
    return Visibility(None if valid.all() else valid, 0 if is_causal else offset)


def with_causality(mask: Tensor, n_queries: int, n_keys: int) -> Tensor:
    past = _past(n_queries, n_keys, 0, mask.device)
    return mask & past if mask.dtype == torch.bool else mask.where(past, -torch.inf)


def _past(n_queries: int, n_keys: int, offset: int, device: torch.device) -> Tensor:
    return torch.ones(n_queries, n_keys, dtype=torch.bool, device=device).tril_(offset)


def _without_repeats(mask: Tensor, scores: tuple[int, ...]) -> Tensor:
    """At least heads x queries x keys, with length one wherever the mask is only broadcast."""
    try:
        mask = mask.expand(scores if len(scores) > 2 else (1, *scores))
    except RuntimeError:
        raise ValueError(
            f"attn_mask has shape {tuple(mask.shape)}, which does not broadcast to {scores}."
        ) from None
    return mask[tuple(slice(None if stride else 1) for stride in mask.stride()[:-1])]


def _as_booleans(mask: Tensor) -> Tensor:
    if mask.dtype == torch.bool:
        return mask
    if not mask.is_floating_point():
        raise TypeError(f"attn_mask is {mask.dtype}; give booleans (True attends) or floats.")
    allowed = mask == 0
    if mask.requires_grad or not (allowed | (mask < _HIDDEN)).all():
        raise MaskError("adds a bias to the scores")
    return allowed


def _causal_offset(allowed: Tensor, valid: Tensor) -> int:
    n_queries, n_keys = allowed.shape[-2:]
    first_query = allowed.max(dim=-2, keepdim=True).indices
    offset = int(((torch.arange(n_keys, device=allowed.device) - first_query) * valid).max())
    offset = max(offset, 0)
    expected = valid & _past(n_queries, n_keys, offset, allowed.device)
    if n_queries == 1 or not torch.equal(allowed, expected.expand_as(allowed)):
        raise MaskError("differs between heads or between queries")
    return offset
