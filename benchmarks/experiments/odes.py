"""The posteriors of two differential equations, and the four samplers of the talk."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np

SAMPLERS = ["RW", "adaptive RW", "MALA", "preconditioned MALA"]
OBSERVATIONS, LAST_TIME = 2400, 25.0
NUDGE = 1e-6  # for derivatives; Metropolis's correction makes their error harmless


@numba.njit
def predator_prey(u, v, p):
    return u * (p[0] - p[1] * v), v * (p[3] * u - p[2])


@numba.njit
def enzyme(u, v, p):
    return p[0] / (1 + p[1] * v**10) - p[3] * u, p[2] * u - p[3] * v


def solver(slopes):
    @numba.njit(nogil=True, fastmath=True, error_model="numpy")
    def solve(rates, start, step, n_times):
        """Both states at evenly spaced times for each row of rates, by the midpoint rule."""
        path = np.full((n_times, 2, len(rates)), start)
        for t in range(n_times - 1):
            for i, p in enumerate(rates):  # innermost, so that the rows' arithmetic overlaps
                u, v = path[t, 0, i], path[t, 1, i]
                du, dv = slopes(u, v, p)
                du, dv = slopes(u + step / 2 * du, v + step / 2 * dv, p)
                path[t + 1, 0, i], path[t + 1, 1, i] = u + step * du, v + step * dv
        return path

    return solve


@dataclass
class Model:
    """Both states are observed with noise, and the rates' logarithms have N(0, I) priors."""

    name: str
    solve: Callable
    start: float
    true_rates: tuple
    noise: tuple
    first_time: float

    @cached_property
    def observed(self):
        clean = self.predict(np.log([self.true_rates]))
        return clean + np.random.default_rng(0).normal(size=clean.shape) * self.unit

    @cached_property
    def unit(self):
        return np.tile(self.noise, OBSERVATIONS)[:, None]

    def predict(self, log_rates):
        """A column of the observed quantities for each row."""
        step = (LAST_TIME - self.first_time) / (OBSERVATIONS - 1)
        n_times = OBSERVATIONS + round(self.first_time / step)
        path = self.solve(np.exp(log_rates), self.start, step, n_times)
        return path[-OBSERVATIONS:].reshape(-1, len(log_rates))

    def log_density(self, x, with_gradient):
        rows = x + NUDGE * np.eye(5 if with_gradient else 1, 4, -1)
        values = _log_likelihoods(self.predict(rows), self.observed, self.unit)
        values -= np.square(rows).sum(axis=1) / 2
        return values[0], (values[1:] - values[0]) / NUDGE if with_gradient else np.zeros(4)

    def inverse_fisher(self, x):
        paths = self.predict(x + NUDGE * np.eye(5, 4, -1))
        slopes = (paths[:, 1:] - paths[:, :1]) / NUDGE / self.unit
        return np.linalg.inv(slopes.T @ slopes + np.eye(4))


@numba.njit(fastmath=True, error_model="numpy")
def _log_likelihoods(predicted, observed, unit):
    totals = np.zeros(predicted.shape[1])
    for i in range(len(totals)):
        for t in range(len(predicted)):
            totals[i] -= ((predicted[t, i] - observed[t, 0]) / unit[t, 0]) ** 2 / 2
    return totals


LOTKA_VOLTERRA = Model(
    "Lotka-Volterra", solver(predator_prey), 1.0, (0.67, 1.33, 1, 1), (0.2, 0.2), 0
)
GOODWIN = Model("Goodwin", solver(enzyme), 0.0, (1, 3, 1, 0.5), (0.1, 0.05), 1)


def run_chain(model, sampler, length, rng):
    """Log rates after a burn-in, which starts at the truth and tunes the step."""
    x, burn_in, is_langevin = np.log(model.true_rates), max(length // 8, 500), "MALA" in sampler
    root, step = 0.003 * np.eye(4), 1.0
    if sampler == "preconditioned MALA":
        root = np.linalg.cholesky(model.inverse_fisher(x))
    states, (density, gradient) = np.empty((burn_in + length, 4)), model.log_density(x, is_langevin)
    for t, noise in enumerate(rng.normal(size=states.shape)):
        forward = noise + step / 2 * gradient @ root
        proposal = x + step * root @ forward
        proposed, its_gradient = model.log_density(proposal, is_langevin)
        backward = forward + step / 2 * its_gradient @ root
        ratio = proposed - density + (noise @ noise - backward @ backward) / 2
        if accepted := ratio > -rng.exponential():
            x, density, gradient = proposal, proposed, its_gradient
        states[t] = x
        if t < burn_in:
            step *= np.exp((accepted - (0.574 if is_langevin else 0.234)) / (t + 1) ** 0.6)
        if sampler == "adaptive RW" and t >= 256 and t & (t - 1) == 0:
            root = np.linalg.cholesky(np.cov(states[:t].T) + 1e-10 * np.eye(4))
            step = 2.38 / 2
    return states[burn_in:]
