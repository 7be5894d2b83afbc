"""Files as samplers save them. The draws are invented: rate ~ N(1, 0.5^2), shift ~ N(-2, 2^2)."""

import json
import re
import shutil
from itertools import islice
from pathlib import Path

import emcee
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import fewpoints as fp
from fewpoints.cli.weighting import Weighing
from fewpoints.files import source
from fewpoints.files.reading import open_table

CASES = Path(__file__).parent / "samplers"
PARAMETERS = ["rate", "shift"]
WEIGHTED = [
    "cobaya.?.txt",
    "getdist_?.txt",
    "montepython_5000__1.txt",
    "ultranest_weighted_post.txt",
    "nested_fit_points.txt",
    "r_posterior_weighted.csv",
]
LOGS = ["mrbayes.run1.p", "revbayes.log", "beast.log"]


def draws_and_weights(pattern):
    paths = sorted(CASES.glob(pattern))
    if pattern.endswith(".csv"):
        frame = pd.read_csv(paths[0])
        return frame[PARAMETERS].to_numpy(), np.exp(frame[".log_weight"].to_numpy() + 800)
    rows = np.vstack([np.loadtxt(path, skiprows=int("ultra" in pattern)) for path in paths])
    return rows[:, 2:4], rows[:, 0]


def assert_matches(chosen, draws, weights=None):
    """In standard deviations, 50 random rows would be off by 0.14 and 0.1."""
    mean = np.average(draws, axis=0, weights=weights)
    spread = np.average((draws - mean) ** 2, axis=0, weights=weights) ** 0.5
    assert (np.abs(chosen[PARAMETERS].mean() - mean) < 0.05 * spread).all()
    assert (np.abs(chosen[PARAMETERS].std(ddof=0) - spread) < 0.08 * spread).all()


@pytest.fixture
def thin(command):
    """The chosen rows and the summary."""

    def thin(*arguments):
        said = command("thin", "-n", 50, "-o", "out.csv", *arguments).err
        return pd.read_csv("out.csv"), said

    return thin


@pytest.mark.parametrize("route", ["--no-stream", "--stream"])
@pytest.mark.parametrize("pattern", WEIGHTED)
def test_weighted_files_are_thinned_by_their_weights(thin, pattern, route):
    chosen, said = thin(CASES / pattern, route)
    assert_matches(chosen, *draws_and_weights(pattern))
    assert "Thinned on 2 columns: rate, shift." in said
    assert re.search(r"Weighted by column '(weight|\.log_weight)'", said)
    assert "Warning" not in said
    spent = np.exp(chosen[".log_weight"]) if ".log_weight" in chosen else chosen["weight"]
    assert np.allclose(spent, 1 / 50)


@pytest.mark.parametrize("pattern", WEIGHTED)
def test_the_output_is_read_as_the_equal_rows_that_it_is(thin, thinned, refusal, pattern):
    first, _ = thin(CASES / pattern, "-q")
    again = pd.DataFrame(thinned("out.csv", "-n", 50))
    assert np.array_equal(again[PARAMETERS].astype(float), first[PARAMETERS])
    assert "weighted rows" in refusal("compare", CASES / pattern, "vs", "out.csv")


@pytest.mark.parametrize("name", LOGS)
def test_the_logs_of_phylogenetics_name_their_burn_in(thin, name):
    _, said = thin(CASES / name)
    assert "Thinned on 2 columns: rate, shift." in said
    share = float(re.search(r"--burn-in ([\d.]+)", said)[1])
    assert 0.05 <= share <= 0.15
    assert "Warning" not in thin(CASES / name, "--burn-in", share)[1]

    frame = pd.read_csv(CASES / name, sep="\t", comment="#", skiprows=int(name.endswith(".p")))
    for route in ("--no-stream", "--stream"):
        chosen, said = thin(CASES / name, "--burn-in", 0.1, route)
        assert_matches(chosen, frame[PARAMETERS][50:].to_numpy())
        assert np.allclose(frame["rate"][chosen["source_row"] - 1], chosen["rate"])
        assert "Left out 50 rows as burn-in." in said


