"""`fewpoints estimate`: its figures, the forms that results come in, and what it must refuse."""

import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fewpoints as fp
from fewpoints.cli import run, streaming
from fewpoints.files.reading import Options, open_table
from fewpoints.files.results import Results, TextColumns
from fewpoints.files.runs import Runs

CHAINS = ["chain_1.csv", "chain_2.csv"]
ORIGINS = ["source_file", "source_row"]
USUAL = [*CHAINS, "--chosen", "chosen.csv"]
SIZE = 60


def simulate(rows):
    return pd.DataFrame({"peak": np.exp(rows.a / 2) + rows.b, "day": 30 + rows.a * rows.b})


def draws(seed, count=1500):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(count, 2)), columns=["a", "b"])


def forget():
    """Leave the chosen rows as version 0.4 did."""
    Path(".chosen.csv.fewpoints").unlink()


def with_origins(chosen):
    return chosen[ORIGINS].join(simulate(chosen))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        for seed, name in enumerate(CHAINS):
            draws(seed).to_csv(name, index=False)
        assert run(["thin", *CHAINS, "-qn", str(SIZE), "-o", "chosen.csv"]) == 0
        with_origins(pd.read_csv("chosen.csv")).to_csv("runs.csv", index=False)
    return folder


@pytest.fixture
def chosen(folder, tmp_path):
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    return pd.read_csv("chosen.csv")


@pytest.fixture
def figures(command):
    def figures(*flags):
        printed = command("estimate", *flags, "-o", "-")
        assert "thinned with" not in printed.err
        return pd.read_csv(io.StringIO(printed.out), index_col=["output", "quantity"])

    return figures


@pytest.fixture
def study(command):
    """Thin with some options, run the simulator, and give the flags that name those files."""

    def study(*flags, size=100):
        command("thin", *flags, "-qn", size, "-o", "chosen.csv")
        with_origins(pd.read_csv("chosen.csv")).to_csv("runs.csv", index=False)
        return "--chosen", "chosen.csv", "--results", "runs.csv"

    return study


def test_each_figure_is_near_that_of_all_rows(chosen, figures):
    asked = "--quantiles", "10%,0.5", "--above", "peak=2", "--below", 30, "--correlations"
    found = figures(*USUAL, "--results", "runs.csv", *asked)
    peak, day = simulate(pd.concat(map(pd.read_csv, CHAINS))).to_numpy().T
    truth = {}
    for name, values in ("peak", peak), ("day", day):
        truth |= {(name, "mean"): values.mean(), (name, "sd"): values.std()}
        truth |= {(name, "10%"): np.quantile(values, 0.1), (name, "median"): np.median(values)}
        truth[name, "probability below 30"] = (values < 30).mean()
    truth["peak", "probability above 2"] = (peak > 2).mean()
    truth["peak", "correlation with day"] = np.corrcoef(peak, day)[0, 1]
    assert set(found.index) == set(truth)
    for key, value in truth.items():
        assert found.low[key] <= value <= found.high[key]
        assert found.value[key] == pytest.approx(value, abs=0.04)


def test_it_agrees_with_python_for_optimised_weights(study, figures):
    rows = draws(0)
    np.save("draws.npy", rows.to_numpy())
    core = fp.thin(rows.to_numpy(), 30, weights="simplex", rng=0)
    noisy = np.random.default_rng(0).normal(size=len(core))
    origins = {"source_file": "draws.npy", "source_row": core.indices + 1, "weight": core.weights}
    pd.DataFrame(origins).to_csv("chosen.csv", index=False)
    np.save("runs.npy", noisy)
    found = figures("draws.npy", "--chosen", "chosen.csv", "--results", "runs.npy")
    mean = core.estimate(noisy).mean()
    assert found.iloc[0].tolist()[:3] == pytest.approx([mean.value, mean.error, mean.input_error])


def fortran(rows):
    lines = ("".join(f"{value:24.15E}" for value in row) for row in rows.to_numpy(float))
    return "".join(f"{line}\n" for line in lines).replace("E", "D").replace("NAN", "NaN")


