"""Thinned attention and the balanced sampler: ``python benchmarks/pytorch.py [TABLE ...]``.

FEWPOINTS_DATA names the folder of published data sets. FEWPOINTS_TEXT may name a long text, to use
in place of the Python reference that ships with the interpreter. Models come from the Hugging Face
hub, and run on a GPU if there is one.
"""

import os
from functools import cache, partial
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import pandas as pd
import torch
from harness import Table, main, timed
from PIL import Image
from sklearn.datasets import load_sample_images
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits as log_loss
from torch.nn.functional import scaled_dot_product_attention as exact
from torch.utils.data import DataLoader, RandomSampler
from transformers import (
    AttentionInterface,
    AutoModel,
    AutoModelForCausalLM,
    AutoTokenizer,
    Dinov2Config,
    GPT2Config,
)

from fewpoints.torch import BalancedSampler, attention, per_example_gradients, register_attention

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
NO_GPU = ["Skipped: PyTorch sees no CUDA device."]
BATCH = 16
SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


def photographs(side):
    folder = Path(os.environ["FEWPOINTS_DATA"], "images")
    shipped = load_sample_images().filenames
    for path in map(Path, [folder / "coffee.png", folder / "chelsea.png", *shipped]):
        pixels = np.array(Image.open(path).convert("RGB").resize((side, side))) / 255
        pixels = (pixels - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        yield path.stem, torch.tensor(pixels).float().permute(2, 0, 1)[None].to(DEVICE)


def using(model, keep):
    """`keep` is "exact", or as in `attention`."""
    model.set_attn_implementation("sdpa" if keep == "exact" else register_attention(keep=keep))
    return model


def random_keys(q, k, v, keep):
    chosen = torch.randperm(k.shape[2])[:keep]
    return exact(q, k[:, :, chosen], v[:, :, chosen])


@torch.no_grad()
def attention_error():
    """DINOv2-small on 4,096 patches and the class token, 256 kept: mean relative error."""
    torch.manual_seed(0)
    contenders, errors = [attention, partial(attention, method="halving"), random_keys], []

    def scored(module, q, k, v, *_, **__):
        truth = exact(q, k, v)
        errors.append([(f(q, k, v, keep=256) - truth).norm() / truth.norm() for f in contenders])
        return truth.transpose(1, 2).contiguous(), None

    def add(name, errors):
        ours, *peers = torch.tensor(errors).mean(dim=0).tolist()
        table.add(name, *(f"{x:.3f}" for x in (ours, *peers)), *(f"{ours / x:.2f}" for x in peers))

    AttentionInterface.register("scored", scored)
    model = AutoModel.from_pretrained("facebook/dinov2-small", attn_implementation="scored")
    table = Table("Photograph", "auto", "halving", "Random keys", "auto/halving", "auto/random")
    for name, pixels in photographs(896):
        model.to(DEVICE)(pixels)
        add(name, errors[-model.config.num_hidden_layers :])
    add("All", errors)
    return [table]


@torch.no_grad()
def feature_agreement(side, keeps):
    model = AutoModel.from_pretrained("facebook/dinov2-small").to(DEVICE)
    images = [pixels for _, pixels in photographs(side)]
    table = Table("keep", "Class token", "Patches", "Patches, worst photograph")

    def features(keep):
        return torch.cat([using(model, keep)(pixels).last_hidden_state for pixels in images])

    truth = features("exact")
    for keep in keeps:
        cosines = torch.cosine_similarity(features(keep), truth, dim=2)
        patches = cosines[:, 1:].mean(dim=1)
        table.add(
            keep, *(f"{x:.4f}" for x in (cosines[:, 0].mean(), patches.mean(), patches.min()))
        )
    return [table]


def dinov2():
    """Cosine similarity of DINOv2-small's last features to the exact ones, at 4,097 tokens."""
    return feature_agreement(896, [256, 512, 1024])


def dinov2_long():
    """The same at 16,385 tokens, and at 65,537."""
    if DEVICE != "cuda":
        return NO_GPU
    return feature_agreement(1792, [1024, 2048, 3072]) + feature_agreement(
        3584, [1024, 2048, 4096, 9216]
    )


def words():
    path = os.environ.get("FEWPOINTS_TEXT")
    return (Path(path).read_text(encoding="utf-8") if path else " ".join(topics.values())).split()


@torch.no_grad()
def perplexity(name, length, keeps, n_windows):
    ids = AutoTokenizer.from_pretrained(name)(" ".join(words()), verbose=False).input_ids
    starts = np.linspace(0, len(ids) - length, n_windows, dtype=int)
    windows = [torch.tensor([ids[start : start + length]], device=DEVICE) for start in starts]
    model = AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32).to(DEVICE)
    table, results = Table("keep", "Perplexity", "Above exact"), []
    for keep in ["exact", *keeps]:
        results.append(
            np.exp(np.mean([using(model, keep)(x, labels=x).loss.item() for x in windows]))
        )
        table.add(keep, f"{results[-1]:.2f}", f"{results[-1] / results[0] - 1:.1%}")
    return [table]


