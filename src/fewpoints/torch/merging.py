"""The default attention: nearby tokens exactly, and all the others merged into clusters.

For shares p that sum to one over a cluster, log sum exp(q . k) >= q . (sum p k) + entropy(p), with
equality when p is the attention that q pays. So a cluster becomes one key and one value, averaged
with the shares that typical queries would give, and a bias: the entropy of those shares.
"""

from typing import NamedTuple, Protocol, Self

import torch
from torch import Tensor
from torch.nn.functional import pad, scaled_dot_product_attention

from fewpoints.torch.seeding import by_importance, by_novelty

_FINAL_QUERIES = 32  # enough for a short question and the chat template that follows it


class Budget(NamedTuple):
    """How each query spends its keys. Queries and tokens are cut into the same blocks."""

    clusters: int
    block: int
    exact_blocks: int  # read exactly: none, the query's own, or (if causal) the one before it too
    scale: float
    dropout_p: float

    @classmethod
    def within(cls, keep: int, aligned: bool, causal: bool, scale: float, dropout_p: float) -> Self:
        if causal and keep < 3:
            raise ValueError(f"keep is {keep}; causal attention needs at least 3.")
        block, exact_blocks = max(keep // 4, 1), 2 if causal else int(aligned and keep > 1)
        return cls(keep - exact_blocks * block, block, exact_blocks, scale, dropout_p)

    @property
    def causal(self) -> bool:
        return self.exact_blocks == 2


class Clusters(NamedTuple):
    """Both start batch x heads x blocks of queries x clusters; one block may serve for all."""

    pairs: Tensor  # each merged key, followed by its value
    bias: Tensor


class Backend(Protocol):
    def add_up(
        self, key: Tensor, value: Tensor, weights: Tensor, seeds: Tensor, budget: Budget
    ) -> tuple[Tensor, Tensor]:
        """Send each token to the seed with the nearest key, if causal not in a later block.

        Returns each cluster's sums of w * (key, value), by block if causal, and its sums of
        (w, w log w) by block.
        """

    def attend(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        valid: Tensor | None,
        merged: Clusters,
        budget: Budget,
    ) -> Tensor:
        """Softmax attention from each block of queries to its clusters and its exact blocks."""


def merged_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    valid: Tensor | None,
    budget: Budget,
    backend: Backend,
) -> Tensor:
    """Keys and values must be zero where they are not `valid`."""
    if budget.causal:
        span = (-(-key.shape[2] // budget.block) - budget.exact_blocks) * budget.block
        weights, seeds = by_novelty(key, valid, budget.clusters, budget.block, span)
    else:
        weights, seeds = by_importance(query, key, valid, budget.clusters, budget.scale)
    merged = _averaged(*backend.add_up(key, value, weights, seeds, budget), budget, key.dtype)
    out = backend.attend(query, key, value, valid, merged, budget)
    if budget.causal:
        out = _with_exact_start(out, query, key, value, valid, budget)
        out = _with_exact_end(out, query, key, value, valid, budget)
    return out


def _with_exact_start(
    out: Tensor, query: Tensor, key: Tensor, value: Tensor, valid: Tensor | None, budget: Budget
) -> Tensor:
    """Causal queries with no more keys than they may read have no need of clusters."""
    keep, mask = budget.clusters + budget.exact_blocks * budget.block, None
    q, k, v = (x[:, :, :keep] for x in (query, key, value))
    if valid is not None:  # a query with no key at all reads padding, whose values are zero
        real = valid[:, None, :keep]
        mask = (real[:, :, None] | (real.cumsum(dim=2) == 0)[..., None]).tril()
    start = scaled_dot_product_attention(
        q, k, v, mask, budget.dropout_p, mask is None, scale=budget.scale, enable_gqa=True
    )
    return torch.cat([start, out[:, :, keep:]], dim=2)


def _with_exact_end(
    out: Tensor, query: Tensor, key: Tensor, value: Tensor, valid: Tensor | None, budget: Budget
) -> Tensor:
    """A prompt's last queries look up the answer, which a cluster would blur. They read it all."""
    places = torch.arange(key.shape[2], device=key.device)
    real = torch.ones_like(places, dtype=torch.bool)[None] if valid is None else valid
    count = min(_FINAL_QUERIES, budget.block)
    first = ((places * real).amax(dim=1) + 1 - count).clamp(min=0)  # padding may follow the end
    final = (first[:, None] + places[:count])[:, None, :, None]
    mask = real[:, None, None] & (places <= final)
    mask = mask | ~mask.any(dim=3, keepdim=True) & (places == 0)  # padding, whose value is zero
    q = query.take_along_dim(final, dim=2)
    end = scaled_dot_product_attention(
        q, key, value, mask, budget.dropout_p, scale=budget.scale, enable_gqa=True
    )
    return out.scatter(2, final.expand_as(end), end)


def _averaged(sums: Tensor, tallies: Tensor, budget: Budget, dtype: torch.dtype) -> Clusters:
    if budget.causal:  # each block gets the totals from before its exact blocks
        delay = (0, 0, 0, 0, budget.exact_blocks, 0)
        sums, totals = (pad(x, delay)[:, :, : x.shape[2]].cumsum(dim=2) for x in (sums, tallies))
    else:
        totals = tallies.sum(dim=2, keepdim=True)
    mass, spread = totals.unbind(dim=4)
    # Tokens that a block reads exactly must not count a second time in their clusters.
    unread = mass - tallies[..., 0] if budget.exact_blocks == 1 else mass
    divisor = mass.clamp(min=1e-20)  # clusters may be empty
    return Clusters(
        (sums / divisor[..., None]).to(dtype), unread.log().addcdiv_(spread, divisor, value=-1)
    )
