"""From what a caller passed as a kernel to a kernel that is ready for their data."""

from collections.abc import Callable
from typing import Any, TypeAlias

from fewpoints.arrays import Points
from fewpoints.kernels.algebra import Kernel, Multiple, as_kernel
from fewpoints.kernels.balanced import Balanced
from fewpoints.kernels.columnwise import BSpline, Sech, Sobolev
from fewpoints.kernels.finite_rank import Linear, Moments, Polynomial
from fewpoints.kernels.narrow import WithNarrowDirections
from fewpoints.kernels.radial import Gaussian, InverseMultiquadric, Laplace, Matern, Wendland
from fewpoints.kernels.scales import Scales

KernelLike: TypeAlias = Kernel | Callable[..., Any] | str | None

DEFAULT_KERNEL = Balanced()

NAMED_KERNELS: dict[str, Kernel] = {
    "balanced": DEFAULT_KERNEL,
    "smooth": WithNarrowDirections(Gaussian() + 2 * Moments()),
    "gaussian": Gaussian(),
    "rbf": Gaussian(),
    "laplace": Laplace(),
    "matern": Matern(),
    "imq": InverseMultiquadric(),
    "inverse_multiquadric": InverseMultiquadric(),
    "bspline": BSpline(),
    "sech": Sech(),
    "wendland": Wendland(),
    "sobolev": Sobolev(bandwidth=None),
    "linear": Linear(bandwidth=None),
    "polynomial": Polynomial(bandwidth=None),
}

_SPLITS: dict[str, Callable[[Kernel, int], Kernel]] = {
    "target": lambda kernel, d: kernel,
    "root": lambda kernel, d: kernel.dominating(d),
    "power": lambda kernel, d: kernel.power(d),
    "kt+": lambda kernel, d: kernel.plus(d),
}


def resolve_kernel(kernel: KernelLike, points: Points) -> Kernel:
    return unfitted_kernel(kernel).fitted(Scales(points))


def resolve_split_kernel(split_kernel: KernelLike, kernel: Kernel, points: Points) -> Kernel:
    if split_kernel is None:
        return kernel
    if isinstance(split_kernel, str) and split_kernel.lower() in _SPLITS:
        return _SPLITS[split_kernel.lower()](kernel, points.shape[1])
    split = unfitted_kernel(split_kernel, "split_kernel")
    while isinstance(split, Multiple):  # a root's constant can be extreme, and changes no split
        split = split.kernel
    return split.fitted(Scales(points))


def unfitted_kernel(kernel: KernelLike, argument: str = "kernel") -> Kernel:
    if kernel is None:
        return DEFAULT_KERNEL
    if isinstance(kernel, str):
        if kernel.lower() not in NAMED_KERNELS:
            names = [*(_SPLITS if argument == "split_kernel" else ()), *NAMED_KERNELS]
            raise ValueError(f"{argument} is {kernel!r}; choose one of {', '.join(names)}.")
        return NAMED_KERNELS[kernel.lower()]
    if not callable(kernel):
        raise TypeError(
            f"{argument} is {kernel!r}; give a kernel, its name, or a function k(x, y)."
        )
    return as_kernel(kernel)
