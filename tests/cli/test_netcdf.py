import sys

import numpy as np
import pytest
import xarray as xr

import fewpoints as fp


@pytest.fixture
def tree():
    rng, draws = np.random.default_rng(0), ("chain", "draw")
    coords = {"chain": [0, 1], "draw": np.arange(100)}
    posterior = {
        "mu": (draws, rng.normal(size=(2, 100))),
        "theta": ((*draws, "school"), rng.normal(size=(2, 100, 2))),
    }
    groups = {
        "posterior": xr.Dataset(posterior, coords | {"school": ["Eton", "Rugby"]}),
        "sample_stats": xr.Dataset({"diverging": (draws, rng.random((2, 100)) < 0.2)}, coords),
        "prior": xr.Dataset({"mu": (draws, rng.normal(size=(2, 100)))}, coords),
        "observed_data": xr.Dataset({"y": ("school", [1.5, 2.5])}),
    }
    xr.DataTree.from_dict(groups).to_netcdf("fit.nc", engine="h5netcdf")
    return xr.DataTree.from_dict(groups)


@pytest.mark.parametrize(
    ("flags", "options"),
    [
        ("", {}),
        ("--var-names theta", {"var_names": ["theta"]}),
        ("--var-names ~theta", {"var_names": ["mu"]}),
        ("--group prior", {"group": "prior"}),
    ],
)
def test_the_command_picks_the_librarys_draws(tree, picks, flags, options):
    assert picks("fit.nc", *flags.split()) == fp.thin(tree, rng=0, **options).indices.tolist()


def test_draws_as_a_table(tree, thinned):
    for row in thinned("fit.nc"):
        draw = tree["posterior"].sel(chain=int(row["chain"]), draw=int(row["draw"]))
        assert float(row["theta[Rugby]"]) == draw["theta"].sel(school="Rugby")


def test_draws_as_netcdf_keep_their_groups_and_weights(tree, command):
    assert "Stan ignore" in command("thin", "fit.nc", "--weights", "simplex", "-o", "out.nc").err
    with pytest.warns(UserWarning, match="unequal weights"):
        core = fp.thin(tree, weights="simplex", rng=0)
    with xr.open_datatree("out.nc", engine="h5netcdf") as written:
        np.testing.assert_array_equal(written["posterior"]["weight"], core.weights)
        for path in "posterior/theta", "sample_stats/diverging", "prior/mu", "observed_data/y":
            np.testing.assert_array_equal(written[path], core.points[path])
    assert "by column 'weight'" in command("thin", "out.nc", "-o", "again.nc").err


def test_refusals(tree, refusal, monkeypatch):
    assert "has the groups posterior" in refusal("thin", "fit.nc", "--group", "posteriors")
    tree["posterior"]["mu"][1, 4] = np.nan
    tree.to_netcdf("nan.nc", engine="h5netcdf")
    assert "row 105, column 'mu' is nan" in refusal("thin", "nan.nc")
    monkeypatch.setitem(sys.modules, "h5netcdf", None)
    assert "pip install 'fewpoints[netcdf]'" in refusal("thin", "fit.nc")


def test_a_published_file(data, command, thinned):
    command("thin", data / "arviz/centered_eight.nc", "-n", 50, "-qo", "out.nc")
    rows = thinned("out.nc", "-n", 50)
    first = thinned(data / "arviz/centered_eight.nc", "-n", 50)
    assert [row["theta[Choate]"] for row in rows] == [row["theta[Choate]"] for row in first]
