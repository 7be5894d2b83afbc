import io
import math

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn
from torch.nn.functional import mse_loss
from torch.utils.data import DataLoader, RandomSampler, TensorDataset

from fewpoints.torch import BalancedSampler, per_example_gradients


def sampler_of(n, seed=0, **options):
    return BalancedSampler(n, generator=torch.Generator().manual_seed(seed), **options)


def run_epoch(sampler, gradients, batch=7):
    order = list(sampler)
    for rows in gradients[order].split(batch):
        sampler.observe(rows)
    return order


def naive_order(order, gradients, swaps):
    front, back, imbalance = [], [], torch.zeros(gradients.shape[1])
    for i, (a, b) in enumerate(zip(order[::2], order[1::2], strict=False)):
        difference = gradients[a] - gradients[b]
        swap = swaps(i, float(imbalance @ difference), float(difference.norm()))
        imbalance += difference if swap else -difference
        front.append(b if swap else a)
        back.append(a if swap else b)
    return front + order[2 * len(front) :] + back[::-1]


@given(st.integers(2, 300), st.integers(1, 300))
def test_the_greedy_order_follows_its_definition(device, n, batch):
    gradients, sampler = torch.randn(n, 5), sampler_of(n)
    first = run_epoch(sampler, gradients.to(device), batch)
    second = list(sampler)
    coin = second[0] == first[1]  # the first pair has nothing to lean against
    assert second == naive_order(first, gradients, lambda i, lean, _: lean <= 0 if i else coin)
    assert sorted(second) == list(range(n))


def test_the_papers_order_follows_its_definition():
    n, gradients = 1001, torch.randn(1001, 2)
    sampler = sampler_of(n, threshold="paper", epochs=5)
    run_epoch(sampler, gradients)
    twin = sampler_of(n)
    twin.load_state_dict(sampler.state_dict())
    uniforms, variance = twin._rng.uniform(-1, 1, n // 2), 0.0

    def swaps(i, lean, gap):
        nonlocal variance
        delta = 0.5 / (2 * (i + 1) * 2 * (math.log(n / 2) + 1) * (math.log(5) + 1))
        threshold = max(gap * math.sqrt(variance * 2 * math.log(2 / delta)), gap**2)
        variance += gap**2 * max(1 + (gap**2 - 2 * threshold) * variance / threshold**2, 0)
        return lean <= threshold * uniforms[i]

    second = run_epoch(sampler, gradients)
    assert list(sampler) == naive_order(second, gradients, swaps)


@given(st.integers(1, 40), st.integers(1, 9), st.booleans(), st.sampled_from(["greedy", "paper"]))
def test_every_epoch_is_a_permutation(n, batch, drop_last, threshold):
    sampler = sampler_of(n, threshold=threshold, epochs=3)
    gradients = torch.randint(2, (n, 3)).bfloat16()  # with many ties
    for _ in range(3):
        for rows in DataLoader(gradients, batch, sampler=sampler, drop_last=drop_last):
            sampler.observe(rows)
        assert sorted(sampler) == list(range(n))


@pytest.mark.parametrize("observed", [13, 31])
def test_a_saved_sampler_carries_on_identically(observed):
    gradients, file = torch.randn(31, 4), io.BytesIO()
    sampler, restored = (sampler_of(31, seed, threshold="paper", epochs=4) for seed in (0, 1))
    order = list(sampler)
    sampler.observe(gradients[order[:observed]])
    state = sampler.state_dict()
    sampler.observe(gradients[order[observed:]])
    torch.save(state, file)
    restored.load_state_dict(torch.load(io.BytesIO(file.getvalue())), mid_epoch=observed < 31)
    if observed < 31:
        assert run_epoch(restored, gradients) == order[observed:]
    for _ in range(2):
        assert run_epoch(restored, gradients) == run_epoch(sampler, gradients)


def test_balanced_training_ends_nearer_the_optimum():
    x = torch.randn(401, 3)
    y = x.sum(dim=1, keepdim=True) + torch.randn(401, 1)
    best, distances = torch.linalg.lstsq(x, y).solution.T, []
    for sampler in (BalancedSampler(x), RandomSampler(x)):
        model = nn.Linear(3, 1, bias=False)
        optimiser = torch.optim.SGD(model.parameters(), lr=0.02)
        for _ in range(8):
            for batch in DataLoader(TensorDataset(x, y), 8, sampler=sampler, drop_last=True):
                optimiser.zero_grad()
                gradients = per_example_gradients(model, mse_loss, *batch, backward=True)
                optimiser.step()
                if isinstance(sampler, BalancedSampler):
                    sampler.observe(gradients)
        distances.append((model.weight - best).norm())
    assert distances[0] < distances[1] / 2


def test_mistakes_are_named_and_change_nothing():
    sampler = sampler_of(4)
    order = list(sampler)
    sampler.observe(torch.ones(2, 3))
    for gradients, message in [
        (torch.ones(3), "one row for each example"),
        (torch.ones(2, 4), "same length"),
        (torch.ones(3, 3), "5 gradients in an epoch of 4"),
        (torch.tensor([[1.0], [torch.nan]]).expand(2, 3), f"example {order[3]} holds NaN"),
        ({"weight": torch.ones(2, 3)}, "one tensor"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            sampler.observe(gradients)
    sampler.observe(torch.ones(2, 3))
    with pytest.raises(ValueError, match="orders 4 examples"):
        sampler_of(5).load_state_dict(sampler.state_dict())
    with pytest.raises(ValueError, match="needs the number of epochs"):
        sampler_of(5, threshold="paper")
