# mypy: allow-untyped-decorators
"""The Triton kernels behind `fused`. Strides come as batch, head, token; all else is contiguous."""

import triton
import triton.language as tl

from fewpoints.backends.cuda.loops import Pointer, Scalar

LOG2_E = tl.constexpr(1.4426950408889634)
INFINITY = tl.constexpr(float("inf"))


@triton.jit
def add_up(
    key: Pointer,
    value: Pointer,
    weights: Pointer,
    seeds: Pointer,
    sums: Pointer,
    tallies: Pointer,
    key_batch: Scalar,
    key_head: Scalar,
    key_token: Scalar,
    value_batch: Scalar,
    value_head: Scalar,
    value_token: Scalar,
    heads: Scalar,
    length: Scalar,
    clusters: Scalar,
    block: Scalar,
    CAUSAL: tl.constexpr,
    DIM: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """One tile of tokens finds its nearest seeds, and adds itself to their clusters."""
    tiles = tl.cdiv(length, ROWS)
    head = (tl.program_id(0) // tiles).to(tl.int64)
    i, d = tl.program_id(0) % tiles * ROWS + tl.arange(0, ROWS), tl.arange(0, DIM)[None, :]
    inside, tokens = i < length, tl.minimum(i, length - 1).to(tl.int64)
    key += head // heads * key_batch + head % heads * key_head
    value += head // heads * value_batch + head % heads * value_head
    k = tl.load(key + tokens[:, None] * key_token + d)

    # Each column keeps its own best, so that only one reduction across columns is needed.
    best = tl.full((ROWS, COLUMNS), -INFINITY, tl.float32)
    best_start = tl.zeros((ROWS, COLUMNS), tl.int32)
    for start in range(0, clusters, COLUMNS):
        places = tl.load(
            seeds + head * clusters + tl.minimum(start + tl.arange(0, COLUMNS), clusters - 1)
        )
        centres = tl.load(key + places[:, None] * key_token + d)
        lengths = tl.sum(centres.to(tl.float32) * centres.to(tl.float32), axis=1)
        closeness = tl.dot(k, tl.trans(centres)) - 0.5 * lengths[None, :]
        if CAUSAL:
            closeness = tl.where(
                places[None, :] < (i[:, None] // block + 1) * block, closeness, -INFINITY
            )
        best_start = tl.where(closeness > best, start, best_start)
        best = tl.maximum(best, closeness)
    choices = best_start + tl.arange(0, COLUMNS)[None, :]
    is_best = best == tl.max(best, axis=1)[:, None]
    labels = tl.min(tl.where(is_best, choices, clusters - 1), axis=1)

    w = tl.load(weights + head * length + tokens)
    cells = (head * tl.cdiv(length, block) + i // block) * clusters + labels
    tl.atomic_add(tallies + 2 * cells, w, inside, sem="relaxed")
    tl.atomic_add(tallies + 2 * cells + 1, w * tl.log(w + (w == 0)), inside, sem="relaxed")
    rows = sums + (cells if CAUSAL else head * clusters + labels)[:, None] * (2 * DIM) + d
    v = tl.load(value + tokens[:, None] * value_token + d)
    tl.atomic_add(rows, w[:, None] * k, inside[:, None], sem="relaxed")
    tl.atomic_add(rows + DIM, w[:, None] * v, inside[:, None], sem="relaxed")


@triton.jit
def _absorb(
    scores: tl.tensor, v: tl.tensor, peak: tl.tensor, total: tl.tensor, out: tl.tensor
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    """Take more keys into a running softmax. Scores are in bits."""
    higher = tl.maximum(peak, tl.max(scores, axis=1))
    shares, decay = tl.exp2(scores - higher[:, None]), tl.exp2(peak - higher)
    out = tl.dot(shares.to(v.dtype), v, out * decay[:, None])
    return higher, total * decay + tl.sum(shares, axis=1), out


@triton.jit
def attend(
    query: Pointer,
    key: Pointer,
    value: Pointer,
    valid: Pointer,
    pairs: Pointer,
    bias: Pointer,
    result: Pointer,
    query_batch: Scalar,
    query_head: Scalar,
    query_token: Scalar,
    key_batch: Scalar,
    key_head: Scalar,
    key_token: Scalar,
    value_batch: Scalar,
    value_head: Scalar,
    value_token: Scalar,
    heads: Scalar,
    key_heads: Scalar,
    length: Scalar,
    clusters: Scalar,
    block: Scalar,
    scale: Scalar,
    EXACT_BLOCKS: tl.constexpr,
    DIM: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """One tile of one block's queries reads the block's clusters, then its exact tokens."""
    n_blocks, tiles, place = tl.cdiv(length, block), tl.cdiv(block, ROWS), tl.program_id(0)
    row, own = (place // (n_blocks * tiles)).to(tl.int64), place // tiles % n_blocks
    batch, head, shared = row // heads, row % heads, row % heads // (heads // key_heads)
    first, stop = own * block + place % tiles * ROWS, tl.minimum((own + 1) * block, length)
    i, d = (first + tl.arange(0, ROWS))[:, None], tl.arange(0, DIM)[None, :]
    query += batch * query_batch + head * query_head
    q = tl.load(query + i.to(tl.int64) * query_token + d, i < stop, other=0)
    peak = tl.full((ROWS,), -1e30, tl.float32)  # finite, since a whole tile may be hidden
    total, out = tl.zeros((ROWS,), tl.float32), tl.zeros((ROWS, DIM), tl.float32)

    key_row = batch * key_heads + shared
    bias += (key_row * n_blocks + own) * clusters
    pairs += (key_row * n_blocks + own if EXACT_BLOCKS == 2 else key_row) * clusters * 2 * DIM
    for start in range(0, clusters, COLUMNS):
        j = start + tl.arange(0, COLUMNS)
        merged = pairs + j[:, None] * (2 * DIM) + d
        k = tl.load(merged, j[:, None] < clusters, other=0)
        v = tl.load(merged + DIM, j[:, None] < clusters, other=0)
        bits = tl.load(bias + j, j < clusters, other=-INFINITY) * LOG2_E
        scores = tl.dot(q, tl.trans(k)) * (scale * LOG2_E) + bits[None, :]
        peak, total, out = _absorb(scores, v, peak, total, out)

    if EXACT_BLOCKS > 0:
        key += batch * key_batch + shared * key_head
        value += batch * value_batch + shared * value_head
        last = tl.minimum(first + ROWS, stop) if EXACT_BLOCKS == 2 else stop
        for start in range(tl.maximum(own + 1 - EXACT_BLOCKS, 0) * block, last, COLUMNS):
            j = start + tl.arange(0, COLUMNS)
            seen, tokens = j < last, j[:, None].to(tl.int64)
            k = tl.load(key + tokens * key_token + d, seen[:, None], other=0)
            v = tl.load(value + tokens * value_token + d, seen[:, None], other=0)
            if valid is not None:
                seen = tl.load(valid + batch * length + j, seen, other=0) != 0
            bits = tl.where(seen, 0, -INFINITY)
            scores = tl.dot(q, tl.trans(k)) * (scale * LOG2_E) + bits[None, :]
            if EXACT_BLOCKS == 2:
                scores = tl.where(j[None, :] <= i, scores, -INFINITY)
            peak, total, out = _absorb(scores, v, peak, total, out)

    out /= tl.where(total == 0, 1, total)[:, None]
    tl.store(result + (row * length + i) * DIM + d, out.to(q.dtype), i < stop)
