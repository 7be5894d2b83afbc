"""How many independent draws a sequence of rows is worth, as its kernel sees them."""

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, resampled_rows, scattered_rows, spans
from fewpoints.backends import kernel_matrix
from fewpoints.kernels import Kernel
from fewpoints.thinning.imbalance import whitening
from fewpoints.workers import Workers

_BATCHES = 1024
_LANDMARKS = 32
_ROWS_AT_ONCE = 2**14
_PART = 2**17


def effective_size(
    points: Points, kernel: Kernel, workers: Workers, weights: Floats | None = None
) -> float:
    """A long input is read in two parts: one spread out, for slow drift, and one unbroken.

    Weighted rows are read as a chain that stays at each for a time in proportion to its weight.
    """
    n_rows = len(points)
    chain = np.arange(n_rows) if weights is None else resampled_rows(weights, n_rows)
    if n_rows <= 2 * _PART:
        return _effective_size(points, chain, kernel, workers)
    spread = _effective_size(points, chain[scattered_rows(n_rows, _PART)], kernel, workers)
    if spread < _PART / 2:  # less the noise of leaving rows out
        return 1 / (1 / spread - 1 / _PART + 1 / n_rows)
    run = chain[(n_rows - _PART) // 2 :][:_PART]
    return _effective_size(points, run, kernel, workers) * n_rows / _PART


def _effective_size(points: Points, chain: Integers, kernel: Kernel, workers: Workers) -> float:
    """The variance of one row's embedding over that of the mean of all rows, read as a chain.

    The embedding is projected on a few landmarks. Its mean varies as that of batch means does.
    """
    sample = chain[scattered_rows(len(chain), _BATCHES)]
    chosen = scattered_rows(len(sample), _LANDMARKS)
    matrix = kernel_matrix(kernel, points, workers, sample, exact=True)
    project = whitening(matrix.block(chosen, chosen))
    variance = (matrix.block(np.arange(len(sample)), chosen) @ project).var(axis=0).sum()

    length = max(len(chain) // _BATCHES, 1)

    def batch_means(batches: slice) -> Floats:
        rows = np.append(sample[chosen], chain[batches.start * length : batches.stop * length])
        part = kernel_matrix(kernel, points, workers.alone(), rows, exact=True)
        sources = np.arange(len(chosen), len(rows)).reshape(-1, length)
        return part.sums(np.tile(np.arange(len(chosen)), (len(sources), 1)), sources, 1 / length)

    tasks = spans(len(chain) // length, _ROWS_AT_ONCE // length)
    means = np.vstack(workers.map(batch_means, tasks, "Measuring autocorrelation")) @ project
    of_mean = variance_of_mean(means)
    return float(variance / of_mean) if of_mean > 0 else len(chain)


def variance_of_mean(chain: Floats) -> float:
    """Over all columns, by autocovariances while their pairs stay positive (Geyer, 1992)."""
    power = np.abs(np.fft.rfft(chain - chain.mean(axis=0), 2 * len(chain), axis=0)) ** 2
    covariances = np.fft.irfft(power.sum(axis=1))[: len(chain)] / len(chain)
    pairs = covariances[:-1:2] + covariances[1::2]
    initial = np.minimum.accumulate(pairs).clip(0).sum()
    return float(2 * initial - covariances[0]) / len(chain)