@pytest.mark.parametrize("route", ["--no-stream", "--stream"])
def test_a_count_is_left_out_of_each_replicate_and_each_file(thinned, refusal, route):
    flags = CASES / "revbayes.log", CASES / "revbayes.log", "--burn-in", 245, route
    rows = thinned(*flags, "-n", 20)
    assert sorted(int(row["source_row"]) for row in rows) == sorted([*range(491, 501)] * 2)
    assert "1 to 20" in refusal("thin", *flags, "-n", 21)


def test_the_parts_of_a_folder_are_one_run(thinned, refusal):
    Path("run").mkdir()
    frame = pd.DataFrame({"x": np.sin(np.arange(100.0))})
    frame[:50].to_parquet("run/part-0.parquet")
    frame[50:].to_parquet("run/part-1.parquet")
    rows = thinned("run", "--burn-in", 30, "-n", 70)
    assert np.allclose([float(row["x"]) for row in rows], frame["x"][30:])
    assert "single folder" in refusal("thin", "run", "run", "--burn-in", 30)


def test_a_file_given_three_times_is_three_chains(thinned):
    np.savetxt("a.txt", np.sin(np.arange(10.0)))
    assert len(thinned("a.txt", "a.txt", "a.txt", "--burn-in", 8, "-n", 6)) == 6


def test_the_start_of_a_weighted_chain_is_checked_too(thin):
    rows = np.loadtxt(CASES / "getdist_1.txt")
    rows[:60, 2] += np.linspace(9, 1, 60)
    np.savetxt("run_1.txt", rows)
    shutil.copy(CASES / "getdist.paramnames", "run.paramnames")
    share = re.search(r"--burn-in ([\d.]+)", thin("run_1.txt")[1])[1]
    chosen, said = thin("run_1.txt", "--burn-in", share)
    assert "Warning" not in said
    kept = rows[round(float(share) * len(rows)) :]
    assert_matches(chosen, kept[:, 2:], kept[:, 0])


def test_nested_samples_in_getdists_layout_are_not_taken_for_a_chain(thin):
    np.savetxt("poly.txt", np.loadtxt(CASES / "nested_fit_points.txt"))
    shutil.copy(CASES / "getdist.paramnames", "poly.paramnames")
    _, weights = draws_and_weights("nested_fit_points.txt")
    for path in ("poly.txt", CASES / "ultranest_weighted_post.txt"):
        thin(path, "--json", "report.json")
        report = json.loads(Path("report.json").read_text())
        assert not report["warnings"]
        assert report["input_worth"] == pytest.approx(
            weights.sum() ** 2 / (weights**2).sum(), abs=1
        )


@pytest.mark.parametrize("route", ["--stream", "--scheduler"])
def test_long_inputs_are_weighted_and_burnt_in_part_by_part(thin, route, request, monkeypatch):
    monkeypatch.setattr(source, "CELLS_PER_BATCH", 10_000)
    monkeypatch.setattr(source, "CELLS_PER_PART", 30_000)
    draws = 3 * np.random.default_rng(0).normal(size=(40_000, 2))
    logs = -900 - np.square(draws - 1).sum(axis=1) / 4
    draws, logs = draws[np.argsort(logs)], np.sort(logs)
    logs[:5000], logs[5000:10_000:2], logs[-1] = 0, -np.inf, -np.inf
    pd.DataFrame(draws, columns=PARAMETERS).assign(w=logs).to_csv("in.csv", index=False)
    flags = [route] + [request.getfixturevalue("scheduler")] * (route == "--scheduler")
    chosen, _ = thin("in.csv", "--log-weight", "w", "--burn-in", 5000, "-q", *flags)
    assert_matches(chosen, draws[5000:], np.exp(logs[5000:] + 900))
    assert np.allclose(draws[chosen["source_row"] - 1], chosen[PARAMETERS])


def test_an_ordinary_tables_columns_are_data(thin):
    names = ["state", "weight", "prior", "likelihood", "chi2"]
    frame = pd.DataFrame(np.random.default_rng(0).random((200, 5)), columns=names)
    frame.to_csv("in.csv", index=False)
    chosen, said = thin("in.csv")
    assert f"Thinned on 5 columns: {', '.join(names)}." in said
    assert "--sample-weight weight" in said
    assert np.allclose(chosen["weight"], frame["weight"][chosen["source_row"] - 1])
    assert fp.thin(frame, 5).columns == names


