"""The experiments of the two talks: ``python benchmarks/talks.py [EXPERIMENT ...]``.

Prints Markdown tables and saves plots. FEWPOINTS_DATA names the folder with the housing data.
"""

import argparse
from pathlib import Path

from experiments import Settings, chains, regression, synthetic
from harness import show

EXPERIMENTS = {
    experiment.__name__: experiment
    for experiment in [
        *(synthetic.points, synthetic.mixtures, synthetic.gaussians, synthetic.integration),
        *(chains.posteriors, chains.cardiac, chains.pipeline),
        *(regression.growing_n, regression.housing, regression.susy, regression.finite_rank),
    ]
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="EXPERIMENT", help=", ".join(EXPERIMENTS))
    parser.add_argument("--quick", action="store_true", help="small inputs and few repetitions")
    parser.add_argument("--plots", type=Path, default=Path("plots"), help="the folder for plots")
    parser.add_argument("--hinch", type=Path, nargs="+", help="cardiac chains: CSV or .npy")
    parser.add_argument("--susy", type=Path, help="SUSY.csv or SUSY.csv.gz, with the label first")
    given = parser.parse_args()
    if unknown := set(given.names) - set(EXPERIMENTS):
        parser.error(f"no experiment {', '.join(unknown)}; choose from {', '.join(EXPERIMENTS)}")
    given.plots.mkdir(parents=True, exist_ok=True)
    for name in given.names or EXPERIMENTS:
        show(EXPERIMENTS[name], Settings(given.quick, given.plots, given.hinch, given.susy))


if __name__ == "__main__":
    main()
