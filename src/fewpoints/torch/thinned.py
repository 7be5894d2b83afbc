"""The front door of thinned attention: arguments, layouts, and when to stay exact."""

from contextlib import nullcontext
from numbers import Integral

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention

from fewpoints.torch import fused, portable
from fewpoints.torch.halving import halved_attention
from fewpoints.torch.masks import MaskError, Visibility, read_mask, with_causality
from fewpoints.torch.merging import Budget, merged_attention

_METHODS = ("auto", "halving")
_LEAST_GPU_PRODUCTS = 2**38  # about 2 ms of exact attention on an H100


def attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    *,
    scale: float | None = None,
    enable_gqa: bool = False,
    keep: int | None = None,
    method: str = "auto",
    generator: torch.Generator | None = None,
) -> Tensor:
    """Approximate `scaled_dot_product_attention`, each query reading at most `keep` keys.

    Parameters
    ----------
    query, key, value : Tensor of shape (..., heads, length, dim)
    attn_mask : Tensor, optional
        A padding mask, a causal mask or both in one; boolean, or 0 and minus infinity.
        A padding mask may accompany `is_causal`.
    dropout_p, is_causal, scale, enable_gqa
        As in PyTorch. Dropout acts on the kept keys.
    keep : int, optional
        Always honoured when below the number of keys. By default it follows from that number,
        and attention is exact where that is cheaper, is causal, or has another kind of mask.
        If causal, the last 32 queries (at most ``keep / 4``) read every key.
    method : {"auto", "halving"}
        "auto" reads nearby tokens exactly and the others merged into clusters. "halving" is
        Thinformer (Carrell et al., 2025), which has no causal form.
    generator : torch.Generator, optional
        The randomness of "halving"; "auto" uses none.
    """
    check_options(keep, method)
    device = query.device.type
    if autocast := torch.is_autocast_enabled(device):
        query, key, value = (x.to(torch.get_autocast_dtype(device)) for x in (query, key, value))
    q, k, v = _as_batches_of_heads(query, key, value, enable_gqa)
    shape = (*_batch_shape(query, key, value), *q.shape[1:3])[1 - max(query.ndim, key.ndim) :]
    if not 0 <= dropout_p <= 1:
        raise ValueError(f"dropout_p is {dropout_p}; choose 0 to 1.")

    size = int(keep or default_keep(k.shape[2]))
    if size < k.shape[2] and q.numel() and (keep or _pays_off(q, k, size)):
        read = read_mask if keep else _padding_only
        if seen := read(attn_mask, is_causal, (*shape, k.shape[2])):
            scale = q.shape[3] ** -0.5 if scale is None else scale
            with torch.autocast(device, enabled=False) if autocast else nullcontext():
                out = _thinned(q, k, v, seen, size, scale, dropout_p, method, generator)
            return out.reshape(*shape, -1)

    if is_causal and attn_mask is not None:
        attn_mask, is_causal = with_causality(attn_mask, q.shape[2], k.shape[2]), False
    return scaled_dot_product_attention(
        query, key, value, attn_mask, dropout_p, is_causal, scale=scale, enable_gqa=enable_gqa
    )


def check_options(keep: object, method: str) -> None:
    if method not in _METHODS:
        raise ValueError(f"method is {method!r}; choose 'auto' or 'halving'.")
    if keep is not None and (isinstance(keep, bool) or not isinstance(keep, Integral)):
        raise TypeError(f"keep is {keep!r}; give a whole number of keys, or None.")
    if keep is not None and int(keep) < 1:
        raise ValueError(f"keep is {keep}; keep at least one key.")


def default_keep(n_keys: int) -> int:
    """A curve through the sizes at which DINOv2's features had a cosine of 0.99 with the exact."""
    return 512 * max(round(2 * (n_keys / 4096) ** 0.8), 2)


