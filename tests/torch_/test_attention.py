import math
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from fewpoints.torch import attention, fused, portable, thinned
from fewpoints.torch.halving import compress
from fewpoints.torch.merging import Budget, merged_attention
from fewpoints.torch.seeding import by_importance, by_novelty

METHODS = ["auto", "halving"]
KINDS = [{}, {"is_causal": True}, {"method": "halving"}]


def exact(q, k, v, allowed=None):
    k, v = (x.double().repeat_interleave(q.shape[-3] // x.shape[-3], dim=-3) for x in (k, v))
    scores = q.double() @ k.mT / math.sqrt(q.shape[-1])
    if allowed is not None:
        scores = scores.masked_fill(~allowed, -torch.inf)
    return scores.softmax(dim=-1).nan_to_num() @ v


def error(out, truth):
    return ((out - truth).norm() / truth.norm()).item()


def past(n_queries, n_keys, offset=0):
    return torch.ones(n_queries, n_keys, dtype=torch.bool).tril(offset)


def noise(n, heads=2, key_heads=2, dim=16):
    return [torch.randn(2, h, n, dim) for h in (heads, key_heads, key_heads)]


def clumps(n, heads=2, key_heads=2, dim=16):
    """Five kinds of token, so that a few weighted keys can stand for all."""
    kinds = torch.randint(5, (n,))
    q, k, v = noise(n, heads, key_heads, dim)
    return q, k[:, :, kinds] + 0.02 * k, v[:, :, kinds] + 0.02 * v


def seeded(*tensors, **options):
    return attention(*tensors, generator=torch.Generator().manual_seed(1), **options)


def one_query_at_a_time(q, k, v, weights, seeds, budget):
    """Merged attention for one head, from its definition."""
    block_of, out = torch.arange(len(k)) // budget.block, []
    distances = torch.cdist(k, k[seeds])
    if budget.causal:
        distances[block_of[seeds] > block_of[:, None]] = torch.inf
    labels = distances.argmin(dim=1)
    for i, query in enumerate(q * budget.scale):
        age = block_of[i] - block_of
        near = (age <= 1) & (torch.arange(len(k)) <= i) if budget.causal else age == 0
        scores, values = list(k[near] @ query), list(v[near])
        for label in labels.unique():
            members = (labels == label) & (age > 1 if budget.causal else True)
            if members.any():
                p = weights[members].double() / weights[members].double().sum()
                scores += [p @ k[members] @ query - p @ p.log() + p[~near[members]].sum().log()]
                values += [p @ v[members]]
        out.append(torch.stack(scores).softmax(dim=0) @ torch.stack(values))
    return torch.stack(out)


@pytest.mark.parametrize("causal", [False, True])
def test_merged_attention_follows_its_definition(causal):
    q, k, v = (x[:1, :1].double() for x in noise(43))
    budget = Budget.within(16, True, causal, 0.3, 0)
    weights, seeds = (
        by_novelty(k, None, 8, block=4, span=36) if causal else by_importance(q, k, None, 12, 0.3)
    )
    truth = one_query_at_a_time(*(x[0, 0] for x in (q, k, v, weights, seeds)), budget)
    out = attention(q, k, v, is_causal=causal, scale=0.3, keep=16)[0, 0]
    merged = slice(16, -4) if causal else slice(None)
    torch.testing.assert_close(out[merged], truth[merged])


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("options", KINDS, ids=str)
def test_clumped_keys_give_nearly_exact_grouped_attention(device, dtype, options):
    q, k, v = clumps(601, heads=4)
    truth = exact(q, k, v, past(601, 601) if options.get("is_causal") else None)
    inputs = (x.to(device, dtype) for x in (q, k, v))
    out = attention(*inputs, enable_gqa=True, keep=200, **options)
    assert (out.dtype, out.device.type) == (dtype, device)
    assert error(out.cpu(), truth) < (0.15 if "method" in options else 0.03)


@given(st.integers(1, 70), st.integers(2, 70), st.integers(1, 69), st.sampled_from(METHODS))
def test_outputs_are_averages_at_any_lengths(n_queries, n_keys, keep, method):
    q, k = torch.randn(3, n_queries, 4), torch.randn(3, n_keys, 4)
    out = attention(q, k, torch.eye(n_keys).expand(3, -1, -1), keep=keep, method=method)
    assert out.min() >= 0
    torch.testing.assert_close(out.sum(dim=2), torch.ones(3, n_queries))
    if method == "halving":
        assert ((out > 0).sum(dim=2) == min(keep, n_keys)).all()


@given(st.integers(2, 90), st.integers(1, 89), st.booleans())
def test_every_token_counts_exactly_once_for_indifferent_queries(n, keep, causal):
    k, v = torch.randn(n, 4), torch.eye(n)
    out = attention(0 * k, k, v, is_causal=causal, keep=max(keep, 3))
    if causal:
        torch.testing.assert_close(out, past(n, n) / torch.arange(1, n + 1)[:, None])
    else:  # a block's own tokens are read exactly, but stay in the clusters' averages too
        torch.testing.assert_close(out.sum(dim=1), torch.ones(n))
        assert (out.sum(dim=0) > 0).all()


@given(st.integers(4, 150), st.integers(3, 60), st.data())
def test_later_tokens_never_affect_earlier_outputs(device, n, keep, data):
    cut, first = data.draw(st.integers(1, n - 1)), data.draw(st.integers(0, n // 2))
    mask = (torch.arange(n) >= first).to(device)
    before = [x.to(device) for x in noise(n)]
    after = [torch.cat([x[:, :, :cut], 9 * torch.randn_like(x[:, :, cut:])], 2) for x in before]
    one, other = (attention(*x, mask, is_causal=True, keep=keep) for x in (before, after))
    tolerance = 0 if device == "cpu" else 1e-5  # a GPU adds in no fixed order
    torch.testing.assert_close(one[:, :, :cut], other[:, :, :cut], rtol=0, atol=tolerance)


def test_recent_tokens_and_first_queries_are_exact():
    q, k, _ = noise(200)
    shares = attention(q, k, torch.eye(200).expand(2, 2, -1, -1), is_causal=True, keep=32)
    truth = exact(q, k, torch.eye(200).expand(2, 2, -1, -1), past(200, 200)).float()
    torch.testing.assert_close(shares[:, :, :32], truth[:, :, :32])
    for i in range(32, 200):
        ratios = (shares / truth)[:, :, i, i - 8 : i + 1]
        torch.testing.assert_close(ratios, ratios[..., :1].expand_as(ratios), rtol=1e-4, atol=0)
    assert error(shares, truth) > 0.05


@pytest.mark.parametrize(("keep", "n_exact"), [(40, 10), (160, 32)])
@pytest.mark.parametrize("padding", [0, 50])
def test_the_last_real_queries_are_exact(device, keep, n_exact, padding):
    q, k, v = (x.to(device) for x in noise(300, heads=4))
    valid = torch.ones(2, 1, 1, 300, dtype=torch.bool, device=device)
    valid[0, ..., :padding] = valid[1, ..., 300 - padding :] = False
    out = attention(q, k, v, valid, is_causal=True, enable_gqa=True, keep=keep)
    truth = exact(q, k, v, valid & past(300, 300).to(device)).float()
    for row, end in enumerate([300, 300 - padding]):
        final = np.s_[row, :, end - n_exact : end]
        torch.testing.assert_close(out[final], truth[final])
        assert error(out[row, :, end - n_exact - 1], truth[row, :, end - n_exact - 1]) > 0.05


@pytest.mark.parametrize("options", KINDS, ids=str)
def test_padding_has_no_effect(device, options):
    q, k, v = (x.to(device) for x in clumps(400))
    valid = torch.ones(2, 400, dtype=torch.bool, device=device)
    valid[0, :130] = valid[1, 310:] = valid[1, 50:60] = False
    mask, real = valid[:, None, None], valid[:, None, :, None]
    out = seeded(q, k, v, mask, keep=128, **options)
    allowed = mask & past(400, 400).to(device) if options.get("is_causal") else mask
    assert error(out, exact(q, k, v, allowed)) < (0.15 if "method" in options else 0.03)
    spoiled = q.where(real, 50), k.where(real, torch.nan), v.where(real, torch.nan)
    other = seeded(*spoiled, mask, keep=128, **options)
    torch.testing.assert_close(out * real, other * real)


@pytest.mark.parametrize("options", KINDS, ids=str)
def test_a_sequence_of_nothing_but_padding_gives_zeros(device, options):
    inputs = [x.to(device).requires_grad_() for x in noise(40)]
    mask = torch.tensor([True, False], device=device).view(2, 1, 1, 1)
    out = attention(*inputs, mask, keep=8, **options)
    assert out[0].all()
    assert not out[1].any()
    assert all(g.isfinite().all() for g in torch.autograd.grad(out.sum(), inputs))


@pytest.mark.parametrize("hidden", [None, -torch.inf, torch.finfo().min, -1e4])
@pytest.mark.parametrize(
    ("n_queries", "offset"), [(300, 0), (100, 200), (100, 150), (400, 0), (9, 0)]
)
def test_causal_masks_are_recognised(hidden, n_queries, offset):
    q, k, v = torch.zeros(2, 1, n_queries, 4), torch.randn(2, 1, 300, 4), torch.eye(300)[None]
    allowed = past(n_queries, 300, offset) & (
        torch.arange(300) >= torch.tensor([0, 7]).view(2, 1, 1, 1)
    )
    mask = allowed if hidden is None else torch.where(allowed, 0, hidden)
    out = attention(q, k, v, mask, keep=100)  # indifferent queries spell out what they see
    assert error(out, exact(q, k, v, allowed)) < 1e-5


@pytest.mark.parametrize(
    "mask",
    [
        past(64, 64) & ~past(64, 64, -9),
        torch.arange(64.0),
        torch.zeros(64, requires_grad=True),
        torch.arange(64) > torch.tensor([1, 2]).view(2, 1, 1),
        ~torch.eye(64, dtype=torch.bool),
    ],
    ids=["window", "bias", "learned", "by head", "no self"],
)
def test_other_masks_are_refused_or_left_exact(mask, monkeypatch):
    monkeypatch.setattr(thinned, "default_keep", lambda *_: 8)
    inputs = noise(64)
    with pytest.raises(ValueError, match="only padding and causal masks"):
        attention(*inputs, mask, keep=16)
    truth = torch.nn.functional.scaled_dot_product_attention(*inputs, mask.expand(2, 2, 64, 64))
    torch.testing.assert_close(attention(*inputs, mask.expand(2, 2, 64, 64)), truth)


def test_the_default_is_exact_only_where_that_is_cheaper():
    q, k, v = (x[:1, :1] for x in noise(4100, dim=4))
    assert error(attention(q[:, :, :50], k, v), exact(q[:, :, :50], k, v)) < 1e-5
    short, mask = [x[:, :, :500] for x in (q, k, v)], torch.arange(500) < 400
    assert (
        error(attention(*short, mask, is_causal=True), exact(*short, mask & past(500, 500))) < 1e-5
    )
    assert error(attention(*short, keep=499), exact(*short)) > 1e-3
    assert torch.equal(attention(q, k, v), attention(q, k, v, keep=1024))
    truth = torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
    assert torch.equal(attention(q, k, v, is_causal=True), truth)


@pytest.mark.parametrize("options", KINDS, ids=str)
def test_gradients_are_near_the_exact_ones(device, options):
    q, k, v = (x.to(device) for x in clumps(400))
    maps = [torch.eye(16, device=device, requires_grad=True) for _ in range(3)]
    inputs = [x @ m for x, m in zip((q, k, v), maps, strict=True)]
    allowed = past(400, 400).to(device) if options.get("is_causal") else None
    ours, truth = (
        torch.autograd.grad(out.square().sum(), maps, retain_graph=True)
        for out in (attention(*inputs, keep=200, **options), exact(*inputs, allowed))
    )
    assert max(map(error, ours, truth)) < (0.15 if "method" in options else 0.02)


def test_causal_gradients_match_finite_differences():
    inputs = [x[:1, :1].double().requires_grad_() for x in noise(14, dim=2)]
    assert torch.autograd.gradcheck(lambda *x: attention(*x, is_causal=True, keep=8), inputs)


@pytest.mark.parametrize("options", KINDS, ids=str)
def test_dropout_is_unbiased(options):
    q, k, v = noise(500)
    out = attention(q, k, torch.ones_like(v), dropout_p=0.5, keep=64, **options)
    assert out.mean().item() == pytest.approx(1, abs=0.03)
    assert out.std() > 0.05


@pytest.mark.parametrize(
    ("query", "key"),
    [((), ()), ((3,), (3,)), ((2, 3), (1, 3)), ((2, 3), (2, 1)), ((1,), (2, 3)), ((4, 2, 3), (3,))],
)
def test_leading_dimensions_broadcast_as_in_pytorch(query, key):
    q, k, v = torch.randn(*query, 30, 8), torch.randn(*key, 1, 8), torch.randn(*key, 1, 5)
    k, v, mask = k.expand(*key, 40, 8), v.expand(*key, 40, 5), torch.arange(40) > 3
    truth = torch.nn.functional.scaled_dot_product_attention(q, k, v)
    torch.testing.assert_close(attention(q, k, v, mask, keep=9), truth)


def test_autocast_takes_mixed_types(device):
    q, k, v = (x.to(device) for x in clumps(200))
    with torch.autocast(device, torch.bfloat16):
        out = attention(q, k, v.bfloat16(), keep=64)
    assert out.dtype == torch.bfloat16
    assert error(out, exact(q, k, v)) < 0.03


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"keep": 0}, "at least one"),
        ({"keep": 0.5}, "whole number"),
        ({"keep": 2, "is_causal": True}, "at least 3"),
        ({"method": "random"}, "choose 'auto' or 'halving'"),
        ({"method": "halving", "is_causal": True}, "no causal form"),
        ({"dropout_p": 2}, "dropout_p"),
        ({"query": torch.ones(2, 4, 20, 16)}, "enable_gqa=True"),
        ({"value": torch.ones(2, 2, 19, 16)}, "shapes"),
        ({"key": torch.ones(3, 2, 20, 16), "value": torch.ones(3, 2, 20, 16)}, "shapes"),
        ({"value": torch.ones(2, 2, 20, 16).half()}, "one floating type"),
        ({"attn_mask": torch.ones(2, 20, dtype=torch.bool)}, "does not broadcast"),
        ({"attn_mask": torch.ones(20, dtype=torch.int64)}, "booleans"),
    ],
)
def test_bad_arguments_are_named(change, message):
    arguments = dict(zip(("query", "key", "value"), noise(20), strict=True), keep=8)
    with pytest.raises((ValueError, TypeError), match=message):
        attention(**arguments | change)


