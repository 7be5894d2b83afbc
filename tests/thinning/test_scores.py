import numpy as np
import pytest
from scipy import optimize, signal

import fewpoints as fp
from fewpoints.kernels.stein import Stein
from fewpoints.thinning import tilting
from fewpoints.workers import Workers

RNG = np.random.default_rng(0)
Z = signal.lfilter([0.6], [1, -0.8], RNG.normal(size=(12_000, 4)), axis=0)  # a chain on N(0, I)


def stein_gram(x, scores, base):
    """The Langevin Stein kernel, by differentiating the base kernel automatically."""
    torch = pytest.importorskip("torch")

    def entry(a, b, score_a, score_b):
        along_a, along_b = torch.func.grad(base, (0, 1))(a, b)
        mixed = torch.func.jacrev(torch.func.grad(base, 0), 1)(a, b).trace()
        return mixed + along_a @ score_b + along_b @ score_a + base(a, b) * score_a @ score_b

    x, scores = torch.tensor(x), torch.tensor(scores)
    row = torch.vmap(entry, (None, 0, None, 0))
    return torch.vmap(row, (0, None, 0, None))(x, x, scores, scores).numpy()


def imq(a, b):
    return (1 + ((a - b) ** 2).sum() / 4) ** -0.5


def moment_error(core, z):
    mean = core.weights @ z[core.indices]
    sd = np.sqrt(core.weights @ (z[core.indices] - mean) ** 2)
    return max(np.abs(mean).max(), np.abs(sd - 1).max())


WIDTHS = np.array([0.5, 1, 2, 3])


@pytest.mark.parametrize(
    ("kernel", "base"),
    [
        (fp.InverseMultiquadric(2), imq),
        (
            fp.InverseMultiquadric(WIDTHS, exponent=0.3),
            lambda a, b: (1 + (((a - b) / a.new_tensor(WIDTHS)) ** 2).sum()) ** -0.3,
        ),
        (
            fp.Gaussian(WIDTHS),
            lambda a, b: (-(((a - b) / a.new_tensor(WIDTHS)) ** 2).sum() / 2).exp(),
        ),
    ],
)
def test_ksd_equals_its_definition(kernel, base):
    x, scores, weights = Z[:30], np.sin(Z[:30]), RNG.dirichlet(np.ones(30))
    expected = np.sqrt(weights @ stein_gram(x, scores, base) @ weights)
    assert fp.ksd(x, scores, weights=weights, kernel=kernel) == pytest.approx(expected, rel=1e-10)


def test_the_default_stein_kernel_has_mean_zero_under_a_correlated_density():
    nodes, weights = np.polynomial.hermite_e.hermegauss(60)
    z, mixing = (
        np.stack(np.meshgrid(nodes, nodes), -1).reshape(-1, 2),
        np.array([[1e3, 0.1], [0, 0.01]]),
    )
    x, scores, weights = (
        z @ mixing + 5,
        -z @ np.linalg.inv(mixing).T,
        np.outer(weights, weights).ravel(),
    )
    assert (
        fp.ksd(x, scores, weights=weights) < 1e-4 < 0.1 < fp.ksd(x, 1.3 * scores, weights=weights)
    )


def test_stein_thinning_is_the_greedy_rule_and_kernel_thinning_improves_on_it():
    x = Z[:200] * 1.5
    gram, chosen = stein_gram(x, -x, imq), []
    for _ in range(20):
        chosen.append((gram.diagonal() + 2 * gram[chosen].sum(axis=0)).argmin())
    greedy, split = (
        fp.thin(x, 20, scores=-x, kernel=fp.InverseMultiquadric(2), method=method, rng=0).indices
        for method in ("stein", "kt")
    )
    assert greedy.tolist() == sorted(chosen)
    assert gram[np.ix_(split, split)].mean() < gram[np.ix_(greedy, greedy)].mean()


DRIFT = np.linspace(30, -30, len(Z)).clip(0)[:, None]


@pytest.mark.parametrize(
    "z",
    [Z, Z + DRIFT, Z + 1e4 * 0.998 ** np.arange(len(Z))[:, None], 1.6 * Z, 1.2 * Z + 0.5],
    ids=["exact", "burn-in", "far start", "tempered", "shifted"],
)
@pytest.mark.parametrize(
    ("size", "weights"), [(100, "equal"), (60, "simplex"), (60, "signed"), (4100, "equal")]
)
def test_biased_chains_are_corrected_in_any_units(z, size, weights):
    units = np.array([1e-6, 1, 1e3, 1e6])
    core = fp.thin(z * units + 7, size, scores=-z / units, weights=weights, rng=0)
    assert moment_error(core, z) < 0.04


def test_the_report_measures_against_the_density():
    core = fp.thin(Z + DRIFT, 100, scores=-Z - DRIFT, rng=0)
    report = core.report()
    assert report.mmd == pytest.approx(fp.ksd(core.points, -core.points, kernel=core.kernel))
    assert report.mmd < report.every_kth_mmd / 100
    assert "KSD" in str(report)


