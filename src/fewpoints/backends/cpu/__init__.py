"""The CPU back end: tile functions from llvmlite, loops from Numba, threads from `Workers`."""
