import gzip

import numpy as np
import pytest

from fewpoints.files.writing import ChosenRows

HEADER = "lp__,stepsize__,mu,theta.1.1,theta.2.1\n"
TIMING = "# \n#  Elapsed Time: 0.1 seconds (Warm-up)\n# \n"


def stan_file(folder, *settings, rows=10, header=HEADER, ending=TIMING, name="chain.csv"):
    """Write a chain in which mu is half the row's position."""
    comments = "".join(f"#   {setting}\n" for setting in settings)
    draws = [f"-7.10,nan,{i / 2},1e-009,{-i}\n" for i in range(rows)]
    draws.insert(rows // 2, "# Adaptation terminated\n# 0.5, 1.5, 2.5\n")
    text = f"# stan_version_major = 2\n{comments}{header}{''.join(draws)}{ending}".encode()
    path = folder / name
    path.write_bytes(gzip.compress(text) if name.endswith(".gz") else text)
    return path


@pytest.mark.parametrize(
    ("settings", "left_out"),
    [
        (["num_warmup = 4", "save_warmup = 0 (Default)"], 0),
        (["num_warmup = 4", "save_warmup = false (Default)"], 0),
        (["num_warmup = 4", "save_warmup = 1"], 4),
        (["num_warmup = 7", "save_warmup = true", "thin = 3"], 3),
        (["num_warmup = 4", "save_warmup = 1", "output", "save_warmup = 0 (Default)"], 4),
        (["num_warmup = 4", "save_warmup = 1", "algorithm = fixed_param"], 0),
        (["method = variational"], 1),
        (["method = pathfinder"], 0),
        (["method = laplace"], 0),
    ],
)
def test_only_draws_are_read(opened, tmp_path, settings, left_out):
    table = opened(stan_file(tmp_path, *settings))
    assert list(table.choose()) == ["mu", "theta.1.1", "theta.2.1"]
    assert table.numbers(["mu"]).ravel().tolist() == [i / 2 for i in range(left_out, 10)]
    assert len(table.notes) == (left_out > 0)


@pytest.mark.parametrize(
    ("method", "is_chain"), [("sample", True), ("generate_quantities", True), ("laplace", False)]
)
def test_only_a_samplers_draws_are_a_chain(opened, tmp_path, method, is_chain):
    assert opened(stan_file(tmp_path, f"method = {method}")).is_chain == is_chain


def test_rows_from_several_chains_keep_their_digits_and_origin(opened, tmp_path):
    settings = ["num_warmup = 4", "save_warmup = 1"]
    paths = [stan_file(tmp_path, *settings, name=name) for name in ("a.csv", "b.csv.gz")]
    table = opened(*paths)
    rows = ChosenRows(table, np.array([5, 6]), np.array([0.25, 0.75]))
    assert table.notes == ["left out 4 warm-up rows in each of 2 files"]
    assert rows.encoded(".csv", []).decode().splitlines() == [
        HEADER.strip() + ",source_file,source_row,weight",
        f"-7.10,nan,4.5,1e-009,-9,{paths[0]},10,0.25",
        f"-7.10,nan,2.0,1e-009,-4,{paths[1]},5,0.75",
    ]


@pytest.mark.parametrize("ending", ["-", "-7.1,1,0.", "-7.1,1,0.5,2,3.1", "-7.1,1,0.5,2,3.1e"])
def test_a_line_cut_short_is_never_read(opened, tmp_path, ending):
    table = opened(stan_file(tmp_path, ending=ending))
    assert len(table) == 10
    assert table.notes == ["left out a last line that was cut short"]


@pytest.mark.parametrize(
    ("settings", "rows", "reason"),
    [
        (["method = optimize"], 10, "method=optimize"),
        ([], 0, "no draws"),
        (["num_warmup = 20", "save_warmup = 1"], 10, "stopped before its first draw"),
    ],
)
def test_files_without_draws_are_refused(opened, tmp_path, settings, rows, reason):
    with pytest.raises(ValueError, match=reason):
        len(opened(stan_file(tmp_path, *settings, rows=rows)))


def test_chains_of_different_models_are_refused(opened, tmp_path):
    other = stan_file(tmp_path, header=HEADER.replace("mu", "nu"), name="other.csv")
    with pytest.raises(ValueError, match="different columns: only one has 'mu'"):
        opened(stan_file(tmp_path), other)


@pytest.mark.parametrize("cell", ["nan", "NaN", "+inf", "-inf"])
def test_a_draw_that_is_not_finite_matters_only_in_a_chosen_column(opened, tmp_path, cell):
    path = stan_file(tmp_path, "num_warmup = 4", "save_warmup = 1")
    path.write_text(path.read_text().replace("3.5", cell))
    table = opened(path)
    assert table.values(table.choose(exclude=["mu"])).shape == (6, 2)
    with pytest.raises(ValueError, match="row 8, column 'mu'"):
        table.values(table.choose())


def test_a_chain_that_a_spreadsheet_has_saved_still_loses_its_warm_up(opened, tmp_path):
    path = stan_file(tmp_path, "num_warmup = 4", "save_warmup = 1")
    path.write_text(path.read_text().replace(",", ";").replace(".", ",").replace("\n", ";\n"))
    table = opened(path)
    assert table.values(table.choose())["mu"].to_pylist() == [2, 2.5, 3, 3.5, 4, 4.5]


def test_complex_numbers_and_tuples_are_chosen_by_variable(opened, tmp_path):
    table = opened(stan_file(tmp_path, header="lp__,z.real,z.imag,pair:1,pair:2.1\n"))
    assert list(table.choose(["pair"])) == ["pair:1", "pair:2.1"]
    assert list(table.choose(["z"])) == ["z.real", "z.imag"]


@pytest.mark.usefixtures("small_batches")
def test_warm_up_that_spans_batches_and_parts(opened, tmp_path):
    table = opened(stan_file(tmp_path, "num_warmup = 700", "save_warmup = true", rows=2000))
    parts = [part.numbers(["mu"]) for part in table.parts()]
    assert len(parts) > 2
    np.testing.assert_array_equal(np.concatenate(parts)[:, 0], np.arange(700, 2000) / 2)


@pytest.mark.parametrize(
    ("pattern", "left_out", "shape"),
    [
        ("bernoulli_warmup_true.csv", 1000, (1000, 1)),
        ("blocker_*", 0, (2000, 48)),
        ("dense_metric.csv", 0, (1, 10)),
        ("eight_schools_thin2_*", 0, (1000, 10)),
        ("logistic_*", 0, (400, 2)),
        ("lotka_volterra_gq.csv", 0, (20, 130)),
        ("matrix_warmup_*", 100, (400, 28)),
        ("multidim_vars.csv", 0, (20, 63)),
        ("no_param_nan_stepsize.csv", 0, (100, 83)),
        ("pathfinder.csv", 0, (1000, 1)),
        ("variational.csv", 1, (1000, 2)),
    ],
)
def test_published_files_agree_with_numpy(opened, data, pattern, left_out, shape):
    paths = sorted((data / "cmdstan").glob(pattern))
    table = opened(*paths)
    cells = [np.genfromtxt(path, delimiter=",")[1 + left_out :, -shape[1] :] for path in paths]
    numbers = table.numbers(list(table.choose()))
    assert numbers.shape == shape
    np.testing.assert_array_equal(numbers, np.concatenate(cells))


@pytest.mark.parametrize(
    ("name", "reason"), [("no_draws.csv", "no draws"), ("optimize_iterations.csv", "not draws")]
)
def test_published_files_without_draws_are_refused(opened, data, name, reason):
    with pytest.raises(ValueError, match=reason):
        len(opened(data / "cmdstan" / name))
