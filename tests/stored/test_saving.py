import json
import pickle
import pickletools
import zipfile
from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import xarray as xr

import fewpoints as fp
from fewpoints.stored import catalogue

X = np.random.default_rng(0).normal(size=(2000, 3))
FRAME = pd.DataFrame(
    {
        "a": X[:, 0],
        7: pd.array(np.where(X[:, 1] > 1, None, X[:, 1].round()), "Int64"),
        "kind": pd.Categorical(np.where(X[:, 2] > 0, "up", "down"), ["up", "down", "unseen"]),
        "note": pd.Series(np.where(X[:, 0] > 0, "x", None), dtype=object),
        "when": pd.date_range("2024", periods=2000, freq="h", tz="Europe/Paris"),
    }
).set_axis(pd.Index(np.arange(2000) * 3, name="key"))
PLAIN = FRAME.drop(columns=7).reset_index(drop=True)
DATASET = xr.Dataset(
    {"b": (("chain", "draw", "site"), X.reshape(4, 500, 3))},
    {"site": ["p", "q", "r"]},
    {"by": "me"},
)


@pytest.fixture(params=["save", "pickle"])
def again(request, tmp_path):
    """Stores an object, and gives the bytes and what opens from them."""

    def again(value):
        if request.param == "pickle":
            return (contents := pickle.dumps(value)), pickle.loads(contents)
        value.save(tmp_path / "x.fewpoints")
        return (tmp_path / "x.fewpoints").read_bytes(), fp.load(tmp_path / "x.fewpoints")

    return again


def same_dicts(first, second):
    np.testing.assert_equal(first, second)


def by_equals(first, second):
    assert first.equals(second)


@pytest.mark.parametrize(
    ("sample", "assert_same"),
    [
        (X.astype(np.float32), lambda a, b: np.testing.assert_array_equal(a, b, strict=True)),
        (X.tolist(), np.testing.assert_array_equal),
        (fp.Named(X, ["p", "q", "r"]), lambda a, b: same_dicts(vars(a), vars(b))),
        (FRAME, pd.testing.assert_frame_equal),
        (FRAME["a"], pd.testing.assert_series_equal),
        (pl.from_pandas(PLAIN), by_equals),
        (pl.Series("v", X[:, 0]), by_equals),
        (pa.Table.from_pandas(PLAIN), by_equals),
        ({"b": X.reshape(4, 500, 3)}, same_dicts),
        (DATASET, xr.testing.assert_identical),
        (DATASET["b"], xr.testing.assert_identical),
        (xr.DataTree.from_dict({"posterior": DATASET}), xr.testing.assert_identical),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_coreset_comes_back_in_its_own_type(again, sample, assert_same):
    core = fp.thin(sample, 20, rng=0)
    opened = again(core)[1]
    assert type(opened.points) is type(core.points)
    assert_same(opened.points, core.points)
    assert opened.with_sample(sample).report() == core.report()


def test_tensors_keep_their_type(again):
    torch = pytest.importorskip("torch")
    core = fp.thin(torch.tensor(X, dtype=torch.bfloat16), 9, rng=0)
    assert torch.equal(again(core)[1].points, core.points)


@pytest.mark.parametrize(
    "form",
    [
        lambda frame: frame,
        lambda frame: frame.astype({"ssn": "category"}),
        lambda frame: frame.set_index(["ssn", "b"], drop=False),
        lambda frame: pa.Table.from_pandas(frame.astype({"ssn": "category"})),
        lambda frame: pl.from_pandas(frame),
        lambda frame: pl.from_pandas(frame).cast({"ssn": pl.Categorical}),
        lambda frame: pl.from_pandas(frame).cast({"ssn": pl.Enum(frame["ssn"])}),
    ],
    ids=["text", "categorical", "index", "dictionary", "polars", "polars categorical", "enum"],
)
def test_only_the_chosen_rows_are_stored(again, form):
    secrets = [f"secret number {row:05}" for row in range(2000)]
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "ssn": secrets})
    core = fp.thin(form(frame), 10, exclude="ssn", rng=0)
    contents, opened = again(core)
    found = [row for row, secret in enumerate(secrets) if secret.encode() in contents]
    assert found == core.indices.tolist()
    assert [str(text) for text in opened.points["ssn"]] == [secrets[row] for row in found]


def test_its_size_does_not_grow_with_the_sample(again):
    x = np.random.default_rng(0).normal(size=(200_000, 5))
    assert len(again(fp.thin(x, 100, sample_weight=np.exp(x[:, 0]), rng=0))[0]) < 30_000


@pytest.mark.parametrize(
    ("thin", "given"),
    [
        (lambda **given: fp.thin(X, 9, **given), {"sample_weight": np.exp(X[:, 0])}),
        (lambda **given: fp.thin(X, 9, **given), {"scores": -X}),
        (
            lambda y: fp.thin_supervised(X, y, 9),
            {"y": np.where(X[:, 0] > 0, "up", "down").tolist()},
        ),
    ],
    ids=["weights", "scores", "targets"],
)
def test_the_report_asks_for_what_was_given_and_refuses_another_sample(tmp_path, thin, given):
    core, path = thin(**given), tmp_path / "x.fewpoints"
    core.save(path)
    with pytest.raises(ValueError, match=r"with_sample\(sample\)"):
        fp.load(path).report()
    with pytest.raises(ValueError, match=f"chosen with {next(iter(given))}"):
        fp.load(path, sample=X)
    changed = X.copy()
    changed[1234, 1] += 1e-9
    with pytest.raises(ValueError, match="not the sample"):
        fp.load(path, sample=changed, **given)
    assert fp.load(path, sample=X, **given).report() == core.report()