def test_halving_is_the_published_walk(device):
    """One round, with keys so nearly equal in their gaps that the walk has something to decide."""
    n, (_, k, v) = 256, (x[0, 0] for x in noise(256, dim=1))
    k, v = 0.1 * k, 0.1 * v + torch.tensor([[1.0], [-1.0]]).repeat(n // 2, 1)
    inputs = k[None].to(device), v[None].to(device), n // 2, 1.0
    kept, _ = compress(*inputs, torch.Generator().manual_seed(3))
    generator = torch.Generator().manual_seed(3)
    coin, *uniforms = 2 * torch.rand(n // 2 + 1, dtype=torch.float64, generator=generator) - 1
    gram = ((k @ k.T).exp() * (v @ v.T + v.abs().max() ** 2)).double().numpy()
    signs, widest, expected = np.zeros(n), 0, []
    for i, uniform in zip(range(0, n, 2), uniforms, strict=True):
        gap = math.sqrt(gram[i, i] + gram[i + 1, i + 1] - 2 * gram[i, i + 1])
        widest = max(widest, gap)
        swap = signs @ (gram[i] - gram[i + 1]) <= gap * widest * (0.5 + math.log(4 * n)) * uniform
        signs[i : i + 2] = (1, -1) if swap else (-1, 1)
        expected.append(i + int(swap ^ (coin > 0)))
    assert kept[0].tolist() == expected


@pytest.mark.parametrize("n", [9, 33, 47])
def test_halving_gives_every_token_its_chance(device, n):
    k, v = torch.randn(2, 1, n, 3, device=device).expand(-1, 2000, -1, -1)
    kept, counts = compress(k, v, 8, 0.5, None)
    shares = torch.bincount(kept.cpu().flatten(), counts.repeat(2000), minlength=n) / 2000
    assert counts.sum() == n
    assert 0.6 < shares.min() <= shares.max() < 2.2


@pytest.mark.parametrize(
    ("n_queries", "causal", "padded"),
    [(150, False, False), (150, False, True), (150, True, True), (140, False, False)],
)
def test_the_triton_kernels_agree_with_plain_pytorch(triton_device, n_queries, causal, padded):
    q, k, v = (x.to(triton_device, torch.half) for x in noise(150, heads=2, key_heads=1))
    q, valid = q[:, :, :n_queries].transpose(1, 2).contiguous().transpose(1, 2), None
    if padded:
        valid = (torch.arange(150) >= torch.tensor([[0], [120]])).to(triton_device)
        k, v = (x * valid[:, None, :, None] for x in (k, v))
    budget = Budget.within(140, n_queries == 150, causal, 0.25, 0)
    ours, truth = (merged_attention(q, k, v, valid, budget, b).float() for b in (fused, portable))
    assert error(ours, truth) < 5e-3


def test_pytorch_is_optional():
    script = (
        "import sys, fewpoints; assert 'torch' not in sys.modules; "
        "sys.modules['torch'] = None; import fewpoints.torch"
    )
    finished = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pip install torch" in finished.stderr
