"""How much each token weighs in its cluster, and which tokens' keys found the clusters."""

import torch
from torch import Tensor
from torch.nn.functional import pad

_PROBES = 32  # queries that stand for all in judging which keys matter; more were no better
_SINKS = 4
_RUN = 128  # tokens among which novelty is judged


def by_importance(
    query: Tensor, key: Tensor, valid: Tensor | None, clusters: int, scale: float
) -> tuple[Tensor, Tensor]:
    """Weights and seeds that are half uniform, and half follow the attention of a few queries."""
    if valid is not None and query.shape[2] == key.shape[2]:  # padding has no say
        probes = query.take_along_dim(_quantiles(valid, _PROBES)[:, None, :, None], dim=2)
    else:
        probes = query[:, :, :: query.shape[2] // _PROBES + 1]
    scores = (probes * scale).reshape(*key.shape[:2], -1, key.shape[3]) @ key.mT
    n_keys: Tensor | int = key.shape[2]
    if valid is not None:
        scores.masked_fill_(~valid[:, None, None], torch.finfo(scores.dtype).min)
        n_keys = valid.sum(dim=1)[:, None, None]
    received = scores.softmax(dim=3).mean(dim=2, dtype=torch.float32).mul_(n_keys)
    weights = received.add_(1) if valid is None else received.add_(1).mul_(valid[:, None])
    # Uncapped, a heavy token would take many seeds and leave all but one of them empty.
    return weights, _quantiles(weights.clamp(max=n_keys / clusters), clusters)


def by_novelty(
    key: Tensor, valid: Tensor | None, clusters: int, block: int, span: int
) -> tuple[Tensor, Tensor]:
    """Equal weights, and seeds among the first `span` tokens that no later block has a say in.

    Each block gets its share of the seeds, and spends it on the keys least like those before.
    """
    valid = torch.ones_like(key[:, 0, :, 0], dtype=torch.bool) if valid is None else valid
    weights, valid = valid[:, None].float().expand(key.shape[:3]), valid[:, :span]
    novelty = _novelty(key[:, :, :span], valid)
    ranked = novelty.unflatten(2, (-1, block)).argsort(dim=3, descending=True, stable=True)

    # Language models park attention on their first tokens, which merging would ruin.
    sinks = min(_SINKS, clusters // 2)
    first = _quantiles(valid & (valid.cumsum(dim=1) <= sinks), sinks)[:, None]
    starts = _quantiles(valid, clusters - sinks) // block * block
    ranks = torch.arange(clusters - sinks, device=key.device) - torch.searchsorted(starts, starts)
    places = (starts + ranks.clamp(max=block - 1))[:, None]
    seeds = starts[:, None] + ranked.flatten(2).take_along_dim(places, dim=2)
    return weights, torch.cat([first.expand(*key.shape[:2], -1), seeds], dim=2)


def _novelty(key: Tensor, valid: Tensor) -> Tensor:
    """The squared distance from each key to the nearest earlier one in its run; -inf at padding."""
    length = key.shape[2]
    runs = pad(key.float(), (0, 0, 0, -length % _RUN)).unflatten(2, (-1, _RUN))
    lengths = runs.square().sum(dim=4)
    later = torch.ones(_RUN, _RUN, dtype=torch.bool, device=key.device).triu_()
    distances = (runs @ runs.mT).mul_(-2).add_(lengths[..., None, :]).masked_fill_(later, torch.inf)
    novelty = (distances.amin(dim=4) + lengths).flatten(2)[:, :, :length]
    return novelty.masked_fill(~valid[:, None], -torch.inf)


def _quantiles(weights: Tensor, count: int) -> Tensor:
    """Positions that cut the weight into equal parts, starting from the first that has any."""
    running = weights.cumsum(dim=-1, dtype=torch.float32)
    steps = torch.linspace(0, 1, count + 1, device=weights.device)[:-1]
    found = torch.searchsorted(running, steps * running[..., -1:], right=True)
    return found.clamp_(max=weights.shape[-1] - 1)
