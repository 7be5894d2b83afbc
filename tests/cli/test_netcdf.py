import csv
import shutil
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
import xarray as xr
import zarr

import fewpoints as fp
from fewpoints.files.reading import open_table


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
        np.testing.assert_array_equal(written["posterior"]["weight"], core.weights[core.order])
        for path in "posterior/theta", "sample_stats/diverging":
            np.testing.assert_array_equal(written[path], core.points[path][:, core.order])
        for path in "prior/mu", "observed_data/y":
            np.testing.assert_array_equal(written[path], core.points[path])
    assert "by column 'weight'" in command("thin", "out.nc", "-o", "again.nc").err


def test_draws_are_written_in_any_order_and_with_repeats(tree):
    rows = np.array([150, 3, 150, 99])
    added = pa.table({"source_row": rows + 1, "weight": [0.25] * 4})
    with open_table([Path("fit.nc")]) as table:
        Path("out.nc").write_bytes(table.sources[0].cut(rows, added))
    with xr.open_datatree("out.nc", engine="h5netcdf") as written:
        for path in "posterior/mu", "sample_stats/diverging":
            np.testing.assert_array_equal(written[path], [tree[path].values.ravel()[rows]])
            assert written[path]["source_draw"].values.tolist() == [50, 3, 50, 99]


@pytest.mark.filterwarnings("ignore:The chosen draws have unequal weights")
@pytest.mark.parametrize("writer", ["command", "library", "version 0.3"])
def test_an_earlier_output_is_thinned_by_its_weights(tree, command, writer):
    core = fp.thin(tree, 40, weights="simplex", rng=0)
    if writer == "command":
        command("thin", "fit.nc", "-n", 40, "--weights", "simplex", "-qo", "once.nc")
    elif writer == "library":
        core.points.to_netcdf("once.nc", engine="h5netcdf")
    else:
        chain, draw = (xr.Variable("sample", along) for along in np.divmod(core.indices, 100))
        added = {"source_file": ["fit.nc"] * len(core), "source_row": core.indices + 1}
        added = {k: ("sample", v) for k, v in (added | {"weight": core.weights}).items()}
        loose = tree["posterior"].to_dataset().isel(chain=chain, draw=draw).assign_coords(added)
        xr.DataTree.from_dict({"posterior": loose}).to_netcdf("once.nc", engine="h5netcdf")
    command("thin", "once.nc", "-n", 8, "-qo", "twice.nc")
    values = np.column_stack([core.points["posterior"][name][0] for name in ("mu", "theta")])
    order = core.order if writer == "command" else np.arange(len(core))
    expected = fp.thin(values[order], 8, sample_weight=core.weights[order], rng=0).indices
    with xr.open_datatree("twice.nc", engine="h5netcdf") as written:
        twice = written["posterior"].to_dataset().load()
    assert sorted(twice["source_row"] - 1) == expected.tolist()
    origins = 100 * twice["source_chain"] + twice["source_draw"]
    assert sorted(origins) == sorted(core.indices[order[expected]])
    assert [name for name in twice.coords if "weight" in name] == ["weight"]
    assert (twice["weight"] == 1 / 8).all()
    assert "p = " in command("compare", "fit.nc", "twice.nc").out


@pytest.mark.filterwarnings("ignore:.*Zarr (V3|format 3) specification")
@pytest.mark.parametrize("zarr_format", [2, 3])
def test_a_zarr_store_is_read_as_netcdf_is(tree, command, picks, zarr_format):
    tree.to_zarr("fit.zarr", zarr_format=zarr_format, consolidated=False)
    assert picks("fit.zarr") == picks("fit.nc")
    assert picks("fit.zarr", "--group", "prior") == picks("fit.nc", "--group", "prior")
    command("thin", "fit.zarr", "-n", 9, "-qo", "out.nc")
    with xr.open_datatree("out.nc", engine="h5netcdf") as written:
        assert written["sample_stats/diverging"].shape == (1, 9)


@pytest.mark.parametrize("variant", ["NETCDF3_CLASSIC", "NETCDF3_64BIT"])
def test_netcdf_3_is_read(tree, command, thinned, refusal, variant):
    tree["posterior"].to_dataset().to_netcdf("old.nc", format=variant, engine="scipy")
    old, new = ([row["theta[Eton]"] for row in thinned(name)] for name in ("old.nc", "fit.nc"))
    assert old == new
    command("thin", "old.nc", "-n", 9, "-qo", "out.nc")
    assert xr.load_dataset("out.nc", engine="h5netcdf")["theta"].shape == (1, 9, 2)
    assert "no groups" in refusal("thin", "old.nc", "--group", "prior")
    whole = Path("old.nc").read_bytes()
    for length in 6, 100, len(whole) - 100:
        Path("old.nc").write_bytes(whole[:length])
        assert "cut short" in refusal("thin", "old.nc")


def test_what_is_not_read_is_named(refusal, monkeypatch):
    Path("parallel.nc").write_bytes(b"CDF\x05" + bytes(44))
    assert "CDF-5" in refusal("thin", "parallel.nc")
    zarr.save_array("array.zarr", np.ones((5, 2)))
    assert "one array" in refusal("thin", "array.zarr")
    zarr.save_group("group.zarr", x=np.ones((5, 2)))
    assert "does not name its dimensions" in refusal("thin", "group.zarr")
    assert "unzip it" in refusal("thin", shutil.make_archive("group.zarr", "zip", "group.zarr"))
    with pytest.raises(TypeError, match="is a Zarr group"):
        fp.thin(zarr.open("group.zarr"))
    monkeypatch.setitem(sys.modules, "zarr", None)
    assert "pip install xarray zarr" in refusal("thin", "group.zarr")


def test_refusals(tree, refusal, monkeypatch):
    assert "has the groups posterior" in refusal("thin", "fit.nc", "--group", "posteriors")
    tree["posterior"]["mu"][1, 4] = np.nan
    tree.to_netcdf("nan.nc", engine="h5netcdf")
    assert "row 105, column 'mu' is nan" in refusal("thin", "nan.nc")
    monkeypatch.setitem(sys.modules, "h5netcdf", None)
    assert "pip install xarray h5netcdf h5py" in refusal("thin", "fit.nc")


def test_a_published_file(data, command, thinned):
    command("thin", data / "arviz/centered_eight.nc", "-n", 50, "-qo", "out.nc")
    rows = thinned("out.nc", "-n", 50)
    first = command("thin", data / "arviz/centered_eight.nc", "-qn", 50).out
    written = (row["theta[Choate]"] for row in csv.DictReader(first.splitlines()))
    assert [row["theta[Choate]"] for row in rows] == [*written]