def _pays_off(query: Tensor, key: Tensor, keep: int) -> bool:
    too_small = query.is_cuda and query.numel() * key.shape[2] < _LEAST_GPU_PRODUCTS
    return min(query.shape[2], key.shape[2]) >= 3 * keep and not too_small


def _padding_only(
    mask: Tensor | None, is_causal: bool, scores: tuple[int, ...]
) -> Visibility | None:
    """None where the default is exact: GPT-2 needs so many keys that causal thinning saves none."""
    try:
        seen = read_mask(mask, is_causal, scores)
    except MaskError:
        return None
    return seen if seen.offset is None else None


def _batch_shape(*tensors: Tensor) -> tuple[int, ...]:
    shapes = {x.shape[:-3] for x in tensors}
    try:
        return shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    except ValueError:
        raise ValueError(f"The batch shapes {shapes} of query, key and value differ.") from None


def _as_batches_of_heads(
    query: Tensor, key: Tensor, value: Tensor, enable_gqa: bool
) -> tuple[Tensor, Tensor, Tensor]:
    """All three as (batch, heads, length, dim), with whole groups of query heads to a key head."""
    tensors = query, key, value
    if len({(x.dtype, x.device) for x in tensors}) > 1 or not query.is_floating_point():
        kinds = ", ".join(f"{x.dtype} on {x.device}" for x in tensors)
        raise TypeError(f"query, key and value are {kinds}; give one floating type and device.")
    if (
        min(x.ndim for x in tensors) < 2
        or query.shape[-1] != key.shape[-1]
        or key.shape[-3:-1] != value.shape[-3:-1]
    ):
        raise ValueError(
            f"query, key and value have shapes {[tuple(x.shape) for x in tensors]}; they must be "
            "(..., heads, L, E), (..., key heads, S, E) and (..., key heads, S, Ev)."
        )
    if not (
        query.ndim == key.ndim == value.ndim == 4
        and query.shape[0] == key.shape[0] == value.shape[0]
    ):
        batch = _batch_shape(*tensors)
        query, key, value = (
            x.expand(1, *batch, *(1, *x.shape)[-3:]).flatten(0, -4) for x in tensors
        )
    heads, key_heads = query.shape[1], key.shape[1]
    if heads == 1:
        return query.expand(-1, key_heads, -1, -1), key, value
    if heads % key_heads or not (enable_gqa or key_heads in (1, heads)):
        raise ValueError(
            f"query has {heads} heads and key has {key_heads}; they must be equal, or the first "
            "a multiple of the second with enable_gqa=True."
        )
    return query, key, value


def _thinned(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    seen: Visibility,
    keep: int,
    scale: float,
    dropout_p: float,
    method: str,
    generator: torch.Generator | None,
) -> Tensor:
    (valid, offset), n_queries, n_keys = seen, query.shape[2], key.shape[2]
    if method == "halving":
        if offset is not None:
            raise ValueError("method='halving' has no causal form; use method='auto'.")
        return halved_attention(query, key, value, valid, keep, scale, dropout_p, generator)

    if offset is not None and (offset or n_queries != n_keys):
        # Give every position one query and one key, so that the diagonal is the causal border.
        valid = torch.ones_like(key[:, 0, :, 0], dtype=torch.bool) if valid is None else valid
        extra = max(offset + n_queries, keep + 1) - n_keys  # negative where keys go unseen
        query = pad(query, (0, 0, offset, n_keys + extra - offset - n_queries))
        valid = pad(valid, (0, extra))
        key, value = pad(key, (0, 0, 0, extra)), pad(value, (0, 0, 0, extra))
    if valid is not None:
        key, value = (x.masked_fill(~valid[:, None, :, None], 0) for x in (key, value))
    budget = Budget.within(
        keep, query.shape[2] == key.shape[2], offset is not None, scale, dropout_p
    )
    backend = fused if fused.can_run(query, key, value, budget) else portable
    out = merged_attention(query, key, value, valid, budget, backend)
    return out if offset is None else out[:, :, offset : offset + n_queries]
