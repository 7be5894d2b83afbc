import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import sklearn
from scipy import sparse
from sklearn import model_selection
from sklearn.base import clone
from sklearn.linear_model import Ridge

import fewpoints as fp

X = np.random.default_rng(0).normal(size=(203, 4))
Y = np.exp(X[:, 0]) + np.random.default_rng(1).normal(size=203)
GROUPS = np.arange(203) // 7


def folds(cv, *arrays):
    numbers = np.full(np.shape(arrays[0])[0], -1)
    for number, (train, test) in enumerate(cv.split(*arrays)):
        assert sorted([*train, *test]) == list(range(len(numbers)))
        assert (numbers[test] == -1).all()
        numbers[test] = number
    assert numbers.min() == 0
    return numbers


def test_it_looks_like_scikit_learns_splitters():
    cv = fp.BalancedKFold(3, random_state=0)
    assert repr(cv) == "BalancedKFold(n_splits=3, random_state=0, stratify='auto')"
    assert model_selection.check_cv(cv, Y > 1, classifier=True) is cv
    assert cv.get_n_splits() == cv.get_n_splits(X, Y, GROUPS) == 3
    for copy in pickle.loads(pickle.dumps(cv)), clone(cv, safe=False):
        assert np.array_equal(folds(copy, X, Y), folds(cv, X, Y))
    assert sorted(np.bincount(folds(cv, X))) == [67, 68, 68]


@pytest.mark.parametrize("make", [np.random.RandomState, np.random.default_rng])
def test_a_generator_gives_new_folds_at_each_call(make):
    cv = fp.BalancedKFold(random_state=make(0))
    first, second = folds(cv, X), folds(cv, X)
    assert not np.array_equal(first, second)
    assert np.array_equal(first, folds(fp.BalancedKFold(random_state=make(0)), X))


def test_no_seed_means_numpys_global_state(monkeypatch):
    monkeypatch.setattr(np.random.mtrand, "_rand", np.random.RandomState(3))
    assert np.array_equal(folds(fp.BalancedKFold(), X), folds(fp.BalancedKFold(random_state=3), X))


@pytest.mark.parametrize("routing", [False, True])
def test_searches_and_scores_pass_the_groups_on(routing):
    cv = fp.BalancedKFold(3, random_state=0)
    splits = list(cv.split(X, Y, GROUPS))
    assert all(set(GROUPS[train]).isdisjoint(GROUPS[test]) for train, test in splits)
    expected = model_selection.cross_val_score(Ridge(), X, Y, cv=splits)
    with sklearn.config_context(enable_metadata_routing=routing):
        passed = {"params": {"groups": GROUPS}} if routing else {"groups": GROUPS}
        scores = model_selection.cross_val_score(Ridge(), X, Y, cv=cv, **passed)
        search = model_selection.GridSearchCV(Ridge(), {"alpha": [1, 1e4]}, cv=cv)
        assert search.fit(X, Y, groups=GROUPS).best_score_ == pytest.approx(expected.mean())
        assert len(model_selection.cross_val_predict(Ridge(), X, Y, cv=cv)) == len(X)
    assert scores == pytest.approx(expected)


def test_a_numeric_target_is_balanced_among_many_features():
    rng = np.random.default_rng(0)
    wide, y = rng.normal(size=(500, 200)), rng.normal(size=500)
    means = pd.Series(y).groupby(folds(fp.BalancedKFold(random_state=0), wide, y)).mean()
    assert means.std() < 0.1 / 4  # where random folds give 0.1


