import gzip
import pickle
from datetime import datetime

import numpy as np
import pyarrow as pa
import pytest

from fewpoints.samples.cells import CellType

VALUES = [[0.5, -12.25, 3], [1.75, 0.125, 8], [-2.5, 1e-5, 4], [7.25, 40.5, 1]]
BODY = "0.5,-12.25,3\n1.75,0.125,8\n-2.5,1e-05,4\n7.25,40.5,1\n"
CLEAN = "a,b,größe\n" + BODY
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def prefixed(text, *prefixes):
    return "".join(p + line for p, line in zip(prefixes, text.splitlines(True), strict=True))


@pytest.fixture
def saved(opened, tmp_path):
    def saved(contents, **options):
        path = tmp_path / "draws.CSV"
        path.write_bytes(contents.encode() if isinstance(contents, str) else contents)
        return opened(path, **options)

    return saved


@pytest.fixture
def read(saved):
    """The names and rows of the numeric columns."""

    def read(contents, **options):
        table = saved(contents, **options)
        kinds = table.choose()
        values = table.values(kinds).select([n for n in kinds if kinds[n] == CellType.NUMBER])
        return values.column_names, [list(row.values()) for row in values.to_pylist()]

    return read


@pytest.fixture
def column(saved):
    def column(cells, **options):
        table = saved("x,y\n" + "".join(f'0.5,"{cell}"\n' for cell in cells), **options)
        return table.values(table.choose())["y"].to_pylist()

    return column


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
    "title above tabs": "Run of 3 May, 2024\n" + EUROPEAN.replace(";", "\t"),
    "spaces and decimal commas": EUROPEAN.replace(";", " "),
    "pipes in labels": prefixed(CLEAN, "label,", "a|b,", "c|d,", "e|f,", "g|h,"),
    "spaces in labels": prefixed(CLEAN, "my town,", *["New York,"] * 4),
    "units": "a,b,größe\nkg,-,m2\n" + BODY,
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "trailing delimiter below the header": "a,b,größe\n" + BODY.replace("\n", ",\n"),
    "savetxt": "# " + CLEAN.replace(",", " "),
    "pandas index": prefixed(CLEAN, ",", "7,", "2,", "9,", "0,"),
    "R row names": prefixed(CLEAN.replace(",", " "), "", '"1" ', '"2" ', '"3" ', '"4" '),
    "labels": prefixed(CLEAN, "label,", "#1,", '"x, y",', '"two\nlines",', "z,"),
    "colours": prefixed(CLEAN, "label,", "#fff,", '5" pipe,', "#a b,", "z,"),
    "dates": prefixed(CLEAN, "day,", "01.02.2024,", "02.02.2024,", "03.02.2024,", "04.02.2024,"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_every_way_of_saving_gives_the_same_table(read, form):
    assert read(SAVED_AS[form]) == (["a", "b", "größe"], VALUES)


@pytest.mark.parametrize("delimiter", [",", ";", " ", "\t"])
def test_a_file_without_a_header_keeps_its_first_row(read, delimiter):
    text = BODY.replace(",", delimiter).replace(".", "," if delimiter == ";" else ".")
    assert read(text) == (["column_1", "column_2", "column_3"], VALUES)


@pytest.mark.parametrize(
    "text",
    [
        "x\n1.5\n-2.25\n",
        "1.5\n-2.25\n",
        "  1.5\n -2.25\n",
        "Unit price\n1.5\n-2.25\n",
        "My run\n\nx\n1.5\n-2.25\n",
        "My second run\nx\n1.5\n-2.25\n",
    ],
)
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


@pytest.mark.parametrize("cell", ["+inf", "1e999", "oops", "#DIV/0!", "5%"])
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


@pytest.mark.parametrize("cell", ["", " ", "NA", "nan", "#N/A", "null", "?"])
def test_a_blank_cell_is_missing(column, cell):
    assert column(["1.5", cell, "2.5"]) == [1.5, None, 2.5]


def test_text_and_truth_values(column):
    assert column(["red", " red ", "", "NA", "7"]) == ["red", "red", None, "NA", "7"]
    assert column(["TRUE", "false", ""]) == [True, False, None]


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-01-02", "2024-03-25"],
        ["2024-01-02T01:00:00+01:00", "2024-03-25 00:00:00.000000000"],
        ["02.01.2024", "25.03.2024"],
        ["2/1/24", "25/3/24"],
        ["01/02/2024", "03/25/2024"],
        ["1/2/2024 12:00 AM", "3/25/2024 12:00 AM"],
        ["2024/01/02", "2024/03/25"],
        ["02-Jan-2024", "25-Mar-2024"],
        ["January 2, 2024", "March 25, 2024"],
    ],
)
def test_dates_however_they_are_written(column, cells):
    assert column([*cells, ""]) == [datetime(2024, 1, 2), datetime(2024, 3, 25), None]


