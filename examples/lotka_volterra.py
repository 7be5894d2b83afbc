"""Sample the posterior of a predator-prey model by random-walk Metropolis, and forecast from it.

    python examples/lotka_volterra.py chain.csv
    python examples/lotka_volterra.py runs.csv --forecast thinned.csv

The populations follow prey' = a prey - b prey predators and
predators' = d prey predators - c predators, from (1, 1). Both are observed with noise, and
the logarithms of the rates (a, b, c, d) have standard normal priors.
"""

import argparse
import csv
from pathlib import Path

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

NAMES = ["prey_growth", "predation", "predator_death", "predator_growth"]
TRUE_RATES = np.array([0.67, 1.33, 1.0, 1.0])
FIRST_GUESS = np.array([0.55, 1.0, 0.8, 0.8])
OBSERVATIONS, DURATION, NOISE = 2400, 25.0, 0.2
CHAINS, DRAWS, BURN_IN = 4, 5000, 500


@numba.njit  # type: ignore[untyped-decorator]
def simulate(rates: Array, populations: Array) -> None:
    """Fill in both populations at each observation time, by the midpoint rule."""
    a, b, c, d = rates[0], rates[1], rates[2], rates[3]
    step = DURATION / (OBSERVATIONS - 1)
    prey = predators = 1.0
    for time in range(OBSERVATIONS):
        populations[2 * time], populations[2 * time + 1] = prey, predators
        mid_prey = prey + step / 2 * prey * (a - b * predators)
        mid_predators = predators + step / 2 * predators * (d * prey - c)
        prey += step * mid_prey * (a - b * mid_predators)
        predators += step * mid_predators * (d * mid_prey - c)


def predict(log_rates: Array) -> Array:
    populations = np.empty(2 * OBSERVATIONS)
    simulate(np.exp(log_rates), populations)
    return populations


def log_posterior(log_rates: Array, observed: Array) -> float:
    residuals = (observed - predict(log_rates)) / NOISE
    return float(-0.5 * (residuals @ residuals + log_rates @ log_rates))


def approximate_posterior(observed: Array) -> tuple[Array, Array]:
    """Find the mode and the covariance around it by Gauss-Newton steps."""
    mode = np.log(FIRST_GUESS)
    # Fitting ever more of the series avoids the local modes that are a cycle out of step.
    for length in np.linspace(len(observed) / 10, len(observed), 30).astype(int):
        fit = predict(mode)[:length]
        slopes = np.array([predict(mode + 1e-6 * e)[:length] - fit for e in np.eye(4)]) / 1e-6
        covariance = np.linalg.inv(slopes @ slopes.T / NOISE**2 + np.eye(4))
        mode = mode + covariance @ (slopes @ (observed[:length] - fit) / NOISE**2 - mode)
    return mode, covariance


def run_chain(observed: Array, mode: Array, covariance: Array, rng: np.random.Generator) -> Array:
    """Give the rates after burn-in. A rejected proposal repeats the draw before it."""
    state = rng.multivariate_normal(mode, 4 * covariance)
    density = log_posterior(state, observed)
    jumps = rng.multivariate_normal(np.zeros(4), 2.38**2 / 4 * covariance, BURN_IN + DRAWS)
    states = []
    for jump in jumps:
        proposed = log_posterior(state + jump, observed)
        if proposed - density > -rng.exponential():
            state, density = state + jump, proposed
        states.append(state)
    return np.exp(np.array(states[BURN_IN:]))


def sample_posterior(rng: np.random.Generator) -> Array:
    observed = rng.normal(predict(np.log(TRUE_RATES)), NOISE)
    mode, covariance = approximate_posterior(observed)
    return np.concatenate([run_chain(observed, mode, covariance, rng) for _ in range(CHAINS)])


def forecast(rates: Array, time: float = 200.0, step: float = 0.05) -> Array:
    """The costly simulator: both populations long after the observations, for each row of rates."""

    def growth(logs: Array) -> Array:
        (a, b, c, d), (prey, predators) = rates.T, np.exp(logs)
        return np.array([a - b * predators, d * prey - c])

    logs = np.zeros((2, len(rates)))
    for _ in range(round(time / step)):
        logs += step * growth(logs + step / 2 * growth(logs))
    return np.exp(logs.T)


def write_chain(path: Path, seed: int) -> None:
    rates = sample_posterior(np.random.default_rng(seed))
    chain, draw = np.divmod(np.arange(len(rates)), DRAWS)
    rows = np.column_stack([chain + 1, draw + 1, rates])
    header = ",".join(["chain", "draw", *NAMES])
    np.savetxt(path, rows, fmt="%.8g", delimiter=",", header=header, comments="")


def write_forecasts(path: Path, chosen: Path) -> None:
    """Each result carries its row's origin, so that runs may finish in any order, or not at all."""
    with chosen.open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    populations = forecast(np.array([[row[name] for name in NAMES] for row in rows], float))
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["source_file", "source_row", "prey", "predators"])
        for row, own in zip(rows, populations.tolist(), strict=True):
            writer.writerow([row["source_file"], row["source_row"], *own])


def main() -> None:
    parser = argparse.ArgumentParser(description="Sample a Lotka-Volterra posterior, or forecast.")
    parser.add_argument("output", type=Path, help="the CSV file to write")
    task = parser.add_mutually_exclusive_group()
    task.add_argument("--seed", type=int, default=0, help="of the sampler")
    task.add_argument("--forecast", type=Path, metavar="CHOSEN", help="run the simulator on these")
    arguments = parser.parse_args()
    if arguments.forecast:
        write_forecasts(arguments.output, arguments.forecast)
    else:
        write_chain(arguments.output, arguments.seed)


if __name__ == "__main__":
    main()