def from_r(rows):
    return rows.set_axis(rows.index + 1).to_csv(na_rep="NA", quoting=2).replace('"NA"', "NA")


def shuffled(rows):
    return rows.sample(frac=1, random_state=0)


FORMS = {
    "origins, unfinished runs left out": lambda chosen, out: shuffled(
        chosen[ORIGINS].join(out).dropna()
    ).to_csv(index=False),
    "all of chosen, a run number and a status": lambda chosen, out: (
        chosen.join(out).assign(run=range(SIZE), seed=7, status="ok").to_csv(index=False)
    ),
    "blank rows": lambda chosen, out: out.to_csv(index=False),
    "R's row names": lambda chosen, out: from_r(out),
    "R's row names, in another order": lambda chosen, out: from_r(shuffled(out)),
    "renamed parameters": lambda chosen, out: out.assign(x=chosen.a).to_csv(index=False),
    "Fortran": lambda chosen, out: fortran(out),
    "Fortran, with a counter and parameters": lambda chosen, out: fortran(
        chosen[["a", "b"]].round(3).join(out).reset_index()
    ),
    "origins with no header": lambda chosen, out: shuffled(chosen[ORIGINS].join(out)).to_csv(
        index=False, header=False, sep=" ", na_rep="NaN"
    ),
    "decimal commas": lambda chosen, out: out.to_csv(sep=";", decimal=","),
}


def outputs_in(*results, asked=()):
    with open_table([Path("chosen.csv")]) as table:
        chosen, read = TextColumns.of(table), Results.read([*map(Path, results)], Options())
    runs = Runs(chosen, "chosen.csv", [*ORIGINS, "weight"], read, asked)
    return np.transpose(list(runs.outputs.values()))


@pytest.fixture
def expected(chosen):
    out = simulate(chosen)
    out.iloc[[0, 17, SIZE - 1]] = np.nan
    return out


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_results_gives_each_row_its_own_outputs(form, chosen, expected):
    Path("out.txt").write_text(FORMS[form](chosen, expected))
    np.testing.assert_allclose(outputs_in("out.txt"), expected)


def test_arrays_parquet_and_empty_lines_mark_failed_runs(expected):
    np.save("out.npy", expected.to_numpy())
    expected.to_parquet("out.parquet")
    for name in "out.npy", "out.parquet":
        np.testing.assert_allclose(outputs_in(name), expected)
    peaks = expected.peak.fillna({SIZE - 1: 1.5})
    Path("out.txt").write_text("".join(f"{x}\n" for x in peaks).replace("nan", "") + "\n")
    np.testing.assert_allclose(outputs_in("out.txt")[:, 0], peaks)


@pytest.mark.parametrize("has_origins", [True, False])
def test_a_file_for_each_job_may_be_empty(has_origins, chosen, expected, command):
    rows = chosen[ORIGINS].join(expected) if has_origins else expected
    for job in range(SIZE):
        own = rows.iloc[[job]].dropna()
        Path(f"job_{job}.csv").write_text(own.to_csv(index=False) if job else "")
    np.testing.assert_allclose(outputs_in(*(f"job_{job}.csv" for job in range(SIZE))), expected)
    assert "From 57 of 60 runs" in command("estimate", *USUAL, "--results", "job_*.csv").out


def test_each_job_may_number_its_own_rows(expected):
    for job in range(3):
        Path(f"{job}.csv").write_text(from_r(expected[20 * job :][:20].reset_index(drop=True)))
    np.testing.assert_allclose(outputs_in("0.csv", "1.csv", "2.csv"), expected)


