import io
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fewpoints as fp


@pytest.fixture
def people():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {
            "age": rng.integers(18, 90, 200).astype(float),
            "income": np.where(rng.random(200) < 0.1, np.nan, rng.lognormal(size=200).round(3)),
            "town": rng.choice(["Ayr", "Bath", "Cork"], 200),
            "home": [f"{number:04}" for number in rng.integers(60, size=200)],
        }
    )
    table.to_csv("people.csv", index=False)
    return table


def read(source, **options):
    return pd.read_csv(source, dtype={"home": str}, **options)


def test_every_row_is_written_as_it_was_with_pythons_part(people, command):
    printed = command(
        "split", "people.csv", "--parts", 5, "--exclude", "home", "--stratify", "town"
    )
    lines = [line.rpartition(",")[0] for line in printed.out.splitlines()]
    assert lines == Path("people.csv").read_text().splitlines()
    expected = fp.partition(people, 5, exclude="home", stratify="town", rng=0)
    assert read(io.StringIO(printed.out))["part"].tolist() == expected.tolist()
    assert "3 columns: age, income, town" in printed.err
    assert "40, 40, 40, 40, 40 rows" in printed.err


@pytest.mark.parametrize("extension", ["csv", "tsv.gz", "parquet"])
@pytest.mark.parametrize("source", ["csv", "parquet"])
def test_named_parts_of_several_files_together_and_apart(people, command, source, extension):
    for name, rows in ("a", people[:3]), ("b", people[3:]):
        getattr(rows, f"to_{source}")(f"{name}.{source}", index=False)
    for output in "all", "{part}":
        flags = "--parts", "train=80%,test=1/5", "-o", f"{output}.{extension}"
        command("split", f"a.{source}", f"b.{source}", *flags)
    together, train, test = (
        pd.read_parquet(path) if extension == "parquet" else read(path, sep=None, engine="python")
        for path in (f"{name}.{extension}" for name in ("all", "train", "test"))
    )
    parts = together.pop("part")
    assert (len(train), len(test)) == (160, 40)
    for rows, expected in (together, people), (train, people[parts == "train"]):
        pd.testing.assert_frame_equal(rows, expected.reset_index(drop=True), check_dtype=False)


def test_groups_stay_whole_and_a_second_split_gets_its_own_column(people, command):
    command("split", "people.csv", "--groups", "home", "--parts", 3, "-o", "once.csv")
    command("split", "once.csv", "--stratify", "part", "-o", "twice.csv")
    rows = read("twice.csv")
    assert (rows.groupby("home")["part"].nunique() == 1).all()
    assert np.ptp(pd.crosstab(rows["part"], rows["part_2"]).to_numpy(), axis=1).max() <= 1


def test_a_samplers_weights_are_balanced_and_left_as_they_were(command):
    source = Path(__file__).parent / "samplers" / "ultranest_weighted_post.txt"
    assert "Weighted by column 'weight'" in command("split", source, "-o", "halves.csv").err
    rows = pd.read_csv("halves.csv")
    assert rows["weight"].tolist() == pd.read_csv(source, sep=" ")["weight"].tolist()
    totals = rows.groupby("part")["weight"].sum()
    assert totals[0] == pytest.approx(totals[1], rel=0.01)


def test_arrays_can_be_split_and_stratified(command):
    np.save("rows.npy", np.column_stack([np.random.default_rng(0).random(40), np.arange(40) % 4]))
    command("split", "rows.npy", "--stratify", "column_2", "-o", "rows.parquet")
    rows = pd.read_parquet("rows.parquet")
    assert (pd.crosstab(rows["column_2"], rows["part"]) == 5).all(axis=None)


def test_formulas_are_written_as_text(command):
    Path("notes.csv").write_text("x,=note\n1,=1+1\n5,a\n2,b\n7,a\n")
    printed = command("split", "notes.csv")
    assert printed.out.startswith("x,'=note,part\n1,'=1+1,")
    assert "before 2 cells" in printed.err


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--parts", "0.2"], "sum to 0.2"),
        (["--parts", "five"], "give a count"),
        (["--parts", "a=1,A=1"], "a different name"),
        (["--parts", "../a=1,b=1", "-o", "{part}.csv"], "give a count"),
        (["--parts", "201"], "200 rows cannot fill"),
        (["--parts", "999", "-o", "{part}.csv"], "At most 256"),
        (["--parts", "people=1,b=1", "-o", "{part}.csv"], "also an input"),
        (["-o", "out.npy"], "end it in .csv"),
        (["--groups", "income"], "is blank"),
        (["--groups", "house"], "No column matches"),
        (["--group", "home"], "--group is for NetCDF"),
        (["--sample-weight", "age", "--unweighted"], "cannot be used with"),
    ],
)
def test_refusals_name_the_cause(people, refusal, flags, message):
    assert message in refusal("split", "people.csv", *flags)


MANUAL = "".join(
    page.read_text("utf-8") for page in (Path(__file__).parents[2] / "docs").glob("*.md")
)


@pytest.mark.parametrize("line", sorted(set(re.findall(r"^fewpoints (split .*)", MANUAL, re.M))))
def test_the_manuals_lines_write_every_row(people, command, line):
    *_, output = words = shlex.split(line)
    command(*words)
    reader = pd.read_csv if output.endswith(".csv") else pd.read_parquet
    assert sum(len(reader(path)) for path in Path().glob(output.replace("{part}", "*"))) == 200
