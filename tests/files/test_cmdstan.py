import gzip

import numpy as np
import pytest

from fewpoints.files import read_table, write_rows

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
def test_only_draws_are_read(tmp_path, settings, left_out):
    table = read_table([stan_file(tmp_path, *settings)])
    assert table.choose_columns() == ["mu", "theta.1.1", "theta.2.1"]
    assert table.numbers(["mu"]).ravel().tolist() == [i / 2 for i in range(left_out, 10)]
    assert len(table.notes) == (left_out > 0)


def test_rows_from_several_chains_keep_their_digits_and_origin(tmp_path, capsys):
    settings = ["num_warmup = 4", "save_warmup = 1"]
    paths = [stan_file(tmp_path, *settings, name=name) for name in ("a.csv", "b.csv.gz")]
    table = read_table(paths)
    write_rows(table, [5, 6], [0.25, 0.75], None, ["mu"])
    assert table.notes == ["left out 4 warm-up rows in each of 2 files"]
    assert capsys.readouterr().out.splitlines() == [
        HEADER.strip() + ",source_file,source_row,weight",
        f"-7.10,nan,4.5,1e-009,-9,{paths[0]},10,0.25",
        f"-7.10,nan,2.0,1e-009,-4,{paths[1]},5,0.75",
    ]


@pytest.mark.parametrize("ending", ["-", "-7.1,1,0.", "-7.1,1,0.5,2,3.1"])
def test_a_line_cut_short_is_never_read(tmp_path, ending):
    table = read_table([stan_file(tmp_path, ending=ending)])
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
def test_files_without_draws_are_refused(tmp_path, settings, rows, reason):
    with pytest.raises(ValueError, match=reason):
        read_table([stan_file(tmp_path, *settings, rows=rows)])


def test_chains_of_different_models_are_refused(tmp_path):
    other = stan_file(tmp_path, header=HEADER.replace("mu", "nu"), name="other.csv")
    with pytest.raises(ValueError, match="different columns: only one has 'mu'"):
        read_table([stan_file(tmp_path), other])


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
def test_published_files_agree_with_numpy(data, pattern, left_out, shape):
    paths = sorted((data / "cmdstan").glob(pattern))
    table = read_table(paths)
    cells = [np.genfromtxt(path, delimiter=",")[1 + left_out :, -shape[1] :] for path in paths]
    numbers = table.numbers(table.choose_columns())
    assert numbers.shape == shape
    np.testing.assert_array_equal(numbers, np.concatenate(cells))


@pytest.mark.parametrize(
    ("name", "reason"), [("no_draws.csv", "no draws"), ("optimize_iterations.csv", "not draws")]
)
def test_published_files_without_draws_are_refused(data, name, reason):
    with pytest.raises(ValueError, match=reason):
        read_table([data / "cmdstan" / name])
