"""Every feature through every interface: ``python benchmarks/sweep.py [TABLE ...]``.

Rows are skewed, except beside the peers. Times are milliseconds, the least of a few calls.
"""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
from goodpoints import compress, ctt, kt
from harness import Table, in_a_stream, in_the_command, main, timed
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import rbf_kernel
from stein_thinning.kernel import make_imq
from stein_thinning.stein import ksd
from stein_thinning.thinning import thin as stein_thinning
from supervised import nystroem
from workloads import labelled, response, skewed

import fewpoints as fp
from fewpoints.kernels.choice import NAMED_KERNELS

TINY, USUAL, LARGE = 1000, 100_000, 1_000_000
SIZE = 100


def normal(n, d):
    return np.random.default_rng(d).normal(size=(n, d))


def milliseconds(function, may_compile=True):
    """Long calls are made once or twice, as compilation hardly shows in them."""
    times = []
    while len(times) < 15 and sum(times) < (3 if may_compile and len(times) == 1 else 0.25):
        times.append(timed(function)[1])
    return 1000 * min(times)


def digits(value):
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}"


def shapes():
    """The default call for each size. The peer is goodpoints' quickest setting, g=0, at √n."""
    table = Table("Rows", "d", "Size 10", "Size √n", "Size n/16", "Size n/2", "Peer")
    for n, dimensions in [(4**5, 4), (4**8, 3), (4**10, 2)]:
        for d in (1, 10, 100, 1000)[:dimensions]:
            x = skewed(n, d)
            runs = [partial(fp.thin, x, size, rng=0) for size in (10, None, n // 16, n // 2)]
            runs.append(partial(peer_compress, x, g=0))
            table.add(f"{n:,}", d, *(digits(milliseconds(run)) for run in runs))
    return [table]


def kernels():
    """Each kernel, from 65,536 rows to 256."""
    named = {type(kernel).__name__: name for name, kernel in NAMED_KERNELS.items()}
    choices = {"Default": None, **named, "Matern, smoothness 1": fp.Matern(smoothness=1)}
    samples = [skewed(4**8, d) for d in (1, 10, 100)]
    table = Table("Kernel", *(f"d = {x.shape[1]:,}" for x in samples))
    for name, kernel in choices.items():
        runs = [partial(fp.thin, x, kernel=kernel, rng=0) for x in samples]
        table.add(name, *(digits(milliseconds(run)) for run in runs))
    return [table]


class Sample:
    """Skewed rows, and the same as a labelled frame, in Dask, and in a Parquet file."""

    def __init__(self, n, folder, seed=0):
        self.x = x = skewed(n, seed=seed)
        self.y = response(x) + np.random.default_rng(seed + 9).normal(0, 0.1, n)
        self.w, self.frame, self.folder = np.exp(x[:, 0] / 2), labelled(x), folder
        self.lazy, self.lazy_y, self.lazy_w = (
            da.from_array(a, n // 4, name=False) for a in (x, self.y, self.w)
        )
        self.path = folder / f"rows_{seed}.parquet"
        self.frame.assign(y=self.y, w=self.w).to_parquet(self.path)

    def command(self, name, *options):
        return partial(in_the_command, name, self.path, *options, "--columns", "x*", "-q")

    def thinning(self, *flags, output="out.csv"):
        return self.command("thin", "-o", self.folder / output, *flags)

    def in_memory(self, function, *arguments, **options):
        kinds = {"Array": self.x, "Frame": self.frame}
        return {kind: partial(function, x, *arguments, **options) for kind, x in kinds.items()}


def choosing(own, other):
    """For each feature, a function for each interface that offers it."""

    def in_memory(*flags, **options):
        calls = own.in_memory(fp.thin, SIZE, rng=0, **options)
        return calls | {"Command": own.thinning("-n", SIZE, *flags)}

    def everywhere(*flags, lazy_options=None, **options):
        return in_memory(*flags, **options) | {
            "Stream": partial(in_a_stream, own.x, SIZE, 10_000, **options),
            "Dask": partial(fp.thin, own.lazy, SIZE, rng=0, **(lazy_options or options)),
        }

    own.thinning("-n", SIZE // 2, output="kept.csv")()
    biased = 0.3 + 1.3 * normal(len(own.x), 10)
    return {
        "Thinning": everywhere(),
        "Sample weights": everywhere(
            "--sample-weight", "w", sample_weight=own.w, lazy_options={"sample_weight": own.lazy_w}
        ),
        "effort=10": {"Array": in_memory(effort=10)["Array"]},
        "Simplex weights": {"Array": in_memory(weights="simplex")["Array"]},
        "Scores": {"Array": partial(fp.thin, biased, SIZE, scores=-biased, rng=0)},
        "Burn-in": in_memory("--burn-in", 0.25, burn_in=0.25),
        "50 kept rows": in_memory("--keep", own.folder / "kept.csv", keep=range(SIZE // 2)),
        "Target, as long": {
            "Array": partial(fp.thin, own.x, SIZE, target=other.x, rng=0),
            "Frame": partial(fp.thin, own.frame, SIZE, target=other.frame, rng=0),
            "Command": own.thinning("-n", SIZE, "--like", other.path),
        },
        "Tolerance 0.1": own.in_memory(fp.thin, tolerance=0.1, rng=0),
        "Supervised thinning": own.in_memory(fp.thin_supervised, own.y, SIZE, rng=0)
        | {"Dask": partial(fp.thin_supervised, own.lazy, own.lazy_y, SIZE, rng=0)},
    }


def using(own, _):
    """What follows thinning. The command and loading must read the sample again."""
    cores = {kind: thin() for kind, thin in own.in_memory(fp.thin, SIZE, rng=0).items()}
    summarised = {
        "Stream": in_a_stream(own.x, SIZE, 10_000),
        "Dask": fp.thin(own.lazy, SIZE, rng=0),
    }
    chosen, results, saved = (own.folder / f for f in ("chosen.csv", "runs.csv", "core.fewpoints"))
    own.thinning("-n", SIZE, output=chosen.name)()
    runs = response(pd.read_csv(chosen)[["x0", "x1", "x2"]].to_numpy())
    pd.DataFrame({"output": runs}).to_csv(results, index=False)

    def for_each(function, cores):
        return {kind: partial(function, core) for kind, core in cores.items()}

    def estimate(core):
        return str(core.estimate(response(own.x[core.indices])))

    def save_and_load(core):
        core.save(saved)
        return fp.load(saved, sample=own.x if core is cores["Array"] else own.frame)

    return {
        "Order": for_each(lambda core: replace(core).order, cores),  # a copy has none cached
        "Extend by 50": for_each(lambda core: core.extend(SIZE // 2), cores),
        "Report": for_each(fp.Coreset.report, cores | summarised)
        | {"Command": own.thinning("-n", SIZE, "--json", own.folder / "out.json")},
        "Estimate": for_each(estimate, cores | summarised)
        | {"Command": own.command("estimate", "--chosen", chosen, "--results", results)},
        "Save, and load with the sample": for_each(save_and_load, cores),
    }


def comparing(own, other):
    folds, is_high = fp.BalancedKFold(5, random_state=0), own.y > 1
    return {
        "Split in 2": own.in_memory(fp.partition, 2, rng=0)
        | {"Command": own.command("split", "-o", own.folder / "parts.parquet")},
        "train_test_split": {"Frame": partial(fp.train_test_split, own.frame, random_state=0)},
        "5 stratified folds": {"Array": lambda: list(folds.split(own.x, is_high))},
        "Two-sample test": {
            "Array": partial(fp.two_sample_test, own.x, other.x, rng=0),
            "Frame": partial(fp.two_sample_test, own.frame, other.frame, rng=0),
            "Command": own.command("compare", other.path),
        },
    }


def fitting(own, _):
    """Predictions follow the fits, and use their models."""
    array, frame, lazy = (fp.ThinnedKernelRidge(SIZE, random_state=0) for _ in range(3))
    classifier = fp.ThinnedKernelRidgeClassifier(SIZE, random_state=0)
    smoother = fp.ThinnedNadarayaWatson(SIZE, random_state=0)
    return {
        "Ridge": {
            "Array": partial(array.fit, own.x, own.y),
            "Frame": partial(frame.fit, own.frame, own.y),
            "Dask": partial(lazy.fit, own.lazy, own.lazy_y),
        },
        "Ridge classifier": {"Frame": partial(classifier.fit, own.frame, own.y > 1)},
        "Smoother": {"Array": partial(smoother.fit, own.x, own.y)},
        "Prediction": {
            "Array": partial(array.predict, own.x),
            "Frame": partial(frame.predict, own.frame),
            "Dask": lambda: lazy.predict(own.lazy).compute(),
        },
        "Prediction with errors": {
            "Array": partial(array.predict, own.x, return_std=True),
            "Frame": partial(frame.predict, own.frame, return_std=True),
        },
    }


def interfaces():
    """1,000 / 100,000 / 1,000,000 rows x 10, to 100.

    In the frame, four columns are a count, a category, text, and numbers with blanks. The command
    reads that as Parquet, in this process, and its report includes the thinning.
    """
    kinds, times = ["Array", "Frame", "Stream", "Dask", "Command"], {}
    for n in (TINY, USUAL, LARGE):
        with tempfile.TemporaryDirectory() as folder:
            samples = [Sample(n, Path(folder), seed) for seed in (0, 1)]
            for features in (choosing, using, comparing, fitting):
                for feature, calls in features(*samples).items():
                    for kind, call in calls.items():
                        own = times.setdefault(feature, {}).setdefault(kind, [])
                        own.append(milliseconds(call, may_compile=n == TINY))
    table = Table("Feature", *kinds)
    for feature, own in times.items():
        table.add(feature, *(" / ".join(map(digits, own.get(kind, ()))) for kind in kinds))
    return [table]


def peer_compress(x, g):
    width = np.array([4.0 * x.shape[1]])
    return compress.compresspp_kt(x, b"gaussian", k_params=width, g=g, seed=0)


def contests(n):
    """Ours, the peer's name, the peer, and the most rows that the peer is given."""
    x, kernel, imq = normal(n, 10), fp.Gaussian(20**0.5), fp.InverseMultiquadric(1)
    y, size = np.sin(x[:, 0]) + x[:, 1], int(n**0.5)
    thin = partial(fp.thin, x, kernel=kernel, rng=0)
    ridge, pipeline = fp.ThinnedKernelRidge(size, kernel, 1), nystroem(size, 1 / 40, 1, 0)

    def by_row(point, rows):
        return np.exp(-cdist(point.reshape(-1, 10), rows, "sqeuclidean").ravel() / 40)

    def peer_mmd():
        blocks = (x, x), (x, x[:size]), (x[:size], x[:size])
        return [rbf_kernel(a, b, 1 / 40).mean() for a, b in blocks]

    def peer_ksd():
        stein = make_imq(x, "id")
        return ksd(lambda i, j: stein(x[i], x[j], -x[i], -x[j]), n)

    slow, quick = partial(peer_compress, x, g=4), partial(peer_compress, x, g=0)
    stein = partial(stein_thinning, x, -x, size)
    return {
        "Default": (thin, "goodpoints g=4", slow, 4**8),
        "Compress++, g=4": (partial(thin, method="compress++"), "goodpoints", slow, 4**8),
        "Compress++, g=0": (partial(thin, method="compress++", g=0), "goodpoints", quick, 4**10),
        "Kernel thinning": (
            partial(thin, method="kt"),
            "goodpoints",
            lambda: kt.thin(x, size.bit_length() - 1, by_row, by_row, seed=0, store_K=True),
            4**6,
        ),
        "Scores": (partial(fp.thin, x, scores=-x, rng=0), "stein-thinning", stein, 4**8),
        "Stein thinning": (
            partial(fp.thin, x, scores=-x, kernel=imq, method="stein"),
            *("stein-thinning", stein, 4**8),
        ),
        "KSD": (partial(fp.ksd, x, -x, kernel=imq), "stein-thinning", peer_ksd, 4**6),
        "MMD": (partial(fp.mmd, x, x[:size], kernel), "scikit-learn", peer_mmd, 4**6),
        "Two-sample test": (
            partial(fp.two_sample_test, x, -x, rng=0),
            *("goodpoints g=2", partial(ctt.ctt, x, -x, 2, lam=40**0.5), 4**8),
        ),
        "Ridge, √n centres": (
            partial(ridge.fit, x, y),
            "Nystroem",
            partial(pipeline.fit, x, y),
            4**8,
        ),
        "Prediction": (partial(ridge.predict, x), "Nystroem", partial(pipeline.predict, x), 4**8),
    }


def peers():
    """Our time, and in brackets the peer's over ours, from n x 10 rows to √n."""
    lengths, rows = 4 ** np.array([5, 6, 8, 10]), {}
    for n in lengths.tolist():
        for feature, (ours, name, peer, most) in contests(n).items():
            cells = rows.setdefault(feature, [name])
            own = milliseconds(ours) if n <= most else 0
            cells.append(f"{digits(own)} ({digits(milliseconds(peer) / own)})" if own else "")
    table = Table("Feature", "Peer", *(f"n = {n:,}" for n in lengths))
    for feature, cells in rows.items():
        table.add(feature, *cells)
    return [table]


if __name__ == "__main__":
    main(shapes, kernels, interfaces, peers)
