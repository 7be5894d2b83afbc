import gzip
import subprocess
import sys

import numpy as np
import pytest

from fewpoints.files import read_table

VALUES = [[0.5, -12.25, 3], [1.75, 0.125, 8], [-2.5, 1e-5, 4], [7.25, 40.5, 1]]
BODY = "0.5,-12.25,3\n1.75,0.125,8\n-2.5,1e-05,4\n7.25,40.5,1\n"
CLEAN = "a,b,größe\n" + BODY
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def prefixed(text, *prefixes):
    return "".join(p + line for p, line in zip(prefixes, text.splitlines(True), strict=True))


@pytest.fixture
def read(tmp_path):
    def read(contents, **options):
        path = tmp_path / "draws.CSV"
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        table = read_table([path], **options)
        columns = table.choose_columns()
        return columns, table.numbers(columns).tolist()

    return read


SAVED_AS = {
    "clean": CLEAN,
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned": prefixed(CLEAN.replace(",", "   "), *["  "] * 5),
    "padded": CLEAN.replace(",", ", "),
    "decimal commas": EUROPEAN,
    "quoted decimal commas": '"' + EUROPEAN.replace(";", '","').replace("\n", '"\n"')[:-1],
    "BOM": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "Windows-1252": EUROPEAN.encode("cp1252"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.strip(),
    "last line cut short": CLEAN + "3.5,1",
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "comments": "# seed 1\n" + CLEAN + "# done\n",
    "title": "Run of 3 May\n\n" + CLEAN,
    "padded title": "Run of 3 May;;\n;;\n" + EUROPEAN,
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "trailing delimiter below the header": "a,b,größe\n" + BODY.replace("\n", ",\n"),
    "savetxt": "# " + CLEAN.replace(",", " "),
    "pandas index": prefixed(CLEAN, ",", "7,", "2,", "9,", "0,"),
    "R row names": prefixed(CLEAN.replace(",", " "), "", '"1" ', '"2" ', '"3" ', '"4" '),
    "labels": prefixed(CLEAN, "label,", "#1,", '"x, y",', '"two\nlines",', "z,"),
    "dates": prefixed(CLEAN, "day,", "01.02.2024,", "02.02.2024,", "03.02.2024,", "04.02.2024,"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_way_of_saving_gives_the_same_table(read, form):
    assert read(SAVED_AS[form]) == (["a", "b", "größe"], VALUES)


@pytest.mark.parametrize("delimiter", [",", ";", " ", "\t"])
def test_a_file_without_a_header_keeps_its_first_row(read, delimiter):
    text = BODY.replace(",", delimiter).replace(".", "," if delimiter == ";" else ".")
    assert read(text) == (["column_1", "column_2", "column_3"], VALUES)


@pytest.mark.parametrize("text", ["x\n1.5\n-2.25\n", "1.5\n-2.25\n", "  1.5\n -2.25\n"])
def test_a_single_column(read, text):
    assert read(text)[1] == [[1.5], [-2.25]]


@pytest.mark.parametrize(
    ("text", "flag", "options", "values"),
    [
        ("1,5\n2,25\n", "--decimal", {"decimal": ","}, [[1.5], [2.25]]),
        ("1,5\n2,25\n", "--delimiter", {"delimiter": ","}, [[1, 5], [2, 25]]),
        ("x\n1,5\n2,25\n", "--decimal", {"decimal": ","}, [[1.5], [2.25]]),
        ("a;b\n1,234;5\n2,500;7\n", "--decimal", {"decimal": ","}, [[1.234, 5], [2.5, 7]]),
        ("0,1\n0.5,2.5\n1.5,3.5\n", "--header", {"header": True}, [[0.5, 2.5], [1.5, 3.5]]),
        ("0,1\n0.5,2.5\n", "--no-header", {"header": False}, [[0, 1], [0.5, 2.5]]),
        ("0\n0.5\n2.5\n", "--header", {"header": True}, [[0.5], [2.5]]),
        ("x,2024\n0.5,2.5\n", "--header", {"header": True}, [[0.5, 2.5]]),
        ("Draws\n" + BODY, "--skip 1", {"skip": 1}, VALUES),
        (CLEAN.encode("utf-16-be"), "--encoding", {"encoding": "utf-16-be"}, VALUES),
    ],
)
def test_an_unclear_file_names_the_flag_that_settles_it(read, text, flag, options, values):
    with pytest.raises(ValueError, match=flag):
        read(text)
    assert read(text, **options)[1] == values


@pytest.mark.parametrize("cell", ["NaN", "+inf", "1e999", "", "NA", "oops", "#DIV/0!", "5%"])
def test_a_faulty_cell_is_named(read, cell):
    with pytest.raises(ValueError, match=r"draws\.CSV: row 2, column 'b'"):
        read(CLEAN.replace("0.125", cell))


@pytest.mark.parametrize(
    ("contents", "message"),
    [
        (BODY.replace("0.5,-", "#DIV/0!,-"), "first row"),
        (EUROPEAN.replace("40,5", "1.040"), "row 4, column 'b'"),
        ("a,b\n1.5,12%\n2.5,7%\n", "row 1, column 'b'"),
        ("a,b\n1.5,\u22121.5\n2.5,\u22127.25\n", "row 1, column 'b'"),
        (CLEAN.replace("0.125,8", "0.125"), "line 3 .* 2 values where 3"),
        (CLEAN + "1,2,3,4\n", "line 6 .* 4 values where 3"),
        (CLEAN + "1.25," * 40 + "4\n", "line 6 .* 41 values where 3"),
        (gzip.compress(b"", mtime=0), "no rows"),
        (CLEAN + CLEAN, "row 5, column 'a'"),
        ('x,label\n1.5,a\n2.5,"b\n3.5,c\n4.5,d\n', "never closed"),
        ("a,a,b\n" + BODY, "2 columns are named 'a'"),
        ("a,b\n", "no rows"),
        ("", "no rows"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-9], "cut short"),
        (b"PK\x03\x04" + bytes(range(256)), "not text"),
    ],
)
def test_a_damaged_file_is_refused_with_the_cause(read, contents, message):
    with pytest.raises(ValueError, match=message):
        read(contents)


@pytest.mark.parametrize(
    "options", [{"delimiter": "::"}, {"decimal": ";"}, {"skip": -1}, {"encoding": "none"}]
)
def test_a_bad_option_is_named(read, options):
    with pytest.raises(ValueError, match=f"--{next(iter(options))}"):
        read(CLEAN, **options)


def test_utf_8_full_of_symbols_is_still_utf_8(read):
    rows = "".join(f"\u2212{i}.23,37.88,41.0,880.0,129.0,322.0,NEAR BAY\n" for i in range(30))
    with pytest.raises(ValueError, match="holds '\u22120"):
        read("longitude,latitude,age,rooms,bedrooms,population,place\n" + rows)


def test_a_file_of_several_blocks(tmp_path):
    path = tmp_path / "long.csv"
    path.write_text("x,y\n" + "".join(f"{i}.5,{-i}.{'0' * 90}\n" for i in range(90_000)) + "1,x\n")
    table = read_table([path])
    np.testing.assert_array_equal(table.numbers(["x"])[:-1, 0], np.arange(90_000) + 0.5)
    cells = table.sources[0].cells(["x"], np.array([0, 89_999, 89_999]))
    assert list(cells) == [("0.5",), ("89999.5",), ("89999.5",)]
    with pytest.raises(ValueError, match="row 90001, column 'y'"):
        table.numbers(table.choose_columns())


def test_reading_and_writing_do_not_import_pandas(tmp_path):
    (tmp_path / "in.csv").write_bytes(SAVED_AS["empty rows"].encode())
    script = """
import pathlib, sys
from fewpoints.files import read_table, write_rows
assert "pyarrow" not in sys.modules
table = read_table([pathlib.Path("in.csv")])
table.numbers(table.choose_columns())
write_rows(table, [1], [1.0], None, ["a"])
assert "pandas" not in sys.modules
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    assert output.endswith(b"1.75,0.125,8,in.csv,2,1.0\n")


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("mcmc/dipper_mala_with_gradients.csv.gz", (5000, 23)),
        ("mcmc/eight_schools.csv.gz", (10000, 10)),
        ("mcmc/gmm_scr.csv", (500, 2)),
        ("mcmc/gmm_smp.csv", (500, 2)),
        ("mcmc/kilpisjarvi.csv.gz", (10000, 3)),
        ("mcmc/lotka_volterra.csv.gz", (10000, 8)),
        ("tables/diamonds.csv.gz", (53940, 7)),
        ("tables/higgs_7000.tsv.gz", (7000, 29)),
        ("tables/kin40k.csv.gz", (40000, 9)),
        ("tables/magic_gamma.csv.gz", (19020, 10)),
    ],
)
def test_published_tables(data, name, shape):
    table = read_table([data / name])
    assert table.numbers(table.choose_columns()).shape == shape


def test_blank_cells_of_the_housing_table_can_be_excluded(data):
    table = read_table([data / "tables/california_housing.csv.gz"])
    with pytest.raises(ValueError, match="row 183, column 'total_bedrooms' is blank"):
        table.numbers(table.choose_columns())
    assert table.numbers(table.choose_columns(exclude=["total_bedrooms"])).shape == (20640, 8)
