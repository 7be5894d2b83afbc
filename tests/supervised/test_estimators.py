import pickle

import naive
import numpy as np
import pandas as pd
import pytest
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import fewpoints as fp

REGRESSORS = [fp.ThinnedKernelRidge, fp.ThinnedNadarayaWatson]
CLASSIFIERS = [fp.ThinnedKernelRidgeClassifier, fp.ThinnedNadarayaWatsonClassifier]


def problem(n, d=2, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.uniform(-2, 2, size=(n, d))
    return x, np.sin(2 * x[:, 0]) + x[:, -1] ** 2 / 2 + noise * rng.normal(size=n)


def expected_failures(estimator):
    if estimator.kernel is not None:
        return {}
    reason = "Validation holds out rows, so copies of a row and its weight are split differently."
    return {"check_sample_weight_equivalence_on_dense_data": reason}


@parametrize_with_checks(
    [
        *(kind() for kind in REGRESSORS + CLASSIFIERS),
        fp.ThinnedKernelRidge(kernel=fp.Gaussian(3), alpha=0.1),
        fp.ThinnedNadarayaWatsonClassifier(kernel=fp.Gaussian(0.5)),
    ],
    expected_failed_checks=expected_failures,
)
@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("fit_on", ["all", "coreset"])
def test_with_every_row_kept_it_is_kernel_ridge(fit_on):
    (x, y), weights = problem(300), np.random.default_rng(1).uniform(0, 3, 300)
    y = np.column_stack([y, 5 - y**2])
    ours = fp.ThinnedKernelRidge(999, fp.Gaussian(0.5), 0.3, fit_on, False).fit(x, y, weights)
    theirs = KernelRidge(alpha=0.3, kernel="rbf", gamma=2).fit(x, y, weights)
    np.testing.assert_allclose(ours.predict(x + 0.1), theirs.predict(x + 0.1), atol=1e-8)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize(
    ("kernel", "alpha"),
    [(fp.Gaussian(0.4), 300.0), (fp.Gaussian(1.2), 1e-6), (naive.gaussian(0.5), 1.0)],
)
def test_the_fit_to_all_rows_reaches_the_least_loss_for_its_centres(kernel, alpha, intercept):
    (x, y), weights = problem(40_000), np.random.default_rng(1).uniform(0, 3, 40_000)
    y = np.column_stack([y, np.sign(y - 1)])
    model = fp.ThinnedKernelRidge(40, kernel, alpha, "all", intercept, 0).fit(x, y, weights)
    values, vectors = np.linalg.eigh(kernel(model.centres_, model.centres_))
    root, ones = np.sqrt(weights)[:, None], np.full((len(x), 1), intercept)
    penalty = np.pad(np.sqrt(alpha * values.clip(0))[:, None] * vectors.T, ((0, 0), (0, 1)))
    design = np.vstack([root * np.hstack([kernel(x, model.centres_), ones]), penalty])
    wanted = np.vstack([root * y, np.zeros((40, 2))])
    best = np.linalg.lstsq(design, wanted)[0]
    ours = np.vstack([model.dual_coef_, model.intercept_])
    least, reached = (np.square(design @ c - wanted).sum(axis=0) for c in (best, ours))
    np.testing.assert_allclose(reached, least, rtol=3e-3)


def test_alpha_is_on_the_scale_of_all_rows_when_fitting_the_coreset():
    x, y = problem(2000)
    ours = fp.ThinnedKernelRidge(250, fp.Gaussian(1), 100, "coreset", False, 0).fit(x, y)
    full = KernelRidge(alpha=100, kernel="rbf", gamma=0.5).fit(x, y)
    assert np.abs(ours.predict(x) - full.predict(x)).max() < 0.03


def test_smoothing_with_every_row_kept_is_the_weighted_mean():
    x, y = problem(100)
    weights = naive.gaussian(0.3)(x[:9] + 0.1, x)
    model = fp.ThinnedNadarayaWatson(100, fp.Gaussian(0.3)).fit(x, y)
    np.testing.assert_allclose(model.predict(x[:9] + 0.1), weights @ y / weights.sum(axis=1))


@pytest.mark.parametrize("kernel", [fp.Wendland(0.2, smoothness=0), fp.Gaussian(0.1)])
def test_a_far_query_gets_the_nearest_kept_target(kernel):
    x = np.linspace(0, 1, 2000)[:, None]
    model = fp.ThinnedNadarayaWatson(50, kernel, 0).fit(x, 7 + x[:, 0])
    np.testing.assert_allclose(model.predict([[-50], [1e3], [1e200]]), [7, 8, 8], atol=0.05)


@pytest.mark.parametrize(("kind", "most_error"), [(REGRESSORS[0], 0.001), (REGRESSORS[1], 0.01)])
@pytest.mark.parametrize(("n", "slack"), [(200, 12), (6000, 1)])
def test_untuned_fits_are_good_in_any_units(kind, most_error, n, slack):
    (x, y), (fresh, truth) = problem(n), problem(500, noise=0, seed=1)
    units = np.array([1e-6, 1e6])
    model = kind(random_state=0).fit(x * units + 3, 1e9 + 1e3 * y)
    assert (
        np.mean(((model.predict(fresh * units + 3) - 1e9) / 1e3 - truth) ** 2) < most_error * slack
    )


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_classifiers_take_any_labels_and_frames(kind):
    x, y = problem(3000, noise=0)
    frame, labels = (
        pd.DataFrame(x, columns=["a", "b"]),
        np.array(["low", "mid", "top"])[np.digitize(y, [0, 1.5])],
    )
    model = kind(200, random_state=0).fit(frame[:2500], labels[:2500])
    assert model.score(frame[2500:], labels[2500:]) > 0.88
    with pytest.raises(ValueError, match="only one class"):
        kind().fit(x, np.ones(len(x)))


def test_a_rare_class_is_kept_without_inflating_its_probability():
    x, labels = problem(20_000)[0], np.arange(20_000) % 2000 == 0
    model = fp.ThinnedNadarayaWatsonClassifier(50, fp.Gaussian(100), 0).fit(x, labels)
    np.testing.assert_allclose(model.predict_proba(x[:5])[:, 1], 1 / 2000, rtol=0.01)


@pytest.mark.parametrize("kind", REGRESSORS)
def test_weights_steer_a_thinned_fit(kind):
    x, y = problem(10_000)
    shifted = np.arange(10_000) % 2
    model = kind(150, random_state=0).fit(x, y + 4 * shifted, sample_weight=1 + 2.5 * shifted)
    assert np.mean(model.predict(x) - y) == pytest.approx(4 * 3.5 / 4.5, abs=0.1)


@pytest.mark.parametrize("kernel", [None, fp.Laplace(1)])
def test_a_grid_search_replaces_the_kernel(kernel):
    pipeline = make_pipeline(
        StandardScaler(), fp.ThinnedKernelRidge(60, kernel, 0.1, random_state=0)
    )
    grid = {"thinnedkernelridge__kernel__bandwidth": [0.001, 1.0]}
    best = GridSearchCV(pipeline, grid, cv=2).fit(*problem(600)).best_estimator_[-1]
    assert best.kernel_ == (kernel or fp.Gaussian(1))
    with pytest.raises(ValueError, match="Invalid parameter 'gamma'"):
        best.set_params(kernel__gamma=1)


@pytest.mark.parametrize("kind", REGRESSORS)
def test_a_pickle_does_not_grow_with_the_rows(kind):
    small, large = (
        kind(50, fp.Gaussian(1), random_state=0).fit(*problem(n)) for n in (2500, 50_000)
    )
    x = problem(9)[0]
    expected = large.predict(x)
    assert len(pickle.dumps(large)) < 1.05 * len(pickle.dumps(small))
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(large)).predict(x), expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"alpha": -1}, "alpha is -1"), ({"fit_on": "some"}, "fit_on"), ({"size": 0}, "size is 0")],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        fp.ThinnedKernelRidge(**settings).fit(*problem(20))


