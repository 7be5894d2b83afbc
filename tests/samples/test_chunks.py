"""Readers type each chunk by its own cells. A stream takes what it would take in one chunk."""

from datetime import datetime, timedelta

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fewpoints as fp

LIBRARIES = [pd.DataFrame, pl.DataFrame, pa.table]
WHOLE, FRACTIONS = [3, 1, 4, 1] * 10, [0.5, 2.5, None, 7.25] * 10
WORDS, BLANK, NAN = ["a", "b", "b", None] * 10, [None] * 40, [float("nan")] * 40
TRUTHS = [True, False, False, False] * 10
TIMES = [datetime(2024, 1, day) for day in WHOLE]
WAITS = [timedelta(seconds=count) for count in WHOLE]


def streamed(*chunks):
    stream = fp.Stream(8, rng=0)
    for chunk in chunks:
        stream.update(chunk)
    return stream.coreset()


def chunks_of(library, *columns):
    return [library({"x": [i * 7 % 11 / 2 for i in range(len(y))], "y": y}) for y in columns]


def kinds_of(core):
    return {column.name: column.kind for column in core.report().columns}


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("first", "second", "kind"),
    [
        (WHOLE, FRACTIONS, "number"),
        (WHOLE, ["1.5", "NA"] * 20, "number"),
        (WHOLE, WORDS, "category"),
        *[(blank, FRACTIONS, "number") for blank in (BLANK, NAN)],
        *[(blank, WAITS, "number") for blank in (BLANK, NAN)],
        *[(blank, TIMES, "time") for blank in (BLANK, NAN)],
        *[(blank, WORDS, "category") for blank in (BLANK, NAN)],
        *[(blank, TRUTHS, "category") for blank in (BLANK, NAN)],
    ],
)
def test_chunks_may_differ_in_dtype(library, order, first, second, kind):
    first, second = [first, second][::order]
    core = streamed(*chunks_of(library, first, second))
    assert kinds_of(core)["y"] == kind
    is_blank = pd.isna(first + second)
    assert is_blank[core.indices].sum() == pytest.approx(is_blank.sum() / 10, abs=1)


@pytest.mark.parametrize("convert", [pd.DataFrame, pl.from_pandas, pa.Table.from_pandas])
@pytest.mark.parametrize("later", [pd.Categorical(["7", "8"] * 20), [7, 8] * 20])
def test_declared_categories_stay_categories_whatever_labels_come_later(convert, later):
    chunks = chunks_of(pd.DataFrame, pd.Categorical(["1", "2"] * 20), later)
    assert kinds_of(streamed(*map(convert, chunks)))["y"] == "category"


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_stray_word_in_a_later_chunk_is_still_refused(library):
    first, second = chunks_of(library, WHOLE, ["oops"])
    stream = fp.Stream(8).update(first)
    with pytest.raises(ValueError, match=r"row 0 .* 'oops'"):
        stream.update(second)
    assert (stream.n_rows, len(stream.coreset())) == (40, 8)


def test_columns_are_joined_by_name_even_if_that_is_a_number():
    first = pd.DataFrame({1: FRACTIONS, 0: WORDS})
    assert streamed(first, first[[0, 1]]).points.equals(streamed(first, first).points)


def test_chunks_from_two_libraries_are_refused():
    with pytest.raises(ValueError, match="one library"):
        streamed(*chunks_of(pd.DataFrame, WHOLE), *chunks_of(pl.DataFrame, WHOLE))
