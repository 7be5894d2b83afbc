"""Samplers' own objects, from short runs of the real packages."""

from pathlib import Path

import cmdstanpy
import dynesty
import emcee
import getdist
import jax
import numpy as np
import numpyro
import pytest

import fewpoints as fp

CASES = Path(__file__).parents[1] / "cli" / "samplers"
MEAN, SPREAD = np.array([1.0, -2.0]), np.array([0.5, 2.0])


def log_density(x):
    return -np.square((x - MEAN) / SPREAD).sum(axis=-1) / 2


def assert_matches(chosen, draws, weights=None):
    """In standard deviations, 50 random rows would be off by 0.14 and 0.1."""
    mean = np.average(draws, axis=0, weights=weights)
    spread = np.average((draws - mean) ** 2, axis=0, weights=weights) ** 0.5
    assert (np.abs(chosen.mean(axis=0) - mean) < 0.05 * spread).all()
    assert (np.abs(chosen.std(axis=0) - spread) < 0.08 * spread).all()


def assert_survives_saving(core, sample, folder):
    core.save(folder / "core")
    assert fp.load(folder / "core", sample).report() == core.report()


def test_dynestys_results_are_weighted(tmp_path):
    sampler = dynesty.NestedSampler(
        log_density, lambda u: 40 * u - 20, 2, nlive=100, rstate=np.random.default_rng(0)
    )
    sampler.run_nested(print_progress=False, dlogz=0.5)
    results = sampler.results
    core = fp.thin(results, 50, rng=0)
    assert np.array_equal(core.points, results.samples[core.indices])
    assert_matches(core.points, results.samples, np.exp(results.logwt))
    assert "Weighted by the sampler's own weights." in core.report().summary()
    assert not core.report().warnings
    assert_survives_saving(core, results, tmp_path)
    assert fp.mmd(core.points, results) == pytest.approx(core.report().mmd, rel=0.01)
    streamed = fp.Stream(50, rng=0).update(results).coreset()
    assert_matches(streamed.points, results.samples, np.exp(results.logwt))
    with pytest.raises(ValueError, match="Nested sampling has no burn-in"):
        fp.thin(results, 50, burn_in=0.1)
    for refuses in (lambda: fp.two_sample_test(core.points, results), lambda: fp.halve(results)):
        with pytest.raises(ValueError, match="takes no weights"):
            refuses()


def walk(steps, start, log_density=log_density, **options):
    sampler = emcee.EnsembleSampler(len(start), 2, log_density, **options)
    sampler.run_mcmc(emcee.State(start, random_state=np.random.RandomState(0).get_state()), steps)
    return sampler


@pytest.fixture(scope="module")
def ensemble():
    return walk(600, np.random.default_rng(0).normal(40, 1, (8, 2)), vectorize=True)


def test_emcees_walkers_are_chains_and_its_flat_order_is_kept(ensemble, tmp_path):
    assert any("burn_in=" in text for text in fp.thin(ensemble, 50, rng=0).report().warnings)
    core = fp.thin(ensemble, 50, burn_in=200, rng=0)
    assert core.indices.min() >= 200 * 8
    assert np.allclose(log_density(core.points), ensemble.get_log_prob(flat=True)[core.indices])
    assert_matches(core.points, ensemble.get_chain(discard=200, flat=True))
    assert_survives_saving(core, ensemble, tmp_path)


def test_interleaved_walkers_are_worth_what_they_are_end_to_end(ensemble):
    chains = ensemble.get_chain().swapaxes(0, 1)
    held = [fp.thin(x, 20, burn_in=200, rng=0).report().input_worth for x in (ensemble, chains)]
    assert held[0] == pytest.approx(held[1], rel=0.05)
    assert fp.two_sample_test(ensemble, chains, rng=0) == fp.two_sample_test(chains, chains, rng=0)


def test_emcees_back_end_and_names(tmp_path):
    backend = emcee.backends.HDFBackend(tmp_path / "run.h5")
    with pytest.raises(ValueError, match="no draws"):
        fp.thin(backend)
    start = np.random.default_rng(0).normal(size=(4, 2))
    sampler = walk(10, start, lambda p: -(p["b"] ** 2), backend=backend, parameter_names=["a", "b"])
    named = fp.thin(sampler, 5, burn_in=2, rng=0)
    plain = fp.thin(emcee.backends.HDFBackend(tmp_path / "run.h5"), 5, burn_in=2, rng=0)
    assert named.columns == ["a", "b"]
    assert np.array_equal(named.points["b"], plain.points[:, 1])


