"""How much each token weighs in its cluster, and which tokens' keys found the clusters."""

import torch
from torch import Tensor
from torch.nn.functional import pad

_PROBES = 32  # queries that stand for all in judging which keys matter; more were no better
_SINKS = 4
_RUN = 128  # tokens among which novelty is judged


@torch.no_grad()
def by_importance(
    query: Tensor, key: Tensor, valid: Tensor | None, clusters: int, scale: float
) -> tuple[Tensor, Tensor]:
    """Weights and seeds that are half uniform, and half follow the attention of a few queries."""
    batch, heads, length, dim = key.shape
    if valid is not None and query.shape[2] == length:  # padding has no say
        probes = query.take_along_dim(_quantiles(valid, _PROBES)[:, None, :, None], dim=2)
    else:
        probes = query[:, :, :: query.shape[2] // _PROBES + 1]
    scores = (probes * scale).reshape(batch * heads, -1, dim).bmm(key.flatten(0, 1).mT)
    scores = scores.view(batch, heads, -1, length)
    uniform: Tensor | float = 1 / length
    if valid is not None:
        scores.masked_fill_(~valid[:, None, None], torch.finfo(scores.dtype).min)
        uniform = (valid / valid.sum(dim=1, keepdim=True).clamp(min=1))[:, None]
    weights = scores.softmax(dim=3).mean(dim=2, dtype=torch.float32).add_(uniform)
    # Uncapped, a heavy token would take many seeds and leave all but one of them empty.
    return weights, _quantiles(weights.clamp(max=1 / clusters), clusters)


@torch.no_grad()
def by_novelty(
    key: Tensor, valid: Tensor | None, clusters: int, block: int, span: int
) -> tuple[Tensor, Tensor]:
    """Equal weights, and seeds among the first `span` tokens that no later block has a say in.

    Half the seeds are evenly spaced. Each block spends its share of the rest on the keys least
    like those before them.
    """
    valid = torch.ones_like(key[:, 0, :, 0], dtype=torch.bool) if valid is None else valid
    weights, valid = valid[:, None].float().expand(key.shape[:3]), valid[:, :span]
    # Language models park attention on their first tokens, which merging would ruin.
    n_sinks = min(_SINKS, clusters // 2)
    sinks = _quantiles(valid & (valid.cumsum(dim=1) <= n_sinks), n_sinks)
    n_novel = (clusters - n_sinks) // 2
    fixed = torch.cat([sinks, _quantiles(valid, clusters - n_sinks - n_novel)], dim=1)

    free = valid.scatter(1, fixed, False)
    novelty = _novelty(key[:, :, :span]).masked_fill(~free[:, None], -torch.inf)
    ranked = torch.unflatten(novelty, 2, (-1, block)).argsort(dim=3, descending=True, stable=True)
    starts = _quantiles(valid, n_novel) // block * block
    ranks = torch.arange(n_novel, device=key.device) - torch.searchsorted(starts, starts)
    places = starts + ranks.clamp(max=block - 1)
    novel = starts[:, None] + ranked.flatten(2).take_along_dim(places[:, None], dim=2)
    return weights, torch.cat([fixed[:, None].expand(*key.shape[:2], -1), novel], dim=2)


def _novelty(key: Tensor) -> Tensor:
    """The squared distance from each key to the nearest earlier one in its run."""
    length = key.shape[2]
    runs = torch.unflatten(pad(key.float(), (0, 0, 0, -length % _RUN)), 2, (-1, _RUN))
    lengths = runs.square().sum(dim=4)
    later = torch.ones(_RUN, _RUN, dtype=torch.bool, device=key.device).triu_()
    distances = (runs @ runs.mT).mul_(-2).add_(lengths[..., None, :]).masked_fill_(later, torch.inf)
    return (distances.amin(dim=4) + lengths).flatten(2)[:, :, :length]


def _quantiles(weights: Tensor, count: int) -> Tensor:
    """Positions that cut the weight into equal parts, starting from the first that has any."""
    running = weights.cumsum(dim=-1, dtype=torch.float32)
    steps = torch.linspace(0, 1 - 1 / max(count, 1), count, device=weights.device)
    found = torch.searchsorted(running, steps * running[..., -1:], right=True)
    return found.clamp_(max=weights.shape[-1] - 1)
