"""Thinning inside deep learning: attention on a few keys, and a balanced order for SGD."""

from importlib.util import find_spec

if find_spec("torch") is None:
    raise ImportError("fewpoints.torch needs PyTorch: pip install torch")

from fewpoints.torch.gradients import per_example_gradients
from fewpoints.torch.huggingface import register_attention
from fewpoints.torch.sampler import BalancedSampler
from fewpoints.torch.thinned import attention

__all__ = ["BalancedSampler", "attention", "per_example_gradients", "register_attention"]