def test_true_and_false_are_outputs(chosen):
    Path("out.csv").write_text("died\n" + "TRUE\nFALSE\nNA\n" * (SIZE // 3))
    np.testing.assert_array_equal(outputs_in("out.csv")[:, 0], [1, 0, np.nan] * (SIZE // 3))


def test_a_first_column_of_source_rows_needs_no_header(study):
    draws(0).to_csv("one.csv", index=False)
    study("one.csv", size=20)
    chosen = pd.read_csv("chosen.csv")
    Path("out.txt").write_text(fortran(shuffled(with_origins(chosen).iloc[:, 1:])))
    np.testing.assert_allclose(outputs_in("out.txt"), simulate(chosen))


def test_named_outputs_may_have_any_name(chosen):
    simulate(chosen).set_axis(["a", "status"], axis=1).to_csv("out.csv", index=False)
    np.testing.assert_allclose(outputs_in("out.csv", asked=["a", "status"]), simulate(chosen))


FAULTS = {
    "is not in chosen.csv": lambda c: with_origins(c).replace({c.source_row[3]: 99999}),
    "more often than it is listed": lambda c: with_origins(c).iloc[[*range(SIZE), 4]],
    "59 rows in out.csv and 60": lambda c: simulate(c)[1:],
    "other rows or in another order": lambda c: shuffled(c[["a"]].join(simulate(c))),
    "'a' in another order": lambda c: shuffled(simulate(c).assign(x=c.a)),
    "out of order or repeated": lambda c: simulate(c).assign(run=[1, *range(1, SIZE)]),
    "row 3, column 'peak' holds '*****'": lambda c: simulate(c).replace(
        simulate(c).peak[2], "*****"
    ),
    "or NA if that run failed": lambda c: simulate(c).replace(simulate(c).peak[2], np.inf),
    "Found no output": lambda c: c,
    "no run has finished": lambda c: simulate(c)[:0],
    "--results-header or --no-results-header": lambda c: simulate(c).rename(columns={"day": "5"}),
}


@pytest.mark.parametrize("cause", FAULTS)
def test_faulty_results_are_refused(cause, chosen, refusal):
    FAULTS[cause](chosen).to_csv("out.csv", index=False)
    assert cause in refusal("estimate", *USUAL, "--results", "out.csv")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("-o runs.csv", "also an input"),
        ("-o chosen.csv", "also an input"),
        ("-o out.xlsx", ".csv or .json"),
        ("--quantiles 95", "give shares"),
        ("--above high", "give a number"),
        ("--below size=3", "No column matches 'size'"),
        ("--outputs peak --correlations", "needs 2 to"),
        ("--effort 3", "no use for --effort"),
    ],
)
def test_faulty_options_are_refused(flags, cause, chosen, refusal):
    assert cause in refusal("estimate", *USUAL, "--results", "runs.csv", *flags.split())


def test_a_pattern_that_the_shell_expanded_is_explained(chosen, refusal):
    assert "in quotes" in refusal("estimate", *USUAL, "--results", "job_1.csv", "job_2.csv")


def test_files_keep_names_as_text_and_hold_the_warnings(chosen, command):
    runs = simulate(chosen)[["peak"]].set_axis(["=cmd()"], axis=1)
    runs.assign(status=["slow"] * 2 + ["ok"] * (SIZE - 2)).to_csv("out.csv", index=False)
    for name in "found.csv", "found.json":
        printed = command("estimate", *USUAL, "--results", "out.csv", "-qo", name)
    rows, facts = pd.read_csv("found.csv"), json.loads(Path("found.json").read_text())
    assert (set(rows.output), facts["estimates"][0]["output"]) == ({"'=cmd()"}, "=cmd()")
    assert rows.high.tolist() == pytest.approx([row["high"] for row in facts["estimates"]])
    (warning,) = facts["warnings"]
    assert "'slow' in 2 of the runs" in warning
    assert (f"Warning: {warning}" in printed.out, printed.err) == (True, "")


@pytest.mark.parametrize(
    ("name", "well", "ill"),
    [("status", "ok", "Failed"), ("status", "COMPLETED", "TIMEOUT"), ("exit_code", 0, 137)],
)
def test_a_run_whose_status_says_so_has_failed(name, well, ill, expected):
    status = np.where(expected.peak.isna(), ill, well)
    expected.fillna(0).assign(**{name: status}).to_csv("out.csv", index=False)
    np.testing.assert_allclose(outputs_in("out.csv"), expected)


def test_a_status_that_may_mean_either_is_refused(expected, refusal):
    expected.fillna(0).assign(status=1 * expected.peak.notna()).to_csv("out.csv", index=False)
    assert "'status' is '0' in 3 of" in refusal("estimate", *USUAL, "--results", "out.csv")


def test_the_first_rows_are_enough(chosen, figures):
    chosen[:25].to_csv("chosen.csv", index=False)
    simulate(chosen[:25]).to_csv("out.csv", index=False)
    mean = figures(*USUAL, "--results", "out.csv").loc["peak", "mean"]
    assert mean.low < simulate(pd.concat(map(pd.read_csv, CHAINS))).peak.mean() < mean.high


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda: draws(2).to_csv("chain_3.csv", index=False), "is from chain chain_3.csv"),
        (lambda: Path("chain_2.csv").unlink(), "chain_2.csv, which is not among the input"),
        (lambda: draws(5).to_csv("chain_2.csv", index=False), "has changed"),
        (lambda: draws(1, 4000).to_csv("chain_2.csv", index=False), "of the input"),
        (
            lambda: [draws(i, 2200).to_csv(name, index=False) for i, name in enumerate(CHAINS)],
            "If the input has grown",
        ),
    ],
)
def test_another_input_is_refused(change, cause, chosen, refusal):
    change()
    flags = "estimate", "chain_*.csv", *USUAL[2:], "--results", "runs.csv"
    assert cause in (message := refusal(*flags)) or "from 3,000 rows in 2 files" in message
    forget()
    assert cause in refusal(*flags)


