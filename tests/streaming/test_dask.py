import os

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import fewpoints as fp

X = np.random.default_rng(0).normal(size=(120_000, 3))
X = X[X[:, 0].argsort()]
Y = np.sin(2 * X[:, 0]) + X[:, 1] + 0.1 * np.random.default_rng(1).normal(size=len(X))
UNEVEN = (0, 70_000, 1, 0, 29_999, *[2000] * 10)


def test_sorted_uneven_and_empty_partitions_do_as_well_as_memory():
    core, whole = fp.thin(da.from_array(X, (UNEVEN, 2)), 50, rng=0), fp.thin(X, 50, rng=0)
    np.testing.assert_array_equal(core.points, X[core.indices])
    np.testing.assert_array_equal(core.weights, np.full(50, 0.02))
    fine = fp.thin(X, 10_000, rng=1).points
    assert fp.mmd(fine, core.points) < 1.25 * fp.mmd(fine, whole.points)


def test_unknown_chunk_sizes_and_weights():
    array, kept = da.from_array(X, (20_000, 3)), X[X[:, 1] > 0]
    array = array[array[:, 1] > 0]
    core = fp.thin(array, sample_weight=(kept[:, 0] > 0) * 0.3, rng=0)
    np.testing.assert_array_equal(core.points, kept[core.indices])
    assert len(core) == np.ceil(len(kept) ** 0.5)
    assert core.points[:, 0].min() > 0


def test_frames_with_a_rare_class():
    labels = np.where(np.arange(len(X)) == 5, "rare", np.where(Y > 0, "high", "low"))
    frame = pd.DataFrame(X, columns=list("abc")).assign(row=np.arange(len(X)), label=labels)
    core = fp.thin_supervised(
        dd.from_pandas(frame, 1).repartition([0, 500, 60_000, 119_999]), "label", 30, rng=0
    )
    assert core.columns == list("abc")
    assert core.points["row"].tolist() == core.indices.tolist()
    for label in set(labels):
        assert core.weights[core.targets == label].sum() == pytest.approx(np.mean(labels == label))


@pytest.mark.parametrize("kind", [fp.ThinnedKernelRidge, fp.ThinnedNadarayaWatson])
def test_regressors_fit_and_predict_as_in_memory(kind):
    array, y = da.from_array(X, (UNEVEN, 3)), Y + 100
    ours, whole = (
        kind(100, random_state=0).fit(x, t) for x, t in [(array, da.from_array(y)), (X, y)]
    )
    predicted = ours.predict(array)
    np.testing.assert_allclose(predicted.compute(), ours.predict(X))
    assert 1 - ours.score(X, y) < 1.25 * (1 - whole.score(X, y))


def test_a_classifier_on_a_frame():
    table = pd.DataFrame(X, columns=list("abc")).assign(label=np.where(Y > 0, "high", "low"))
    frame = dd.from_pandas(table, npartitions=3)
    model = fp.ThinnedKernelRidgeClassifier(100, fp.Gaussian(1), 1, random_state=0)
    predicted = model.fit(frame[list("abc")], frame["label"]).predict(frame[list("abc")]).compute()
    assert np.mean(predicted == table["label"]) > 0.95
    assert model.feature_names_in_.tolist() == list("abc")


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (np.where(X[100_001, 2] == X, np.nan, X), {}, "partition 2 has nan in row 1, column 2"),
        (X, {"method": "kt"}, "method needs all rows"),
        (X[:5], {}, "choose 1 to 5"),
        (X, {"sample_weight": np.ones(7)}, "each of 120,000"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(ValueError, match=message):
        fp.thin(da.from_array(data, (50_000, 3)), 9, **options)


@pytest.mark.filterwarnings("ignore")
def test_a_cluster_gives_the_same_rows_even_if_a_worker_dies(tmp_path):
    def load(i, dies):
        if dies and i == 5 and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os._exit(1)
        return np.random.default_rng(i).normal(size=(30_000, 3))

    def thin(dies):
        parts = [
            da.from_delayed(dask.delayed(load)(i, dies), (30_000, 3), float) for i in range(10)
        ]
        return fp.thin(da.concatenate(parts), 50, rng=0).indices

    local = thin(dies=False)
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster):
        np.testing.assert_array_equal(thin(dies=True), local)
    assert (tmp_path / "died").exists()
