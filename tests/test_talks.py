"""The talks' experiments in their quick mode, which must already show the talks' findings."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

TALKS = Path(__file__).parents[1] / "benchmarks" / "talks.py"


def run(*arguments):
    """For each experiment, the rows of its tables as dicts."""
    command = [sys.executable, TALKS, "--quick", *arguments]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr
    results = {}
    for section in done.stdout.split("## ")[1:]:
        name, *blocks = section.split("\n\n")
        tables = [
            [row[2:-2].split(" | ") for row in b.splitlines()] for b in blocks if b[:1] == "|"
        ]
        results[name] = [dict(zip(t[0], row, strict=True)) for t in tables for row in t[2:]]
    return results


@pytest.fixture(scope="module")
def plots(tmp_path_factory):
    return tmp_path_factory.mktemp("plots")


@pytest.fixture(scope="module")
def results(plots):
    return run("--plots", plots)


def final(cell):
    return float(cell.split(", ")[1])


def test_every_plot_of_the_manual_is_drawn(results, plots):
    shown = TALKS.parents[1] / "docs" / "images"
    assert {path.name for path in plots.iterdir()} == {path.name for path in shown.iterdir()}


@pytest.mark.parametrize("name", ["mixtures", "gaussians", "integration", "posteriors", "cardiac"])
def test_thinning_beats_every_kth_row(results, name):
    assert len(results[name]) >= 3
    for row in results[name]:
        assert max(final(row["KT"]), final(row["Default"])) < final(row["Every k-th"])


def test_the_rate_on_mixtures_is_about_one_half(results):
    for row in results["mixtures"]:
        assert float(row["KT"].split(",")[0]) == pytest.approx(-0.5, abs=0.15)


def test_the_pipeline_saves_runs(results):
    for row in results["pipeline"]:
        assert float(row["Default"].split()[0]) < float(row["Every k-th"]) / 2


def test_supervised_thinning_beats_subsampling(results):
    errors = [row for row in results["growing_n"] if "error" in row["Measure"]]
    assert len(errors) == 2
    for row in errors + results["finite_rank"]:
        assert final(row["Thinned"]) < final(row["Subsampled"])


def test_the_real_files_can_stand_in_for_the_stand_ins(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6000, 38))
    np.savetxt(tmp_path / "seed_1.csv", x, delimiter=",")
    np.savetxt(tmp_path / "SUSY.csv", np.column_stack([x[:, 0] > 0, x[:, :18]]), delimiter=",")
    files = "--susy", tmp_path / "SUSY.csv", "--hinch", tmp_path / "seed_1.csv"
    given = run("cardiac", "susy", "--plots", tmp_path, *files)
    assert [row["Chain"] for row in given["cardiac"]] == ["seed_1"]
    assert all(float(row["Test error"]) < 22 for row in given["susy"])
