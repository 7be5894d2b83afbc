"""`Coreset.estimate`, against the same simulator run on every row."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.signal import lfilter

import fewpoints as fp

DRAWS = np.random.default_rng(0).normal(size=(4000, 4))


def smooth(x):
    return np.tanh(x[:, 0] / 2 + x[:, 1] / 3) + 0.3 * x[:, 2] + 0.1 * x[:, 0] * x[:, 3]


OUTPUT = smooth(DRAWS)


@pytest.fixture(scope="module")
def core():
    return fp.thin(DRAWS, 100, rng=0)


def assert_near(estimate, truth, within):
    """Close in fact, and with an error bar that is neither too short nor too long."""
    assert abs(estimate.value - truth) <= min(3.5 * estimate.error + 1e-12, within)
    assert estimate.error < within
    assert estimate.low <= estimate.value <= estimate.high


def test_each_quantity_of_a_smooth_output_is_far_better_than_random_runs(core):
    other = np.exp(DRAWS[:, 2] / 2)
    result = core.estimate({"first": OUTPUT[core.indices], "other": other[core.indices]})
    first = result["first"]
    assert_near(first.mean(), OUTPUT.mean(), 0.004)  # 100 random runs are off by 0.056
    assert_near(first.std(), OUTPUT.std(), 0.008)
    assert_near(first.quantile(0.9), np.quantile(OUTPUT, 0.9), 0.015)
    assert_near(first.probability(above=0.5), np.mean(OUTPUT > 0.5), 0.008)
    assert_near(first.probability(below=-1), np.mean(OUTPUT < -1), 0.005)
    assert_near(first.probability(above=0, below=1), np.mean((OUTPUT > 0) & (OUTPUT < 1)), 0.008)
    assert_near(result.correlation()["first", "other"], np.corrcoef(OUTPUT, other)[0, 1], 0.015)
    assert result.warnings == []


KINDS = {
    "smooth": lambda f, rng: f,
    "noisy": lambda f, rng: f + 0.3 * rng.normal(size=f.shape),
    "stepped": lambda f, rng: np.floor(3 * f),
    "with a jump": lambda f, rng: f + 2 * (np.roll(f, 1, axis=1) > 0.2),
    "heavy-tailed": lambda f, rng: np.exp(2.5 * f),
    "noise": lambda f, rng: rng.normal(size=f.shape),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("d", "size", "failing"), [(4, 60, 0.07), (100, 50, 0)])
def test_error_bars_cover_and_estimates_do_no_harm(kind, d, size, failing):
    rng = np.random.default_rng(1)
    x = rng.normal(size=(2000, d))
    core = fp.thin(x, size, rng=0)
    y = KINDS[kind](np.tanh(x @ rng.normal(size=(d, 40)) * 0.7 / d**0.5), rng)
    values = np.where(rng.random((size, 40)) < failing, np.nan, y[core.indices])
    result, limits = core.estimate(values), np.quantile(y, 0.8, axis=0, method="lower")
    above = np.where(np.isnan(values), np.nan, values > limits)
    quantile = np.nanquantile(values, 0.8, axis=0, method="inverted_cdf")
    # The emulator overshoots where an output levels off, which costs the spread up to twofold.
    for_spread = 2 if (kind, d) == ("smooth", 4) else 1.25
    for estimate, truth, plain, most in [
        (result.mean(), y.mean(axis=0), np.nanmean(values, axis=0), 1.25),
        (result.std(), y.std(axis=0), np.nanstd(values, axis=0), for_spread),
        (result.quantile(0.8), limits, quantile, 1.25),
        (result.probability(above=limits), (y > limits).mean(axis=0), np.nanmean(above, 0), 1.25),
    ]:
        misses = np.abs(estimate.value - truth)
        assert np.mean(misses <= 1.96 * estimate.error) >= 0.85  # 95% of 40 is seldom below that
        assert np.mean(misses**2) <= most * np.mean((plain - truth) ** 2)


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_jump_is_not_extrapolated_without_end(seed):
    output, core = DRAWS[:, 1] + 20 * (DRAWS[:, 0] > 2.2), fp.thin(DRAWS, 100, rng=seed)
    result = core.estimate(output[core.indices])
    assert result.mean().value == pytest.approx(output.mean(), abs=0.25)  # one run in it adds 0.2
    assert result.std().value == pytest.approx(output.std(), rel=0.4)
    assert result.mean().error < output.std()


def test_an_output_of_one_mix_of_the_columns_is_found():
    x = np.random.default_rng(0).normal(size=(4000, 8))
    output, core = np.log1p(np.exp(x @ np.linspace(-1, 1, 8))), fp.thin(x, 100, rng=0)
    assert_near(
        core.estimate(output[core.indices]).probability(above=1), np.mean(output > 1), 0.004
    )


def test_estimates_can_be_sent_to_another_process(core):
    result = core.estimate(OUTPUT[core.indices])
    assert repr(pickle.loads(pickle.dumps(result))) == repr(result)


def test_failures_do_not_inflate_the_errors_of_pure_noise(core):
    noise = np.random.default_rng(0).normal(size=(100, 12))
    noise[::14] = np.nan
    assert core.estimate(noise).probability(above=0).error == pytest.approx(0.5 / 92**0.5, rel=0.25)


def test_a_heavy_tail_that_cannot_be_predicted_is_warned_of(core):
    result = core.estimate(np.random.default_rng(0).lognormal(0, 1.5, 100))
    assert "tail of 'output' is heavy" in result.warnings[0]
    assert result.mean().low < np.exp(1.5**2 / 2) < result.mean().high


def test_pure_noise_gets_the_textbook_answer(core):
    noise = np.random.default_rng(0).normal(size=100)
    result = core.estimate(noise)
    assert result.mean().value == pytest.approx(noise.mean())
    assert result.mean().error == pytest.approx(noise.std() / 10, rel=0.2)
    assert result.mean().input_error == pytest.approx(noise.std() / 4000**0.5, rel=0.05)
    assert 200 <= result.runs_to_halve <= 300


def test_the_most_extreme_runs_failing_is_mended_and_warned_of(core):
    values = OUTPUT[core.indices]
    values[np.argsort(values)[-7:]] = np.nan
    result = core.estimate(values)
    assert abs(np.nanmean(values) - OUTPUT.mean()) > 0.05
    assert_near(result.mean(), OUTPUT.mean(), 0.01)
    assert "7 missing runs are not spread at random" in result.warnings[0]
    assert "Warning: The 7 missing" in repr(result)


def test_unfinished_runs_are_no_cause_for_a_warning(core):
    values = OUTPUT[core.indices]
    values[core.order[60:]] = np.nan
    result = core.estimate(values)
    assert_near(result.mean(), OUTPUT.mean(), 0.01)
    assert result.warnings == []
    assert "From 60 of 100 runs" in repr(result)


def test_too_few_runs_for_a_quantity_give_a_wide_interval():
    core, noise = fp.thin(DRAWS, 20, rng=0), np.random.default_rng(0).normal(size=4000)
    result = core.estimate(noise[core.indices])
    assert result.quantile(0.999).high > np.quantile(noise, 0.999)
    assert result.quantile(0.001).low < np.quantile(noise, 0.001)
    assert result.probability(above=5).value == 0
    assert result.probability(above=5).high == pytest.approx(3 / 20, rel=0.1)
    assert fp.thin(DRAWS, 1).estimate([1.0]).mean().error == np.inf


def test_an_event_that_no_run_shows_is_not_ruled_out(core):
    result = core.estimate(np.zeros(100, bool))
    assert result.probability().high == pytest.approx(0.03, rel=0.1)
    assert "same value" in result.warnings[0]


@pytest.mark.parametrize("size", [1, 2, 3, 7, 8, 11, 12, 13])
def test_a_few_runs_give_figures(size):
    core = fp.thin(DRAWS, size, rng=0)
    result = core.estimate(np.column_stack([OUTPUT, np.abs(DRAWS[:, 0])])[core.indices])
    for estimate in (result.mean(), result.std(), result.quantile(0.9), result.correlation()):
        assert np.isfinite(estimate.value).all()
        assert (estimate.low <= estimate.value).all()
        assert (estimate.value <= estimate.high).all()
    assert result.mean().low[0] < OUTPUT.mean() < result.mean().high[0]


def test_running_every_row_leaves_only_the_input_error():
    result = fp.thin(DRAWS[:50], 50).estimate(OUTPUT[:50])
    assert result.mean().value == pytest.approx(OUTPUT[:50].mean())
    assert result.quantile(0.5).value == np.quantile(OUTPUT[:50], 0.5, method="inverted_cdf")
    assert result.mean().error == result.probability(above=0).error == 0
    assert result.mean().input_error == pytest.approx(OUTPUT[:50].std() / 50**0.5)


def test_more_runs_than_the_emulator_is_trained_on_all_count():
    core, noise = fp.thin(DRAWS, 1500, rng=0), np.random.default_rng(0).normal(size=4000)
    mean = core.estimate((OUTPUT + noise)[core.indices]).mean()
    assert mean.error == pytest.approx((1 / 1500 - 1 / 4000) ** 0.5, rel=0.15)
    assert_near(mean, (OUTPUT + noise).mean(), 0.06)


def test_the_input_error_follows_the_column_that_mixes_slowly():
    x = np.random.default_rng(0).normal(size=(20_000, 10))
    x[:, 0] = lfilter([(1 - 0.98**2) ** 0.5], [1, -0.98], x[:, 0])
    core = fp.thin(x, 50, rng=0)
    exact = ((1 + 0.98) / (1 - 0.98) / len(x)) ** 0.5
    assert core.estimate(core.points[:, 0]).mean().input_error == pytest.approx(exact, rel=0.3)


@pytest.mark.parametrize("weights", ["equal", "simplex", "signed"])
def test_weighted_input_and_optimised_weights(weights):
    importance = np.exp(DRAWS[:, 0]) * (DRAWS[:, 1] < 1)
    core = fp.thin(DRAWS, 80, sample_weight=importance, weights=weights, rng=0)
    result = core.estimate(OUTPUT[core.indices])
    assert_near(result.mean(), np.average(OUTPUT, weights=importance), 0.01)
    assert_near(result.probability(above=0), np.average(OUTPUT > 0, weights=importance), 0.015)


def test_a_row_that_holds_much_of_the_weight_is_as_uncertain_as_its_noisy_runs():
    importance = np.append(4000.0, np.ones(3999))
    core = fp.thin(DRAWS, 100, sample_weight=importance, rng=0)
    mean = core.estimate(np.random.default_rng(0).normal(size=100)).mean()
    assert mean.error == pytest.approx(0.1, rel=0.25)


def test_a_stream_is_estimated_from_its_summary():
    x = np.random.default_rng(1).normal(size=(120_000, 4))
    core = fp.Stream(80, rng=0).update(x).coreset()
    assert core.is_of_summary
    assert_near(core.estimate(smooth(core.points)).mean(), smooth(x).mean(), 0.008)


def test_estimates_refer_to_the_target_the_density_or_the_rows_after_burn_in():
    target = 0.4 + 0.7 * np.random.default_rng(1).normal(size=(2000, 4))
    core = fp.thin(DRAWS, 80, target=target, rng=0)
    assert_near(core.estimate(smooth(core.points)).mean(), smooth(target).mean(), 0.006)

    biased = 0.3 + 1.2 * DRAWS
    core = fp.thin(biased, 80, scores=-biased, rng=0)
    assert abs(core.estimate(smooth(core.points)).mean().value) < 0.03 < smooth(biased).mean()

    core = fp.thin(np.vstack([DRAWS[:500] + 5, DRAWS]), 80, burn_in=500, rng=0)
    assert_near(core.estimate(smooth(core.points)).mean(), OUTPUT.mean(), 0.006)


@pytest.mark.parametrize("columns", [["x", "kind"], ["kind"]])
def test_tables_with_categories_and_blanks(columns):
    kinds = np.random.default_rng(0).choice(["a", "b", "c"], 4000, p=[0.7, 0.2, 0.1])
    frame = pd.DataFrame({"x": np.where(DRAWS[:, 1] > 1, np.nan, DRAWS[:, 0]), "kind": kinds})
    output = (frame.kind == "b") * 2.0 + frame.x.fillna(3) * ("x" in columns)
    core = fp.thin(frame[columns], 60, rng=0)
    assert_near(core.estimate(output.iloc[core.indices]).mean(), output.mean(), 0.02)


def test_a_saved_coreset_gives_the_same_once_it_has_its_sample(core, tmp_path):
    core.save(tmp_path / "core.fewpoints")
    values = OUTPUT[core.indices]
    with pytest.raises(ValueError, match="without its sample"):
        fp.load(tmp_path / "core.fewpoints").estimate(values)
    again = fp.load(tmp_path / "core.fewpoints", sample=DRAWS).estimate(values, n_jobs=1)
    assert again.mean().value == pytest.approx(core.estimate(values).mean().value, abs=1e-9)


@pytest.mark.parametrize(("unit", "origin"), [(1e-200, 0), (1e200, 0), (1, 1e9), (-1, 0)])
def test_units_and_origins_do_not_matter(core, unit, origin):
    result = core.estimate(unit * OUTPUT[core.indices] + origin)
    assert (result.mean().value - origin) / unit == pytest.approx(OUTPUT.mean(), abs=0.004)
    assert result.std().value / abs(unit) == pytest.approx(OUTPUT.std(), abs=0.008)


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.table, dict])
def test_frames_name_their_outputs(core, form):
    values = OUTPUT[core.indices]
    result = core.estimate(form({"level": [None, *values[1:]], "flood": (values > 0).tolist()}))
    assert result.names == ["level", "flood"]
    assert_near(result.mean()["level"], OUTPUT.mean(), 0.005)
    assert_near(result["flood"].probability(), np.mean(OUTPUT > 0), 0.06)


def test_estimates_have_the_shape_of_one_result(core):
    result = core.estimate(OUTPUT[core.indices, None, None] + np.arange(6).reshape(2, 3))
    assert result.mean().value == pytest.approx(
        OUTPUT.mean() + np.arange(6).reshape(2, 3), abs=0.01
    )
    bands = result.quantile([0.1, 0.9])
    assert bands.high.shape == (2, 2, 3)
    assert bands["output[1, 0]"].value == pytest.approx(
        3 + np.quantile(OUTPUT, [0.1, 0.9]), abs=0.02
    )
    assert bands[1, 0, 2].value == bands.value[1, 0, 2]
    assert result.correlation().value == pytest.approx(np.ones((6, 6)), abs=1e-3)
    assert isinstance(core.estimate(pd.Series(OUTPUT[core.indices])).mean().value, float)


def test_names_stay_text_in_the_tables(core):
    result = core.estimate({"<b>\x1b[31m[red]": OUTPUT[core.indices]})
    assert "<b> [31m[red] mean" in repr(result)
    for page in (result._repr_html_(), result.mean()._repr_html_()):
        assert "&lt;b&gt;" in page
        assert "<b>" not in page


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (np.zeros(99), "100 chosen rows, but output has 99"),
        (np.zeros((3, 100)), "100 chosen rows, but output has 3"),
        (np.full(100, np.nan), "no finished run"),
        (np.append(np.ones(99), np.inf), "infinite in run 99"),
        (["a"] * 100, "must be real numbers"),
        (np.ones(100, complex), "must be real numbers"),
        (pd.DataFrame({"status": ["ok"] * 100}), "'status' holds 'ok'"),
        ({}, "at least one output"),
    ],
)
def test_bad_values_are_refused_with_the_cause(core, values, cause):
    with pytest.raises(ValueError, match=cause):
        core.estimate(values)


def test_a_series_in_another_order_is_refused():
    core = fp.thin(pd.DataFrame(DRAWS), 20, rng=0)
    with pytest.raises(ValueError, match="another order"):
        core.estimate(core.points[0].iloc[core.order])


def test_bad_questions_are_refused(core):
    result = core.estimate(OUTPUT[core.indices])
    for ask, cause in [
        (lambda: result.quantile(95), "between 0 and 1"),
        (result.probability, "Give above, below or both"),
        (lambda: result.probability(above=1, below=0), "above must be less"),
        (lambda: result.probability(above=[1, 2]), "one for each output"),
        (result.correlation, "needs 2 to"),
    ]:
        with pytest.raises(ValueError, match=cause):
            ask()
