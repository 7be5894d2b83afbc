import numpy as np
import pytest
import xarray as xr
from hypothesis import given, settings
from hypothesis import strategies as st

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


def test_draws_come_back_as_one_chain_with_their_origins(plain):
    core = fp.thin(dataset(), 20, rng=0)
    chain, draw = np.divmod(plain.indices, 100)
    assert (core.columns, core.points.attrs) == (NAMES, {"sampler": "mine"})
    assert core.points["theta"].dims == ("chain", "draw", "site")
    assert (core.points["theta"] == plain.points[None, :, 1:]).all()
    assert core.points["chain"].values.tolist() == [0]
    assert core.points["draw"].values.tolist() == [*range(20)]
    assert (core.points["source_chain"] == chain + 1).all()
    assert (core.points["source_draw"] == 2 * draw).all()
    assert (core.points["weight"] == core.weights).all()
    assert fp.mmd(dataset(), core.points) == pytest.approx(plain.report().mmd)


def test_only_groups_of_the_same_draws_are_cut(plain):
    tree = xr.DataTree.from_dict(groups())
    points = fp.thin(tree, 20, rng=0).points
    assert type(points) is type(tree)
    assert (points["posterior_predictive"]["mu"] == 2 * plain.points[:, 0]).all()
    assert all(points[name].identical(tree[name]) for name in ("prior", "observed_data"))
    prior = fp.thin(tree, 20, group="prior").points
    assert (prior["prior"]["mu"].shape, prior["posterior"]["mu"].shape) == ((1, 20), (3, 100))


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
        ({"b": np.ones((500, 1000))}, {}, r"500 draws or 500 chains.*array\[None\].*reshape"),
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
        last = core.points["log_likelihood"]["obs"].isel(chain=0, draw=-1)
        origin = {"chain": last.source_chain.item(), "draw": last.source_draw.item()}
        assert (last == tree["log_likelihood"]["obs"].sel(origin)).all()
    assert "theta[Choate]" in core.columns
    with xr.open_datatree(tmp_path / "few.nc") as saved:
        assert fp.mmd(saved, core.points) == 0


def test_wide_draws_are_settled_as_the_message_says():
    b = np.random.default_rng(0).normal(size=(30, 40))
    as_draws, as_chains = fp.thin({"b": b[None]}, 5), fp.thin({"b": b.reshape(-1)}, 5)
    assert (as_draws.points["b"] == b[as_draws.indices]).all()
    assert (as_draws.n_rows, as_chains.n_rows) == (30, 1200)


@pytest.mark.parametrize(
    ("leads", "n_rows"),
    [([(4, 10), (4, 10)], 80), ([(4, 10), (4, 1), (3,), (40,)], 87), ([(400,), (10,)], 410)],
)
def test_a_stream_of_dicts_keeps_the_shapes_of_its_first_chunk(leads, n_rows, tmp_path):
    rng = np.random.default_rng(0)
    chunks = [rng.normal(size=(*lead, 300)) for lead in leads]
    stream = fp.Stream(8, rng=0).update({"b": chunks[0]})
    stream.save(tmp_path / "stream.fewpoints")
    stream = fp.load(tmp_path / "stream.fewpoints")
    for chunk in chunks[1:]:
        stream.update({"b": chunk})
    core = stream.merge(fp.Stream(8).update({"b": chunks[0]})).coreset()
    rows = np.concatenate([chunk.reshape(-1, 300) for chunk in [*chunks, chunks[0]]])
    assert (core.n_rows, len(core.columns)) == (n_rows + np.prod(leads[0]), 300)
    np.testing.assert_array_equal(core.points["b"], rows[core.indices])


@pytest.mark.parametrize("size", [5, 20])
def test_a_few_wide_draws_are_compared_as_draws(size):
    b = np.random.default_rng(0).normal(size=(2, 30, 25))
    core = fp.thin({"b": b}, size, rng=0)
    expected = pytest.approx(fp.mmd(b, core.points["b"]))
    assert fp.mmd({"b": b}, core.points) == expected
    assert fp.mmd(core.points, {"b": b}) == expected
    assert fp.two_sample_test(core.points, {"b": b}, rng=0).pvalue > 0.05


def assert_draws_are_from(points, source):
    for name in source.data_vars:
        origins = {dim: points[f"source_{dim}"].variable for dim in ("chain", "draw")}
        for place in range(points.sizes["draw"]):
            draw = source[name].sel({dim: along[place].item() for dim, along in origins.items()})
            np.testing.assert_array_equal(points[name][0, place], draw)


