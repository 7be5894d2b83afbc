import subprocess
import sys
from pathlib import Path

import numpy as np

SAMPLER = Path(__file__).parents[1] / "examples" / "lotka_volterra.py"


def test_the_chains_mix_and_recover_the_true_rates(tmp_path):
    subprocess.run([sys.executable, SAMPLER, tmp_path / "chain.csv"], check=True)
    rows = np.loadtxt(tmp_path / "chain.csv", delimiter=",", skiprows=1)
    chains = rows[:, 2:].reshape(4, 5000, 4)
    mean, spread = chains.mean(axis=(0, 1)), chains.std(axis=(0, 1))

    assert rows[[0, -1], :2].tolist() == [[1, 1], [4, 5000]]
    assert (spread < 0.03).all()
    assert (abs(mean - [0.67, 1.33, 1, 1]) < 3 * spread).all()
    assert (abs(chains.mean(axis=1) - mean) < 0.2 * spread).all()
    standardised = (chains - mean) / spread
    assert (abs((standardised[:, 50:] * standardised[:, :-50]).mean(axis=(0, 1))) < 0.1).all()
    assert 0.2 < np.diff(chains, axis=1).any(axis=2).mean() < 0.4
