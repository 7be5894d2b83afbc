"""Every feature through every interface: ``python benchmarks/sweep.py [TABLE ...]``.

Rows are normal. Times are in milliseconds, and each is the least of a few calls.
"""

import io
import sys
import tempfile
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

import dask.array as da
import numpy as np
import pandas as pd
from goodpoints import compress, ctt, kt
from harness import Table, main, timed
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import rbf_kernel
from stein_thinning.kernel import make_imq
from stein_thinning.stein import ksd
from stein_thinning.thinning import thin as stein_thinning
from supervised import nystroem

import fewpoints as fp
from fewpoints.cli import run
from fewpoints.kernels.choice import NAMED_KERNELS

TINY, USUAL, LARGE = 1000, 100_000, 1_000_000
SIZE = 100


def normal(n, d):
    return np.random.default_rng(d).normal(size=(n, d))


def milliseconds(function):
    """Long calls are made once or twice, as compilation hardly shows in them."""
    times = []
    while len(times) < 15 and sum(times) < (3 if len(times) == 1 else 0.4):
        times.append(timed(function)[1])
    return 1000 * min(times)


def digits(value):
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}"


def shapes():
    """The default call for each size. The peer is goodpoints' quickest setting, g=0, at √n."""
    table = Table("Rows", "d", "Size 10", "Size √n", "Size n/16", "Size n/2", "Peer")
    for n, dimensions in [(4**5, 5), (4**8, 5), (4**10, 4)]:
        for d in (1, 3, 10, 100, 1000)[:dimensions]:
            x = normal(n, d)
            runs = [partial(fp.thin, x, size, rng=0) for size in (10, None, n // 16, n // 2)]
            runs.append(partial(peer_compress, x, g=0))
            table.add(f"{n:,}", d, *(digits(milliseconds(run)) for run in runs))
    return [table]


def kernels():
    """Each kernel, from 65,536 rows to 256."""
    named = {type(kernel).__name__: name for name, kernel in NAMED_KERNELS.items()}
    choices = {"Default": None, **named, "Matern, smoothness 1": fp.Matern(smoothness=1)}
    samples = [normal(4**8, d) for d in (1, 10, 100, 1000)]
    table = Table("Kernel", *(f"d = {x.shape[1]:,}" for x in samples))

    def cell(x, kernel):
        try:
            return digits(milliseconds(partial(fp.thin, x, kernel=kernel, rng=0)))
        except ValueError:
            return "refused"

    for name, kernel in choices.items():
        table.add(name, *(cell(x, kernel) for x in samples))
    return [table]


def in_a_stream(x, effort=1, **options):
    stream = fp.Stream(SIZE, rng=0, effort=effort)
    for start in range(0, len(x), 10_000):
        stream.update(x[start : start + 10_000])
    return stream.coreset(**options)


def in_the_command(*arguments):
    with redirect_stdout(io.TextIOWrapper(io.BytesIO())):
        if run(list(map(str, arguments))):
            sys.exit(f"The command failed on {arguments}.")


def calls(n, folder):
    """For each feature, a function for each interface that offers it."""
    x, path = normal(n, 10), folder / "rows.parquet"
    y, w = np.sin(x[:, 0]) + x[:, 1], np.exp(x[:, 0] / 2)
    frame = pd.DataFrame(np.column_stack([x, -x, y, w]))
    frame.columns = [*(f"{letter}{j}" for letter in "xs" for j in range(10)), "y", "w"]
    frame.to_parquet(path, use_dictionary=False)
    lazy, lazy_y, lazy_w = (da.from_array(a, n // 4, name=False) for a in (x, y, w))

    def command(*options, start=("thin", path, "-o", folder / "out.csv")):
        return partial(in_the_command, *start, "--columns", "x*", "-q", *options)

    def thinning(*flags, lazy_options=None, **options):
        return {
            "Function": partial(fp.thin, x, SIZE, rng=0, **options),
            "Stream": partial(in_a_stream, x, **options),
            "Dask": partial(fp.thin, lazy, SIZE, rng=0, **(lazy_options or options)),
            "Command": command("-n", SIZE, *flags),
        }

    def only(interfaces, *names):
        return {name: interfaces[name] for name in names}

    def estimator(model):
        return {"Function": partial(model.fit, x, y), "Dask": partial(model.fit, lazy, lazy_y)}

    def in_memory(*flags, **options):
        return only(thinning(*flags, **options), "Function", "Command")

    weighted = thinning(
        "--sample-weight", "w", sample_weight=w, lazy_options={"sample_weight": lazy_w}
    )
    ridge = fp.ThinnedKernelRidge(SIZE, random_state=0).fit(x[:TINY], y[:TINY])
    return {
        "Thinning": thinning(),
        "effort=10": thinning("--effort", 10, effort=10),
        "Simplex weights": thinning("--weights", "simplex", weights="simplex"),
        "Sample weights": only(weighted, "Function", "Dask", "Command"),
        "Compress++": in_memory("--method", "compress++", method="compress++"),
        "Scores": in_memory("--scores", "s*", scores=-x),
        "Tolerance": {
            "Function": partial(fp.thin, x, tolerance=0.02, rng=0),
            "Command": command("--tolerance", 0.02),
        },
        "Thinning and report": {
            "Function": lambda: fp.thin(x, SIZE, rng=0).report(),
            "Stream": lambda: in_a_stream(x).report(),
            "Dask": lambda: fp.thin(lazy, SIZE, rng=0).report(),
            "Command": command("-n", SIZE, "--json", folder / "out.json"),
        },
        "Supervised thinning": {
            "Function": partial(fp.thin_supervised, x, y, SIZE, rng=0),
            "Dask": partial(fp.thin_supervised, lazy, lazy_y, SIZE, rng=0),
            "Command": command("-n", SIZE, "--target", "y"),
        },
        "Ridge, tuned": estimator(fp.ThinnedKernelRidge(SIZE, random_state=0)),
        "Smoother, tuned": estimator(fp.ThinnedNadarayaWatson(SIZE, random_state=0)),
        "Prediction": {
            "Function": partial(ridge.predict, x),
            "Dask": lambda: ridge.predict(lazy).compute(),
        },
        "Two-sample test": {
            "Function": partial(fp.two_sample_test, x, x[::-1], rng=0),
            "Command": command(start=("compare", path, path)),
        },
    }


def interfaces():
    """1,000 / 100,000 / 1,000,000 rows x 10, to 100. The command reads Parquet, in this process."""
    names, times = ["Function", "Stream", "Dask", "Command"], {}
    for n in (TINY, USUAL, LARGE):
        with tempfile.TemporaryDirectory() as folder:
            for feature, by_interface in calls(n, Path(folder)).items():
                for name, call in by_interface.items():
                    times.setdefault(feature, {}).setdefault(name, []).append(milliseconds(call))
    table = Table("Feature", "Function or estimator", *names[1:])
    for feature, own in times.items():
        table.add(feature, *(" / ".join(map(digits, own.get(name, ()))) for name in names))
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