def gpt2():
    """GPT-2 on 8 evenly spaced windows of 1,024 tokens, its whole context."""
    return perplexity("openai-community/gpt2", 1024, [128, 256, 512, 768], n_windows=8)


def smollm2():
    """SmolLM2-135M, which has rotary positions and grouped queries, on the first 8,192 tokens."""
    return perplexity(SMOLLM2, 8192, [1024, 2048], n_windows=1)


@torch.no_grad()
def retrieval():
    """How often SmolLM2-135M repeats a passcode hidden at one of 8 depths in 800 words."""
    tokenizer, text = AutoTokenizer.from_pretrained(SMOLLM2), words()[:800]
    model = AutoModelForCausalLM.from_pretrained(SMOLLM2, dtype=torch.float32).to(DEVICE)
    codes, prompts = np.random.default_rng(0).integers(10_000, 100_000, 8).astype(str), []
    for depth, code in zip(range(40, 680, 80), codes, strict=True):
        hidden = [*text[:depth], f"The secret passcode is {code}.", *text[depth:]]
        prompt = " ".join(hidden) + "\nWhat is the secret passcode? The secret passcode is"
        prompts.append(tokenizer(prompt, return_tensors="pt").to(DEVICE))
    table = Table("keep", "Tokens", "Found, of 8")
    for keep in ["exact", 600, 300]:
        answers = [using(model, keep).generate(**p, max_new_tokens=8)[0, -8:] for p in prompts]
        found = sum(code in tokenizer.decode(a) for code, a in zip(codes, answers, strict=True))
        table.add(keep, f"{prompts[0].input_ids.shape[1]:,}", found)
    return [table]


@torch.no_grad()
def milliseconds(function, device, repeats):
    """The median wall time of a call, from an idle device until it is idle again."""

    def finished():
        function()
        if device == "cuda":
            torch.cuda.synchronize()

    for _ in range(3 if device == "cuda" else 0):
        finished()
    return 1000 * np.median([timed(finished)[1] for _ in range(repeats)])


def attention_times(device, dtype, heads, sizes, repeats):
    table = Table("Tokens", "keep", "Kind", "Exact, ms", "Thinned, ms", "Speed-up")
    time = partial(milliseconds, device=device, repeats=repeats)
    for length, keep in sizes:
        inputs = torch.randn(3, 1, heads, length, 64, device=device, dtype=dtype).unbind()
        for kind, method in [("plain", "auto"), ("causal", "auto"), ("halving", "halving")]:
            options = {"is_causal": kind == "causal"}
            thinned = partial(attention, *inputs, keep=keep, method=method, **options)
            thinned()  # compiles
            slow, fast = time(partial(exact, *inputs, **options)), time(thinned)
            table.add(f"{length:,}", keep, kind, f"{slow:.2f}", f"{fast:.2f}", f"{slow / fast:.1f}")
    return [table]


def cpu_time():
    """One call in float32 with 4 heads of 64, selection included."""
    return attention_times("cpu", torch.float32, 4, [(16_384, 512)], repeats=3)


def gpu_time():
    """One call in bfloat16 with 16 heads of 64, selection included."""
    sizes = [(16_384, 512), (65_536, 1024)]
    return attention_times("cuda", torch.bfloat16, 16, sizes, 30) if DEVICE == "cuda" else NO_GPU


@torch.no_grad()
def gpu_graph():
    """The plain call at 16,384 tokens and 512 kept, replayed from a CUDA graph."""
    if DEVICE != "cuda":
        return NO_GPU
    inputs = torch.randn(3, 1, 16, 16_384, 64, device=DEVICE, dtype=torch.bfloat16).unbind()
    attention(*inputs, keep=512)  # compiles
    graph, table = torch.cuda.CUDAGraph(), Table("Exact, ms", "Thinned, ms", "Speed-up")
    with torch.cuda.graph(graph):
        attention(*inputs, keep=512)
    slow, fast = (milliseconds(f, DEVICE, 30) for f in (partial(exact, *inputs), graph.replay))
    table.add(f"{slow:.2f}", f"{fast:.2f}", f"{slow / fast:.1f}")
    return [table]


