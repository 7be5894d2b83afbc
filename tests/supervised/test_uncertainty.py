import dask.array as da
import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.utils.class_weight import compute_sample_weight

import fewpoints as fp
from fewpoints.supervised.smoothing import _Smoother
from fewpoints.supervised.solvers import RidgeOnCentres, RidgeOnPool
from fewpoints.supervised.training import Training
from fewpoints.workers import Workers

KERNEL = fp.Gaussian(1)


def ridge_on_centres(rows, _):
    solver = RidgeOnCentres(KERNEL, rows, True, Workers(1))
    solution = solver.solve(0.3)
    return lambda probe: solver.left_out(probe, solution)


def ridge_on_pool(rows, centres):
    solver = RidgeOnPool(KERNEL, centres, rows, True, Workers(1))
    solution = solver.solve(0.3)

    def predict(probe):
        if len(rows.find(probe)[0]):
            return solver.left_out(probe, solution)
        return KERNEL(probe.x, centres) @ solution[:-1] + solution[-1]

    return predict


def smoother(rows, _):
    return lambda probe: _Smoother.of(KERNEL, rows).left_out(probe, *rows.find(probe), Workers(1))


@pytest.mark.parametrize("fit", [ridge_on_centres, ridge_on_pool, smoother])
def test_leaving_a_row_out_equals_fitting_without_it(fit):
    rng = np.random.default_rng(0)
    rows = Training(*rng.normal(size=(2, 20, 2)), None, rng.uniform(0.5, 2, 20))
    singles, centres = [rows.take(np.array([i])) for i in (7, 2, 11)], rows.x[:8]
    expected = np.vstack([fit(rows.without(row), centres)(row) for row in singles])
    np.testing.assert_allclose(fit(rows, centres)(rows.take(np.array([7, 2, 11]))), expected, 1e-6)


@pytest.mark.parametrize(
    ("model", "n"),
    [
        (fp.ThinnedKernelRidge(64), 6000),
        (fp.ThinnedNadarayaWatson(64), 6000),
        (fp.ThinnedKernelRidge(64, KERNEL, 1), 6000),
        (fp.ThinnedKernelRidge(64, KERNEL, 1, "coreset"), 6000),
        (fp.ThinnedKernelRidge(999, fp.Laplace(1), 0.01), 900),  # which all but interpolates
        (fp.ThinnedNadarayaWatson(999, fp.Gaussian(0.1)), 900),
    ],
    ids=repr,
)
def test_intervals_hold_where_the_noise_is_small_and_where_it_is_large(model, n):
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, size=(n + 8000, 2))
    y = np.exp(x) * (1 + 0.2 * rng.standard_t(5, x.shape)) * [1, 1000]
    model.set_params(random_state=0).fit(x[:n], y[:n])
    means, stds = model.predict(x[n:], return_std=True)
    inside = np.abs(means - y[n:]) < 1.645 * stds
    np.testing.assert_allclose(inside.mean(axis=0), 0.9, atol=0.03)
    for half in (x[n:, 0] < 0, x[n:, 0] > 0):
        assert inside[half, 0].mean() == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize(
    "model",
    [
        fp.ThinnedKernelRidgeClassifier(64),
        fp.ThinnedKernelRidgeClassifier(64, fp.Gaussian(2), 1),
        fp.ThinnedNadarayaWatsonClassifier(64),
    ],
    ids=repr,
)
@pytest.mark.parametrize("offsets", [[0, -3], [0, 1, -1, 0]])
def test_probabilities_are_near_the_true_ones(model, offsets):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(9000, 2))
    truth = softmax(
        x @ np.array([[0, 2, -1, 0], [1, 0, 0, -1]])[:, : len(offsets)] + offsets, axis=1
    )
    labels = (rng.random((9000, 1)) > truth.cumsum(axis=1)).sum(axis=1)
    found = model.set_params(random_state=0).fit(x[:8000], labels[:8000]).predict_proba(x[8000:])
    assert np.abs(found - truth[8000:]).mean() < 0.025
    np.testing.assert_array_equal(found.argmax(axis=1), model.predict(x[8000:]))


def rare(n):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(n, 2))
    return x, np.where(rng.random(n) < expit(x[:, 0] - 3), "ill", "well")


@pytest.mark.parametrize("class_weight", ["balanced", {"ill": 7}])
def test_class_weights_are_weights_on_the_rows(class_weight):
    (x, y), own = rare(300), np.linspace(1, 2, 300) if class_weight != "balanced" else 1
    model = fp.ThinnedKernelRidgeClassifier(300, KERNEL, 1)
    expected = model.fit(x, y, own * compute_sample_weight(class_weight, y)).predict_proba(x)
    model.set_params(class_weight=class_weight).fit(x, y, own * np.ones(300))
    np.testing.assert_allclose(model.predict_proba(x), expected, atol=1e-6)


def test_class_weights_reach_every_partition():
    x, y = rare(6000)
    model = fp.ThinnedKernelRidgeClassifier(20, KERNEL, 1, class_weight="balanced", random_state=0)
    expected = model.fit(x, y).decision_function(x)
    found = model.fit(da.from_array(x, (2500, 2)), y).decision_function(x)
    assert np.abs(found - expected).mean() < 0.05


@pytest.mark.parametrize("class_weight", ["even", {"ill": -1}, {"ill": 0, "well": 0}, {"sick": 2}])
def test_bad_class_weights_are_named(class_weight):
    with pytest.raises(ValueError, match="class_weight"):
        fp.ThinnedKernelRidgeClassifier(class_weight=class_weight).fit(*rare(200))


@pytest.mark.parametrize(
    "model",
    [
        fp.ThinnedKernelRidgeClassifier(200),
        fp.ThinnedNadarayaWatsonClassifier(200),
        fp.ThinnedNadarayaWatsonClassifier(200, fp.Gaussian(0.3)),
    ],
    ids=repr,
)
def test_many_classes(model):
    rng = np.random.default_rng(0)
    labels = rng.integers(60, size=1500)
    x = rng.normal(size=(60, 6))[labels] + 0.15 * rng.normal(size=(1500, 6))
    model.set_params(random_state=0).fit(x[:1200], labels[:1200])
    assert model.score(x[1200:], labels[1200:]) > 0.97


def test_many_outputs_are_each_fitted_as_if_alone():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(6000, 2)), rng.uniform(0, 2, 6000)
    y = np.sin(x @ rng.normal(size=(2, 40))) + rng.normal(size=(6000, 40))
    model = fp.ThinnedKernelRidge(20, KERNEL, 1, fit_intercept=False, random_state=0)
    gram = KERNEL(x, model.fit(x, y, weights).centres_)
    normal = gram.T @ (weights[:, None] * gram) + KERNEL(model.centres_, model.centres_)
    best = gram @ np.linalg.solve(normal, gram.T @ (weights[:, None] * y))
    assert np.mean((model.predict(x) - best) ** 2) < 1e-3


def test_a_model_stored_without_a_calibration_asks_to_be_fitted_again():
    x, y = rare(200)
    classifier = fp.ThinnedKernelRidgeClassifier(9, KERNEL, 1).fit(x, y)
    regressor = fp.ThinnedKernelRidge(9, KERNEL, 1).fit(x, x[:, 0])
    del classifier._link, regressor._spread
    with pytest.raises(ValueError, match="before fewpoints had predict_proba; fit it again"):
        classifier.predict_proba(x)
    with pytest.raises(ValueError, match="before fewpoints had return_std; fit it again"):
        regressor.predict(x, return_std=True)
