import csv
import gzip
import io
import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fewpoints.files import check_output, read_table, write_rows


@pytest.fixture
def draws(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text("x,Weight\n1.50,70\n+2e0,65\n0.1234567890123456789,80\n")
    return Path("in.csv")


def thin(source, indices, output):
    table = read_table([source])
    weights = np.full(len(indices), 1 / len(indices))
    write_rows(table, indices, weights, Path(output), table.choose_columns())
    return Path(output)


finite = st.floats(allow_nan=False, allow_infinity=False).map(repr)
labels = st.text('ab ,;"\t\né#', max_size=6).map("a{}z".format)


@given(
    rows=st.lists(st.tuples(finite, labels, finite), min_size=1, max_size=8),
    extension=st.sampled_from([".csv", ".TSV", ".csv.gz", ".tsv.GZ"]),
    choices=st.data(),
)
def test_chosen_rows_come_back_unchanged(tmp_path_factory, rows, extension, choices):
    folder = tmp_path_factory.mktemp("round_trip")
    with (folder / "in.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("x", "label", "y"), *rows])
    indices = sorted(choices.draw(st.lists(st.integers(0, len(rows) - 1), min_size=1)))

    output = thin(folder / "in.csv", indices, folder / f"out{extension}")

    contents = output.read_bytes()
    text = (gzip.decompress(contents) if "gz" in extension.lower() else contents).decode()
    delimiter = "\t" if "tsv" in extension.lower() else ","
    _, *written = csv.reader(io.StringIO(text), delimiter=delimiter)
    assert [tuple(row[:3]) for row in written] == [rows[i] for i in indices]
    assert [int(row[4]) for row in written] == [i + 1 for i in indices]
    again = read_table([output]).numbers(["x", "y"])
    assert again.tolist() == [[float(rows[i][0]), float(rows[i][2])] for i in indices]


def test_added_columns_take_free_names_and_are_not_thinned_on(draws):
    twice = thin(thin(draws, [1, 2], "once.csv"), [1], "twice.csv")
    assert twice.read_text().splitlines() == [
        "x,Weight,source_file,source_row,weight_2,source_file_2,source_row_2,weight_3",
        "0.1234567890123456789,80,in.csv,3,0.5,once.csv,2,1.0",
    ]
    assert read_table([twice]).choose_columns() == ["x", "Weight"]


def test_decimal_commas_become_points(draws):
    draws.write_text("x;note\n1,50;a,b\n2,25;c\n")
    assert thin(draws, [0], "out.csv").read_text().splitlines()[1] == '1.50,"a,b",in.csv,1,1.0'


@pytest.mark.parametrize("name", ["=1+1.csv", "-a.csv", "@b.csv", "1e5"])
def test_file_names_stay_text_in_a_spreadsheet(draws, name):
    assert f",./{name}," in thin(draws.rename(name), [0], "out.csv").read_text()


def test_an_array_of_chains_keeps_its_type_or_gains_chain_and_draw(draws):
    array = np.arange(12, dtype=np.float32).reshape(2, 3, 2) / 10
    np.save("in.npy", array)
    written = np.load(thin(Path("in.npy"), [0, 4], "out.npy"))
    np.testing.assert_array_equal(written, array[[0, 1], [0, 1]], strict=True)
    assert thin(Path("in.npy"), [4], "out.csv").read_text().endswith("\n2,2,0.8,0.9,in.npy,5,1.0\n")


def test_a_failure_leaves_the_earlier_output_alone(draws):
    output = thin(draws, [0, 1], "out.npy")
    with pytest.raises(ValueError, match="weights differ"):
        write_rows(read_table([draws]), [1, 2], [0.25, 0.75], output, ["x"])
    assert np.load(output).tolist() == [[1.5, 70], [2, 65]]
    assert sorted(Path().iterdir()) == [draws, output]


@pytest.mark.skipif(os.name != "posix", reason="POSIX permissions")
def test_permissions_are_ordinary_or_kept(draws):
    output = thin(draws, [0], "out.csv")
    assert output.stat().st_mode == draws.stat().st_mode
    output.chmod(0o600)
    assert thin(draws, [0], output).stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("in.csv", "also an input"),
        ("soft.csv", "also an input"),
        ("hard.csv", "also an input"),
        (".", "is a folder"),
        ("absent/out.csv", "does not exist"),
        ("out.xlsx", "format"),
    ],
)
def test_unsafe_outputs_are_refused(draws, name, message):
    Path("soft.csv").symlink_to(draws)
    Path("hard.csv").hardlink_to(draws)
    check_output(Path("new.CSV.gz"), [draws])
    with pytest.raises(ValueError, match=message):
        check_output(Path(name), [draws])