def test_one_row_more_is_refused_and_the_same_rows_saved_again_are_not(chosen, refusal, figures):
    before = figures(*USUAL, "--results", "runs.csv")
    Path("chain_2.csv").write_bytes(Path("chain_2.csv").read_bytes().replace(b"\n", b"\r\n"))
    assert figures(*USUAL, "--results", "runs.csv").equals(before)
    draws(1, 1501).to_csv("chain_2.csv", index=False)
    assert "the input has 3,001 rows" in refusal("estimate", *USUAL, "--results", "runs.csv")


def test_a_change_in_rows_that_were_not_chosen_is_refused(chosen, refusal, command):
    for name in CHAINS:
        rows = pd.read_csv(name)
        rows.loc[~rows.index.isin(chosen.source_row - 1), "a"] += 1
        rows.to_csv(name, index=False)
    flags = "estimate", *USUAL, "--results", "runs.csv"
    assert "a share of column 'a' is wrong" in refusal(*flags)
    assert "Warning: The chosen rows do not stand in" in command(*flags, "--trust-input").out


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--burn-in 0.2", "Give the --burn-in"),
        ("--sample-weight w", "of column 'a' is wrong"),
        ("--log-weight w", "--log-weight"),
        ("--like target.csv", "--like"),
    ],
)
def test_an_option_of_thin_is_recalled_or_else_missed(option, cause, study, figures, refusal):
    rows, target = draws(0, 3000), 0.4 + 0.8 * draws(1)
    truth = simulate(rows).peak
    if "weight" in option:
        logs = 0.4 * rows.a
        rows["w"] = logs if "log" in option else np.exp(logs)
        truth = np.average(truth, weights=np.exp(logs))
    else:
        truth = (truth[600:] if "burn" in option else simulate(target).peak).mean()
    rows.to_csv("draws.csv", index=False)
    target.to_csv("target.csv", index=False)
    files = study("draws.csv", *option.split())
    found = figures("draws.csv", *files, *option.split(), "--outputs", "peak")
    assert found.value.iloc[0] == pytest.approx(truth, abs=0.003)
    assert figures("draws.csv", *files, "--outputs", "peak").equals(found)
    forget()
    assert figures("draws.csv", *files, *option.split(), "--outputs", "peak").equals(found)
    assert cause in refusal("estimate", "draws.csv", *files)


