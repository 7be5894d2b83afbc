"""Freezes the current format: ``python tests/freeze.py FOLDER``. Never rewrite a folder."""

import gzip
import json
import pickle
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

import fewpoints as fp
from fewpoints.kernels.choice import NAMED_KERNELS

# Without a generator, whose draws a later NumPy might change. Whole 64ths are exact everywhere.
STEPS = np.arange(600)[:, None]
X = (STEPS * [37, 101, 59] % [601, 607, 613] - 300) / 64 @ [[1, 1, 0], [0, 1 / 16, 0], [0, 0, 2]]
Y = X[:, 0] * X[:, 2]
FRAME = pd.DataFrame(
    {"a": X[:, 0], "b": np.where(Y > 9, np.nan, X[:, 2]), "kind": np.where(Y > 0, "up", "down")}
)
QUERIES = X[:5] + 0.1
INPUTS = {
    "coreset_array": {"sample": X},
    "coreset_frame": {"sample": FRAME},
    "coreset_scores": {"sample": X, "scores": -X / X.var(axis=0).round()},
    "coreset_kept": {"sample": X, "log_weight": X[:, 0] / 4},
    "coreset_target": {"sample": FRAME, "target": FRAME[FRAME.a > 0]},
    "coreset_chains": {"sample": xr.Dataset({"x": (("chain", "draw", "k"), X.reshape(2, 300, 3))})},
}
OPTIONS = {"coreset_kept": {"keep": [500, 3], "burn_in": 100}}


def objects():
    """Each name, object and the answers that it must always give."""
    labels = np.array(["low", "mid", "high"])[np.digitize(Y, [-5, 5])]
    for kind in [
        *(fp.ThinnedKernelRidge, fp.ThinnedKernelRidgeClassifier),
        *(fp.ThinnedNadarayaWatson, fp.ThinnedNadarayaWatsonClassifier),
    ]:
        model = kind(20, random_state=0).fit(X, labels if "Class" in kind.__name__ else Y)
        yield kind.__name__, model, {"queries": QUERIES, "predictions": model.predict(QUERIES)}
    model = fp.ThinnedKernelRidge(20, random_state=0).fit(FRAME, Y)
    mean, std = model.predict(FRAME[:20], return_std=True)
    yield "ridge_frame", model, {"mean": mean, "std": std}
    model = fp.ThinnedKernelRidgeClassifier(20, random_state=0).fit(FRAME, labels)
    yield "classifier_frame", model, {"chances": model.predict_proba(FRAME[:20])}
    for name, given in INPUTS.items():
        core = fp.thin(size=12, rng=0, **given, **OPTIONS.get(name, {}))
        fields = ("indices", "weights", "columns", "order", "kept")
        yield name, core, {field: getattr(core, field) for field in fields}
    kernel = sum(NAMED_KERNELS.values(), fp.Gaussian().on(slice(0, 1)) * fp.Laplace()).fitted_to(X)
    yield "kernels", kernel, {"queries": QUERIES, "gram": kernel(QUERIES, QUERIES)}
    long = np.tile(X[:, 1:], (100, 1)).astype(np.float16)
    answers = {"n_rows": len(long), "means": X[:, 1:].mean(axis=0)}
    yield (
        "stream_two_levels",
        fp.Stream(100, rng=0).update(long[:50_400]),
        answers | {"n_rows": 50_400},
    )
    stream = fp.Stream(100, rng=0).update(X, log_weight=X[:, 0] / 4)
    means = np.average(X, axis=0, weights=np.exp(X[:, 0] / 4))
    yield "stream_weighted", stream, {"n_rows": 600, "means": means, "is_weighted": True}
    stream = fp.Stream(100, "laplace", rng=0, exclude="b").update(FRAME)
    yield "stream_frame", stream, {"n_rows": 600, "means": [X[:, 0].mean()]}


if __name__ == "__main__":
    (folder := Path(sys.argv[1])).mkdir()
    expected = {}
    for name, value, answers in objects():
        (folder / f"{name}.pickle.gz").write_bytes(gzip.compress(pickle.dumps(value), mtime=0))
        if hasattr(value, "save"):
            value.save(folder / f"{name}.fewpoints")
        expected[name] = {key: np.asarray(answer).tolist() for key, answer in answers.items()}
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
