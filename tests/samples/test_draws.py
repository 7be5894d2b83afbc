import numpy as np
import pytest
import xarray as xr

import fewpoints as fp
from fewpoints.samples import concatenate, take

VALUES = np.random.default_rng(0).normal(size=(3, 100, 3))
NAMES = ["mu", "theta[north]", "theta[south]"]


def dataset(values=VALUES):
    variables = {
        "mu": (("chain", "draw"), values[..., 0]),
        "theta": (("site", "draw", "chain"), values[..., 1:].T),
    }
    coords = {"chain": [1, 2, 3], "draw": 2 * np.arange(100), "site": ["north", "south"]}
    return xr.Dataset(variables, coords, attrs={"sampler": "mine"})


def groups():
    return {
        "posterior": dataset(),
        "posterior_predictive": dataset(2 * VALUES),
        "prior": dataset(-VALUES),
        "observed_data": xr.Dataset({"y": ("site", [1, 2])}),
    }


class InferenceData:
    """The part of ArviZ 0.x's class that holds groups."""

    def __init__(self, attrs=None, **groups):
        self.attrs, self._names = attrs, list(groups)
        vars(self).update(groups)

    def groups(self):
        return self._names

    def __getitem__(self, name):
        return getattr(self, name)


@pytest.fixture(scope="module")
def plain():
    return fp.thin(VALUES, 20, rng=0)


@pytest.mark.parametrize("lead", [(3, 100), (300,)])
def test_a_dict_of_draws_comes_back_as_a_flat_dict(plain, lead):
    values = VALUES.reshape(*lead, 3)
    draws = {"mu": values[..., 0], "theta": values[..., None, 1:], "lp__": np.zeros(lead, np.int8)}
    core = fp.thin(draws, 20, rng=0)
    assert core.columns == ["mu", "theta[0,0]", "theta[0,1]"]
    assert (core.points["theta"] == plain.points[:, None, 1:]).all()
    assert core.points["lp__"].dtype == np.int8
    assert fp.mmd(draws, core.points) == pytest.approx(plain.report().mmd)


def test_draws_come_back_along_one_dimension_with_their_labels(plain):
    core = fp.thin(dataset(), 20, rng=0)
    chain, draw = np.divmod(plain.indices, 100)
    assert (core.columns, core.points.attrs) == (NAMES, {"sampler": "mine"})
    assert (core.points["theta"].transpose("sample", "site") == plain.points[:, 1:]).all()
    assert (core.points["chain"] == chain + 1).all()
    assert (core.points["draw"] == 2 * draw).all()
    assert fp.mmd(dataset(), core.points) == pytest.approx(plain.report().mmd)


@pytest.mark.parametrize("build", [xr.DataTree.from_dict, lambda g: InferenceData(**g)])
def test_only_groups_of_the_same_draws_are_cut(plain, build):
    tree = build(groups())
    points = fp.thin(tree, 20, rng=0).points
    assert type(points) is type(tree)
    assert (points["posterior_predictive"]["mu"] == 2 * plain.points[:, 0]).all()
    assert all(points[name].identical(tree[name]) for name in ("prior", "observed_data"))
    prior = fp.thin(tree, 20, group="prior").points
    assert (prior["prior"]["mu"].shape, prior["posterior"]["mu"].shape) == ((20,), (3, 100))


@pytest.mark.parametrize(("var_names", "expected"), [("theta", NAMES[1:]), (["~theta"], ["mu"])])
def test_var_names_choose_what_is_thinned_on_and_the_rest_comes_along(var_names, expected):
    core = fp.thin(xr.DataTree.from_dict(groups()), 5, var_names=var_names)
    assert (core.columns, list(core.points["posterior"])) == (expected, ["mu", "theta"])


@pytest.mark.parametrize(
    "draws", [dataset(), dataset()["theta"], xr.DataTree.from_dict(groups())], ids=type
)
def test_parts_concatenate_to_the_whole(draws):
    parts = [take(draws, np.arange(90, 100)), take(draws, np.arange(100, 120))]
    assert concatenate(parts).identical(take(draws, np.arange(90, 120)))


def test_scores_may_be_an_object_like_the_sample():
    core = fp.thin(dataset(), 10, scores=-dataset()[["theta", "mu"]], rng=0)
    assert (core.indices == fp.thin(VALUES, 10, scores=-VALUES, rng=0).indices).all()


@pytest.mark.parametrize(
    ("draws", "options", "message"),
    [
        (xr.DataTree.from_dict(groups()), {"group": "post"}, "'post'; .* posterior, "),
        ({"a": np.ones((2, 5)), "b": np.ones(7)}, {}, "shapes"),
        ({"a": [0.0, 1.0], "b": [1.0, np.nan]}, {}, "nan in row 1, column 'b'"),
        (dataset(), {"var_names": "thet"}, "nearest"),
    ],
)
def test_bad_draws_are_named(draws, options, message):
    with pytest.raises(ValueError, match=message):
        fp.thin(draws, 1, **options)


def test_a_published_arviz_file_can_be_thinned_and_saved(data, tmp_path):
    with xr.open_datatree(data / "arviz/centered_eight.nc") as tree:
        core = fp.thin(tree, 30, rng=0)
        core.points.to_netcdf(tmp_path / "few.nc")
        last = core.points["log_likelihood"]["obs"].isel(sample=-1)
        assert (last == tree["log_likelihood"]["obs"].sel(chain=last.chain, draw=last.draw)).all()
    assert "theta[Choate]" in core.columns
    with xr.open_datatree(tmp_path / "few.nc") as saved:
        assert fp.mmd(saved, core.points) == 0
