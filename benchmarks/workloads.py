"""The samples that the benchmarks thin, and a scorer that shares no code with fewpoints."""

from dataclasses import dataclass

import numba
import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist

MIXTURE_MEANS = np.array([[-3, 3], [3, 3], [-3, -3], [3, -3], [0, 6], [-6, 0], [6, 0], [0, -6.0]])


@dataclass
class Workload:
    name: str
    points: np.ndarray
    bandwidth: float


def mixture(n, rng, components=8):
    points = MIXTURE_MEANS[rng.integers(components, size=n)] + rng.normal(size=(n, 2))
    return Workload(f"{components}-Gaussian mixture, d=2", points, 2.0)


def normal(n, d, rng):
    return Workload(f"N(0, I), d={d}", rng.normal(size=(n, d)), np.sqrt(2 * d))


def skewed(n, d=10, seed=0):
    """Correlated columns, of which every third is log-normal and every third has heavy tails."""
    x = np.random.default_rng(seed).normal(size=(n, d))
    x[:, 1:] += 0.7 * x[:, :1]
    np.exp(x[:, 1::3], out=x[:, 1::3])
    np.sinh(x[:, 2::3], out=x[:, 2::3])
    return x


def response(x):
    return np.sin(x[:, 0]) + np.log(x[:, 1]) * np.tanh(x[:, 2])


def labelled(x):
    """A frame whose last four columns become a count, a category, text, and numbers with blanks."""
    frame = pd.DataFrame(x).add_prefix("x")
    count, kind, place, patchy = frame.columns[-4:]
    frame[count] = frame[count].abs().astype(int)
    frame[kind] = pd.cut(frame[kind], [-np.inf, 0.5, 2, 20, np.inf], labels=[*"abcd"])
    places = pd.array([f"place {i}" for i in range(200)], "string")
    frame[place] = places.take((10 * frame[place].abs()).astype(int) % len(places))
    frame[patchy] = frame[patchy].where(frame["x0"] < 1.5)
    return frame


def banana_chain(n, d, rng, pace=1.0, temperature=1.0):
    """Random-walk Metropolis on a banana: normal columns, the second bent around the first."""
    state, steps = rng.normal(size=d), rng.normal(size=(n, d))
    steps *= 1.6 / np.sqrt(d) * pace * np.sqrt(temperature)
    _metropolis(state, steps, temperature * np.log(rng.random(n)))
    return steps


@numba.njit
def _log_banana(x):
    return -0.5 * ((x * x).sum() - x[1] ** 2 + (x[1] - 0.5 * (x[0] ** 2 - 1)) ** 2)


@numba.njit
def _metropolis(state, steps, thresholds):
    """Overwrite each step with the state that it leads to."""
    current = _log_banana(state)
    for i in range(len(steps)):
        proposal = state + steps[i]
        proposed = _log_banana(proposal)
        if thresholds[i] < proposed - current:
            state, current = proposal, proposed
        for j in range(len(state)):
            steps[i, j] = state[j]


def chain(n, d, rng):
    points = banana_chain(n, d, rng)
    points = (points - points.mean(axis=0)) / points.std(axis=0)
    return Workload(f"Chain, d={d}", points, np.median(pdist(points[:: max(n // 1000, 1)])))


def standard_five(n, rng):
    return [
        mixture(n, rng),
        chain(n, 4, rng),
        normal(n, 10, rng),
        chain(n, 38, rng),
        normal(n, 100, rng),
    ]


class Scorer:
    """The float64 MMD from a workload to subsets of it, by plain NumPy."""

    def __init__(self, workload):
        self.workload = workload
        rows, counts = np.unique(self.scaled(workload.points), axis=0, return_counts=True)
        self.rows, self.weights = rows, counts / counts.sum()
        self.own = 0.0
        for start in range(0, len(rows), 512):
            strip, weights = rows[start : start + 512], self.weights[start:].copy()
            weights[512:] *= 2  # the triangle stands for the whole matrix
            self.own += weights[:512] @ _sums(strip, rows[start:], weights)

    def scaled(self, points):
        return (points - self.workload.points.mean(axis=0)) / self.workload.bandwidth

    def __call__(self, indices, weights=None):
        return self.of_points(self.workload.points[indices], weights)

    def of_points(self, points, weights=None):
        chosen = self.scaled(points)
        shares = np.full(len(points), 1 / len(points)) if weights is None else weights
        cross, own = _sums(chosen, self.rows, self.weights), _sums(chosen, chosen, shares)
        return np.sqrt(max(self.own + shares @ (own - 2 * cross), 0))


def _sums(x, y, weights):
    total = np.zeros(len(x))
    for start in range(0, len(y), 256):
        tile = y[start : start + 256]
        exponent = x @ tile.T
        exponent -= 0.5 * (x * x).sum(axis=1)[:, None]
        exponent -= 0.5 * (tile * tile).sum(axis=1)
        total += np.exp(exponent, out=exponent) @ weights[start : start + 256]
    return total
