import base64
import json
import re
import sys
from dataclasses import astuple
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fewpoints as fp
from fewpoints.thinning.marginal import Marginal

X = np.random.default_rng(0).normal(size=(400, 2))


def statistics(values):
    return [values.mean(), values.std(), *np.quantile(values, [0.05, 0.5, 0.95], method="hazen")]


@given(st.lists(st.integers(-50, 50), min_size=2, max_size=40), st.data())
def test_statistics_are_numpys(values, data):
    core = fp.thin(values, data.draw(st.integers(1, len(values))), rng=0)
    (column,) = core.report().columns
    assert astuple(column.before) == pytest.approx(statistics(np.array(values)), abs=1e-9)
    assert astuple(column.after) == pytest.approx(statistics(np.array(core.points)), abs=1e-9)


def test_weights_count_before_and_after():
    counts = np.arange(400) % 3
    core = fp.thin(X[:, 0], 8, sample_weight=counts, weights="signed", rng=0)
    (column,) = core.report().columns
    assert astuple(column.before) == pytest.approx(statistics(X[:, 0].repeat(counts)), abs=0.02)
    assert column.after.mean == pytest.approx(core.weights @ core.points)


def test_the_worst_column_comes_first_in_text_and_json():
    frame = pd.DataFrame({"seen": X[:, 0], "unseen": X[:, 1], "kind": ["a", "a", "b", None] * 100})
    frame.loc[:39, "seen"] = np.nan
    report = fp.thin(frame, 20, kernel=fp.Gaussian([1, 1e6]), rng=0).report()
    columns = {column["name"]: column for column in json.loads(report.to_json())["columns"]}
    assert list(columns) == ["unseen", "seen", "kind"]
    assert columns["kind"]["shares"] == {
        "a": pytest.approx([0.5, 0.5]),
        "": [0.25] * 2,
        "b": [0.25] * 2,
    }
    assert columns["seen"]["shares"] == {"": pytest.approx([0.1, 0.1])}
    assert columns["seen"]["before"]["mean"] == pytest.approx(frame["seen"].mean())
    assert str(report).startswith(report.summary())
    assert re.search("unseen.*seen.*kind.*better than its input.*R-hat", str(report), re.DOTALL)


@pytest.mark.parametrize(
    ("thin", "measure", "n_axes"),
    [
        (lambda: fp.thin(X, 9, sample_weight=np.arange(400), weights="signed", rng=0), "MMD", 4),
        (lambda: fp.thin(X, 9, scores=-X, rng=0), "KSD", 4),
        (lambda: fp.thin_supervised(X, np.where(X[:, 0] > 0, "up", "down"), 9, rng=0), "MMD", 5),
        (
            lambda: fp.thin(pd.DataFrame({"same": [1e200] * 5, "blank": [None] * 4 + [1.0]}), 2),
            "MMD",
            4,
        ),
        (lambda: fp.thin([1.0], 1), "MMD", 2),
        (lambda: fp.thin(np.random.default_rng(0).normal(size=(60, 200)), 9), "MMD", 15),
    ],
    ids=["weighted", "scores", "supervised", "degenerate", "one row", "wide"],
)
def test_every_kind_of_coreset_is_reported_and_drawn(thin, measure, n_axes):
    core = thin()
    report, figure = core.report(), core.plot()
    figure.draw_without_rendering()
    assert json.loads(report.to_json())["measure"] == measure
    assert "nan" not in str(report) + report._repr_html_()
    assert len(figure.axes) == n_axes


def test_the_plot_shows_the_rows_and_the_reported_error_and_leaves_matplotlib_alone():
    core, settings = fp.thin(X, 30, rng=0), matplotlib.rcParams.copy()
    density, curve = core.plot().axes[:2]
    lines = {line.get_label(): dict(line.get_xydata().tolist()) for line in curve.lines}
    assert (density.collections[-1].get_offsets() == core.points).all()
    assert lines["kernel thinning"][30] == core.report().mmd
    assert lines["kernel thinning"][60] < lines["every k-th row"][60]
    assert matplotlib.rcParams.copy() == settings
    assert not (pyplot := sys.modules.get("matplotlib.pyplot")) or not pyplot.get_fignums()


def test_the_page_is_self_contained_and_users_text_stays_text():
    name, label, tags, texts = "<script>$x^$ 日本", '"><iframe>$^$', {}, []
    frame = pd.DataFrame({name: X[:, 0], "kind": [label, "b"] * 200})
    frame["day"] = pd.date_range("2020", periods=400)
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.update({tag: dict(attributes)})
    parser.handle_data = texts.append
    parser.feed(fp.thin(frame, 10, rng=0).to_html())
    assert not {"script", "iframe", "link"} & set(tags)
    assert name in texts
    assert all(part in "".join(texts) for part in (label, "2020-07-"))
    drawing = base64.b64decode(tags["img"]["src"].removeprefix("data:image/svg+xml;base64,"))
    assert {name, label} <= set(ElementTree.fromstring(drawing).itertext())


@pytest.mark.parametrize("offset", [0, -3, 1e9])
def test_long_weighted_columns_are_sorted_exactly(offset):
    rng = np.random.default_rng(0)
    values, weights = offset + rng.standard_t(2, 300_000), rng.random(300_000)
    values[:4], weights[4] = [np.nan, 0.0, -0.0, 1e-310], 0
    whole, is_kept = Marginal.of(values, weights), ~np.isnan(values) & (weights > 0)
    np.testing.assert_array_equal(whole.values, np.sort(values[is_kept]))
    assert whole.mean == pytest.approx(np.average(values[is_kept], weights=weights[is_kept]), 1e-12)
    assert whole.presence == pytest.approx(1 - weights[0] / weights.sum(), 1e-12)
