"""The CUDA back end: tile functions and loops from Triton, the rest from PyTorch."""
