"""What chosen rows are worth, in random draws, for the quantities that people report.

A family is a set of functions of one row, each standardised over the sample. Its worth is 1 over
the mean squared error of their weighted means, so s random rows are worth about s in every family.
This file shares nothing with fewpoints.
"""

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata

LEVELS = (0.025, 0.053, 0.247, 0.503, 0.757, 0.947, 0.975)  # few are multiples of 1 / size


def standardised(a):
    a = np.asarray(a, float)
    a = a[:, a.std(0) > 0]
    return (a - a.mean(0)) / a.std(0)


def below(a, levels):
    return np.hstack([a <= np.quantile(a, level, axis=0) for level in levels])


def families(x, seed=0):
    rng, z = np.random.default_rng(seed), standardised(x)
    n, d = z.shape
    scores = standardised(ndtri((rankdata(z, axis=0) - 0.5) / n))
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(z.T)))
    whitened = z @ axes[:, variances > 1e-7] / np.sqrt(variances[variances > 1e-7])
    pairs = rng.permutation(np.transpose(np.triu_indices(d, min(d - 1, 1))))[:100]

    def simulator(a):
        mixed = a @ rng.normal(size=(a.shape[1], 8)) * 0.7 / np.sqrt(a.shape[1])
        return np.tanh(mixed + rng.normal(size=8)) @ rng.normal(size=8)

    few = [a[:, rng.permutation(d)[:3]] for a in (z, scores) for _ in range(20)]
    outputs = np.column_stack([simulator(a) for a in few + [z, scores, whitened] * 15])
    found = {
        "means": z,
        "spreads": z**2,
        "quantiles": below(z, LEVELS),
        "correlations": np.column_stack([a[:, i] * a[:, j] for a in (z, scores) for i, j in pairs]),
        "outputs": outputs,
        "probabilities": below(outputs, (0.053, 0.503, 0.947)),
        "remoteness": below((z**2).sum(1, keepdims=True), LEVELS),
    }
    return {name: standardised(values) for name, values in found.items()}


def worth(functions, picks):
    """`picks` holds (row numbers, weights) for several seeds."""
    return {
        name: 1 / max(np.mean([(weights @ values[rows]) ** 2 for rows, weights in picks]), 1e-12)
        for name, values in functions.items()
    }
