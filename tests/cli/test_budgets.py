from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fewpoints as fp

X = np.random.default_rng(0).normal(size=(600, 2))
FRAME = pd.DataFrame(X, columns=["a", "b"])


def read(name):
    if name.endswith(".nc"):
        draws = xr.load_dataset(name, engine="h5netcdf")
        assert (X[draws.source_row - 1, 0] == draws.a).all()
        return np.column_stack([draws.a[0], draws.b[0]])
    if name.endswith(".npy"):
        return np.load(name)
    rows = pd.read_csv(name, comment="#") if name.endswith(".csv") else pd.read_parquet(name)
    return rows[["a", "b"]].to_numpy()


@pytest.mark.parametrize("extension", ["csv", "parquet", "npy", "nc", "stan.csv"])
def test_rows_are_written_in_order_and_kept_ones_stay_first(command, extension):
    files, first, second = ["1.csv", "2.csv"], f"first.{extension}", f"second.{extension}"
    for file, part in zip(files, [FRAME[:300], FRAME[300:]], strict=True):
        text = part.assign(lp__=0.5).to_csv(index=False)
        Path(file).write_text(f"# stan_version_major = 2\n{text}")
    if extension == "nc":
        draws = xr.Dataset({n: (("chain", "draw"), FRAME[n].to_numpy()[None]) for n in FRAME})
        draws.to_netcdf((files := ["fit.nc"])[0], engine="h5netcdf")
    command("thin", *files, "-n", 20, "-qo", first)
    core = fp.thin(X, 20, rng=0)
    np.testing.assert_allclose(read(first), core.points[core.order])
    if extension != "npy":
        command("thin", *files, "-n", 30, "--keep", first, "-qo", second)
        np.testing.assert_array_equal(read(second)[:20], read(first))
        assert len(np.unique(read(second), axis=0)) == 30


def test_weights_follow_their_rows(command):
    FRAME.to_csv("a.csv", index=False)
    core = fp.thin(X, 10, weights="simplex", rng=0)
    command("thin", "a.csv", "-n", 10, "--weights", "simplex", "-qo", "out.csv")
    assert pd.read_csv("out.csv").weight.tolist() == pytest.approx(core.weights[core.order])


def test_kept_rows_may_lie_in_a_later_burn_in(command):
    FRAME.assign(chain=np.arange(600) // 300).to_csv("a.csv", index=False, sep=";")
    flags = "thin", "a.csv", "--delimiter", ";"
    command(*flags, "-n", 10, "-qo", "first.csv")
    printed = command(*flags, "-n", 25, "--burn-in", 0.5, "--keep", "first.csv", "-o", "second.csv")
    first, second = (pd.read_csv(f"{name}.csv").source_row - 1 for name in ("first", "second"))
    assert second[:10].equals(first)
    assert (first % 300).min() < 150 <= (second[10:] % 300).min()
    assert "The first 10 rows are those of first.csv" in printed.err


def test_a_samplers_rewritten_weights_are_no_change(command, picks):
    Path("run.txt").write_text("# weight minuslogpost a b\n")
    with Path("run.txt").open("a") as file:
        np.savetxt(file, np.column_stack([np.arange(600) % 3 + 1, X[:, 0] ** 2, X]))
    command("thin", "run.txt", "-n", 10, "-qo", "first.csv")
    first = pd.read_csv("first.csv")
    assert (first.weight == 0.1).all()
    assert {*picks("run.txt", "-n", 15, "--keep", "first.csv")} > {*first.source_row - 1}


def test_like_takes_another_file_with_its_weights(command, picks):
    FRAME.assign(name=[f"n{i}" for i in range(600)]).to_csv("a.csv", index=False)
    (FRAME / 2 + 0.5)[["b", "a"]].to_parquet("b.parquet")
    printed = command("thin", "a.csv", "-n", 30, "--like", "b.parquet", "-o", "alike.csv")
    np.testing.assert_allclose(read("alike.csv").mean(axis=0), X.mean(axis=0) / 2 + 0.5, atol=0.05)
    assert "against the target" in printed.err

    FRAME.assign(w=X[:, 0]).to_csv("weighted.csv", index=False)
    rows = picks("weighted.csv", "-n", 30, "--like", "weighted.csv", "--log-weight", "w")
    assert X[rows, 0].mean() == pytest.approx(np.average(X[:, 0], weights=np.exp(X[:, 0])), abs=0.1)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--keep", "first.csv", "-n", 5], "includes the 10 kept rows"),
        (["--keep", "first.csv", "-o", "first.csv"], "also an input"),
        (["--keep", "first.csv", "--stream"], "--stream cannot be used with --keep"),
        (["--keep", "first.csv", "--method", "kt"], "cannot be used with --method"),
        (["--keep", "a.csv"], "no columns source_file"),
        (["--like", "narrow.csv"], "narrow.csv has no column 'b'"),
        (["--like", "narrow.csv", "-o", "narrow.csv"], "also an input"),
        (["--like", "a.csv", "--target", "b"], "--like cannot be used with --target"),
    ],
)
def test_refusals(command, refusal, flags, message):
    FRAME.to_csv("a.csv", index=False)
    FRAME[["a"]].to_csv("narrow.csv", index=False)
    command("thin", "a.csv", "-n", 10, "-qo", "first.csv")
    assert message in refusal("thin", "a.csv", *flags)
