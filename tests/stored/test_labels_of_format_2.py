"""Version 0.3 read some labels otherwise. What it stored of such a table still works.

The files are ``thin(TABLE, 8, rng=0)`` and ``Stream(8, rng=0).update(TABLE)``, as it saved them.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fewpoints as fp
from fewpoints.streaming.summary import Summariser

FOLDER = Path(__file__).parent / "labels_of_format_2"
TABLE = pd.DataFrame(
    {
        "x": np.arange(60) * 37 % 61 / 8,
        "one hash": ["shop 9307", "shop 11569"] * 30,
        "spaces": ["a b", "a\u00a0b", "true"] * 20,
        "day": ["01/02/2024", "03/04/2024", "03/04/2024", "05/06/2024"] * 15,
        "blank": np.nan,
    }
)


def kinds_of(core):
    return {column.name: column.kind for column in core.report().columns}


def test_a_coreset_knows_its_sample(tmp_path):
    fp.load(FOLDER / "coreset.fewpoints").save(tmp_path / "again.fewpoints")
    for path in FOLDER / "coreset.fewpoints", tmp_path / "again.fewpoints":
        kinds = kinds_of(fp.load(path, TABLE))
        assert (kinds["day"], kinds["blank"]) == ("category", "number")
        with pytest.raises(ValueError, match="not the sample"):
            fp.load(path, TABLE[::-1])


def test_a_stream_keeps_its_categories_when_fed_more(monkeypatch):
    monkeypatch.setattr(Summariser, "enough", 50)
    stream = fp.load(FOLDER / "stream.fewpoints")
    assert kinds_of(stream.coreset())["day"] == "category"
    core = stream.update(pd.concat([TABLE] * 10)).coreset()
    assert core.is_of_summary
    assert kinds_of(core)["day"] == "category"
    assert core.points["one hash"].value_counts().tolist() == [4, 4]
