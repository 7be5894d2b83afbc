"""Whole processes, beside a script that calls goodpoints: ``python benchmarks/start_up.py``.

Prints Markdown tables. All processes take turns, so drift hits all alike.
"""

import compileall
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import Table, main, timed

import fewpoints as fp

PEER = """import numpy as np
from goodpoints import compress
x = np.loadtxt("draws.csv", delimiter=",")
width = np.array([2.0 * x.shape[1]])
rows = compress.compresspp_kt(x, b"gaussian", k_params=width, g=4, seed=0)
np.savetxt("peer.csv", x[rows], delimiter=",")
"""
LIBRARY = """import numpy as np, fewpoints as fp
np.savetxt("ours.csv", fp.thin(np.loadtxt("draws.csv", delimiter=","), 100).points, delimiter=",")
"""


def command(line):
    return "-m", "fewpoints", *line.split()


THIN = command("thin draws.csv --size 100 -o chosen.csv")


def seconds(folder, arguments, cache="cache"):
    options = {"cwd": folder, "env": os.environ | {"NUMBA_CACHE_DIR": cache}, "check": True}
    return timed(subprocess.run, [sys.executable, *arguments], capture_output=True, **options)[1]


def medians(folder, runs, repeats=7):
    """Each has run once before, so that nothing is left to compile."""
    times = [[seconds(folder, run) for run in runs] for _ in range(1 + repeats)]
    return np.median(times[1:], axis=0)


def write_draws(folder, n_rows, name="draws.csv", seed=0):
    draws = np.random.default_rng(seed).normal(size=(n_rows, 10))
    np.savetxt(Path(folder, name), draws, delimiter=",")


def thinning():
    """Draws of 10 columns from a CSV file to 100 rows, with the report; medians of 7.

    goodpoints first cuts its input to a power of four: it thins 1,024 of 4,000 draws to 32, and
    4,096 to 64. The first run ever starts from an empty cache; median of 3.
    """
    table = Table("Draws", "goodpoints g=4", "Command", "Ratio", "`fp.thin`", "Ratio", "First run")
    for n_rows in 4000, 4096:
        with tempfile.TemporaryDirectory() as folder:
            write_draws(folder, n_rows)
            first = np.median([seconds(folder, THIN, cache=f"empty_{i}") for i in range(3)])
            peer, *ours = medians(folder, [("-c", PEER), THIN, ("-c", LIBRARY)])
        cells = [cell for own in ours for cell in (f"{own:.2f} s", f"{own / peer:.2f}")]
        table.add(f"{n_rows:,}", f"{peer:.2f} s", *cells, f"{first:.2f} s")
    return [table]


def others():
    """The other commands on 4,000 x 10 draws; medians of 7."""
    runs = {
        "import numpy": ("-c", "import numpy"),
        "import fewpoints": ("-c", "import fewpoints"),
        "--help": command("--help"),
        "estimate": command("estimate draws.csv --chosen chosen.csv --results results.csv"),
        "split": command("split draws.csv -o parts.csv"),
        "compare": command("compare draws.csv others.csv"),
    }
    with tempfile.TemporaryDirectory() as folder:
        write_draws(folder, 4000)
        write_draws(folder, 4000, "others.csv", seed=1)
        seconds(folder, THIN)
        chosen = np.loadtxt(Path(folder, "chosen.csv"), delimiter=",", skiprows=1, usecols=(0, 1))
        results = np.sin(chosen).sum(axis=1)
        np.savetxt(Path(folder, "results.csv"), results, header="y", comments="")
        table = Table(*runs)
        table.add(*(f"{own:.2f} s" for own in medians(folder, runs.values())))
    return [table]


if __name__ == "__main__":
    compileall.compile_dir(Path(fp.__file__).parent, quiet=1)  # as pip does when it installs
    main(thinning, others)