def test_unclear_or_faulty_dates_are_refused(column):
    with pytest.raises(ValueError, match="--date-format"):
        column(["01/02/2024", "03/04/2024"])
    assert column(["01/02/2024"], date_format="%d/%m/%Y") == [datetime(2024, 2, 1)]
    with pytest.raises(ValueError, match="row 3, column 'y' holds 'soon'"):
        column(["2024-01-02", "2024-01-03", "soon"])


def test_codes_can_be_read_as_categories(saved):
    table = saved("doors,x\n2,1.5\n4,2.5\n5+,3.5\n")
    with pytest.raises(ValueError, match="--categorical"):
        table.values(table.choose())
    assert table.values(table.choose(as_text=["doors"]))["doors"].to_pylist() == ["2", "4", "5+"]


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "stored", [str.encode, lambda t: t.encode("utf-16"), lambda t: gzip.compress(t.encode())]
)
def test_a_file_of_many_batches(saved, line_end, stored):
    labels = [f"é{line_end}{i}" if i > 1500 else "" for i in range(3000)]
    rows = [f'{i}.50,"{label}"' for i, label in enumerate(labels)]
    table = saved(stored(line_end.join(["x,label", *rows[:900], ",", "# half", *rows[900:], ""])))
    kinds = table.choose()
    assert len(list(table.batches(kinds))) > 10
    for parts in [table], pickle.loads(pickle.dumps(table.parts())):
        values = pa.concat_tables(part.values(kinds) for part in parts)
        assert values["x"].to_pylist() == [i + 0.5 for i in range(3000)]
        assert values["label"].to_pylist() == [label or None for label in labels]
    ((_, _, cells),) = table.take(np.array([0, 900, 2999, 2999]))
    assert cells["x"].to_pylist() == ["0.50", "900.50", "2999.50", "2999.50"]


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize(("row", "fault"), [("1,x", "row 3001, column 'y'"), ("1", "line 3002 ")])
def test_a_late_fault_is_placed_in_the_whole_file(saved, row, fault):
    table = saved("x,y\n" + "1.5,2.5\n" * 3000 + f"{row}\n")
    for part in table, table.parts()[-1]:
        with pytest.raises(ValueError, match=fault):
            part.values(table.choose())


@pytest.mark.parametrize("last", ["Total,3.5", '"Grand total:",3.5\n', "SUM,3.5\n,\n\n"])
def test_a_last_row_of_totals_is_left_out(saved, last):
    table = saved(f"item,cost\ntea,1.5\nmilk,2\n{last}")
    assert len(table) == sum(map(len, table.parts())) == 2
    assert table.notes[-1] == "left out a last row of totals"


@pytest.mark.parametrize(
    "labels",
    [("tea", "Total", "Total"), ("Alien", "Heat", "Total Recall"), ("Blur", "Muse", "Sum 41")],
)
def test_a_label_that_only_looks_like_a_total_is_kept(saved, labels):
    assert len(saved("item,cost\n" + "".join(f"{label},1.5\n" for label in labels))) == 3


def test_rows_of_many_thousand_values(saved):
    row = ";".join(["0,123456"] * 20_000)
    assert len(saved(f"{row}\n" * 3).names) == 20_000


def test_an_accent_far_below_the_header(saved):
    table = saved(("x,place\n" + f"1.5,{'a' * 200}\n" * 6000 + "2.5,Köln\n").encode("cp1252"))
    assert table.values(table.choose())["place"][-1].as_py() == "Köln"


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("mcmc/dipper_mala_with_gradients.csv.gz", (5000, 23)),
        ("mcmc/eight_schools.csv.gz", (10000, 10)),
        ("mcmc/gmm_scr.csv", (500, 2)),
        ("mcmc/gmm_smp.csv", (500, 2)),
        ("mcmc/kilpisjarvi.csv.gz", (10000, 3)),
        ("mcmc/lotka_volterra.csv.gz", (10000, 8)),
        ("tables/diamonds.csv.gz", (53940, 10)),
        ("tables/higgs_7000.tsv.gz", (7000, 29)),
        ("tables/kin40k.csv.gz", (40000, 9)),
        ("tables/magic_gamma.csv.gz", (19020, 11)),
    ],
)
def test_published_tables(opened, data, name, shape):
    table = opened(data / name)
    assert table.values(table.choose()).shape == shape


def test_blank_cells_of_the_housing_table_are_missing(opened, data):
    table = opened(data / "tables/california_housing.csv.gz")
    assert table.values(table.choose())["total_bedrooms"].null_count == 207
