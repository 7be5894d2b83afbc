"""The estimators beside scikit-learn, in one run: ``python benchmarks/supervised.py [TABLE ...]``.

Each seed makes its own 80/20 split, and nothing is chosen on test rows. The error is the mean
squared error of the standardised target, or the misclassification rate.
"""

import os
import time
import tracemalloc
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import boosting
import numpy as np
import pandas as pd
from harness import Table, main, race, timed
from prediction_tables import TABLES
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fewpoints as fp
from fewpoints.supervised.base import ThinnedEstimator
from fewpoints.supervised.learning import Learner
from fewpoints.supervised.training import Training
from fewpoints.workers import Workers

SEEDS = 5
RANDOM_DRAW = Learner.draw


@dataclass
class Problem:
    """Two classes are labelled -1 and +1, so that every regressor can classify by its sign."""

    name: str
    x: np.ndarray
    y: np.ndarray
    has_classes: bool

    def split(self, seed):
        x, fresh, y, truth = train_test_split(self.x, self.y, test_size=0.2, random_state=seed)
        scaler = StandardScaler().fit(x)
        if not self.has_classes:
            y, truth = (y - y.mean()) / y.std(), (truth - y.mean()) / y.std()
        return scaler.transform(x), y, scaler.transform(fresh), truth

    def error(self, model, x, truth):
        predicted = model.predict(x)
        return np.mean(
            np.sign(predicted) != truth if self.has_classes else (predicted - truth) ** 2
        )

    def ridge(self, *arguments, **options):
        kind = fp.ThinnedKernelRidgeClassifier if self.has_classes else fp.ThinnedKernelRidge
        return kind(*arguments, **options)

    def race(self, *makers):
        """Test error and fitting time of each function from a seed to a model."""
        splits = [self.split(seed) for seed in range(SEEDS + 1)]
        fits = [
            lambda s, make=make: (make(s).fit(*splits[s][:2]), *splits[s][2:]) for make in makers
        ]
        return race(fits, lambda fitted: self.error(*fitted), SEEDS, peers=len(makers) - 1)


def susy_like(n):
    """A stand-in of SUSY's shape: 8 raw features, 10 derived from them, and two noisy classes."""
    rng = np.random.default_rng(0)
    x = np.empty((n, 18))
    x[:, :8] = rng.normal(size=(n, 8))
    for j in range(8, 18):
        x[:, j] = np.hypot(x[:, j % 8], x[:, (3 * j + 1) % 8]) + 0.3 * rng.normal(size=n)
    signal = x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + x[:, 8] - x[:, 11] + x[:, 3]
    return Problem("SUSY-shaped", x, np.sign(signal + rng.logistic(size=n) * 0.7), True)


def tables():
    if "FEWPOINTS_DATA" not in os.environ:
        print("Tables skipped: FEWPOINTS_DATA does not name the folder of published data sets.")
        return
    for file, target, options in [
        ("california_housing.csv.gz", "median_house_value", {}),
        ("diamonds.csv.gz", "price", {}),
        ("kin40k.csv.gz", 8, {"header": None}),
        ("magic_gamma.csv.gz", "class", {}),
        ("higgs_7000.tsv.gz", 0, {"header": None, "sep": "\t"}),
    ]:
        frame = pd.read_csv(Path(os.environ["FEWPOINTS_DATA"], "tables", file), **options).dropna()
        y = frame.pop(target)
        has_classes = y.nunique() == 2
        y = np.where(y == y.iloc[0], 1.0, -1.0) if has_classes else y.to_numpy(float)
        yield Problem(file.split(".")[0], pd.get_dummies(frame).to_numpy(float), y, has_classes)


def nystroem(size, gamma, alpha, seed):
    return make_pipeline(Nystroem(gamma=gamma, n_components=size, random_state=seed), Ridge(alpha))