@pytest.mark.parametrize(
    "header",
    [
        "#\u00a0weight\u00a0minuslogpost rate shift",
        "WEIGHT LogL rate shift",
        "weights logL rate shift",  # anesthetic's
    ],
)
def test_other_spellings_of_a_header(thin, header):
    rows = np.loadtxt(CASES / "getdist_1.txt")
    np.savetxt("in.txt", rows, header=header, comments="", encoding="utf-8")
    assert_matches(thin("in.txt", "-q")[0], rows[:, 2:], rows[:, 0])


def test_weights_are_ignored_only_when_asked(thin, refusal):
    draws, weights = draws_and_weights(name := "ultranest_weighted_post.txt")
    assert_matches(thin(CASES / name, "-q", "--exclude", "weight")[0], draws, weights)
    assert_matches(thin(CASES / name, "-q", "--unweighted")[0], draws)
    assert "column 'weight'" in refusal("thin", CASES / name, "--method", "kt")
    assert "Nested sampling" in refusal("thin", CASES / name, "--burn-in", 0.1)
    assert "cannot be used" in refusal("thin", CASES / name, "--unweighted", "--log-weight", "logl")


@pytest.mark.parametrize("cell", ["nan", "inf", "", "heavy"])
def test_a_bad_log_weight_is_named(refusal, cell):
    Path("in.csv").write_text(f"x,.log_weight\n1.5,-Inf\n2.5,0\n4.5,{cell}\n")
    assert "row 3, column '.log_weight'" in refusal("thin", "in.csv")


def test_paramnames_must_fit_the_rows(refusal):
    shutil.copy(CASES / "getdist_1.txt", "run_1.txt")
    Path("run.paramnames").write_text("rate\n")
    assert "run.paramnames names 1" in refusal("thin", "run_1.txt")


@pytest.mark.parametrize("kind", ["getdist_1", "montepython_5000__1", "nested", "reweighted"])
def test_weights_with_no_paramnames_are_not_taken_for_a_parameter(thin, refusal, kind):
    rows = np.loadtxt(CASES / f"{kind if '_' in kind else 'getdist_1'}.txt")
    if kind == "nested":
        rows = np.loadtxt(CASES / "nested_fit_points.txt")
    if kind == "reweighted":
        rows[:, 0] *= np.exp(rows[:, 2] / 3)
    np.savetxt("run.txt", rows)
    assert ".paramnames file beside it" in refusal("thin", "run.txt")
    assert ".paramnames file beside it" in refusal("compare", "run.txt", "run.txt")
    chosen, _ = thin("run.txt", "--sample-weight", "column_1", "--exclude", "column_2")
    chosen[PARAMETERS] = chosen[["column_3", "column_4"]]
    assert_matches(chosen, rows[:, 2:4], rows[:, 0])
    assert "Thinned on 4 columns" in thin("run.txt", "--no-header")[1]


def test_ordinary_numbers_with_no_header_are_not_taken_for_weights():
    rng = np.random.default_rng(0)
    rows, times = rng.normal(size=(500, 3)), np.arange(500) / 7
    firsts = [rng.lognormal(size=500), rng.random(500), np.arange(500), np.ones(500)]
    firsts += [rng.integers(1, 7, 500), rng.poisson(2, 500), 1 + rng.poisson(6, 500)]
    tables = [np.c_[first, rows] for first in firsts] + [np.c_[times, times.cumsum(), rows]]
    for table in tables:
        np.savetxt("in.txt", table)
        with open_table([Path("in.txt")]) as opened:
            assert Weighing.shown(opened, []).column is None


def test_anesthetics_labels_are_passed_over(thin, refusal):
    rows = np.loadtxt(CASES / "nested_fit_points.txt")
    body = pd.DataFrame(rows[:, [0, 2, 3, 1]]).to_csv(header=False)
    header = ",,rate,shift,logL\nlabels,,$r$,$\\delta$,$\\ln L$\n,weights,,,\n"
    Path("in.csv").write_text(header.lower() + body)
    assert_matches(thin("in.csv")[0], rows[:, 2:4], rows[:, 0])
    Path("in.csv").write_text(header.replace("logL", "other") + body)
    assert "drop_labels()" in refusal("thin", "in.csv")


