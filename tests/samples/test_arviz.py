"""Results in real ArviZ: 0.x, with its InferenceData, on Python 3.11, and 1.x on later ones."""

import warnings

import numpy as np
import pytest
import xarray as xr

import fewpoints as fp
from fewpoints.cli import run

with warnings.catch_warnings():
    warnings.simplefilter("ignore", FutureWarning)  # 0.x announces 1.x
    import arviz as az

IS_OLD = az.__version__.startswith("0.")


@pytest.fixture(scope="module")
def fit():
    rng = np.random.default_rng(0)
    mu, y = rng.normal(3, 2, size=(4, 500)), np.array([1.0, 2.0, 6.0])
    groups = {
        "posterior": {"mu": mu, "theta": rng.normal(size=(4, 500, 2))},
        "sample_stats": {"diverging": mu > 9, "lp": -(mu**2)},
        "log_likelihood": {"y": -((y - mu[..., None]) ** 2) / 200},
        "prior": {"mu": rng.normal(size=(1, 70))},
        "observed_data": {"y": y},
    }
    return az.from_dict(**groups) if IS_OLD else az.from_dict(groups)


@pytest.fixture(scope="module", params=["library", "stream", "command"])
def chosen(request, fit, tmp_path_factory):
    if request.param == "library":
        return fp.thin(fit, 100, rng=0).points
    if request.param == "stream":
        return fp.Stream(100, rng=0).update(fit).update(fit).coreset().points
    source, output = (str(tmp_path_factory.mktemp("arviz") / name) for name in ("in.nc", "out.nc"))
    fit.to_netcdf(source)
    assert run(["thin", source, "-n", "100", "-qo", output]) == 0
    return az.from_netcdf(output)


def test_the_result_is_of_the_same_kind_with_every_group(fit, chosen):
    assert type(chosen) is type(fit) is (az.InferenceData if IS_OLD else xr.DataTree)
    mu = chosen["posterior"]["mu"]
    assert mu.shape == (1, 100)
    np.testing.assert_array_equal(
        mu[0], fit["posterior"]["mu"].values[mu.source_chain, mu.source_draw]
    )
    np.testing.assert_array_equal(chosen["sample_stats"]["lp"], -(mu**2))
    for name in "prior", "observed_data":
        assert chosen[name].equals(fit[name])


def test_summaries_are_nearly_those_of_all_draws(fit, chosen):
    few, whole = (az.summary(result, round_to="none") for result in (chosen, fit))
    assert list(few.index) == ["mu", "theta[0]", "theta[1]"]
    np.testing.assert_allclose(few[["mean", "sd"]], whole[["mean", "sd"]], atol=0.05)
    np.testing.assert_allclose(az.hdi(chosen)["mu"], az.hdi(fit)["mu"], atol=0.6)
    assert az.extract(chosen)["theta"].sizes["sample"] == 100


@pytest.mark.filterwarnings("ignore::matplotlib.MatplotlibDeprecationWarning")  # ArviZ's own
def test_the_plot_has_a_panel_for_each_parameter(chosen):
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    (az.plot_posterior if IS_OLD else az.plot_dist)(chosen)
    titles = [axes.get_title() for axes in pyplot.gcf().axes if axes.has_data()]
    pyplot.close("all")
    assert [title.split()[0].split("[")[0] for title in titles] == ["mu", "theta", "theta"]