def same_settings():
    """Gaussian kernel with squared bandwidth d, beside Nystroem + Ridge with the same settings."""
    table = Table("Data", "Size", "alpha", "fewpoints", "Nystroem", "Error ratio", "Speed-up")
    cases = [(p, 512, alpha) for p in [*tables(), susy_like(50_000)] for alpha in (1, 1e-3)]
    for p, size, alpha in [*cases, (susy_like(625_000), 1024, 1)]:
        d = p.x.shape[1]
        ours, peer = p.race(
            lambda s, p=p, d=d, size=size, a=alpha: p.ridge(
                size, fp.Gaussian(d**0.5), a, random_state=s
            ),
            lambda s, d=d, size=size, a=alpha: nystroem(size, 0.5 / d, a, s),
        )
        table.add(
            f"{p.name}, {len(p.x) * 4 // 5:,} rows", size, alpha, ours, peer, *ours.against(peer)
        )
    return [table]


def balanced_draw(learner, parameters, n_centres, rng):
    """A batch that is halved from four times as many rows, in the space as it then is."""
    centres, batch = RANDOM_DRAW(learner, parameters, n_centres, rng)
    rows = rng.choice(len(learner.y), min(4 * len(batch), len(learner.y)), replace=False)
    points = learner._curves(learner._rises(parameters), rows)[0]
    points[:, learner.mixed] += points @ learner._mixing(parameters)
    candidates = Training(points, learner.y[rows], None, None)
    kept = candidates.halved(len(batch), fp.Laplace(1), Workers(1), rng)
    return centres, rng.permutation(rows[kept.places])


def random_subset(rows, size, *arguments):
    return rows.take(arguments[-1].choice(len(rows), min(size, len(rows)), replace=False))


def what_thinning_adds():
    """The untuned ridge's error with one choice made the other way, over its own. One thread."""
    changes = {
        "Balanced batches": (Learner, "draw", balanced_draw),
        "Random centres": (Training, "thinned", random_subset),
        "Random pool": (Training, "halved", random_subset),
    }
    table = Table("Table", "Size", "Error (passes)", *changes)
    for name, size in [("housing", 256), ("housing", None), ("kin40k", 256), ("magic", 256)]:
        task, results = TABLES[name](), []
        for change in [None, *changes.values()]:
            with mock.patch.object(*change) if change else nullcontext():
                results.append(np.mean([untuned(task, size, seed) for seed in range(3)], axis=0))
        (own, passes), *others = results
        cells = (f"{error / own:.3f} ({passes:.1f})" for error, passes in others)
        table.add(name, size or "default", f"{own:.4f} ({passes:.1f})", *cells)
    return [table]


def untuned(task, size, seed):
    x, y, fresh, truth = task.split(seed)
    kind = fp.ThinnedKernelRidgeClassifier if task.has_classes else fp.ThinnedKernelRidge
    model = kind(size, random_state=seed, n_jobs=1).fit(x, y)
    predicted = model.predict_proba(fresh)[:, 1] if task.has_classes else model.predict(fresh)
    return boosting.error(predicted, truth), model.n_passes_


class OnSubset:
    """A model that is tuned on held-out rows and fitted to the rows that `choose` picks."""

    def __init__(self, choose, models, seed):
        self.choose, self.models, self.seed = choose, models, seed

    def fit(self, x, y):
        size = int(np.ceil(len(x) ** 0.5))
        x, held, y, truth = train_test_split(x, y, test_size=0.2, random_state=self.seed)
        subsets = {
            k: self.choose(x, y, size, k, self.seed) for k in {m.kernel for m in self.models}
        }
        fitted = [m.fit(x[subsets[m.kernel]], y[subsets[m.kernel]]) for m in self.models]
        self.predict = min(fitted, key=lambda m: np.mean((m.predict(held) - truth) ** 2)).predict
        return self


def random_rows(x, y, size, kernel, seed):
    return np.random.default_rng(seed).choice(len(x), size, replace=False)


def ridge_models(bandwidths):
    alphas = 4.0 ** np.arange(-6, 3)
    return [fp.ThinnedKernelRidge(10**6, fp.Gaussian(h), a) for h in bandwidths for a in alphas]


