import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fewpoints as fp

DRAWS = np.random.default_rng(0).normal(size=(400, 3)).round(6)


@pytest.fixture
def chain():
    np.savetxt("chain.csv", DRAWS, fmt="%.6f", delimiter=",", header='a,"Z[1,2]",lp__', comments="")
    return Path("chain.csv")


@pytest.fixture
def frame():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "row": range(400),
            "name": [f"person {i}" for i in range(400)],
            "x": np.where(rng.random(400) < 0.25, np.nan, DRAWS[:, 0]),
            "colour": rng.choice(["red", "green", "blue"], 400, p=[0.7, 0.2, 0.1]),
            "sold": rng.random(400) < 0.3,
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, 400), "D"),
        }
    )
    frame.to_csv("table.csv", index=False)
    return frame


@pytest.mark.parametrize(
    ("flags", "columns", "options"),
    [
        ("", [0, 1], {}),
        ("--seed 3 --kernel laplace --device cpu", [0, 1], {"rng": 3, "kernel": "laplace"}),
        ("--method compress++ -g 1", [0, 1], {"method": "compress++", "g": 1}),
        ("--effort 4 --weights simplex", [0, 1], {"effort": 4, "weights": "simplex"}),
        ("--tolerance 0.05", [0, 1], {"tolerance": 0.05}),
        ("--columns Z[1,2],lp__", [1, 2], {}),
        ("--exclude Z", [0], {}),
    ],
)
def test_the_command_picks_the_librarys_rows(chain, thinned, flags, columns, options):
    core = fp.thin(DRAWS[:, columns], **{"rng": 0} | options)
    rows = thinned(chain, *flags.split())
    assert [int(row["source_row"]) - 1 for row in rows] == core.indices.tolist()
    assert [row["lp__"] for row in rows] == [f"{v:.6f}" for v in DRAWS[core.indices, 2]]
    assert [float(row["weight"]) for row in rows] == core.weights.tolist()


def test_a_mixed_table_is_thinned_as_its_frame_is(frame, picks, command):
    core = fp.thin(frame, 40, rng=0)
    frame.to_parquet("table.parquet")
    frame.to_csv("excel.csv", sep=";", decimal=",", date_format="%d.%m.%Y", encoding="utf-16")
    for name in "table.csv", "table.parquet", "excel.csv":
        assert picks(name, "-n", 40) == core.indices.tolist()
    assert "x, colour, sold, day" in command("thin", "table.csv").err


def test_arrays_in_and_out_quietly(command):
    np.save("in.npy", DRAWS.reshape(4, 100, 3))
    assert command("thin", "in.npy", "-n", 7, "-qo", "out.npy") == ("", "")
    core = fp.thin(DRAWS, 7, rng=0)
    np.testing.assert_array_equal(np.load("out.npy"), core.points[core.order])


@pytest.mark.parametrize("name", ["table.csv", "table.csv.gz", "table.parquet"])
def test_standard_input(frame, thinned, monkeypatch, name):
    (frame.to_parquet if "parquet" in name else frame.to_csv)(name, index=False)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(Path(name).read_bytes())))
    assert thinned("-") == [row | {"source_file": "stdin"} for row in thinned(name)]


def test_reports(chain, command):
    printed = command("thin", chain, "-o", "out.csv", "--json", "-", "--report", "out.html")
    core = fp.thin(pd.read_csv(chain), rng=0)
    assert json.loads(printed.out) == json.loads(core.report().to_json()) | {"source": "chain.csv"}
    assert core.report().summary() in printed.err
    assert "Z[1,2]" in Path("out.html").read_text()