@pytest.mark.parametrize("shape", [(400, 8), (8, 400), (100, 32)])
def test_burn_in_is_cut_along_the_axis_that_the_draws_follow(picks, shape):
    """emcee's arrays are draw x walker. Many short chains have such a shape too."""
    axis, length = (0, 400) if shape == (400, 8) else (1, shape[1])
    noise = np.random.default_rng(0).normal(size=(*shape, 2))
    np.save("in.npy", draws := lfilter([1], [1, -0.9], noise, axis=axis))
    core = fp.thin(draws, 100, burn_in=0.5, rng=0)
    for rows in core.indices, picks("in.npy", "-n", 100, "--burn-in", 0.5):
        places = np.unravel_index(rows, shape)
        assert places[axis].min() >= length / 2
        assert places[1 - axis].min() < shape[1 - axis] / 4
    assert core.report().input_worth < draws.size / 16


def test_comments_of_any_length_and_in_any_place_are_passed_over(thin):
    model = '#    <parameter id="rate" value="1.0"/>\n' * 3000
    Path("long.log").write_text(model + (CASES / "beast.log").read_text())
    assert thin("long.log", "-q")[0]["rate"].equals(thin(CASES / "beast.log", "-q")[0]["rate"])

    lines = (CASES / "montepython_5000__1.txt").read_text().splitlines(keepends=True)
    Path("mp_1.txt").write_text("".join([*lines[:9], "# After 9 steps\n", *lines[9:]]))
    shutil.copy(CASES / "getdist.paramnames", "mp.paramnames")
    expected = thin(CASES / "montepython_5000__1.txt", "-q")[0]["rate"]
    assert thin("mp_1.txt", "-q")[0]["rate"].equals(expected)


@pytest.mark.parametrize(
    ("header", "row", "first"),
    [
        ("a b\tc", "{} \t 2.5  3.5\t", {"a": "0.5", "b": "2.5", "c": "3.5"}),
        ("a\tb\tc", "\t{}\t\t2.5 3.5", {"a": "0.5", "b": "2.5", "c": "3.5"}),
        ("a\tplace", "{}\t2.5 3.5", {"a": "0.5", "place": "2.5 3.5"}),
        ("body mass\tcity", "{}\tSan Jose", {"body mass": "0.5", "city": "San Jose"}),
    ],
)
def test_mixed_blanks_part_numbers_but_not_the_cells_of_a_tsv(thinned, header, row, first):
    Path("in.txt").write_text("\n".join([header, *(row.format(i + 0.5) for i in range(9)), ""]))
    assert thinned("in.txt", "-n", 9)[0].items() >= first.items()


@pytest.mark.parametrize("name", ["ultranest_weighted_post.txt", "r_posterior_weighted.csv", *LOGS])
def test_a_frame_is_read_as_its_file_is(picks, name):
    separator, titles = "," if name.endswith(".csv") else r"\s+", int(name.endswith(".p"))
    frame = pd.read_csv(CASES / name, sep=separator, comment="#", skiprows=titles)
    burn_in = 20 * (name in LOGS)
    core = fp.thin(frame, 30, burn_in=burn_in, rng=0)
    assert core.columns == PARAMETERS
    assert core.indices.tolist() == picks(CASES / name, "-n", 30, "--burn-in", burn_in)


def test_emcees_file_is_read_walker_by_walker_as_far_as_it_ran(thinned):
    backend = emcee.backends.HDFBackend("run.h5")
    sampler = emcee.EnsembleSampler(6, 2, lambda x: -x @ x / 2, backend=backend)
    start = np.random.default_rng(0).normal(size=(6, 2))
    list(islice(sampler.sample(start, iterations=50), 12))
    rows = pd.DataFrame(thinned("run.h5", "--burn-in", 4, "-n", 48))
    chosen = rows[["column_1", "column_2"]].astype(float)
    assert np.array_equal(chosen, backend.get_chain(discard=4).swapaxes(0, 1).reshape(-1, 2))