@settings(max_examples=15)
@given(st.permutations(["chain", "draw", "site"]), st.lists(st.integers(0, 299), min_size=1))
def test_draws_are_cut_in_any_order_from_any_layout(dims, rows):
    points = take(take(dataset().transpose(*dims), np.array(rows)), np.arange(len(rows))[::-1])
    np.testing.assert_array_equal(points["theta"][0], VALUES.reshape(-1, 3)[rows[::-1], 1:])
    assert_draws_are_from(points, dataset())


def test_a_repeated_draw_gets_a_number_of_its_own():
    heavy = np.ones(300)
    heavy[150] = 300
    points = fp.thin(dataset(), 10, sample_weight=heavy, rng=0).points
    assert ((points["source_chain"] == 2) & (points["source_draw"] == 100)).sum() >= 5
    assert points.indexes["draw"].is_unique
    assert_draws_are_from(points, dataset())


def test_unequal_weights_are_told_of_and_count_when_thinning_again():
    with pytest.warns(UserWarning, match="ArviZ, PyMC and Stan ignore"):
        core = fp.thin(dataset(), 40, weights="simplex", rng=0)
    again = fp.thin(core.points, 10, rng=0)
    expected = fp.thin(VALUES.reshape(-1, 3)[core.indices], 10, sample_weight=core.weights, rng=0)
    assert (again.indices == expected.indices).all()
    assert (again.points["weight"] == 0.1).all()
    assert_draws_are_from(again.points, dataset())


def test_the_users_own_weight_and_sample_are_left_alone():
    draws = dataset().rename(mu="weight", site="sample")
    tree = xr.DataTree.from_dict({"posterior": draws, "observed_data": xr.Dataset({"weight_2": 1})})
    once = fp.thin(tree, 20, rng=0).points
    twice = fp.thin(once, 5, rng=0).points["posterior"]
    assert (twice["weight_3"] == 0.2).all()
    assert_draws_are_from(twice, draws)


def test_coordinates_that_the_groups_inherit_do_not_stop_the_cut():
    tree = xr.DataTree.from_dict({"/": xr.Dataset(coords=dataset().coords), **groups()})
    points = fp.thin(tree, 20, rng=0).points
    assert (points["posterior"]["mu"].shape, points["prior"]["mu"].shape) == ((1, 20), (3, 100))


@pytest.mark.parametrize(
    "draws", [dataset().stack(sample=("chain", "draw")), dataset().sel(chain=1)], ids=["all", "one"]
)
def test_draws_along_one_dimension_stay_so(draws):
    core = fp.thin(draws, 20, rng=0)
    assert core.points.identical(draws.isel({draws["mu"].dims[0]: core.indices}))


def test_draws_that_dask_holds_come_back_alike():
    lazy = fp.thin(dataset().chunk(draw=30), 20, rng=0).points
    assert lazy.compute().identical(fp.thin(dataset(), 20, rng=0).points)


def test_a_long_stream_of_results_gives_one_chain():
    values = np.random.default_rng(0).normal(size=(2, 40_000))
    draws = xr.Dataset({"mu": (("chain", "draw"), values)}, {"draw": np.arange(40_000)})
    stream = fp.Stream(10, rng=0)
    for start in range(0, 40_000, 10_000):
        part = draws.isel(draw=slice(start, start + 10_000))
        stream.update(xr.DataTree.from_dict({"posterior": part, "log_likelihood": -part}))
    core = stream.coreset()
    assert core.is_of_summary
    assert_draws_are_from(core.points["posterior"], draws)
    assert_draws_are_from(core.points["log_likelihood"], -draws)


def test_draws_as_earlier_versions_laid_them_out_become_one_chain():
    chain, draw = (xr.Variable("sample", along) for along in np.divmod(np.arange(0, 300, 7), 100))
    loose = dataset().isel(chain=chain, draw=draw)
    assert_draws_are_from(fp.thin(loose, 10, rng=0).points, dataset())
    stream = fp.Stream(10, rng=0).update(loose).update(dataset())
    assert_draws_are_from(stream.coreset().points, dataset())


def test_a_saved_result_keeps_its_origins_and_weights(tmp_path):
    with pytest.warns(UserWarning, match="unequal weights"):
        core = fp.thin(xr.DataTree.from_dict(groups()), 20, weights="simplex", rng=0)
    core.save(tmp_path / "core.fewpoints")
    assert fp.load(tmp_path / "core.fewpoints").points.identical(core.points)
