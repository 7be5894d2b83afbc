"""A table gives the same rows, or the same refusal, by every route."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xarray as xr

import fewpoints as fp

N = 3000
RNG = np.random.default_rng(0)
X, AMOUNTS = RNG.normal(size=N).round(4), RNG.lognormal(size=N).round(3).astype(str)
CODES, CHANCE = RNG.integers(1, 9, N).astype(str), RNG.random(N)
DAYS = (np.datetime64("2024-01-01") + RNG.integers(300, size=N)).astype(str)
LOCAL = pd.to_datetime(DAYS)
IS_LATE = np.arange(N) >= N // 2
FILES = ["in.csv", "in.parquet"]

READ_AS = {
    "numbers as text": (AMOUNTS, "number"),
    "many NA": (np.where(CHANCE < 0.6, "NA", AMOUNTS), "number"),
    "other blanks": (np.where(CHANCE < 0.4, RNG.choice(["?", "-", "#N/A"], N), AMOUNTS), "number"),
    "numbers that start late": (np.where(IS_LATE, AMOUNTS, None), "number"),
    "dates as text": (np.where(CHANCE < 0.1, "NA", DAYS), "time"),
    "dates with the day first": (LOCAL.strftime("%d/%m/%Y").to_numpy(), "time"),
    "dates with times": (LOCAL.strftime("%m/%d/%y 1:30 PM").to_numpy(), "time"),
    "dates with month names": (np.where(CHANCE < 0.1, "NA", LOCAL.strftime("%d-%b-%Y")), "time"),
    "booleans as text": (RNG.choice(["true", "TRUE", "false"], N), "category"),
    "no-break spaces": (RNG.choice(["a b", "a\u00a0b", "c"], N), "category"),
    "nothing": (np.full(N, None), None),
    "nothing but NA": (np.full(N, "NA"), None),
    "codes and words": (np.where(CHANCE < 0.4, "other", CODES), "category"),
    "words after codes": (np.where(IS_LATE, "other", CODES), "category"),
    "words that start late": (np.where(IS_LATE, np.char.add("x", CODES), None), "category"),
    "versions": (np.char.add("10.0.0.", CODES), "category"),
}
REFUSED = {
    "a stray word": np.where(np.arange(N) == 2000, "oops", CODES),
    "words among measurements": np.where(CHANCE < 0.3, "oops", AMOUNTS),
    "words among dates": np.where(CHANCE < 0.3, "oops", DAYS),
    "percentages": np.char.add(CODES, "%"),
}


def frames_and_files(cells):
    table = pa.table({"x": X, "y": pa.array(cells.tolist(), pa.string())})
    pq.write_table(table, "in.parquet")
    frame = table.to_pandas()
    frame.to_csv("in.csv", index=False)
    return [frame, frame.astype({"y": object}), pl.from_arrow(table), table]


def streamed(*chunks):
    stream = fp.Stream(30, rng=0)
    for chunk in chunks:
        stream.update(chunk)
    return stream.coreset().indices.tolist()


@pytest.mark.parametrize("case", READ_AS)
def test_every_route_gives_the_same_rows(picks, case):
    cells, kind = READ_AS[case]
    frames = frames_and_files(cells)
    core = fp.thin(frames[0], 30, rng=0)
    assert {column.name: column.kind for column in core.report().columns}.get("y") == kind
    for frame in frames:
        assert fp.thin(frame, 30, rng=0).indices.tolist() == core.indices.tolist()
    for name in FILES:
        assert picks(name, "-n", 30) == core.indices.tolist()
    # A stream draws its own seed, so it is compared with itself.
    in_one_chunk = streamed(frames[0])
    # Batches cannot be read again once a late word shows that their codes were categories.
    flags = ["--categorical", "y"] if case == "words after codes" else []
    for name in FILES:
        assert picks(name, "-n", 30, "--stream", *flags) == in_one_chunk
    for frame in frames:
        assert streamed(frame) == streamed(frame[: N // 2], frame[N // 2 :]) == in_one_chunk


@pytest.mark.parametrize("case", REFUSED)
def test_every_route_names_the_same_stray_cell(refusal, case):
    cells = REFUSED[case]
    row = int(np.argmax(cells == "oops"))
    for frame in frames_and_files(cells):
        with pytest.raises(ValueError, match=f"'y' holds .* row {row} .*'{cells[row]}'"):
            fp.thin(frame, 30)
    for name in FILES:
        assert f"row {row + 1}, column 'y' holds '{cells[row]}'" in refusal("thin", name)


def test_a_day_that_does_not_exist_is_named(refusal):
    frame, *_ = frames_and_files(np.where(np.arange(N) == 7, "2024-02-30", DAYS))
    with pytest.raises(ValueError, match=r"'y' holds dates, but row 7 .* '2024-02-30'"):
        fp.thin(frame, 30)
    assert "row 8, column 'y' holds '2024-02-30', not a date" in refusal("thin", "in.csv")


def test_dates_that_could_be_read_two_ways_are_refused(refusal):
    for frame in frames_and_files(np.char.add(CODES, "/02/2024")):
        with pytest.raises(ValueError, match="may start with the day or the month"):
            fp.thin(frame, 30)
    for name in FILES:
        assert "may start with the day or the month" in refusal("thin", name)


@pytest.mark.parametrize("name", FILES)
def test_a_wholly_blank_column_of_a_file_is_carried_along(command, name):
    frames_and_files(np.full(N, None))
    assert "Did not thin on 1 column: y." in command("thin", name, "-n", 5).err


def test_a_word_far_below_booleans_makes_them_labels(picks):
    frame, *_ = frames_and_files(np.where(np.arange(N) > 2700, "maybe", CHANCE < 0.5))
    assert picks("in.csv", "-n", 30) == fp.thin(frame, 30, rng=0).indices.tolist()


@pytest.mark.parametrize("cells", [CHANCE < 0.3, np.char.add("x", CODES)])
def test_netcdf_booleans_and_text_are_categories(picks, cells):
    draws = "chain", "draw"
    data = xr.Dataset({"x": (draws, X.reshape(2, -1)), "y": (draws, cells.reshape(2, -1))})
    xr.DataTree.from_dict({"posterior": data}).to_netcdf("in.nc", engine="h5netcdf")
    expected = fp.thin(pd.DataFrame({"x": X, "y": cells}), 30, rng=0).indices.tolist()
    assert sorted(picks("in.nc", "-n", 30)) == expected
    assert sorted(fp.thin(data, 30, rng=0).indices) == expected
    assert sorted(picks("in.nc", "-n", 30, "--stream")) == streamed(data)


def test_numbers_as_text_can_be_written_as_an_array(command):
    frame, *_ = frames_and_files(AMOUNTS)
    command("thin", "in.parquet", "-qn", 30, "-o", "out.npy")
    core = fp.thin(frame, 30, rng=0)
    np.testing.assert_array_equal(np.load("out.npy"), core.points.iloc[core.order].astype(float))


def test_durations_in_different_units_are_alike(command):
    for unit in "s", "ms":
        waits = pd.to_timedelta(CODES[:400].astype(int), "s").as_unit(unit)
        pd.DataFrame({"wait": waits}).to_parquet(f"{unit}.parquet")
    assert command("compare", "s.parquet", "ms.parquet").out.startswith("No difference")


def test_text_on_one_side_of_a_comparison_is_named(refusal):
    frames_and_files(READ_AS["words after codes"][0])
    pd.DataFrame({"x": X, "y": CODES}).to_csv("codes.csv", index=False)
    assert "'y' is text on one side only" in refusal("compare", "in.csv", "codes.csv")
