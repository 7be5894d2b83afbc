"""Thinned attention as an attention implementation of Hugging Face transformers.

Eager attention defines what a model computes: it is causal only if its mask is. A model that
supports SDPA also promises that `is_causal` may stand in for that mask, which saves length^2 bytes.
"""

from functools import cache, partial
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

from fewpoints.torch.thinned import attention, check_options

# Each changes the scores, the softmax or the keys that a query sees.
_UNSUPPORTED = ("softcap", "position_bias", "s_aux", "sinks", "indices", "block_indices")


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
    from transformers.masking_utils import AttentionMaskInterface

    AttentionInterface.register(name, partial(_attend, keep, method, generator))
    AttentionMaskInterface.register(name, _mask)  # or else padding would go unmasked
    return name


def _attend(
    keep: int | None,
    method: str,
    generator: torch.Generator | None,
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
            raise _refusal(module, f"uses {option}")
    one_token = query.shape[2] == 1
    is_causal = attention_mask is None and not one_token and _is_causal(module, is_causal)
    if is_causal and query.shape[2] != key.shape[2]:
        raise _refusal(module, "drops queries without a mask to say which")
    out = attention(
        *(query, key, value, attention_mask, dropout),
        is_causal=is_causal,
        scale=scaling,
        enable_gqa=query.shape[1] != key.shape[1],
        keep=None if one_token else keep,
        method=method,
        generator=generator,
    )
    return out.transpose(1, 2).contiguous(), None


def _is_causal(module: torch.nn.Module, flag: bool | None) -> bool:
    """For a layer that was given no mask."""
    config: Any = getattr(module, "config", None)
    supports_sdpa = _supports_sdpa(config.__class__)
    if flag is None:
        flag = getattr(module, "is_causal", supports_sdpa)  # SDPA's own default is True
    if flag and not supports_sdpa:
        raise _refusal(module, "calls itself causal without a causal mask")
    return bool(flag)


def _refusal(module: torch.nn.Module, fault: str) -> ValueError:
    return ValueError(
        f"{type(module).__name__} {fault}, which thinned attention cannot honour; "
        "load this model with attn_implementation='eager'."
    )


def _mask(**options: Any) -> Tensor | None:
    """Models without SDPA may add the mask to their scores, so they get eager attention's."""
    from transformers.masking_utils import eager_mask, sdpa_mask

    config: Any = options.get("config")
    if not _supports_sdpa(config.__class__):
        return eager_mask(**options)
    # `is_causal` cannot say where a few queries lie among many keys, and PaliGemma turns it off.
    is_offset = options.get("q_length") not in (1, options["kv_length"])
    if is_offset or getattr(config, "use_bidirectional_attention", False):
        options["allow_is_causal_skip"] = False
    return sdpa_mask(**options)


@cache
def _supports_sdpa(config_class: type) -> bool:
    """Whether there are models with this configuration, and all of them support SDPA."""
    from transformers import PreTrainedModel

    models = [PreTrainedModel]
    for model in models:  # the list grows meanwhile
        models += model.__subclasses__()
    return {m._supports_sdpa for m in models[1:] if m.config_class is config_class} == {True}
