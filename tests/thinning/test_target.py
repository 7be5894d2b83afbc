"""Choosing from one sample the rows that stand in for another."""

import numpy as np
import pandas as pd
import pytest

import fewpoints as fp
from fewpoints.thinning import goal

RNG = np.random.default_rng(0)
POOL = RNG.normal(size=(12_000, 3))
TARGET = 0.6 + 0.6 * RNG.normal(size=(1500, 3))


def is_warned(core):
    return any("No candidate" in warning for warning in core.report().warnings)


@pytest.mark.parametrize(("n_rows", "largest_swap"), [(3000, 1024), (12_000, 1024), (12_000, 16)])
def test_it_beats_resampling_by_the_true_ratio(n_rows, largest_swap, monkeypatch):
    monkeypatch.setattr(goal, "_LARGEST_BALANCED_SWAP", largest_swap)
    pool = POOL[:n_rows]
    core = fp.thin(pool, 150, target=TARGET, rng=0)
    assert len(set(core.indices)) == 150
    assert core.n_rows == n_rows
    np.testing.assert_array_equal(core.points, pool[core.indices])
    ratio = np.exp((pool**2 - (pool - 0.6) ** 2 / 0.36).sum(axis=1) / 2)
    resamples = RNG.choice(pool, (5, 150), p=ratio / ratio.sum())
    usual = np.mean([fp.mmd(TARGET, rows, core.kernel) for rows in resamples])
    assert fp.mmd(TARGET, core.points, core.kernel) < usual / 2


def test_the_report_and_plot_measure_against_the_target():
    core = fp.thin(POOL[:3000], 50, target=TARGET, rng=0)
    report = core.report()
    assert report.mmd == pytest.approx(fp.mmd(TARGET, core.points, core.kernel), rel=1e-3)
    assert "against the target" in report.summary()
    assert (report.n_rows, report.input_worth, report.warnings) == (3000, 1500, [])
    for column in report.columns:
        assert column.before.mean == pytest.approx(TARGET[:, int(column.name)].mean())
    assert core.plot().axes[0].get_title() == "Chosen rows over the target's density"


def test_a_part_that_no_candidate_reaches_is_warned_of():
    far = np.vstack([TARGET, TARGET[:80] + 9])
    (warning, *_) = fp.thin(POOL[:3000], 50, target=far, rng=0).report().warnings
    assert "No candidate lies near about 5% of the target" in warning
    few_alike = fp.thin(POOL[:300], 250, target=TARGET, rng=0).report().warnings
    assert few_alike[-1].endswith("resemble the target, or optimise the weights.")
    wide = RNG.normal(size=(900, 40))
    assert not is_warned(fp.thin(wide[:200], 20, target=wide[200:], rng=0))
    assert not is_warned(fp.thin(POOL[:3000].round(), 20, target=TARGET.round().clip(0, 1), rng=0))


def test_a_target_brings_its_weights(tmp_path):
    pool, weights = POOL[:2000], np.exp(POOL[2000:4000, 0])
    weighted = fp.thin(pool, 50, target=POOL[2000:4000], target_weight=weights, rng=0)
    optimised = fp.thin(TARGET, 60, weights="simplex", rng=0)
    of_coreset = fp.thin(pool, 50, target=optimised, weights="simplex", rng=0)
    np.testing.assert_allclose(weighted.points.mean(axis=0), [1, 0, 0], atol=0.1)
    np.testing.assert_allclose(of_coreset.weights @ of_coreset.points, 0.6, atol=0.06)

    of_coreset.save(path := tmp_path / "core.fewpoints")
    assert fp.load(path, pool, target=optimised).report().mmd == of_coreset.report().mmd
    with pytest.raises(ValueError, match="chosen with target"):
        fp.load(path, pool)
    with pytest.raises(ValueError, match="not the sample"):
        fp.load(path, pool, target=optimised, target_weight=np.arange(len(optimised)))


def test_tables_are_matched_by_name_with_their_labels_and_blanks():
    pool = pd.DataFrame({"x": POOL[:2000, 0], "y": POOL[:2000, 1], "kind": [*"aaab"] * 500})
    target = pd.DataFrame({"kind": [*"bbba"] * 100, "y": 0.5, "x": TARGET[:400, 0], "more": 1})
    target.loc[:1, "x"] = np.nan
    core = fp.thin(pool, 40, target=target, rng=0)
    assert (core.points.kind == "b").sum() == pytest.approx(30, abs=1)
    assert core.points.x.mean() == pytest.approx(0.6, abs=0.1)
    assert (core.points.y - 0.5).abs().max() < 0.6
    (kind,) = (column for column in core.report().columns if column.name == "kind")
    assert kind.shares["b"] == pytest.approx((0.75, 0.75), abs=0.03)


def test_rows_repeat_only_if_too_few_may_be_chosen():
    allowed = np.arange(100) < 8
    core = fp.thin(POOL[:100], 20, sample_weight=allowed, target=TARGET, rng=0)
    assert len(core) == 20
    assert core.indices.max() < 8
    assert fp.thin(POOL[:30], 30, target=TARGET).indices.tolist() == [*range(30)]
    flags = fp.thin([0] * 50 + [1] * 50, 20, target=[1] * 9 + [0], rng=0)
    assert (sum(flags.points), len(set(flags.indices))) == (18, 20)


def test_a_tolerance_is_met_against_the_target():
    core = fp.thin(POOL[:3000], tolerance=0.1, target=TARGET, rng=0)
    assert 0.03 < core.report().relative_error <= 0.1
