"""The steps of the published algorithms, one by one, for research on them.

`kernel`, `delta`, `n_jobs` and `rng` mean what they mean in `fewpoints.thin`.
"""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from fewpoints.arrays import Integers, Points, Seed
from fewpoints.backends import kernel_matrix
from fewpoints.coreset import Coreset
from fewpoints.kernels import Kernel, KernelLike, fit_kernel
from fewpoints.limits import require_quadratic_time
from fewpoints.samples import Sample, as_count, as_generator, as_probability
from fewpoints.samples.weighting import refuse_weights
from fewpoints.settings import Inputs, Settings
from fewpoints.thinning import halving, papers, swapping
from fewpoints.thinning.posing import pose
from fewpoints.workers import Workers


def halve(
    sample: ArrayLike,
    kernel: KernelLike = None,
    *,
    delta: float = 0.5,
    n_jobs: int | None = None,
    rng: Seed = None,
) -> Integers:
    """Kernel halving by the self-balancing walk: one row from each consecutive pair.

    Returns the row numbers of both halves, as 2 x floor(n / 2). An odd last row is in neither.
    """
    return split(sample, 1, kernel, delta=delta, n_jobs=n_jobs, rng=rng)


def split(
    sample: ArrayLike,
    m: int,
    kernel: KernelLike = None,
    *,
    delta: float = 0.5,
    n_jobs: int | None = None,
    rng: Seed = None,
) -> Integers:
    """KT-SPLIT: halve m times over, keeping both halves.

    Returns the row numbers of the disjoint candidates, as 2^m x floor(n / 2^m).
    """
    m, delta = as_count(m, "m"), as_probability(delta, "delta")
    points, fitted = _fitted(sample, kernel, n_jobs)
    if not len(points) >> m:
        raise ValueError(f"The sample has {len(points)} rows; halving {m} times needs 2^{m}.")
    require_quadratic_time(len(points), "KT-SPLIT", "use compress")
    with Workers(n_jobs, progress=None) as workers:
        matrix = kernel_matrix(fitted, points, workers)
        candidates = halving.split(
            matrix, np.arange(len(points))[None], m, delta, as_generator(rng)
        )
    return np.array(candidates[0])


def swap(
    sample: ArrayLike,
    candidates: ArrayLike,
    kernel: KernelLike = None,
    *,
    distinct: bool = False,
    n_jobs: int | None = None,
) -> Integers:
    """KT-SWAP: take the best of the candidates and of every k-th row, then refine each slot once.

    `candidates` holds row numbers, as candidates x size. With `distinct`, no row enters twice.
    Returns the row number in each slot.
    """
    (points, fitted), starts = _fitted(sample, kernel, n_jobs), np.atleast_2d(candidates)
    if starts.ndim != 2 or not (starts.size and starts.shape[1] <= len(points)):
        raise ValueError(f"candidates has shape {starts.shape}; give 1 to n row numbers in each.")
    for start in starts:
        _check_rows(start, len(points), "candidates", distinct=distinct)
    require_quadratic_time(len(points), "KT-SWAP", "use compress first")
    with Workers(n_jobs, progress=None) as workers:
        matrix = kernel_matrix(fitted, points, workers)
        everyone = np.arange(len(points))[None]
        return swapping.swap(matrix, everyone, starts[None].astype(int), distinct=distinct).ravel()


def compress(
    sample: ArrayLike,
    kernel: KernelLike = None,
    *,
    g: int = 0,
    halve: Callable[[Points, np.random.Generator], ArrayLike] | None = None,
    split_kernel: KernelLike = None,
    delta: float = 0.5,
    n_jobs: int | None = None,
    rng: Seed = None,
) -> Coreset:
    """Compress: an unbiased coreset of 2^g sqrt(n) distinct rows, in near-linear time.

    If n is not a power of 4, up to twice as many rows come back, and a few may weigh less than
    the others. ``halve(rows, rng)`` gets an even number of rows and returns the positions of half
    of them; Compress then keeps that half or the other by a fair coin. By default it is kernel
    halving followed by KT-SWAP.
    """
    settings = Settings(
        kernel=kernel, split_kernel=split_kernel, method="compress++", g=g, delta=delta
    )
    inputs, seed, rng = Inputs(sample), rng, as_generator(rng)
    halver: papers.Halver
    with Workers(n_jobs, progress=None) as workers:
        data, problem = pose(inputs, settings, workers)
        points, kernels = data.points, (problem.goal.kernel, problem.split_kernel)
        if halve is None:
            halver = papers.KernelThinning.of(points, *kernels, workers, rng).halve
        else:
            halver = _block_by_block(lambda block: halve(points[block], rng))
        rounds = max((len(points).bit_length() - 1) // 2 - g, 0)
        choice = papers.compress(len(points), halver, g, rounds, delta, workers, rng)
    return Coreset.of(inputs, data, problem, choice, rng).noting(seed)


def _fitted(sample: ArrayLike, kernel: KernelLike, n_jobs: int | None) -> tuple[Points, Kernel]:
    data = Sample.of(sample, n_jobs=n_jobs)
    refuse_weights(data.rows, "this step")
    return data.points, fit_kernel(kernel, data.points, data.schema.n_categories)


def _block_by_block(halve: Callable[[Integers], ArrayLike]) -> papers.Halver:
    def checked(block: Integers) -> Integers:
        half = np.asarray(halve(block))
        if half.shape != (len(block) // 2,):
            raise ValueError(
                f"halve returned shape {half.shape} for {len(block)} rows; it must return the "
                f"positions of {len(block) // 2} of them."
            )
        _check_rows(half, len(block), "What halve returns", distinct=True)
        return half

    return lambda blocks, delta: np.array([checked(block) for block in blocks])


def _check_rows(rows: Points, n_rows: int, name: str, *, distinct: bool) -> None:
    if rows.dtype.kind not in "iu" or rows.min() < 0 or rows.max() >= n_rows:
        raise ValueError(f"{name} must be whole numbers from 0 to {n_rows - 1}.")
    if distinct and len(np.unique(rows)) < len(rows):
        raise ValueError(f"{name} must not repeat a row.")