@pytest.fixture
def burnt(study):
    """With a burn-in too short for the rows' places to show it, and the mean after it."""
    rows = draws(0)
    rows.loc[:14, "b"] += 3
    rows.to_csv("draws.csv", index=False)
    study("draws.csv", "--burn-in", 15, size=SIZE)
    return pytest.approx(simulate(rows[15:]).peak.mean(), abs=0.005)


def test_the_record_follows_rows_that_are_cut_short_renamed_or_moved(burnt, figures, command):
    def mean(*flags):
        return figures("draws.csv", "--results", "runs.csv", *flags).value.iloc[0]

    assert mean("--chosen", "chosen.csv") == burnt
    assert mean("--chosen", "chosen.csv", "--burn-in", 0.01) == burnt
    assert mean("--chosen", "chosen.csv", "--burn-in", 15, "--trust-input") == burnt
    for name in "chosen.csv", "runs.csv":
        pd.read_csv(name)[:50].to_csv(name, index=False)
    Path("chosen.csv").rename("first.csv")
    command("thin", "draws.csv", "-qn", SIZE, "-o", "other.csv")
    assert mean("--chosen", "first.csv") == burnt


def test_options_that_contradict_the_record_are_refused(burnt, refusal, command):
    flags = "estimate", "draws.csv", "--chosen", "chosen.csv", "--results", "runs.csv"
    assert "of 15 rows in all, and not with no --burn-in" in refusal(*flags, "--burn-in", 0)
    assert "not with --log-weight a" in refusal(*flags, "--log-weight", "a")
    assert "not with --like" in refusal(*flags, "--like", "draws.csv")
    assert "Warning: The rows were thinned with a --burn-in" in command(*flags, "--trust-input").out
    assert "Used --burn-in 15, as thin recorded" in command(*flags).err
    Path(".chosen.csv.fewpoints").write_text("{")
    assert "is damaged" in refusal(*flags)


def test_added_rows_stand_in_for_the_same(burnt, command, figures):
    flags = "thin", "draws.csv", "-n", 80, "--keep", "chosen.csv"
    assert command(*flags).out == command(*flags, "--burn-in", 15).out
    assert command(*flags).out != command(*flags, "--burn-in", 0).out
    assert "Used --burn-in 15" in command(*flags, "-o", "more.csv").err
    assert (
        figures("draws.csv", "--chosen", "more.csv", "--results", "runs.csv").value.iloc[0] == burnt
    )


def test_the_record_of_overwritten_rows_is_not_used(burnt, command):
    Path("chosen.csv").write_text(command("thin", "draws.csv", "-qn", SIZE).out)
    with_origins(pd.read_csv("chosen.csv")).to_csv("runs.csv", index=False)
    printed = command("estimate", "draws.csv", "--chosen", "chosen.csv", "--results", "runs.csv")
    assert ("No record" in printed.out, "Used" in printed.err) == (True, False)


@pytest.mark.skipif(sys.platform != "linux", reason="only there has standard output a name")
def test_redirected_rows_have_a_record(burnt, figures):
    forget()
    with Path("chosen.csv").open("w") as file:
        thin = "thin", "draws.csv", "--burn-in", "15", "-qn", str(SIZE)
        subprocess.run([sys.executable, "-m", "fewpoints", *thin], stdout=file, check=True)
    assert figures("draws.csv", *USUAL[2:], "--results", "runs.csv").value.iloc[0] == burnt


def test_a_slight_target_is_recalled_from_elsewhere_until_it_changes(
    study, figures, refusal, monkeypatch
):
    target = draws(1) + 0.05
    draws(0).to_csv("draws.csv", index=False)
    target.to_csv("target.csv", index=False)
    study("draws.csv", "--like", "target.csv", size=SIZE)
    Path("elsewhere").mkdir()
    monkeypatch.chdir("elsewhere")
    flags = "../draws.csv", "--chosen", "../chosen.csv", "--results", "../runs.csv"
    assert figures(*flags).value.iloc[0] == pytest.approx(simulate(target).peak.mean(), abs=0.005)
    Path("../target.csv").rename("moved.csv")
    assert "no longer there" in refusal("estimate", *flags)
    assert len(figures(*flags, "--like", "moved.csv"))
    (target + 0.01).to_csv("../target.csv", index=False)
    assert "The file for --like differs" in refusal("estimate", *flags)


