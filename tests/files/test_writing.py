import csv
import gzip
import io
import os
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fewpoints.files.outputs import check_outputs, write_together
from fewpoints.files.reading import open_table
from fewpoints.files.writing import ChosenRows, extension_of


@pytest.fixture
def draws(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.csv").write_text("x,Weight\n1.50,70\n+2e0,65\n0.1234567890123456789,80\n")
    return Path("in.csv")


def thin(source, indices, output, weights=None):
    output, weights = Path(output), weights or [1 / len(indices)] * len(indices)
    with open_table([source]) as table:
        rows = ChosenRows(table, np.array(indices), np.array(weights))
        write_together({output: rows.encoded(extension_of(output), list(table.choose()))})
    return output


finite = st.floats(allow_nan=False, allow_infinity=False).map(repr)
labels = st.text('ab ,;"\t\né#', max_size=6).map("a{}z".format)


@settings(max_examples=20)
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
    with open_table([output]) as table:
        again = table.numbers(["x", "y"])
    assert again.tolist() == [[float(rows[i][0]), float(rows[i][2])] for i in indices]


def test_added_columns_take_free_names_and_are_not_thinned_on(opened, draws):
    twice = thin(thin(draws, [1, 2], "once.csv"), [1], "twice.csv")
    assert twice.read_text().splitlines() == [
        "x,Weight,source_file,source_row,weight_2,source_file_2,source_row_2,weight_3",
        "0.1234567890123456789,80,in.csv,3,0.5,once.csv,2,1",
    ]
    assert list(opened(twice).choose()) == ["x", "Weight"]


def test_decimal_commas_become_points(draws):
    draws.write_text("x;note\n1,50;a,b\n2,25;c\n")
    assert thin(draws, [0], "out.csv").read_text().splitlines()[1] == '1.50,"a,b",in.csv,1,1'


@pytest.mark.parametrize("name", ["=1+1.csv", "-a.csv", "@b.csv", "1e5"])
def test_file_names_stay_text_in_a_spreadsheet(draws, name):
    assert f",./{name}," in thin(draws.rename(name), [0], "out.csv").read_text()


def test_an_array_of_chains_keeps_its_type_or_gains_chain_and_draw(draws):
    array = np.arange(12, dtype=np.float32).reshape(2, 3, 2) / 10
    np.save("in.npy", array)
    written = np.load(thin(Path("in.npy"), [0, 4], "out.npy"))
    np.testing.assert_array_equal(written, array[[0, 1], [0, 1]], strict=True)
    assert thin(Path("in.npy"), [4], "out.csv").read_text().endswith("\n2,2,0.8,0.9,in.npy,5,1\n")


def test_a_failure_leaves_the_earlier_output_alone(draws):
    output = thin(draws, [0, 1], "out.npy")
    with pytest.raises(ValueError, match="weights differ"):
        thin(draws, [1, 2], output, [0.25, 0.75])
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
        ("folder/out.csv", "inside an input folder"),
        ("./report.json", "two outputs"),
    ],
)
def test_unsafe_outputs_are_refused(draws, name, message):
    Path("soft.csv").symlink_to(draws)
    Path("hard.csv").hardlink_to(draws)
    Path("folder").mkdir()
    with pytest.raises(ValueError, match=message):
        check_outputs([Path(name), Path("report.json"), None], [draws, Path("folder")])


def test_text_gains_types_in_parquet_and_codes_keep_their_digits(draws):
    draws.write_text("x,n,zip,label\n1.50,9007199254740993,01234,a\n,2,98765,b\n")
    assert pq.read_table(thin(draws, [0, 1], "out.parquet")).to_pydict() == {
        "x": [1.5, None],
        "n": [9007199254740993, 2],
        "zip": ["01234", "98765"],
        "label": ["a", "b"],
        "source_file": ["in.csv"] * 2,
        "source_row": [1, 2],
        "weight": [0.5, 0.5],
    }