@pytest.mark.parametrize(
    ("flags", "target", "options"),
    [
        ("--target a", "a", {}),
        ("--target a --target b --loss smoothing", ["a", "b"], {"loss": "smoothing"}),
        ("--target label", "label", {}),
        ("--target grade --task regression", "grade", {"task": "regression"}),
    ],
)
def test_supervised_thinning(thinned, flags, target, options):
    frame = pd.DataFrame(DRAWS, columns=["a", "b", "c"])
    frame = frame.assign(label=np.where(frame.c > 2, "rare", "usual"), grade=frame.c.round())
    frame.to_csv("in.csv", index=False)
    core = fp.thin_supervised(frame.drop(columns=target), frame[target], rng=0, **options)
    rows = thinned("in.csv", *flags.split())
    assert [int(row["source_row"]) - 1 for row in rows] == core.indices.tolist()
    assert [float(row["weight"]) for row in rows] == core.weights.tolist()


def test_a_column_of_weights(picks):
    weights = np.exp(DRAWS[:, 2]).round(3)
    pd.DataFrame({"a": DRAWS[:, 0], "w": weights}).to_csv("in.csv", index=False)
    expected = fp.thin(DRAWS[:, 0], sample_weight=weights, rng=0).indices.tolist()
    assert picks("in.csv", "--sample-weight", "w") == expected


def test_an_earlier_outputs_weights_count(thinned, refusal):
    def write(weights):
        rows = [f"{x},in.csv,1,{w}\n" for x, w in zip(DRAWS[:, 0], weights, strict=True)]
        Path("earlier.csv").write_text("x,source_file,source_row,weight\n" + "".join(rows))

    write(DRAWS[:, 0].clip(0))
    assert min(float(row["x"]) for row in thinned("earlier.csv")) > 0
    assert min(float(row["x"]) for row in thinned("earlier.csv", "--exclude", "weight")) < -1
    assert min(float(row["x"]) for row in thinned("earlier.csv", "--stream")) > 0
    assert "weighted rows" in refusal("compare", "earlier.csv", "earlier.csv")
    write(DRAWS[:, 0] + 1)
    assert "negative weights" in refusal("thin", "earlier.csv")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--size 401", "choose 1 to 400"),
        ("--size many", "--size"),
        ("--size 4 --tolerance 0.1", "--size cannot be used with --tolerance"),
        ("--kernel cubic", "choose one of"),
        ("--device abacus", "abacus"),
        ("--columns b", "No column matches 'b'"),
        ("--group prior", "for NetCDF"),
        ("--loss smoothing", "needs --target"),
        ("--target a --weights signed", "--target cannot be used with --weights"),
        ("--method stein", "needs --scores"),
        ("missing.csv", "missing.csv: No such file"),
        ("-o chain.csv", "is also an input"),
        ("-o out.xlsx", "format"),
        ("-o out.nc", "NetCDF input"),
        ("-o out.npy --weights simplex", "cannot hold weights"),
        ("--json chain.csv", "is also an input"),
        ("--report out.csv", "two outputs"),
        ("-o - --json -", "two outputs"),
    ],
)
def test_a_refusal_is_short_and_harms_nothing(chain, refusal, flags, message):
    Path("out.csv").write_text("kept")
    assert message in refusal("thin", chain, "-o", "out.csv", *flags.split())


def test_a_whole_process_reads_a_pipe_and_imports_no_frame_library(frame):
    script = "import sys, fewpoints.cli as c; c.main(); assert 'pandas' not in sys.modules"
    command = [sys.executable, "-c", script, "thin", "-", "-n", "9"]
    with Path("table.csv").open() as file:
        printed = subprocess.check_output(command, stdin=file, text=True)
    names = [row["name"] for row in csv.DictReader(io.StringIO(printed))]
    core = fp.thin(frame, 9, rng=0)
    assert names == core.points["name"].iloc[core.order].tolist()


def test_two_real_stan_chains(data, thinned):
    chains = sorted((data / "cmdstan").glob("blocker_*.csv.gz"))
    rows = thinned(*chains, "--size", 100)
    assert len(rows) == 100
    assert {row["source_file"] for row in rows} == set(map(str, chains))
