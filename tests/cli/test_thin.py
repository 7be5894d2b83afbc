import csv
import io
import subprocess
import sys

import numpy as np
import pytest

import fewpoints as fp
from fewpoints.cli import run

DRAWS = np.random.default_rng(0).normal(size=(400, 3)).round(6)


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def chain(tmp_path):
    path = tmp_path / "chain.csv"
    np.savetxt(path, DRAWS, fmt="%.6f", delimiter=",", header='a,"Z[1,2]",lp__', comments="")
    return path


@pytest.mark.parametrize(
    ("flags", "columns", "options"),
    [
        ([], [0, 1], {"rng": 0}),
        (["--seed", "3", "--kernel", "laplace"], [0, 1], {"rng": 3, "kernel": "laplace"}),
        (["--method", "compress++", "-g", "1"], [0, 1], {"rng": 0, "method": "compress++", "g": 1}),
        (["--columns", "Z[1,2],lp__"], [1, 2], {"rng": 0}),
        (["--exclude", "Z"], [0], {"rng": 0}),
    ],
)
def test_the_command_picks_the_librarys_rows(chain, capsys, flags, columns, options):
    assert run(["thin", str(chain), *flags]) == 0
    out, err = capsys.readouterr()
    core, rows = fp.thin(DRAWS[:, columns], **options), rows_of(out)
    assert [int(row["source_row"]) - 1 for row in rows] == core.indices.tolist()
    assert [row["lp__"] for row in rows] == [f"{v:.6f}" for v in DRAWS[core.indices, 2]]
    assert str(core.report()) in err


def test_arrays_in_and_out_quietly(tmp_path, capsys):
    np.save(tmp_path / "in.npy", DRAWS.reshape(4, 100, 3))
    assert run(["thin", str(tmp_path / "in.npy"), "-n", "7", "-qo", str(tmp_path / "out.npy")]) == 0
    np.testing.assert_array_equal(np.load(tmp_path / "out.npy"), fp.thin(DRAWS, 7, rng=0).points)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--size", "401"], "choose 1 to 400"),
        (["--size", "many"], "--size"),
        (["--kernel", "cubic"], "choose one of"),
        (["--columns", "b"], "No column matches 'b'"),
        (["missing.csv"], "missing.csv: No such file"),
        (["-o", "{chain}"], "is also an input"),
    ],
)
def test_a_refusal_is_short_and_harms_nothing(chain, capsys, flags, message):
    before, earlier = chain.read_bytes(), chain.with_name("out.csv")
    earlier.write_text("kept")
    assert (
        run(["thin", str(chain), "-o", str(earlier), *[f.format(chain=chain) for f in flags]]) > 0
    )
    out, err = capsys.readouterr()
    assert message in err
    assert len(err.splitlines()) <= 2
    assert (out, chain.read_bytes(), earlier.read_text()) == ("", before, "kept")


def test_two_real_stan_chains(data, tmp_path):
    chains = sorted((data / "cmdstan").glob("blocker_*.csv.gz"))
    command = [sys.executable, "-m", "fewpoints", "thin", *chains, "--size", "100", "-o", "out.csv"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    rows = rows_of((tmp_path / "out.csv").read_text())
    assert len(rows) == 100
    assert {row["source_file"] for row in rows} == set(map(str, chains))
    assert "Did not thin on 4 columns: lp__" in done.stderr
    assert "times as large" in done.stderr