def model_times(device, dtype, sides, repeats):
    vision = Dinov2Config(hidden_size=384, num_attention_heads=6, patch_size=14, image_size=518)
    cases = [
        ("DINOv2-small", vision, torch.randn(1, 3, s, s).to(dtype), keeps) for s, keeps in sides
    ]
    cases.append(("GPT-2", GPT2Config(), torch.randint(50_000, (1, 1024)), [256, 512]))
    table = Table("Model", "Tokens", "keep", "Exact, ms", "Thinned, ms", "Speed-up")
    for name, config, x, keeps in cases:
        model, x = AutoModel.from_config(config).to(device, dtype).eval(), x.to(device)
        tokens = x.shape[1] if name == "GPT-2" else (x.shape[2] // 14) ** 2 + 1
        slow, *others = (
            milliseconds(partial(using(model, keep), x), device, repeats)
            for keep in ["exact", *keeps]
        )
        for keep, fast in zip(keeps, others, strict=True):
            table.add(name, f"{tokens:,}", keep, f"{slow:.1f}", f"{fast:.1f}", f"{slow / fast:.2f}")
    return [table]


def cpu_models():
    """One forward pass in float32, with random weights."""
    return model_times("cpu", torch.float32, [(896, [256, 512, 1024])], repeats=1)


def gpu_models():
    """One forward pass in bfloat16, with random weights."""
    sides = [(896, [1024]), (1792, [1024, 2048]), (3584, [2048, 8192])]
    return model_times("cuda", torch.bfloat16, sides, repeats=7) if DEVICE == "cuda" else NO_GPU


@cache
def magic():
    table = pd.read_csv(Path(os.environ["FEWPOINTS_DATA"], "tables", "magic_gamma.csv.gz"))
    x, y = table.iloc[:, :-1].to_numpy(), table.iloc[:, -1:].to_numpy() == "g"
    return torch.tensor((x - x.mean(axis=0)) / x.std(axis=0)), torch.tensor(y).double()


def logistic():
    return nn.Linear(10, 1).double()


def network():
    return nn.Sequential(nn.Linear(10, 32), nn.Tanh(), nn.Linear(32, 1)).double()


def train(make_model, order, seed, epochs=20):
    """After each epoch: the loss on all rows, and the seconds spent training so far."""
    torch.manual_seed(seed)
    (x, y), model = magic(), make_model()
    optimiser = torch.optim.SGD(model.parameters(), lr=0.005, momentum=0.9)
    balanced = order != "reshuffling"
    sampler = BalancedSampler(x, threshold=order, epochs=epochs) if balanced else RandomSampler(x)

    def epoch():
        for rows in DataLoader(range(len(x)), BATCH, sampler=sampler):
            optimiser.zero_grad()
            if balanced:
                sampler.observe(
                    per_example_gradients(model, log_loss, x[rows], y[rows], backward=True)
                )
            else:
                log_loss(model(x[rows]), y[rows]).backward()
            optimiser.step()

    seconds = 0
    for _ in range(epochs):
        seconds += timed(epoch)[1]
        yield log_loss(model(x), y).item(), seconds


def least_logistic_loss():
    x, y = magic()
    x, w = nn.functional.pad(x, (0, 1), value=1), x.new_zeros(11, 1)
    for _ in range(20):  # Newton's method
        p = (x @ w).sigmoid()
        w -= torch.linalg.solve(x.T @ (p * (1 - p) * x), x.T @ (p - y))
    return log_loss(x @ w, y).item()


def final_losses(make_model, orders, floor, seeds):
    table, means = Table("Order", "Mean", "Least", "Most", "Ratio to reshuffling"), []
    for order in ["reshuffling", *orders]:
        losses = np.array([[*train(make_model, order, s)][-1][0] for s in range(seeds)]) - floor
        means.append(losses.mean())
        cells = means[-1], losses.min(), losses.max(), means[-1] / means[0]
        table.add(order, *(f"{cell:.4g}" for cell in cells))
    return [table]


def sampler_logistic():
    """MAGIC, batch 16, rate 0.005, momentum 0.9: loss above the optimum at epoch 20, 5 seeds."""
    return final_losses(logistic, ["paper", "greedy"], least_logistic_loss(), seeds=5)


def sampler_network():
    """The same with 32 hidden tanh units: training loss after 20 epochs, 3 seeds."""
    return final_losses(network, ["greedy"], 0, seeds=3)


def sampler_time():
    """Time to reach the least loss that reshuffling has in 10 epochs, for one seed."""
    table = Table("Model", "Loss", "Reshuffling", "Greedy")
    next(train(logistic, "greedy", seed=1))  # compiles
    for make_model in (logistic, network):
        shuffled = [*train(make_model, "reshuffling", seed=0, epochs=10)]
        goal, cells = min(shuffled)[0], []
        for run in (shuffled, train(make_model, "greedy", seed=0, epochs=10)):
            reached = (
                f"{i} epochs, {t:.1f} s" for i, (loss, t) in enumerate(run, 1) if loss <= goal
            )
            cells.append(next(reached, "not in 10 epochs"))
        table.add(make_model.__name__, f"{goal:.6f}", *cells)
    return [table]


if __name__ == "__main__":
    main(
        *(attention_error, dinov2, dinov2_long, gpt2, smollm2, retrieval),
        *(sampler_logistic, sampler_network),
        *(cpu_time, cpu_models, sampler_time, gpu_time, gpu_graph, gpu_models),
    )