def test_getdists_samples_keep_their_weights_names_and_chains(tmp_path):
    samples = getdist.loadMCSamples(str(CASES / "getdist"), no_cache=True)
    core = fp.thin(samples, 50, rng=0)
    assert core.columns == ["rate", "shift"]
    assert_matches(np.column_stack([*core.points.values()]), samples.samples, samples.weights)
    assert_survives_saving(core, samples, tmp_path)
    left = fp.thin(samples, 50, burn_in=600, rng=0).indices
    assert ((left >= 600) & (left < 662) | (left >= 662 + 600)).all()


def test_numpyros_run_comes_back_as_its_samples_do(tmp_path):
    def model():
        numpyro.sample("wide", numpyro.distributions.Normal().expand([60]))
        numpyro.sample("edge", numpyro.distributions.Normal(0, 1e-4))

    kernel = numpyro.infer.HMC(model, step_size=0.1, trajectory_length=0.2)
    options = {"num_chains": 2, "chain_method": "vectorized", "progress_bar": False}
    mcmc = numpyro.infer.MCMC(kernel, num_warmup=0, num_samples=20, **options)
    with pytest.raises(ValueError, match="no draws"):
        fp.thin(mcmc)
    mcmc.run(jax.random.key(0))  # whose steps are far too long
    core = fp.thin(mcmc, 10, burn_in=15, rng=0)
    assert set(core.indices) <= {*range(15, 20), *range(35, 40)}
    assert np.array_equal(core.points["wide"], mcmc.get_samples()["wide"][core.indices])
    assert "diverged in 40" in core.report().warnings[0]
    assert_survives_saving(core, mcmc, tmp_path)


def test_cmdstanpys_fit_keeps_stans_names_and_goes_back_to_stan(tmp_path):
    theta = np.random.default_rng(0).normal(MEAN, SPREAD, (600, 2))
    files = fp.thin({"theta": theta}, 600).to_stan_csv(tmp_path / "a.csv")
    fit = cmdstanpy.from_output_files(files[0])
    core = fp.thin(fit, 50, burn_in=100, rng=0)
    assert core.columns == ["theta[1]", "theta[2]"]
    assert_matches(core.points[core.columns].to_numpy(), theta[100:])
    assert_survives_saving(core, fit, tmp_path)
    chosen = cmdstanpy.from_output_files(core.to_stan_csv(tmp_path / "b.csv")[0])
    assert np.allclose(chosen.stan_variable("theta"), theta[core.indices])


@pytest.mark.parametrize("kind", ["chains", "nested"])
def test_anesthetics_frames_come_back_with_their_new_weights(kind, tmp_path):
    anesthetic = pytest.importorskip("anesthetic", minversion="2.16")  # needs pandas below 3.1
    if kind == "chains":
        samples = anesthetic.read_chains(str(CASES / "getdist"))
    else:
        draws = np.loadtxt(CASES / "nested_fit_points.txt")[:, 2:]
        options = {"logL": log_density(draws), "logL_birth": 100, "labels": ["$r$", "$s$"]}
        samples = anesthetic.NestedSamples(draws, columns=["rate", "shift"], **options)
    core = fp.thin(samples, 50, rng=0)
    assert core.columns == ["rate", "shift"]
    assert np.allclose(core.points.get_weights(), core.weights)
    values = samples[core.columns].to_numpy()
    assert_matches(core.points[core.columns].to_numpy(), values, samples.get_weights())
    assert fp.mmd(core.points, samples) == pytest.approx(core.report().mmd, rel=0.01)
    assert_survives_saving(core, samples, tmp_path)
    assert np.array_equal(fp.load(tmp_path / "core").points, core.points)
    streamed = fp.Stream(50, rng=0).update(samples[:300]).update(samples[300:]).coreset()
    assert streamed.columns == core.columns
    assert_matches(values[streamed.indices], values, samples.get_weights())
