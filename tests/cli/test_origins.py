from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fewpoints.files.origins import input_rows
from fewpoints.files.reading import open_table

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "x": RNG.normal(size=60).astype(np.float32),
        "gaps": np.where(RNG.random(60) < 0.3, np.nan, RNG.normal(size=60)),
        "label": RNG.choice(["a", "=b", "007"], 60),
        "flag": RNG.random(60) < 0.5,
        "day": pd.date_range("2020-01-01", periods=60),
    }
)


def found(chosen, *files):
    with open_table([Path(chosen)]) as earlier, open_table([*map(Path, files)]) as table:
        return input_rows(earlier, table)


@pytest.mark.parametrize("source", ["csv", "parquet"])
@pytest.mark.parametrize("output", ["csv", "parquet"])
def test_rows_are_found_in_any_format_order_and_folder(command, source, output):
    files = [f"{name}.{source}" for name in "ab"]
    for file, part in zip(files, [FRAME[:25], FRAME[25:]], strict=True):
        getattr(part, f"to_{source}")(file, index=False)
    command("thin", *files, "-n", 12, "-o", f"chosen.{output}")
    chosen = getattr(pd, f"read_{output}")(f"chosen.{output}")
    expected = chosen.source_row - 1 + 35 * (chosen.source_file == files[0])
    assert found(f"chosen.{output}", Path(files[1]).absolute(), files[0]).tolist() == [*expected]


@pytest.mark.parametrize(
    ("column", "value", "message"),
    [
        ("x", 9.0, "has '9.0' in column 'x'"),
        ("label", "c", "has 'c' in column 'label'"),
        ("source_row", 61, "names row 61 of a.csv"),
        ("source_file", "b.csv", "rows from b.csv"),
    ],
)
def test_changes_are_refused(command, column, value, message):
    FRAME.to_csv("a.csv", index=False)
    command("thin", "a.csv", "-n", 12, "-o", "chosen.csv")
    chosen = pd.read_csv("chosen.csv", dtype={"label": str})
    chosen.to_csv("resaved.csv", sep=";", decimal=",", float_format="%.8g", index=False)
    assert found("resaved.csv", "a.csv").tolist() == [*chosen.source_row - 1]
    chosen.loc[3, column] = value
    chosen.to_csv("changed.csv", index=False)
    with pytest.raises(ValueError, match=message):
        found("changed.csv", "a.csv")
    with pytest.raises(ValueError, match="no columns source_file"):
        found("a.csv", "a.csv")
