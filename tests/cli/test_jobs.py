import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fewpoints.samples import Selection, as_rows, stacking
from fewpoints.samples.pairs import Pair

FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(9000, 2)), columns=["a", "b"])


@pytest.fixture
def counts(monkeypatch):
    """The count of threads that each turning of columns into rows was given."""
    counts, workers = [], stacking.Workers
    monkeypatch.setattr(stacking, "Workers", lambda count: counts.append(count) or workers(count))
    return counts


@pytest.mark.parametrize("arguments", ["thin in.csv -n 9", "compare in.csv in.csv"])
@pytest.mark.parametrize("jobs", [1, 3])
def test_files_are_read_on_the_threads_asked_for(command, counts, arguments, jobs):
    FRAME[:500].to_csv("in.csv", index=False)
    usual = pa.cpu_count()
    command(*arguments.split(), "-q", "--jobs", jobs)
    assert (set(counts), pa.cpu_count()) == ({jobs}, usual)


def test_a_pair_is_encoded_on_the_threads_asked_for(counts):
    left, right = Pair.of(as_rows(FRAME), as_rows(FRAME[:9]), Selection()).points(n_jobs=3)
    assert counts == [3, 3]
    np.testing.assert_array_equal(left, FRAME)
    np.testing.assert_array_equal(right, FRAME[:9])