@pytest.mark.parametrize(
    ("y", "stratify"),
    [
        (np.digitize(Y, [0, 1, 8]), "auto"),
        (np.array([*"abc"])[np.digitize(Y, [0, 6])], "auto"),
        (pd.Series(Y > 3), "auto"),
        (np.arange(203.0) % 31, "auto"),
        (np.minimum(np.arange(203) // 4, 50) / 2, True),
    ],
)
def test_classes_keep_their_shares(y, stratify):
    table = pd.crosstab(y, folds(fp.BalancedKFold(4, stratify=stratify, random_state=0), X, y))
    assert np.ptp(table.to_numpy(), axis=1).max() <= 1
    *_, y_test = fp.train_test_split(X, y, stratify=y if stratify is True else None, random_state=0)
    for label, count in pd.Series(y).value_counts().items():
        assert abs(np.sum(y_test == label) - count * len(y_test) / len(y)) < 1


@pytest.mark.parametrize(
    "features",
    [
        np.where(X > 1.5, np.nan, X),
        X.reshape(203, 2, 2),
        X.reshape(203, 2, 2, 1),
        X.tolist(),
        np.column_stack([X.astype(object), np.where(Y > 1, "high", "low")]),
        pd.DataFrame(X, index=np.arange(203)[::-1]).assign(note=[f"n{i}" for i in range(203)]),
        pl.DataFrame(X),
        sparse.csr_matrix(X),
        sparse.hstack([sparse.coo_array(X), sparse.coo_array((203, 100_000))]),
    ],
    ids=["blanks", "3-D", "4-D", "lists", "objects", "pandas", "Polars", "sparse", "wide sparse"],
)
def test_it_takes_and_gives_what_scikit_learn_does(features):
    ours = fp.train_test_split(features, Y, random_state=0)
    theirs = model_selection.train_test_split(features, Y, random_state=0)
    assert [(type(a), np.shape(a)) for a in ours] == [(type(a), np.shape(a)) for a in theirs]
    means = pd.Series(X[:, 1]).groupby(folds(fp.BalancedKFold(2, random_state=0), features)).mean()
    assert np.ptp(means) < 0.03  # where random halves differ by 0.11


def test_texts_are_split_by_their_targets():
    texts = [f"document {number}" for number in range(203)]
    train, test, y_train, y_test = fp.train_test_split(texts, Y, test_size=0.5, random_state=0)
    assert sorted(train + test) == sorted(texts)
    assert abs(y_train.mean() - y_test.mean()) < 0.05


@pytest.mark.parametrize(
    "sizes",
    [
        {},
        {"test_size": 0.2},
        {"train_size": 0.3},
        {"test_size": 1},
        {"train_size": 50, "test_size": 0.1},
    ],
)
def test_the_sizes_are_scikit_learns_and_the_arrays_stay_in_step(sizes):
    x_train, x_test, train, test = fp.train_test_split(X, np.arange(203), random_state=0, **sizes)
    assert [len(train), len(test)] == [*map(len, model_selection.train_test_split(X, **sizes))]
    assert set(train).isdisjoint(test)
    assert np.array_equal(np.vstack([x_train, x_test]), X[[*train, *test]])
    assert (np.diff(train) < 0).any()


def test_groups_and_no_shuffling():
    *_, train, test = fp.train_test_split(X, GROUPS, groups=GROUPS, random_state=0)
    assert set(train).isdisjoint(test)
    assert len(test) in (49, 56)
    assert fp.train_test_split([*range(4)], shuffle=False) == [[0, 1, 2], [3]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fp.BalancedKFold(1), "at least 2"),
        (lambda: fp.BalancedKFold(stratify=Y), "True, False"),
        (lambda: folds(fp.BalancedKFold(stratify=True), X), "needs y"),
        (lambda: folds(fp.BalancedKFold(5), X[:4]), "4 rows cannot fill 5"),
        (lambda: folds(fp.BalancedKFold(), X, Y[:9]), "inconsistent numbers"),
        (lambda: fp.train_test_split(), "at least one array"),
        (lambda: fp.train_test_split(X, test_size=1.5), "test_size"),
        (lambda: fp.train_test_split(X, shuffle="no"), "shuffle"),
        (lambda: fp.train_test_split(X, shuffle=False, stratify=Y > 1), "shuffle=False"),
        (lambda: fp.train_test_split(X, shuffle=False, groups=GROUPS), "shuffle=False"),
        (lambda: fp.train_test_split(X, stratify=[0, 1]), "each of 203 rows"),
    ],
)
def test_refusals_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
