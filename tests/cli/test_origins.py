from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fewpoints as fp
from fewpoints.files.origins import input_rows
from fewpoints.files.reading import open_table

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "x": RNG.normal(size=60).astype(np.float32),
        "gaps": np.where(RNG.random(60) < 0.3, np.nan, RNG.normal(size=60)),
        "label": RNG.choice(["a", "=b", "007"], 60),
        "flag": RNG.random(60) < 0.5,
        "day": pd.date_range("2020-01-01", periods=60),
    }
)


def found(chosen, *files):
    with open_table([Path(chosen)]) as earlier, open_table([*map(Path, files)]) as table:
        return input_rows(earlier, table)


@pytest.mark.parametrize("source", ["csv", "parquet"])
@pytest.mark.parametrize("output", ["csv", "parquet"])
def test_rows_are_found_in_any_format_order_and_folder(command, source, output):
    files = [f"{name}.{source}" for name in "ab"]
    for file, part in zip(files, [FRAME[:25], FRAME[25:]], strict=True):
        getattr(part, f"to_{source}")(file, index=False)
    command("thin", *files, "-n", 12, "-o", f"chosen.{output}")
    chosen = getattr(pd, f"read_{output}")(f"chosen.{output}")
    expected = chosen.source_row - 1 + 35 * (chosen.source_file == files[0])
    assert found(f"chosen.{output}", Path(files[1]).absolute(), files[0]).tolist() == [*expected]


def test_draws_are_found_from_netcdf_output(command):
    draws = xr.Dataset({"x": (("chain", "draw"), FRAME.x.to_numpy().reshape(2, 30))})
    draws.to_netcdf("fit.nc", engine="h5netcdf")
    command("thin", "fit.nc", "-n", 12, "-qo", "chosen.nc")
    chosen = xr.load_dataset("chosen.nc", engine="h5netcdf")
    np.testing.assert_array_equal(FRAME.x[found("chosen.nc", "fit.nc")], chosen.x[0])
    fp.thin(draws, 12).points.to_netcdf("fileless.nc", engine="h5netcdf")
    with pytest.raises(ValueError, match="has no columns source_file"):
        found("fileless.nc", "fit.nc")


def test_draws_are_found_from_stan_output(command):
    for file, part in {"a.csv": FRAME.x[:30], "b.csv": FRAME.x[30:]}.items():
        rows = "".join(f"0,{value}\n" for value in part)
        Path(file).write_text(f"# stan_version_major = 2\nlp__,x\n{rows}")
    command("thin", "a.csv", "b.csv", "-n", 12, "-qo", "chosen.stan.csv")
    chosen = pd.read_csv("chosen.stan.csv", comment="#")
    np.testing.assert_allclose(FRAME.x[found("chosen.stan.csv", "a.csv", "b.csv")], chosen.x)
    with pytest.raises(ValueError, match="in column 'x'"):
        found("chosen.stan.csv", "b.csv", "a.csv")
    with pytest.raises(ValueError, match="rows from file 2"):
        found("chosen.stan.csv", "a.csv")


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("x", 9.0, "has '9.0' in column 'x'"),
        ("label", "c", "has 'c' in column 'label'"),
        ("source_row", 61, "names row 61 of a.csv"),
        ("source_file", "b.csv", "rows from b.csv"),
    ],
)
def test_changes_are_refused(command, column, value, message):
    FRAME.to_csv("a.csv", index=False)
    command("thin", "a.csv", "-n", 12, "-o", "chosen.csv")
    chosen = pd.read_csv("chosen.csv", dtype={"label": str})
    chosen.to_csv("resaved.csv", sep=";", decimal=",", float_format="%.8g", index=False)
    assert found("resaved.csv", "a.csv").tolist() == [*chosen.source_row - 1]
    chosen.loc[3, column] = value
    chosen.to_csv("changed.csv", index=False)
    with pytest.raises(ValueError, match=message):
        found("changed.csv", "a.csv")
    with pytest.raises(ValueError, match="no columns source_file"):
        found("a.csv", "a.csv")
