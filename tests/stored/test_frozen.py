"""What each released format stored must go on opening, and answering as it did."""

import gzip
import json
import pickle
import shutil
from pathlib import Path

import freeze
import numpy as np
import pandas as pd
import pytest

import fewpoints as fp
from fewpoints.cli import run
from fewpoints.samples import as_rows

HERE = Path(__file__).parent
FILES = sorted([*HERE.glob("format_*/*.pickle.gz"), *HERE.glob("format_*/*.fewpoints")])


def opened(path):
    if path.suffix == ".fewpoints":
        return fp.load(path)
    return pickle.loads(gzip.decompress(path.read_bytes()))


def check(value, answers):
    queries = np.array(answers.get("queries", []))
    if "predictions" in answers:
        assert value.predict(queries).tolist() == pytest.approx(answers["predictions"], abs=1e-4)
    elif "std" in answers:
        found = value.predict(freeze.FRAME[:20], return_std=True)
        np.testing.assert_allclose(found, [answers["mean"], answers["std"]], atol=1e-3)
    elif "chances" in answers:
        found = value.predict_proba(freeze.FRAME[:20])
        np.testing.assert_allclose(found, answers["chances"], atol=1e-3)
    elif "gram" in answers:
        np.testing.assert_allclose(value(queries, queries), answers["gram"], atol=1e-9)
    elif "indices" in answers:
        assert {name: np.asarray(getattr(value, name)).tolist() for name in answers} == answers
        assert (len(as_rows(value.points)), value.n_rows) == (len(value), 600)
    else:
        points = value.coreset().points
        means = points.mean(axis=0) if isinstance(points, np.ndarray) else [points["a"].mean()]
        np.testing.assert_allclose(means, answers["means"], atol=0.1)
        weights = np.ones(len(points)) if "is_weighted" in answers else None
        assert value.update(points, sample_weight=weights).n_rows == answers["n_rows"] + len(points)


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_it_opens_whole_and_can_be_stored_again(path, tmp_path):
    name, value = path.name.split(".")[0], opened(path)
    answers = json.loads((path.parent / "expected.json").read_text())[name]
    check(pickle.loads(pickle.dumps(value)), answers)
    if hasattr(value, "save"):
        value.save(tmp_path / "again.fewpoints")
        check(fp.load(tmp_path / "again.fewpoints"), answers)
    if isinstance(value, fp.Coreset):
        has_sample = path.parent.name == "format_1"
        whole = value if has_sample else value.with_sample(**freeze.INPUTS[name])
        assert whole.report().n_rows == 600
    check(value, answers)


def test_every_format_is_there():
    assert {path.parent.name for path in FILES} == {"format_1", "format_2", "format_3"}


@pytest.mark.parametrize("name", ["streamed", "supervised", "scores"])
def test_other_coresets_of_format_1_still_draw_themselves(name):
    core = pickle.loads(gzip.decompress((HERE / "format_1" / f"{name}.gz").read_bytes()))
    assert type(core) is fp.Coreset
    assert f"Kept 9 of {'50,000' if name == 'streamed' else '200'} rows" in core.to_html()
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(core)).points, core.points)


def test_a_small_stream_of_format_1():
    """It is Stream(9, 2 * Gaussian(), 0) after the arrays [[0, 1], [2, 3]] and [[4, 5]]."""
    stream = pickle.loads((HERE / "format_1" / "stream_small.pickle").read_bytes())
    assert stream.update(np.array([[6, 7]])).coreset().points.ravel().tolist() == [*range(8)]


def test_the_samplers_state_of_format_1():
    torch = pytest.importorskip("torch")
    from fewpoints.torch import BalancedSampler

    sampler = BalancedSampler(range(20))
    sampler.load_state_dict(torch.load(HERE / "format_1" / "sampler.pt"))
    expected = json.loads((HERE / "format_1" / "expected.json").read_text())
    assert list(sampler) == expected["sampler"]["next_order"]


def test_a_coreset_stored_after_its_sample_changed_knows_the_original():
    core = fp.load(HERE / "changed_sample.fewpoints")
    assert core.with_sample(freeze.X).report().n_rows == 600
    with pytest.raises(ValueError, match="not the sample"):
        core.with_sample(freeze.X + 1)


def test_the_record_of_thin_s_options_is_still_used(tmp_path, monkeypatch):
    shutil.copytree(HERE / "record_1", tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    (2 * pd.read_csv("chosen.csv").a).rename("y").to_csv("runs.csv", index=False)
    given = "estimate draws.csv --chosen chosen.csv --results runs.csv -o answers.csv -q"
    assert run(given.split()) == 0
    kept = pd.read_csv("draws.csv")[40:]
    mean = pd.read_csv("answers.csv").value[0]
    assert mean == pytest.approx(2 * np.average(kept.a, weights=kept.w), abs=0.04)
