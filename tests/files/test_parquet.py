import io
import pickle
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fewpoints.files.writing import ChosenRows

MIXED = pa.table(
    {
        "x": pa.array([0.1, None, float("nan")], pa.float32()),
        "count": [2**60 + 1, 5, 7],
        "price": [Decimal("1.50"), Decimal("2.25"), None],
        "colour": pa.array(["red", "blue", "red"]).dictionary_encode(),
        "sold": [True, None, False],
        "day": [date(2024, 1, 2)] * 3,
        "tags": [[1], [2, 3], []],
    }
)


@pytest.fixture
def saved(opened, tmp_path):
    def saved(table, **options):
        pq.write_table(table, tmp_path / "in.parquet", **options)
        return opened(tmp_path / "in.parquet")

    return saved


def test_columns_of_every_type(saved):
    table = saved(MIXED)
    assert table.values(table.choose()).to_pydict() == {
        "x": [float(np.float32(0.1)), None, None],
        "count": [2**60, 5, 7],
        "price": [1.5, 2.25, None],
        "colour": ["red", "blue", "red"],
        "sold": [True, None, False],
        "day": [datetime(2024, 1, 2)] * 3,
    }
    with pytest.raises(ValueError, match="'tags' holds lists"):
        table.choose(["tags"])


def test_rows_come_back_in_their_own_types_and_digits(saved):
    rows = ChosenRows(saved(MIXED), np.array([0, 1]), np.array([0.5, 0.5]))
    written = pq.read_table(io.BytesIO(rows.encoded(".parquet", [])))
    assert written.select(MIXED.column_names).equals(MIXED[:2])
    first = rows.encoded(".csv", []).decode().splitlines()[1]
    assert first.startswith(f"0.1,{2**60 + 1},1.50,red,true,2024-01-02,[1],")


@pytest.mark.usefixtures("small_batches")
def test_row_groups_in_batches_and_parts(saved):
    x = np.append(np.arange(2999.0), np.inf)
    table = saved(pa.table({"x": -np.arange(3000.0), "y": x}), row_group_size=700)
    parts = pickle.loads(pickle.dumps(table.parts()))
    assert len(parts) > 2
    assert np.concatenate([p.numbers(["x"]) for p in parts])[:, 0].tolist() == [
        *range(0, -3000, -1)
    ]
    ((_, _, cells),) = table.take(np.array([0, 699, 700, 2998]))
    assert cells["y"].to_pylist() == [0, 699, 700, 2998]
    with pytest.raises(ValueError, match="row 3000, column 'y' is inf"):
        parts[-1].values(table.choose())


def test_a_folder_is_read_in_order_with_its_keys_as_columns(opened, tmp_path):
    for name, x in [("run=10/a", [3.5]), ("run=2/a", [1.5, 2.5]), ("run=2/b", []), ("_tmp/a", [9])]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        pq.write_table(pa.table({"x": pa.array(x, pa.float64())}), tmp_path / f"{name}.parquet")
    table = opened(tmp_path)
    assert table.values(table.choose()).to_pydict() == {
        "x": [1.5, 2.5, 3.5],
        "run": ["2", "2", "10"],
    }


def test_a_file_cut_short_is_named(opened, tmp_path):
    pq.write_table(MIXED, path := tmp_path / "in.parquet")
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(ValueError, match=r"in\.parquet: .*corrupted"):
        opened(path)
