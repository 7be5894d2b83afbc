"""Files that could be read wrongly without a word, and text that could act as a command."""

import csv
import json
import subprocess
import sys
import uuid
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import fewpoints as fp

X = np.random.default_rng(0).normal(size=3000).round(4)
N = 12
TABLE = pa.table({"x": X[:N]})


def write_lines(lines, end="\n"):
    Path("in.csv").write_bytes((end.join(lines) + end).encode())


@pytest.mark.parametrize("flags", [[], ["--stream"]])
@pytest.mark.parametrize(
    ("row", "first", "last", "end"),
    [
        ("{x},{note},1", 500, 2500, "\n"),
        ("{x},{note},1", 2000, 2001, "\r\n"),
        ("{x};{note}", 3, 2990, "\n"),
        ('"a, b",{x},{note}', 1500, 1600, "\n"),
        ("{x},{note}," + "long" * 20, 5, 2900, "\n"),
        ("a,{note},b", 100, 200, "\n"),
        ("a{x},{note},b{x}", 100, 101, "\n"),
        ("a{x},b{x},{note}", 2000, 2002, "\r\n"),
    ],
)
def test_stray_quotes_are_named_by_line(refusal, row, first, last, end, flags):
    notes = {last: 'pipe 5"', first: '"5 inch'}
    header = "p;q" if ";" in row else "p,q,r"
    rows = (row.format(x=x, note=notes.get(i, "plain")) for i, x in enumerate(X))
    write_lines([header, *rows], end)
    assert f"line {first + 2} " in refusal("thin", "in.csv", *flags)


def test_stray_quotes_are_told_from_prose_by_the_other_rows(refusal, thinned):
    rows = [f'id{i},"{i} High St, Flat 2\nAyr, Scotland",{"ab"[i % 2]}' for i in range(8)]
    rows += ["id8,none,a", "id9,none,b"]
    write_lines(["p,q,r", *rows])
    assert len(thinned("in.csv", "-n", 10)) == 10
    write_lines(["p,q,r", *rows, 'id10,"5 inch,a', 'id11,pipe 5",b'])
    assert "line 12 " in refusal("thin", "in.csv")


@pytest.mark.parametrize(
    "note", ["12 Main St, Apt 4\nSpringfield, IL", "one\n\ntwo\nthree", 'say ""a,b""\n1\n2\n3']
)
def test_a_cell_may_still_hold_line_ends(thinned, note):
    write_lines(["x,note,y", *(f'{x},"{note}",{-x}' for x in X[:N])])
    assert [row["note"] for row in thinned("in.csv", "-n", N)] == [note.replace('""', '"')] * N


@pytest.mark.parametrize("flags", [[], ["--stream"]])
@pytest.mark.parametrize(("header", "row", "blank"), [("x", "{}", ""), ("x,y", "{},1", ",")])
def test_blank_rows_are_counted(command, header, row, blank, flags):
    write_lines([header, *(blank if i % 10 == 5 else row.format(x) for i, x in enumerate(X))])
    summary = command("thin", "in.csv", "-n", 5, *flags).err
    assert summary.count("blank row") == 1
    assert "Left out 300 blank rows." in summary
    assert "of 2,700 rows" in summary