@mock.patch.object(ThinnedEstimator, "_learns_a_space", mock.Mock(return_value=False))
def coreset_fit():
    """Gaussian fits with sqrt(n) centres: a random subset, the coreset alone, and all rows."""
    table, closed = Table("Data", "Random subset", "Coreset", "All rows", "Gap closed"), []
    for p in tables():
        widths = np.sqrt(p.x.shape[1] * 2.0 ** np.arange(-3, 7))
        random, coreset, full = (
            result.error
            for result in p.race(
                lambda s, widths=widths: OnSubset(random_rows, ridge_models(widths), s),
                lambda s, p=p: p.ridge("sqrt", fit_on="coreset", random_state=s),
                lambda s, p=p: p.ridge("sqrt", random_state=s),
            )
        )
        closed.append((random - coreset) / (random - full))
        table.add(p.name, f"{random:.4f}", f"{coreset:.4f}", f"{full:.4f}", f"{closed[-1]:.0%}")
    table.add("Mean", "", "", "", f"{np.mean(closed):.0%}")
    return [table]


def ablation():
    """Error against exp(x) sin(8 pi x) from 128 of 16,384 noisy rows, by what is thinned."""
    table = Table("Model", "Random", "x alone", "x joined to y", "Supervised")
    widths = np.arange(1, 11) / 100 * 2

    def truth(x):
        return np.exp(x[:, 0]) * np.sin(8 * np.pi * x[:, 0])

    def error(choose, models, seed):
        rng = np.random.default_rng(seed)
        x, fresh = rng.uniform(-(3**0.5), 3**0.5, (2, 4**7, 1))
        model = OnSubset(choose, models, seed).fit(x, truth(x) + rng.normal(size=len(x)))
        return np.mean((model.predict(fresh) - truth(fresh)) ** 2)

    smoothers = [fp.ThinnedNadarayaWatson(10**6, fp.Wendland(h, smoothness=0)) for h in widths]
    for name, loss, models in [
        ("Nadaraya-Watson", "smoothing", smoothers),
        ("Ridge", "ridge", ridge_models(widths / 2)),
    ]:
        choices = [
            random_rows,
            lambda x, y, n, k, s: fp.thin(x, n, kernel=k, rng=s).indices,
            lambda x, y, n, k, s: fp.thin(np.column_stack([x, y]), n, kernel=k, rng=s).indices,
            lambda x, y, n, k, s, loss=loss: (
                fp.thin_supervised(x, y, n, kernel=k, loss=loss, rng=s).indices
            ),
        ]
        errors = [np.mean([error(choose, models, s) for s in range(SEEDS)]) for choose in choices]
        table.add(name, *(f"{value:.3f}" for value in errors))
    return [table]


def prediction():
    """Predicting with 1,024 centres in 18 dimensions."""
    table, p = Table("Rows", "fewpoints", "Nystroem", "Speed-up"), susy_like(100_000)
    models = fp.ThinnedKernelRidge(1024, fp.Gaussian(4), 1), nystroem(1024, 1 / 32, 1, 0)
    models = [model.fit(p.x[:10_000], p.y[:10_000]) for model in models]
    for n, repeats in [(100_000, SEEDS), (1, 2000)]:
        ours, peer = race([lambda _, m=m, n=n: m.predict(p.x[:n]) for m in models], len, repeats)
        table.add(
            f"{n:,}", *(f"{r.seconds * 1e3:.3g} ms" for r in (ours, peer)), ours.against(peer)[1]
        )
    return [table]


def four_million():
    """4,000,000 x 18 SUSY-shaped rows. Memory is the peak of what NumPy holds, above the data."""
    table = Table("Model", "Time", "CPU time", "Extra memory", "Test error", "Log loss")
    p = susy_like(4_100_000)
    fresh, truth = p.x[: 10**5], p.y[: 10**5]
    for name, model in [
        ("Untuned", p.ridge(random_state=0)),
        ("Given kernel", p.ridge(2048, fp.Gaussian(18**0.5), 1, random_state=0)),
        ("Boosting", HistGradientBoostingClassifier(random_state=0)),
    ]:
        tracemalloc.start()
        started = time.process_time()
        seconds = timed(model.fit, p.x[10**5 :], p.y[10**5 :])[1]
        cpu, peak = time.process_time() - started, tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
        loss = boosting.error(model.predict_proba(fresh)[:, 1], truth > 0)
        costs = f"{seconds:.1f} s", f"{cpu:.1f} s", f"{peak:.0f} MB"
        table.add(name, *costs, f"{p.error(model, fresh, truth):.4f}", f"{loss:.4f}")
    return [table]


if __name__ == "__main__":
    main(same_settings, what_thinning_adds, coreset_fit, ablation, prediction, four_million)
