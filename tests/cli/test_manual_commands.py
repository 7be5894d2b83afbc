"""The manual's command lines, on files of the names and columns that they mention."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

ROOT = Path(__file__).parents[2]
LINES = [
    line
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for snippet in re.findall(r"```sh\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    for line in re.findall(r"fewpoints ((?:thin|estimate|compare) .*)", snippet)
    if "examples/" not in snippet  # which tests/test_example_sampler.py runs
]
FILES = "chain.csv chain_1.csv chain_2.csv old_1.csv new_1.csv a.csv houses.csv"


@pytest.mark.parametrize("line", LINES)
def test_it_runs_and_answers(line, command, scheduler):
    values = np.random.default_rng(0).normal(size=(1200, 3))
    frame = pd.DataFrame(values, columns=["theta", "sigma", "price"])
    for name in FILES.split():
        frame.to_csv(name, index=False)
    Path("events").mkdir()
    for name in "b.parquet", "events/0.parquet":
        frame.to_parquet(name)
    posterior = xr.Dataset({"theta": (("chain", "draw"), values.T)})
    for name in "old.nc", "new.nc":
        xr.DataTree.from_dict({"posterior": posterior}).to_netcdf(name, engine="h5netcdf")

    if "--keep" in line:
        command("thin", "chain_1.csv", "chain_2.csv", "-qn", 100, "-o", "first.csv")
    words = shlex.split(re.sub(r"tcp://\S+", scheduler, line))
    if words[0] == "estimate":
        chosen, results = (words[words.index(flag) + 1] for flag in ("--chosen", "--results"))
        command("thin", "chain_1.csv", "chain_2.csv", "-qn", 20, "-o", chosen)
        runs = pd.read_csv(chosen).eval("peak = theta + sigma")
        runs.to_csv(results.replace("*", "1"), index=False)
    printed = command(*(n for w in words for n in (sorted(Path().glob(w)) if "*" in w else [w])))
    if words[0] == "compare":
        assert re.search(r"No difference|pvalue", printed.out)
    elif words[0] == "estimate":
        assert "peak mean" in printed.out
    else:
        output = words[words.index("-o") + 1]
        rows = pd.read_csv(output) if output.endswith(".csv") else pd.read_parquet(output)
        assert len(rows) == int(words[words.index("--size") + 1])