def test_columns_that_were_named_need_no_naming_again(again):
    frame = pd.DataFrame({"a": X[:, 0], "w": np.exp(X[:, 1]), "y": X[:, 2]})
    core = fp.thin_supervised(frame, "y", 9, sample_weight="w", rng=0)
    opened = again(again(core)[1])[1]
    pd.testing.assert_series_equal(opened.targets, core.targets)
    assert opened.with_sample(frame).report() == core.report()


def test_a_stream_goes_on_as_if_it_had_not_been_stored(again):
    frames = [pd.DataFrame(np.random.default_rng(i).normal(size=(30_000, 2))) for i in range(3)]
    stream = fp.Stream(20, rng=0).update(frames[0]).update(frames[1])
    opened = again(stream)[1]
    core = opened.update(frames[2]).coreset()
    pd.testing.assert_frame_equal(core.points, stream.update(frames[2]).coreset().points)
    with pytest.raises(ValueError, match="came from a stream"):
        again(core)[1].report()


@pytest.mark.parametrize("seed", [0, np.random.default_rng(0), np.random.RandomState(0)])
def test_an_estimator_keeps_its_names_and_predictions(again, seed):
    frame, labels = pd.DataFrame(X, columns=["p", "q", "r"]), FRAME["kind"].astype(object)
    model = fp.ThinnedKernelRidgeClassifier(20, "laplace", random_state=seed).fit(frame, labels)
    opened = again(model)[1]
    assert opened.feature_names_in_.tolist() == ["p", "q", "r"]
    np.testing.assert_array_equal(opened.predict(frame), model.predict(frame))
    assert opened.fit(frame, labels).score(frame, labels) > 0.9


def test_a_pickle_names_no_class_of_ours():
    model = fp.ThinnedNadarayaWatson(9).fit(X, X[:, 0])
    contents = pickle.dumps([fp.thin(FRAME, 9), fp.Stream(9).update(FRAME), model])
    texts = {text for _, text, _ in pickletools.genops(contents) if isinstance(text, str)}
    assert {text for text in texts if text.startswith("fewpoints")} == {"fewpoints.stored"}


def test_the_catalogue_is_up_to_date():
    assert all(catalogue.name_of(catalogue.class_named(name)) == name for name in catalogue.HOMES)
    kernels = (getattr(fp, name) for name in fp.__all__ if name != "Kernel")
    public = [kind for kind in kernels if isinstance(kind, type) and issubclass(kind, fp.Kernel)]
    assert all(map(catalogue.name_of, public))


@dataclass(frozen=True)
class Own(fp.Gaussian):
    pass


def linear(x, y):
    return x @ y.T


@pytest.mark.parametrize("kernel", [linear, Own(1.0)])
def test_a_users_kernel_pickles_but_is_refused_by_save_which_leaves_the_file(tmp_path, kernel):
    core, path = fp.thin(X[:200], 5, kernel=kernel, rng=0), tmp_path / "x.fewpoints"
    assert pickle.loads(pickle.dumps(core)).kernel == core.kernel
    path.write_text("earlier")
    with pytest.raises(TypeError, match="use pickle"):
        core.save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_damage_anywhere_is_named_or_harmless(tmp_path):
    core, path = fp.thin(X, 9, kernel="gaussian", rng=0), tmp_path / "x.fewpoints"
    core.save(path)
    contents, refusals = path.read_bytes(), []
    flipped = (
        contents[:i] + bytes([contents[i] ^ 9]) + contents[i + 1 :]
        for i in range(0, len(contents), 3)
    )
    for damaged in [b"", contents[:-30], pickle.dumps(core), *flipped]:
        path.write_bytes(damaged)
        try:
            opened = fp.load(path)
        except ValueError as error:
            refusals.append(str(error))
        else:
            assert (opened.points.tolist(), opened.kernel) == (core.points.tolist(), core.kernel)
    assert len(refusals) > len(contents) / 4
    assert all("damaged" in text for text in refusals)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format": catalogue.FORMAT + 1}, "later fewpoints"),
        ({"value": {"tree": {"class": "Path", "fields": {}}, "attachments": []}}, "damaged"),
    ],
)
def test_a_later_format_and_an_unknown_class_are_refused(tmp_path, change, message):
    with zipfile.ZipFile(tmp_path / "x.fewpoints", "w") as archive:
        archive.writestr("fewpoints.json", json.dumps({"format": catalogue.FORMAT} | change))
    with pytest.raises(ValueError, match=message):
        fp.load(tmp_path / "x.fewpoints")


def test_a_later_pickle_is_refused():
    restore, (version, *state) = fp.Stream(9).__reduce_ex__(5)
    with pytest.raises(ValueError, match="later fewpoints"):
        restore(version + 1, *state)
