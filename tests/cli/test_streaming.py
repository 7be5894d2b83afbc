import errno
import os
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fewpoints as fp
from fewpoints.cli import streaming
from fewpoints.files import source

DRAWS = np.sort(np.random.default_rng(0).normal(size=(6000, 2)).round(5), axis=0)
FRAME = pd.DataFrame(DRAWS, columns=["a", "b"])


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(source, "CELLS_PER_BATCH", 1000)
    monkeypatch.setattr(source, "CELLS_PER_PART", 3000)
    Path("out.csv").write_text("kept")


def saved(name):
    if name == "folder":
        Path(name).mkdir()
        for i in range(12):
            FRAME[500 * i :][:500].to_parquet(f"folder/part.{i}.parquet", index=False)
    elif name.endswith(".npy"):
        np.save(name, DRAWS)
    elif name.endswith(".parquet"):
        FRAME.to_parquet(name, row_group_size=700)
    else:
        FRAME.to_csv(name, index=False, float_format="%.7f")
    return name


def assert_stands_in(rows, size):
    points = np.array([[*row.values()][:2] for row in rows], float)
    assert len(points) == size
    assert {*map(tuple, points)} <= {*map(tuple, DRAWS)}
    kernel = fp.Gaussian(1.0)
    assert fp.mmd(points, DRAWS, kernel) < 0.35 / size**0.5  # Random rows have 0.7 / sqrt(size).


@pytest.mark.parametrize("name", ["in.csv", "in.csv.gz", "in.npy", "in.parquet", "folder"])
def test_streamed_rows_stand_in_for_a_sorted_file(thinned, name):
    assert_stands_in(thinned(saved(name), "--stream"), 78)


@pytest.mark.parametrize("name", ["in.csv", "in.npy", "folder"])
def test_a_cluster(thinned, scheduler, name):
    assert_stands_in(thinned(saved(name), "--scheduler", scheduler, "-n", 50), 50)


def test_streamed_rows_keep_their_digits(thinned):
    for row in thinned(saved("in.csv"), "--stream", "-n", 20):
        assert row["a"] == f"{DRAWS[int(row['source_row']) - 1, 0]:.7f}"


def test_optimised_weights_of_streamed_rows(thinned):
    flags = "--stream --weights simplex --kernel smooth --effort 2 -n 9"
    rows = thinned(saved("in.npy"), *flags.split())
    weights = [float(row["weight"]) for row in rows]
    assert sum(weights) == pytest.approx(1)
    assert max(weights) > 2 * min(weights)


def test_row_numbers_are_not_thinned_on_in_any_part(command, scheduler):
    FRAME.to_csv("in.csv", index_label="row")
    for route in [], ["--stream"], ["--scheduler", scheduler]:
        assert "Thinned on 2 columns: a, b." in command("thin", "in.csv", *route).err


def test_categories_and_blanks_that_start_late(thinned):
    late = np.arange(6000) >= 4500
    FRAME.assign(b=FRAME.b.mask(late), c=np.where(late, "new", "old")).to_csv("in.csv")
    rows = thinned("in.csv", "--stream", "-n", 40)
    assert sum(row["c"] == "new" and not row["b"] for row in rows) == pytest.approx(10, abs=1)


def test_large_input_is_streamed_unasked_in_bounded_memory(command, refusal, monkeypatch):
    monkeypatch.setattr(source, "CELLS_PER_BATCH", 50_000)
    monkeypatch.setattr(streaming, "fits_comfortably", lambda n_bytes: n_bytes < 5e6)
    np.save("in.npy", np.random.default_rng(0).normal(size=(200_000, 2)))
    command("thin", "in.npy", "-qn", 10, "--stream")  # Loading the code takes memory too.
    command("thin", "in.npy", "-qn", 10, "--device", "cpu")  # A tight fit is no cause to refuse.
    assert "cannot honour --target" in refusal("thin", *["in.npy"] * 10, "--target", "column_1")
    tracemalloc.start()
    command("thin", *["in.npy"] * 20, "-qn", 10)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 32e6  # half of the values


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--stream --tolerance 0.1", "--stream cannot be used with --tolerance"),
        ("--stream --target a", "--stream cannot be used with --target"),
        ("--stream --size 6001", "6000"),
    ],
)
def test_what_streaming_cannot_honour_is_refused(refusal, flags, message):
    assert message in refusal("thin", saved("in.csv"), "-o", "out.csv", *flags.split())


def test_a_corrupt_late_partition(refusal, scheduler):
    part = Path(saved("folder"), "part.11.parquet")
    contents = part.read_bytes()
    part.write_bytes(contents[:5] + bytes(200) + contents[205:])
    for route in [], ["--stream"], ["--scheduler", scheduler]:
        assert "part.11.parquet: " in refusal("thin", "folder", "-o", "out.csv", *route)


def test_gzip_that_ends_early(refusal):
    path = Path(saved("in.csv.gz"))
    path.write_bytes(path.read_bytes()[:-100])
    assert "cut short" in refusal("thin", path, "-o", "out.csv", "--stream")


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (KeyboardInterrupt(), "interrupted"),
        (OSError(errno.ENOSPC, "No space left on device"), "out.json: No space left"),
    ],
)
def test_a_fault_in_the_last_output_leaves_every_file_alone(refusal, monkeypatch, fault, message):
    faults = [fault, None]

    def fsync(_):
        if fault := faults.pop():
            raise fault

    monkeypatch.setattr(os, "fsync", fsync)
    assert message in refusal("thin", saved("in.csv"), "-o", "out.csv", "--json", "out.json")


def test_an_interruption_in_the_middle_of_a_stream(refusal, monkeypatch):
    def interrupt(*_, **weights):
        raise KeyboardInterrupt

    monkeypatch.setattr(fp.Stream, "update", interrupt)
    assert "interrupted" in refusal("thin", saved("in.csv"), "-o", "out.csv", "--stream")
