"""Thinned attention as an attention implementation of Hugging Face transformers."""

from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from fewpoints.torch.thinned import attention, check_options

_UNSUPPORTED = ("softcap", "position_bias", "s_aux")  # each changes the scores or the softmax


def register_attention(
    name: str = "fewpoints",
    *,
    keep: int | None = None,
    method: str = "auto",
    generator: torch.Generator | None = None,
) -> str:
    """Register `attention` and its masks, and return the name to give as `attn_implementation`.

    The options are those of `attention`. A step that decodes one token stays exact, because
    thinning the cache would cost more than reading it.
    """
    check_options(keep, method)
    if find_spec("transformers") is None:
        raise ImportError("register_attention needs transformers: pip install transformers.")
    from transformers import AttentionInterface
    from transformers.masking_utils import AttentionMaskInterface, sdpa_mask

    def forward(
        module: torch.nn.Module,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        attention_mask: Tensor | None,
        dropout: float = 0.0,
        scaling: float | None = None,
        is_causal: bool | None = None,
        **extras: Any,
    ) -> tuple[Tensor, None]:
        for option in _UNSUPPORTED:
            if extras.get(option) is not None:
                raise ValueError(
                    f"{type(module).__name__} uses {option}, which thinned attention cannot "
                    "honour; load this model with attn_implementation='eager'."
                )
        if is_causal is None:
            is_causal = getattr(module, "is_causal", True)
        one_token = query.shape[2] == 1
        out = attention(
            *(query, key, value, attention_mask, dropout),
            is_causal=bool(is_causal) and attention_mask is None and not one_token,
            scale=scaling,
            enable_gqa=query.shape[1] != key.shape[1],
            keep=None if one_token else keep,
            method=method,
            generator=generator,
        )
        return out.transpose(1, 2).contiguous(), None

    AttentionInterface.register(name, forward)
    AttentionMaskInterface.register(name, sdpa_mask)  # or else padding would go unmasked
    return name
