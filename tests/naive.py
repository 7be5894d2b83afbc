"""Slow, obvious versions of what the package does, written straight from the definitions."""

import math

import numpy as np
from scipy.spatial.distance import cdist


def gaussian(bandwidth):
    return lambda x, y: np.exp(-cdist(x, y, "sqeuclidean") / (2 * bandwidth**2))


def mmd(x, y, kernel, x_weights=None, y_weights=None):
    p = np.full(len(x), 1 / len(x)) if x_weights is None else x_weights
    q = np.full(len(y), 1 / len(y)) if y_weights is None else y_weights
    return math.sqrt(max(p @ kernel(x, x) @ p - 2 * p @ kernel(x, y) @ q + q @ kernel(y, y) @ q, 0))


def subset_error(gram, chosen):
    """The squared MMD between all rows and the chosen ones."""
    return gram.mean() - 2 * gram[chosen].mean() + gram[np.ix_(chosen, chosen)].mean()


def halve(gram, rows, delta, uniforms):
    """Kernel halving: both halves, and the probability of each swap."""
    first, second, chances, variance = [], [], [], 0.0
    for x, y, uniform in zip(rows[::2], rows[1::2], uniforms, strict=True):
        b2 = max(gram[x, x] + gram[y, y] - 2 * gram[x, y], 0)
        difference = gram[x] - gram[y]
        alpha = difference[second].sum() - difference[first].sum()
        a = max(math.sqrt(b2 * variance * 2 * math.log(2 / (delta / len(rows)))), b2)
        if a > 0:
            variance += b2 * max(1 + (b2 - 2 * a) * variance / a**2, 0)
        chances.append(min(max((1 - alpha / a) / 2, 0), 1) if a > 0 else 0.5)
        swapped = (1 - uniform) / 2 < chances[-1]
        first.append(y if swapped else x)
        second.append(x if swapped else y)
    return first, second, chances


def split(gram, m, delta, rng):
    sets = [list(range(len(gram) >> m << m))]
    for _ in range(m):
        halves = [halve(gram, s, delta / m, rng.uniform(-1, 1, len(s) // 2))[:2] for s in sets]
        sets = [half for both in halves for half in both]
    return sets


def swap(gram, candidates, distinct=False):
    n, size = len(gram), len(candidates[0])
    baseline = sorted(n - 1 - t * (n // size) for t in range(size))
    chosen = list(min([baseline, *candidates], key=lambda c: subset_error(gram, c)))
    for slot in range(size):
        others = chosen[:slot] + chosen[slot + 1 :]
        allowed = [z for z in range(n) if not (distinct and z in others)]
        chosen[slot] = min(allowed, key=lambda z: subset_error(gram, [*others, z]))
    return chosen


def metropolis(n, d, rng, step=1.0):
    """A random-walk chain on N(0, I), with its rejections."""
    chain, state = np.empty((n, d)), rng.normal(size=d)
    for i in range(n):
        proposal = state + step * rng.normal(size=d)
        if math.log(rng.random()) < (state @ state - proposal @ proposal) / 2:
            state = proposal
        chain[i] = state
    return chain