def test_the_intercept_survives_a_kernel_with_huge_values():
    x = problem(3000, d=3)[0] * 100
    model = fp.ThinnedKernelRidge(50, fp.Polynomial(2), random_state=0).fit(x, x[:, 0] ** 2)
    assert model.score(x, x[:, 0] ** 2) > 0.9999


@pytest.mark.parametrize("alpha", [1e-7, 1e-4])
def test_rounding_does_not_steer_a_fit_with_a_tiny_penalty(alpha):
    (x, y), (fresh, truth) = problem(6000), problem(500, noise=0, seed=1)
    model = fp.ThinnedKernelRidge(600, fp.Gaussian(2), alpha, random_state=0).fit(x, y)
    assert model.n_passes_ < 5
    assert np.mean((model.predict(fresh) - truth) ** 2) < 1e-3


@pytest.mark.parametrize("intercept", [True, False])
def test_a_noiseless_fit_reaches_the_least_squares_answer_in_few_passes(intercept):
    x, kernel, alpha = np.random.default_rng(0).normal(size=(12_000, 3)), fp.Gaussian(2), 1e-6
    y = np.sin(x[:, 0]) + x[:, 1] * np.tanh(x[:, 2])
    model = fp.ThinnedKernelRidge(150, kernel, alpha, "all", intercept, 0).fit(x, y)
    design = np.column_stack([kernel(x, model.centres_), np.full(len(x), intercept)])
    values, vectors = np.linalg.eigh(kernel(model.centres_, model.centres_))
    penalty = np.pad((vectors * np.sqrt(alpha * values.clip(0))).T, ((0, 0), (0, 1)))
    best = np.linalg.lstsq(np.vstack([design, penalty]), np.pad(y, (0, 150)))[0]
    assert np.std(model.predict(x) - y) < 1.01 * np.std(design @ best - y)
    assert model.n_passes_ < 15
