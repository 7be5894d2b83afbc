"""The kernels that have names, and what else a caller may pass as one."""

from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from fewpoints.kernels.algebra import Kernel, as_kernel
from fewpoints.kernels.balanced import Balanced
from fewpoints.kernels.columnwise import BSpline, Sech, Sobolev
from fewpoints.kernels.finite_rank import Linear, Moments, Polynomial
from fewpoints.kernels.narrow import WithNarrowDirections
from fewpoints.kernels.radial import Gaussian, InverseMultiquadric, Laplace, Matern, Wendland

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


def unfitted_kernel(
    kernel: KernelLike, argument: str = "kernel", names: Iterable[str] = NAMED_KERNELS
) -> Kernel:
    if kernel is None:
        return DEFAULT_KERNEL
    if isinstance(kernel, str):
        if kernel.lower() not in NAMED_KERNELS:
            raise ValueError(f"{argument} is {kernel!r}; choose one of {', '.join(names)}.")
        return NAMED_KERNELS[kernel.lower()]
    if not callable(kernel):
        raise TypeError(
            f"{argument} is {kernel!r}; give a kernel, its name, or a function k(x, y)."
        )
    return as_kernel(kernel)
