"""Compress Then Test (Domingo-Enrich, Dwivedi and Mackey, 2023), for samples of any sizes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, Seed, spans
from fewpoints.backends import kernel_matrix
from fewpoints.discrepancy import bins as binning
from fewpoints.kernels import Gaussian, Kernel, KernelLike, fit_kernel
from fewpoints.kernels.categories import Mixed
from fewpoints.kernels.scales import Scales
from fewpoints.samples import Names, Selection, as_generator, as_positive, encode_pair
from fewpoints.samples.chains import Chains
from fewpoints.samples.kinds import as_pair
from fewpoints.samples.weighting import refuse_weights
from fewpoints.workers import Workers

_PERMUTATIONS = 999
_MOST_ROWS_TO_PERMUTE = 600
_STRETCHES = (1.5, 0.4)  # of the median distance
_HEAD_START = 1.0  # of the wide default kernel, in standard deviations of its statistic


@dataclass(frozen=True)
class TwoSampleResult:
    """A small `pvalue` is evidence that two samples come from different distributions.

    `statistic` is the squared MMD between the compressed samples under `kernel`, the kernel that
    tells them apart best.
    """

    statistic: float
    pvalue: float
    kernel: Kernel

    def __repr__(self) -> str:
        return f"TwoSampleResult(statistic={self.statistic:.4g}, pvalue={self.pvalue:.4g})"


def two_sample_test(
    x: Any,
    y: Any,
    *,
    kernel: KernelLike | Sequence[KernelLike] = None,
    effort: float = 1.0,
    autocorrelated: bool | None = None,
    columns: Names = None,
    exclude: Names = None,
    group: str = "posterior",
    var_names: Names = None,
    n_jobs: int | None = None,
    rng: Seed = None,
) -> TwoSampleResult:
    """Test whether two samples come from one distribution, in near-linear time.

    The level is exact if the rows are independent, whatever their order.

    Parameters
    ----------
    x, y
        Samples with the same columns, of any lengths. A sampler's weighted rows are refused.
    kernel
        One kernel as in `thin`, or a list of them to aggregate over. By default Gaussians with 1.5
        and 0.4 of the median distance in the pooled sample.
    effort
        More time for more power: 4 times the effort keeps twice the rows.
    autocorrelated
        Set this for Markov chains; it is the default for chain x draw x parameter arrays.
        Stretches of consecutive draws are then permuted whole, which is valid if each is much
        longer than the chains' autocorrelation time.
    columns, exclude, group, var_names, n_jobs, rng
        As in `thin`.
    """
    samples = as_pair(x, y, group)
    for sample in samples:
        refuse_weights(sample, "the test")
    left, right, n_categories = encode_pair(
        *samples, Selection(columns, exclude, group, var_names), n_jobs=n_jobs
    )
    effort, rng = as_positive(effort, "effort"), as_generator(rng)
    if autocorrelated is None:
        autocorrelated = any(sample.has_chains or sample.members for sample in samples)
    if autocorrelated:
        left, right = left[Chains.of(samples[0]).in_turn()], right[Chains.of(samples[1]).in_turn()]
    pooled = np.concatenate([left, right])
    kernels = _kernels(kernel, pooled, n_categories, rng)
    order = np.arange if autocorrelated else rng.permutation
    single_rows = not autocorrelated and len(pooled) <= _MOST_ROWS_TO_PERMUTE * effort**0.5
    bins = binning.cut(order(len(left)), len(left) + order(len(right)), single_rows)

    with Workers(n_jobs, progress=None) as workers:
        # The narrow default sees little beyond near rows, and would only distract the halving.
        halver = kernels[0] if kernel is None and not n_categories else sum(kernels[1:], kernels[0])
        matrix = kernel_matrix(halver, pooled, workers)
        groups = [bins.equal, bins.rest_of_x[None], bins.rest_of_y[None]]
        compressed = [binning.compress(matrix, group, effort, rng) for group in groups]
        signs = _permuted_signs(bins, len(left), len(right), rng)
        sums = np.array([_bin_sums(k, pooled, compressed, workers) for k in kernels])

    statistics = (signs @ sums * signs).sum(axis=2)
    # Each kernel is judged against its own permutations. The floor keeps ties as ties.
    floor = 1e-9 * (np.abs(signs[0]) @ np.abs(sums) @ np.abs(signs[0])) + 1e-300
    spread = (statistics.std(axis=1) + floor)[:, None]
    evidence = (statistics - statistics.mean(axis=1, keepdims=True)) / spread
    evidence[0] += _HEAD_START if kernel is None else 0
    strongest, best = evidence.max(axis=0), int(evidence[:, 0].argmax())
    pvalue = np.mean(strongest >= strongest[0] - 1e-5)
    return TwoSampleResult(max(float(statistics[best, 0]), 0), float(pvalue), kernels[best])


def _kernels(
    kernel: KernelLike | Sequence[KernelLike],
    pooled: Points,
    n_categories: int,
    rng: np.random.Generator,
) -> list[Kernel]:
    """Scales come from rows drawn without regard to the sample that they are in."""
    scales = Scales(pooled[rng.choice(len(pooled), min(len(pooled), 512), replace=False)])
    if kernel is None and n_categories:  # shares get a kernel of their own, to hide nothing else
        numbers = Mixed(Gaussian(), n_categories, emphasis=0.01)
        by_width = [numbers.fitted(scales.stretched(stretch)) for stretch in _STRETCHES]
        return [*by_width, Mixed(Gaussian(), n_categories).fitted(scales)]
    if kernel is None:
        widths = scales.median_distance * scales.scale
        return [Gaussian(stretch * widths) for stretch in _STRETCHES]
    choices: Any = kernel if isinstance(kernel, list | tuple) else [kernel]
    if not choices:
        raise ValueError("kernel is an empty list; give at least one.")
    return [fit_kernel(choice, scales.points, n_categories) for choice in choices]


def _permuted_signs(bins: binning.Bins, n_x: int, n_y: int, rng: np.random.Generator) -> Floats:
    """Each bin's weight in each relabelling, the true one first: all of them, if they are few."""
    count, from_x = len(bins.equal), bins.n_from_x
    if math.comb(count, from_x) <= _PERMUTATIONS + 1:
        in_x = np.array([np.isin(range(count), c) for c in combinations(range(count), from_x)])
    else:
        in_x = np.tile(np.arange(count) < from_x, (_PERMUTATIONS + 1, 1))
        in_x[1:] = rng.permuted(in_x[1:], axis=1)
    return np.where(np.hstack([in_x, np.tile([True, False], (len(in_x), 1))]), 1 / n_x, -1 / n_y)


