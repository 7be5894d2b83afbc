"""A coreset refers to its sample, which the user may then change in place."""

import pickle

import numpy as np
import pandas as pd
import pytest

import fewpoints as fp

DRAWS = np.random.default_rng(0).normal(size=(3000, 3))
KINDS = {
    "array": (lambda x: x, {}),
    "some columns": (lambda x: x, {"columns": [0, 1]}),
    "after a burn-in": (lambda x: x, {"burn_in": 0.1}),
    "dict": (lambda x: {"a": x[:, 0], "b": x[:, 1:]}, {}),
    "frame": (lambda x: pd.DataFrame(x, columns=[*"abc"], copy=False), {}),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("change", [lambda x: np.exp(x[:, 1], out=x[:, 1]), lambda x: x.sort(0)])
def test_only_the_sample_as_it_was_is_used(kind, change):
    wrap, options = KINDS[kind]
    core = fp.thin(wrap(draws := DRAWS.copy()), 20, rng=0, **options)
    values = DRAWS[core.indices, 1]
    change(draws)
    for use in core.report, core.plot, lambda: core.extend(5), lambda: core.estimate(values):
        with pytest.raises(ValueError, match="changed in place"):
            use()
    for later in core, pickle.loads(pickle.dumps(core)):
        assert sorted(later.order) == [*range(20)]
        with pytest.raises(ValueError, match="not the sample"):
            later.with_sample(wrap(draws))
        mean = later.with_sample(wrap(DRAWS)).estimate(values).mean()
        assert mean.value == pytest.approx(
            DRAWS[300 * ("burn_in" in options) :, 1].mean(), abs=0.005
        )


def test_a_frame_that_is_changed_in_place_is_extended_as_it_was():
    core = fp.thin(frame := pd.DataFrame(DRAWS, columns=[*"abc"], copy=True), 20, rng=0)
    frame["a"] = 0.0
    more = core.extend(5)
    assert np.array_equal(more.points, DRAWS[more.indices])


def test_sparse_columns_are_saved_dense(tmp_path):
    frame = pd.DataFrame(
        {"x": DRAWS[:, 0], "s": pd.arrays.SparseArray(DRAWS[:, 1].clip(0), fill_value=0)}
    )
    (core := fp.thin(frame, 20, rng=0)).save(tmp_path / "core")
    loaded = fp.load(tmp_path / "core", sample=frame)
    assert loaded.points["s"].tolist() == DRAWS[core.indices, 1].clip(0).tolist()
