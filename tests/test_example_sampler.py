import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parents[1]
SAMPLER = ROOT / "examples" / "lotka_volterra.py"


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """Run the README's line, after its installation, and give the chain and what was printed."""
    folder = tmp_path_factory.mktemp("example")
    (line,) = re.findall(
        r"python -m pip install \. && (.*)", (ROOT / "README.md").read_text("utf-8")
    )
    for step in line.split(" && "):
        words = [ROOT / w if w.startswith("examples/") else w for w in shlex.split(step)[1:]]
        done = subprocess.run([sys.executable, *words], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    return np.loadtxt(folder / "chain.csv", delimiter=",", skiprows=1), done.stdout


def test_the_intervals_cover_the_forecasts_from_all_draws(example):
    rows, printed = example
    distinct, places = np.unique(rows[:, 2:], axis=0, return_inverse=True)
    forecasts = runpy.run_path(str(SAMPLER))["forecast"](distinct)[places.ravel()]
    assert "Warning" not in printed
    for name, own in zip(["prey", "predators"], forecasts.T, strict=True):
        quantiles = np.quantile(own, [0.025, 0.5, 0.975])
        truths = zip(
            ["mean", "sd", "2.5%", "median", "97.5%"],
            [own.mean(), own.std(), *quantiles],
            strict=True,
        )
        for quantity, truth in truths:
            (figures,) = re.findall(rf"(?m)^{name} {quantity} (.*)", printed)
            _, error, _, low, high = map(float, figures.split())
            assert low < truth < high
            assert quantity != "mean" or error < own.std() / 10 / 3  # a third of 100 random runs'


def test_the_chains_mix_and_recover_the_true_rates(example):
    rows, _ = example
    chains = rows[:, 2:].reshape(4, 5000, 4)
    mean, spread = chains.mean(axis=(0, 1)), chains.std(axis=(0, 1))

    assert rows[[0, -1], :2].tolist() == [[1, 1], [4, 5000]]
    assert (spread < 0.03).all()
    assert (abs(mean - [0.67, 1.33, 1, 1]) < 3 * spread).all()
    assert (abs(chains.mean(axis=1) - mean) < 0.2 * spread).all()
    standardised = (chains - mean) / spread
    assert (abs((standardised[:, 50:] * standardised[:, :-50]).mean(axis=(0, 1))) < 0.1).all()
    assert 0.2 < np.diff(chains, axis=1).any(axis=2).mean() < 0.4