def _bin_sums(
    kernel: Kernel, pooled: Points, compressed: list[tuple[Integers, Floats]], workers: Workers
) -> Floats:
    """The weighted sum of the kernel between every two bins."""
    rows = np.concatenate([kept.ravel() for kept, _ in compressed])
    matrix, start = kernel_matrix(kernel, pooled, workers.alone(), rows), 0
    strips = []  # of bins, each against itself and the later rows, since the sums are symmetric
    for kept, counts in compressed:
        places = start + np.arange(kept.size).reshape(kept.shape)
        strips += [(places[span], counts) for span in spans(len(kept), max(len(kept) // 8, 1))]
        start += kept.size

    def from_strip(strip: tuple[Integers, Floats]) -> Floats:
        places, counts = strip
        sums = np.zeros((len(places), len(rows)))
        if places.size:
            later = np.arange(places[0, 0], len(rows))
            sums[:, later[0] :] = matrix.sums(np.tile(later, (len(places), 1)), places, counts)
        return sums

    ends = np.cumsum([kept.size for kept, _ in compressed])
    by_group = np.split(np.vstack(workers.map(from_strip, strips)), ends[:-1], axis=1)
    upper = np.hstack(
        [
            (sums.reshape(len(sums), *kept.shape) * counts).sum(axis=2)
            for sums, (kept, counts) in zip(by_group, compressed, strict=True)
        ]
    )
    return np.triu(upper) + np.triu(upper, 1).T
