"""Chains with scores, whose true means and standard deviations are known."""

from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter
from workloads import banana_chain


@dataclass
class Posterior:
    name: str
    draws: np.ndarray
    scores: np.ndarray
    sd: np.ndarray  # the true means are 0

    def errors(self, indices, weights=None):
        """Root-mean-square errors of the means and standard deviations, in standard deviations."""
        z = self.draws[indices] / self.sd
        mean = np.average(z, axis=0, weights=weights)
        sd = np.sqrt(np.average((z - mean) ** 2, axis=0, weights=weights))
        return np.sqrt([np.mean(mean**2), np.mean((sd - 1) ** 2)])


def banana(n, d, rng):
    x = banana_chain(n, d, rng)
    scores, bend, sd = -x, x[:, 1] - 0.5 * (x[:, 0] ** 2 - 1), np.ones(d)
    scores[:, 0] += bend * x[:, 0]
    scores[:, 1], sd[1] = -bend, 1.5**0.5
    return Posterior(f"Chain, d={d}", x, scores, sd)


def langevin(n, d, rng, step=0.8):
    """Unadjusted Langevin steps on a normal density, which overshoot its spread by 29%."""
    z = lfilter([np.sqrt(2 * step)], [1, step - 1], rng.normal(size=(n, d)), axis=0)
    sd = np.logspace(-1, 1, d)
    return Posterior(f"Over-dispersed Langevin, d={d}", z * sd, -z / sd, sd)


def shifted(n, d, rng):
    """Independent draws from N(0.3, 1.3^2), aimed at N(0, I)."""
    x = rng.normal(0.3, 1.3, (n, d))
    return Posterior(f"Shifted and too wide, d={d}", x, -x, np.ones(d))


def burn_in(n, d, rng):
    """A correct chain, whose first half drifts in from 10 standard deviations away."""
    z = lfilter([0.6], [1, -0.8], rng.normal(size=(n, d)), axis=0)
    z[: n // 2] += np.linspace(10, 0, n // 2)[:, None]
    sd = np.logspace(-1, 1, d)
    return Posterior(f"Half burn-in, d={d}", z * sd, -z / sd, sd)
