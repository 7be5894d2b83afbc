"""The one place where what a caller passed as a kernel becomes a kernel for their rows."""

from collections.abc import Callable

from fewpoints.arrays import Points
from fewpoints.kernels.algebra import Kernel, Multiple
from fewpoints.kernels.categories import Mixed
from fewpoints.kernels.choice import NAMED_KERNELS, KernelLike, unfitted_kernel
from fewpoints.kernels.scales import Scales

_SPLITS: dict[str, Callable[[Kernel, int], Kernel]] = {
    "target": lambda kernel, d: kernel,
    "root": lambda kernel, d: kernel.dominating(d),
    "power": lambda kernel, d: kernel.power(d),
    "kt+": lambda kernel, d: kernel.plus(d),
}


def fit_kernel(kernel: KernelLike, typical: Points, n_categories: int = 0) -> Kernel:
    """`typical` rows give any missing scales, and end in so many category codes."""
    own = unfitted_kernel(kernel)
    if n_categories and not _reads_categories(own):
        own = Mixed(own, n_categories)
    return own.fitted(Scales(typical))


def fit_split_kernel(
    split_kernel: KernelLike, kernel: Kernel, typical: Points, n_categories: int = 0
) -> Kernel:
    """The kernel for halving, which a name may derive from the fitted `kernel`."""
    if split_kernel is None:
        return kernel
    if isinstance(split_kernel, str) and split_kernel.lower() in _SPLITS:
        return _SPLITS[split_kernel.lower()](kernel, typical.shape[1])
    split = unfitted_kernel(split_kernel, "split_kernel", [*_SPLITS, *NAMED_KERNELS])
    while isinstance(split, Multiple):  # a root's constant can be extreme, and changes no split
        split = split.kernel
    return fit_kernel(split, typical, n_categories)


def _reads_categories(kernel: Kernel) -> bool:
    """True of a kernel that was fitted to a table, and of any that is built from one."""
    parts = (part for part in vars(kernel).values() if isinstance(part, Kernel))
    return isinstance(kernel, Mixed) or any(map(_reads_categories, parts))
