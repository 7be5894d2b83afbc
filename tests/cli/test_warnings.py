import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

DRAWS = np.random.default_rng(0).normal(size=(4, 500, 3))
DRAWS[1, :, 2] += 5
FRAMES = [
    pd.DataFrame(draws, columns=["a", "b", "c"]).assign(draw=range(500), divergent__=0)
    for draws in DRAWS
]
FRAMES[0].loc[:2, "divergent__"] = 1


def test_files_are_chains(command):
    for number, frame in enumerate(FRAMES, 1):
        frame.to_csv(f"run_{number}.csv", index=False)
    printed = command(
        "thin", *sorted(Path().glob("run_*.csv")), "--seed", 5, "--json", "report.json"
    ).err
    assert "Warning: The chains disagree about column 'c'" in printed
    assert "chain run_2.csv" in printed
    assert "diverged in 3 of" in printed
    record = json.loads(Path("report.json").read_text())
    assert (record["seed"], record["source"][:20]) == (5, "run_1.csv, run_2.csv")


@pytest.mark.parametrize("name", ["in.csv", "in.parquet", "in.npy"])
def test_one_file_may_hold_several(command, name):
    frame = pd.concat(frame.assign(chain=number) for number, frame in enumerate(FRAMES, 1))
    frame.to_csv("in.csv", index=False)
    frame.to_parquet("in.parquet", index=False)
    np.save("in.npy", DRAWS)
    assert "chain 2 is the farthest out" in command("thin", name).err


def test_divergences_count_in_a_streamed_file(command):
    pd.concat([FRAMES[0]] * 120).to_csv("in.csv", index=False)
    assert "diverged in 360 of" in command("thin", "in.csv", "--stream", "-n", 9).err


def test_published_runs(command, data):
    path = data / "arviz" / "centered_eight.nc"
    with xr.open_dataset(path, group="sample_stats", engine="h5netcdf") as statistics:
        count = int(statistics["diverging"].sum())
    assert f"diverged in {count} of" in command("thin", path, "-n", 20).err
    assert "Warning" not in command("thin", data / "mcmc" / "lotka_volterra.csv.gz", "-n", 20).err
