"""Send posterior draws from NumPyro through a costly simulator: 50 runs in place of 4,000.

    pip install numpyro
    python examples/simulator.py

Early case counts give a posterior for an epidemic's rates, and an SEIR model turns each draw into
a forecast. All 4,000 draws are simulated here too, but only to check the answer.
"""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpy.typing import NDArray
from numpyro.infer import MCMC, NUTS

import fewpoints as fp

Array = NDArray[np.float64]
Draws = dict[str, Array]

POPULATION, DAYS_OBSERVED, RUNS = 1e6, 21, 50


def model(cases: Array) -> None:
    growth = numpyro.sample("growth", dist.LogNormal(np.log(0.1), 0.5))
    first_cases = numpyro.sample("first_cases", dist.LogNormal(np.log(5), 1))
    numpyro.sample("periods", dist.LogNormal(jnp.log(jnp.array([3.0, 5.0])), 0.2))  # days
    expected = first_cases * jnp.exp(growth * jnp.arange(len(cases)))
    numpyro.sample("cases", dist.Poisson(expected), obs=cases)


@jax.jit  # one compilation for the whole run, in place of many small ones
def sample_posterior() -> Draws:
    cases = np.random.default_rng(0).poisson(4 * np.exp(0.12 * np.arange(DAYS_OBSERVED)))
    mcmc = MCMC(NUTS(model), num_warmup=500, num_samples=4000, progress_bar=False)
    mcmc.run(jax.random.key(0), cases)
    return mcmc.get_samples(group_by_chain=True)


def peak_infectious(draws: Draws, days: int = 365, step: float = 0.25) -> Array:
    """The simulator: the most people who are infectious at once, for each draw."""
    growth, (latent, infectious) = (
        np.ravel(draws["growth"]),
        np.reshape(draws["periods"], (-1, 2)).T,
    )
    contacts = (1 + growth * latent) * (1 + growth * infectious) / infectious
    daily = np.ravel(draws["first_cases"]) / POPULATION
    susceptible, exposed, sick, peak = 1.0, daily * latent, daily * infectious, 0.0
    for _ in range(round(days / step)):
        caught, onset = step * contacts * susceptible * sick, step * exposed / latent
        susceptible, exposed = susceptible - caught, exposed + caught - onset
        sick = sick + onset - step * sick / infectious
        peak = np.maximum(peak, sick)
    return POPULATION * np.asarray(peak)


def main() -> None:
    draws = sample_posterior()
    core = fp.thin(draws, RUNS, rng=0)
    result = core.estimate({"peak": peak_infectious(core.points)})
    print(result, end="\n\n")

    every = peak_infectious(draws)
    ordinary = every.reshape(RUNS, -1).mean(axis=0)  # every k-th draw, from each possible start
    print(f"Mean peak from all {len(every):,} draws: {every.mean():,.0f} people")
    print(f"Error from {RUNS} thinned draws: {abs(result['peak'].mean().value - every.mean()):.1f}")
    print(f"Error from every k-th draw, root mean square: {ordinary.std():.1f}")


if __name__ == "__main__":
    main()