@pytest.mark.parametrize(
    ("d", "share", "width"), [(1, 0.2, 1), (2, 0.3, 0.2), (10, 0.2, 0.4), (4, 0.5, 3)]
)
def test_separated_modes_keep_their_shares(d, share, width):
    noise, far = RNG.normal(size=(10_000, d)), np.arange(10_000) < share * 10_000
    sd = np.where(far, width, 1)[:, None]
    core = fp.thin(noise * sd + 20 * np.outer(far, np.eye(d)[0]), 100, scores=-noise / sd, rng=0)
    assert far[core.indices].mean() == pytest.approx(share, abs=0.021)


def test_the_few_rows_that_are_reweighted_share_out_modes_better_than_random_ones():
    errors = []
    for rng in map(np.random.default_rng, range(6)):
        noise, far = rng.normal(size=(30_000, 2)), rng.random(30_000) < 0.5
        joined = np.hstack([noise + np.outer(far, [9, -9]), -noise])
        rows = tilting.Tilt.of(joined, None, 100, 1, Workers(1)).rows
        errors.append(far[rows].mean() - far.mean())
    assert np.abs(errors).max() < 0.1 * np.sqrt(0.25 / len(rows))


def test_the_tilt_is_the_least_that_a_general_optimiser_finds():
    features = np.random.default_rng(0).normal(0.4, 1, (300, 6))

    def cost(theta):
        return np.square((1 + features @ theta).clip(0)).sum() + 2 * theta @ theta

    theta, factors = tilting._fit(features, 2)
    assert cost(theta) == pytest.approx(optimize.minimize(cost, np.zeros(6)).fun, rel=1e-5)
    assert factors == pytest.approx((1 + features @ theta).clip(0))


@pytest.mark.parametrize("is_weighted", [False, True])
def test_a_long_sample_with_few_usable_rows_is_searched_for_them(is_weighted):
    rng = np.random.default_rng(1)
    x = rng.normal(1.2, 1.2, (60_000, 4))
    weights = rng.random(len(x)) * (np.arange(len(x)) % 3 > 0) if is_weighted else None
    core = fp.thin(x, 100, scores=-x, sample_weight=weights, rng=0)
    assert moment_error(core, x) < 0.04
    assert not is_weighted or weights[core.indices].all()


@pytest.mark.parametrize("seed", [2, 4, 12])
def test_a_chain_that_is_nearly_all_burn_in_is_corrected(seed):
    x = np.random.default_rng(seed).normal(size=(60_000, 3))
    x[:58_000] += np.linspace(40, 3, 58_000)[:, None]
    assert moment_error(fp.thin(x, 100, scores=-x, rng=0), x) < 0.04


def test_one_compiled_formula_serves_every_sample_of_a_shape():
    samples = np.hstack([Z, -Z]), np.hstack([3 * Z**3, np.sin(Z)])
    first, second = (Stein.fitted_on(None, rows).formula_for(rows).term for rows in samples)
    assert first == second


@pytest.mark.parametrize("kernel", [None, fp.Gaussian(WIDTHS), fp.InverseMultiquadric(0.3)])
def test_the_height_is_the_mean_of_the_diagonal(kernel):
    rows = np.hstack([Z[:50], -Z[:50]])
    stein = Stein.fitted_on(kernel, rows)
    assert stein.height(rows) == pytest.approx(stein(rows, rows).diagonal().mean())


def test_heavy_tails_with_burn_in_are_not_refused():
    x = RNG.standard_t(3, size=(4000, 1)) + DRIFT[::3] * 10
    core = fp.thin(x, 100, scores=-4 * x / (3 + x**2), rng=0)
    assert abs(np.median(core.points)) < 0.3


def test_the_dipper_posterior_keeps_its_spread(data):
    table = np.loadtxt(data / "mcmc/dipper_mala_with_gradients.csv.gz", delimiter=",", skiprows=1)
    draws, settled = table[:, 2:13], table[:, 1] > 100
    core = fp.thin(draws, 100, scores=table[:, 13:24], rng=0)
    ratios = core.points.std(axis=0) / draws[settled].std(axis=0)
    assert ratios.mean() == pytest.approx(1, abs=0.04)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scores": Z}, "point away"),
        ({"scores": -Z[::-1]}, "same rows and columns"),
        ({"scores": -np.roll(Z, 1, axis=1)}, "same rows and columns"),
        ({"scores": -Z[:, :3]}, "shape"),
        ({"scores": -Z, "kernel": "laplace"}, "'imq' or 'gaussian'"),
        ({"scores": -Z, "method": "compress++"}, "takes no scores"),
        ({"method": "stein"}, "needs scores"),
    ],
)
def test_faulty_scores_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        fp.thin(Z, **options)


@pytest.mark.parametrize("method", ["auto", "stein", "kt"])
@pytest.mark.parametrize("weights", ["simplex", "signed"])
def test_optimised_weights_sum_to_one_whichever_method_starts_them(method, weights):
    x = np.random.default_rng(0).normal(size=(20_000 if method != "kt" else 12_000, 2))
    core = fp.thin(x, 12, scores=-x, method=method, weights=weights, rng=0)
    assert len(core) == 12
    assert core.weights.sum() == pytest.approx(1)
