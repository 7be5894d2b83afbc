import numpy as np
import pytest

import fewpoints as fp
from fewpoints.supervised.learning import Learner
from fewpoints.supervised.objective import cross_validation
from fewpoints.supervised.space import SoftLaplace

KINDS = [fp.ThinnedKernelRidge, fp.ThinnedNadarayaWatson]


def slope(function, step=1e-6):
    return (function(step) - function(-step)) / (2 * step)


def soft_laplace(x, y, softness):
    return np.exp(softness - np.sqrt(np.square(x[:, None] - y).sum(axis=2) + softness**2))


def test_the_kernel_is_its_formula():
    x = np.random.default_rng(0).normal(size=(9, 3))
    np.testing.assert_allclose(SoftLaplace(2, 0.4)(x, x), soft_laplace(x / 2, x / 2, 0.4))


def test_the_loss_is_the_error_of_four_separate_fits():
    rng = np.random.default_rng(0)
    points, y, w = rng.normal(size=(50, 3)), rng.normal(size=(40, 2)), rng.uniform(0.2, 3, 40)
    gram = soft_laplace(points, points[:10], 0.4)
    k, centred = (a - np.average(a, axis=0, weights=w) for a in (gram[10:], y))
    squares = 0
    for held in np.split(np.arange(40), 4):
        rest = np.where(np.isin(np.arange(40), held), 0, w)[:, None]
        fit = np.linalg.solve(k.T @ (rest * k) + 0.3 * gram[:10], k.T @ (rest * centred))
        squares += w[held] @ np.square(k[held] @ fit - centred[held]).sum(axis=1)
    loss = cross_validation(points, 10, y, w, 0.3, 0.4).loss
    assert loss == pytest.approx(np.log(squares / 40), abs=1e-3)  # the jitter is left out here


@pytest.fixture
def learner():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.lognormal(size=(70, 2)), rng.integers([2, 5, 1], size=(70, 3))])
    learner = Learner.of(x, rng.normal(size=(70, 2)), rng.uniform(0.2, 3, 70))
    learner.fractions = learner.fractions.astype(np.float64)
    parameters = learner.first_parameters()
    learner.start_mixing(parameters)
    return x, learner, {k: v + 0.2 * rng.normal(size=v.shape) for k, v in parameters.items()}


@pytest.mark.parametrize("name", ["scales", "bends", "mixing", "kernel"])
def test_gradients_equal_finite_differences(learner, name):
    (_, learner, at), rows = learner, (np.arange(0, 70, 6), np.arange(5, 68))
    gradient = learner.loss(at, *rows)[1][name]
    for direction in np.random.default_rng(1).normal(size=(3, *gradient.shape)):
        numeric = slope(
            lambda h, d=direction: learner.loss(at | {name: at[name] + h * d}, *rows)[0]
        )
        assert np.vdot(gradient, direction) == pytest.approx(numeric, rel=1e-5, abs=1e-7)


def test_the_space_is_the_one_that_was_judged(learner):
    x, learner, at = learner
    curves = learner._curves(learner._rises(at), np.arange(70))[0]
    curves[:, learner.mixed] += curves @ at["mixing"]
    points = learner.space(at)(x)
    np.testing.assert_allclose(
        soft_laplace(points, points, 1), soft_laplace(curves, curves, 1), 1e-5
    )


def table(n, seed, noise=0.1):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 11))
    return x, np.sin(2 * x[:, 0]) + x[:, 1] * np.tanh(x[:, 2]) + noise * rng.normal(size=n)


@pytest.mark.parametrize("kind", KINDS)
def test_noise_columns_and_skew_cost_little(kind):
    (x, y), (fresh, truth) = table(2500, 0, 0.3), table(3000, 1, 0.3)
    errors = []
    for view in (lambda x: x[:, :3], lambda x: np.exp(2 * x[:, :3]), lambda x: x):
        model = kind(128, random_state=0).fit(view(x), y)
        errors.append(np.mean((model.predict(view(fresh)) - truth) ** 2))
    assert errors[0] < 1.3 * 0.3**2
    assert max(errors) < 1.1 * errors[0]
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert model.feature_importances_[3:].sum() < 0.02 < model.feature_importances_[:3].min()


def test_a_small_table_of_noise_is_not_fitted():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(4, 600, 20)), rng.normal(size=(4, 100))
    models = [
        fp.ThinnedKernelRidge(random_state=0).fit(a[:100], b) for a, b in zip(x, y, strict=True)
    ]
    assert np.mean([m.predict(a[100:]).var() for m, a in zip(models, x, strict=True)]) < 0.05


@pytest.mark.parametrize("kind", KINDS)
def test_far_rows_get_the_answer_at_the_edge_with_a_wide_interval(kind):
    x, y = table(500, 0)
    model = kind(64, random_state=0).fit(x[:, :3], y)
    far = np.random.default_rng(0).choice([-1e200, -40, 0, 40, 1e200], (50, 3))
    far = far[far.any(axis=1)]
    means, stds = model.predict(far, return_std=True)
    np.testing.assert_allclose(means, model.predict(far.clip(x.min(0)[:3], x.max(0)[:3])))
    assert y.min() <= means.min() <= means.max() <= y.max()
    assert 0.9 * y.std() < stds.min() <= stds.max() < 2 * y.std()


@pytest.mark.parametrize("kernel", [None, "matern"])
def test_the_attributes_state_the_model(kernel):
    x, y = table(400, 0)
    model = fp.ThinnedKernelRidge(64, kernel, random_state=0).fit(x, y)
    stated = model.kernel_(model.embed(x), model.centres_) @ model.dual_coef_ + model.intercept_
    np.testing.assert_allclose(stated[:, 0].clip(y.min(), y.max()), model.predict(x), atol=1e-6)
    assert model.score(*table(500, 1)) > 0.8


@pytest.mark.parametrize(
    "settings", [{"kernel": fp.Gaussian(2)}, {"kernel": "linear"}, {"fit_on": "coreset"}]
)
def test_no_space_is_learned_for_a_given_kernel_or_the_papers_fit(settings):
    x, y = table(100, 0)
    model = fp.ThinnedKernelRidge(20, random_state=0).fit(x, y).set_params(**settings).fit(x, y)
    np.testing.assert_array_equal(model.embed(x), x)
    assert not hasattr(model, "feature_importances_")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("unit", [0, 1e-120, 1e120])
def test_degenerate_columns_and_targets(kind, unit):
    x, y = table(60, 0)
    for columns in (x[:, :1] * 0, np.column_stack([x[:, 0] * 1e150, x[:, 0] > 2, np.nan * y])):
        means, stds = kind(random_state=0).fit(columns, y * unit).predict(columns, return_std=True)
        assert np.abs(means).max() <= np.abs(y).max() * unit
        assert stds.max() <= 3 * unit + 1e-200