@pytest.mark.parametrize("given", ["t", "t/k=1", "t/k=1/a.parquet", "."])
@pytest.mark.parametrize(
    ("log", "product"),
    [
        ("_delta_log/00000000000000000000.json", "Delta Lake"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("metadata/v1.metadata.json", "Iceberg"),
    ],
)
def test_a_table_with_a_log_of_deletions_is_refused(refusal, given, log, product):
    for name in "k=1/a.parquet", log:
        Path("t", name).parent.mkdir(parents=True)
    pq.write_table(TABLE, "t/k=1/a.parquet")
    Path("t", log).write_text(json.dumps({"remove": {"path": "k=1/a.parquet"}}))
    assert f"{product} table, whose files also hold deleted" in refusal("thin", given)


ONE = uuid.UUID(int=2**127 + 1)
VIEW = pa.string_view()
TYPED = {
    "uuid": (pa.array([ONE.bytes] * N, pa.uuid()), str(ONE)),
    "tensor": (pa.FixedShapeTensorArray.from_numpy_ndarray(np.ones((N, 2))), "[1.0, 1.0]"),
    "binary": (pa.array([b"\xff\x00"] * N), "0xff00"),
    "text as binary": (pa.array(["é".encode()] * N), "é"),
    "binary labels": (pa.array([b"\xff"] * N).dictionary_encode(), "0xff"),
    "string_view": (pa.array(["a", "b"] * (N // 2), VIEW), "a"),
    "binary_view": (pa.array([b"\xff"] * N, pa.binary_view()), "0xff"),
    "nested views": (pa.array([["v"]] * N, pa.list_(VIEW)), "['v']"),
    "json": (pa.array(['{"a": 1}'] * N, pa.json_()), '{"a": 1}'),
    "bool8": (pa.array([1] * N, pa.int8()).cast(pa.bool8()), "true"),
}


@pytest.mark.parametrize("case", TYPED)
def test_parquet_types_come_back_as_pyarrow_reads_them(command, thinned, case):
    column, spelled = TYPED[case]
    pq.write_table(TABLE.append_column("y", column), "in.parquet")
    table = pq.read_table("in.parquet")
    for flags in [], ["--stream"]:
        command("thin", "in.parquet", "-qn", N, "-o", "out.parquet", *flags)
        written = pq.read_table("out.parquet")
        rows = [table.slice(row - 1, 1) for row in written["source_row"].to_pylist()]
        assert sorted(written["source_row"].to_pylist()) == [*range(1, N + 1)]
        assert written.select(["x", "y"]).equals(pa.concat_tables(rows))
    assert thinned("in.parquet", "-n", N)[0]["y"] == spelled
    if case in ("tensor", "nested views"):
        with pytest.raises(TypeError, match="'y' holds lists"):
            fp.thin(table, N)
        assert fp.thin(table, N, exclude="y").points.equals(table)
    else:
        assert fp.thin(table, N).points.equals(table)


@pytest.mark.parametrize("kind", [pa.uuid(), pa.binary(), pa.binary_view()])
def test_bytes_that_repeat_are_balanced_as_in_python(command, kind):
    labels = [uuid.UUID(int=2**127 + i).bytes for i in range(400)]
    columns = {"site": [labels[i % 5 // 4] for i in range(400)], "key": labels}
    table = pa.table({"x": X[:400]} | {name: pa.array(c, kind) for name, c in columns.items()})
    pq.write_table(table, "in.parquet")
    assert fp.thin(table, 20).columns == ["x", "site"]
    for flags in [], ["--stream"]:
        said = command("thin", "in.parquet", "-n", 20, "-o", "out.parquet", *flags).err
        assert "Thinned on 2 columns: x, site." in said
        assert (
            sum(row % 5 == 0 for row in pq.read_table("out.parquet")["source_row"].to_pylist()) == 4
        )


def test_a_blank_column_may_be_named_but_not_predicted(command, refusal):
    write_lines(["x,y1,y2", *(f"{x},{-x}," for x in X[:N])])
    assert "Thinned on 1 column: y1." in command("thin", "in.csv", "--columns", "y*").err
    assert "'y2' holds no values" in refusal("thin", "in.csv", "--target", "y*")


def test_hive_keys_come_back_as_pyarrow_reads_them(command):
    keys = {"run": [2, 10, None] * 4, "site": ["a b/c", None] * 6}
    table = pa.table({"x": X[:N], **keys})
    ds.write_dataset(table, "t", format="parquet", partitioning=[*keys], partitioning_flavor="hive")
    expected = ds.dataset("t", partitioning="hive").to_table().sort_by("x")
    Path("t/README.md").write_text("Not data.")
    (last := max(Path("t").rglob("*.parquet"))).rename(last.with_suffix(""))
    command("thin", "t", "-qn", N, "-o", "out.parquet")
    assert pq.read_table("out.parquet", columns=table.column_names).sort_by("x").equals(expected)


def test_a_single_file_is_read_without_importing_datasets():
    pq.write_table(TABLE, "in.parquet")
    code = (
        "import sys, pathlib; from fewpoints.files.reading import open_table\n"
        "with open_table([pathlib.Path('in.parquet')]) as table: table.values(table.choose())\n"
        "assert 'pyarrow.dataset' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_parquet_columns_of_one_name_are_refused(refusal):
    pq.write_table(TABLE.append_column("x", pa.array(-X[:N])), "in.parquet")
    assert "2 columns named 'x'" in refusal("thin", "in.parquet")


FORMULAS = ["=SUM(A1)", "@SUM(1)", "+A1", "-2+3", " =1", "-cmd|' /C x'!A0", "=1\n+2"]
HARMLESS = ["+/+", "-/Y", "-", "--", "=", "-1.5e-3", "+3", "-inf", "-5%", "a=b", "+44 20 7946"]


@pytest.mark.parametrize("source", ["in.parquet", "in.csv"])
def test_formulas_are_written_as_text(command, source):
    cells = FORMULAS + HARMLESS
    table = pa.table({"x": X[: len(cells)], "=name": cells})
    pq.write_table(table, "in.parquet")
    with Path("in.csv").open("w", newline="") as file:
        csv.writer(file).writerows([table.column_names, *zip(X, cells, strict=False)])
    summary = command("thin", source, "-n", len(cells), "-o", "out.csv").err
    with Path("out.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    written = [row[1] for row in [header, *sorted(rows, key=lambda row: int(row[-2]))]]
    assert written == [f"'{cell}" for cell in ["=name", *FORMULAS]] + HARMLESS
    assert f"Put ' before {len(FORMULAS) + 1} cells" in summary
    assert "Put '" not in command("thin", source, "-n", len(cells), "-o", "out.parquet").err
    assert pq.read_table("out.parquet").sort_by("source_row")["=name"].to_pylist() == cells


def test_escape_codes_do_not_reach_the_terminal(command, refusal, monkeypatch):
    name = "a\x1b[2J\x9b\x07"
    pq.write_table(pa.table({name: X[:N], "y": [name, "b"] * (N // 2)}), "in.parquet")
    assert name in command("thin", "in.parquet").out  # A pipe gets the data as it is.
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    shown = [
        *command("thin", "in.parquet"),
        command("compare", "in.parquet", "in.parquet").err,
        refusal("thin", "in.parquet", "--columns", "b"),
    ]
    for text in shown:
        assert r"a\x1b[2J\x9b\x07" in text
        assert text.replace("\n", "").isprintable()
