import numpy as np
import pytest

import fewpoints as fp

RNG = np.random.default_rng(0)
X, NOISE = RNG.normal(size=(1300, 5)), RNG.normal(size=1300)
Y = X[:, 0] + NOISE


@pytest.mark.parametrize("kind", [fp.ThinnedKernelRidge, fp.ThinnedNadarayaWatson])
@pytest.mark.parametrize("has_blanks", [False, True])
def test_copied_rows_are_not_memorised(kind, has_blanks):
    x = np.where((X > 1) & (np.arange(5) == 4) & has_blanks, np.nan, X)
    rows = np.random.default_rng(0).integers(300, size=1500)
    mean, std = kind(random_state=0).fit(x[rows], Y[rows]).predict(x[300:], return_std=True)
    assert np.mean((mean - Y[300:]) ** 2) < 1.3 * NOISE[300:].var()
    assert np.mean(np.abs(mean - Y[300:]) < 1.645 * std) > 0.8


def test_an_oversampled_class_is_not_memorised():
    rare = Y > 1.5
    rows = np.append(np.arange(400), np.flatnonzero(rare[:400]).repeat(5))
    model = fp.ThinnedKernelRidgeClassifier(random_state=0).fit(X[rows], rare[rows])
    assert model.predict(X[400:][rare[400:]]).mean() > 0.6


def test_rows_that_are_equal_by_chance_are_all_counted():
    cells = np.random.default_rng(0).integers(7, size=(2000, 2))
    table = np.random.default_rng(1).normal(size=(7, 7))
    model = fp.ThinnedKernelRidge(random_state=0).fit(cells, table[tuple(cells.T)])
    assert model.score(cells, table[tuple(cells.T)]) > 0.99