def test_a_shift_in_one_of_many_columns_is_found(study, refusal):
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(2000, 12)), columns=[*"abcdefghijkl"])
    rows.to_csv("draws.csv", index=False)
    rows.assign(c=rows.c + 0.5).to_csv("target.csv", index=False)
    files = study("draws.csv", "--like", "target.csv")
    forget()
    assert "column 'c'" in refusal("estimate", "draws.csv", *files)


def test_runs_kept_from_before_a_burn_in_still_count(chosen, command):
    command("thin", *CHAINS, "-n", 90, "--burn-in", 0.2, "--keep", "chosen.csv", "-o", "more.csv")
    with_origins(pd.read_csv("more.csv")[SIZE:]).to_csv("new.csv", index=False)
    files = "--chosen", "more.csv", "--results", "new.csv", "--results", "runs.csv"
    printed = command("estimate", *CHAINS, *files, "--outputs", "peak").out
    assert "From 90 of 90 runs" in printed
    truth = simulate(pd.concat(pd.read_csv(name)[300:] for name in CHAINS)).peak.mean()
    assert float(printed.splitlines()[1].split()[2]) == pytest.approx(truth, abs=0.003)
    Path(".more.csv.fewpoints").unlink()
    printed = command("estimate", *CHAINS, *files, "--burn-in", 0.2, "--outputs", "peak").out
    assert f"{(chosen.source_row <= 300).sum()} of the chosen rows lie in the burn-in" in printed


def test_scores_correct_the_estimate(study, figures):
    rows = 0.3 + 1.2 * draws(0)
    rows.join(-rows.add_prefix("grad_")).to_csv("draws.csv", index=False)
    given = "draws.csv", "--scores", "grad*"
    found = figures("draws.csv", *study(*given, size=SIZE), "--outputs", "peak")
    assert found.value.iloc[0] == pytest.approx(np.exp(1 / 8), abs=0.05)


def test_a_heavy_row_has_a_run_for_each_time_that_it_is_listed(study, figures):
    rows = draws(0).assign(w=[500.0] + [1.0] * 1499)
    rows.to_csv("draws.csv", index=False)
    given = "draws.csv", "--sample-weight", "w"
    found = figures(*given, *study(*given, size=SIZE))
    assert (pd.read_csv("chosen.csv").source_row == 1).sum() > 10
    truth = np.average(simulate(rows).peak, weights=rows.w)
    assert found.value["peak", "mean"] == pytest.approx(truth, abs=0.01)


def test_a_large_input_is_resampled_and_its_error_allows_for_that(
    study, figures, refusal, monkeypatch
):
    rows = draws(0, 20_000).assign(chain=np.arange(20_000) // 10_000)
    rows.loc[rows.index % 10_000 < 2000, "a"] += 5
    rows.to_csv("draws.csv", index=False)
    given = "draws.csv", "--burn-in", 0.2
    files = *study(*given, size=SIZE), "--outputs", "peak"
    whole = figures(*given, *files).iloc[0]
    monkeypatch.setattr(streaming, "fits_comfortably", lambda n_bytes: False)
    monkeypatch.setattr(streaming, "_RESAMPLED_ROWS", 2000)
    part = figures(*given, *files).iloc[0]
    assert part.low < whole.value < part.high
    sd = simulate(rows[rows.index % 10_000 >= 2000]).peak.std()
    assert part.error == pytest.approx(sd * np.sqrt(1 / 2000 - 1 / 16_000), rel=0.1)
    # A small difference of two noisy figures, and so rough. With the resample's noise it is 2.8.
    assert 0.9 < part.input_error / (sd / np.sqrt(16_000)) < 2
    forget()
    assert "Give the --burn-in" in refusal("estimate", "draws.csv", *files)
    assert "too large" in refusal("estimate", *given, *files, "--like", "draws.csv")
