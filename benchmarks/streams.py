"""Streams and Dask beside thinning in memory: ``python benchmarks/streams.py [TABLE ...]``."""

import pickle
import subprocess
import sys
from functools import partial

import dask
import dask.array as da
import numpy as np
from distributed import Client, LocalCluster, wait
from harness import Table, main, race, timed
from workloads import Scorer, mixture, normal

import fewpoints as fp
from fewpoints.settings import Settings
from fewpoints.streaming import Summariser, Summary
from fewpoints.workers import Workers

TRIMMING = "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_"


def streamed(chunks, size, seed, kernel=None):
    stream = fp.Stream(size, kernel, seed)
    for chunk in chunks:
        stream.update(chunk)
    return stream


def error():
    """MMD over the in-memory default's, 262,144 rows to 100, under a given Gaussian; 10 seeds."""
    n, rng = 4**9, np.random.default_rng(0)
    table = Table("Workload", "Order", "Stream", "Merged, unequal", "Dask, equal", "Dask, unequal")
    unequal = (n - 30_101, 1, 30_000, 100)
    for w in (mixture(n, rng), normal(n, 10, rng)):
        kernel = fp.Gaussian(w.bandwidth)
        w.points, everything = w.points[fp.thin(w.points, 2**15, kernel=kernel).indices], w.points
        score = Scorer(w)  # against a fine summary, whose own error is far below the coresets'
        for order, x in [
            ("shuffled", everything),
            ("sorted", everything[everything[:, 0].argsort()]),
        ]:

            def merged(seed, x=x, kernel=kernel):
                first, *rest = (
                    streamed([p], 100, seed, kernel) for p in np.split(x, np.cumsum(unequal)[:-1])
                )
                for other in rest:
                    first.merge(other)
                return first.coreset()

            def whole(seed, data, kernel=kernel):
                return fp.thin(data, 100, kernel=kernel, rng=seed)

            runs = [
                partial(whole, data=x),
                lambda seed, x=x, k=kernel: streamed(np.array_split(x, 26), 100, seed, k).coreset(),
                merged,
                *(partial(whole, data=da.from_array(x, (rows, -1))) for rows in (n // 16, unequal)),
            ]
            memory, *others = race(
                runs, lambda core, s=score: s.of_points(core.points), 10, len(runs)
            )
            table.add(w.name, order, *(f"{r.error / memory.error:.2f}" for r in others))
    return [table]


def speed():
    """N(0, I), d=10, to 256 rows with the default kernel, the final coreset included."""
    x, table = np.random.default_rng(0).normal(size=(4 * 10**6, 10)), Table("Route", "Time a row")
    memory, chunked, single = race(
        [
            lambda seed: fp.thin(x, 256, rng=seed),
            lambda seed: streamed(np.split(x, 400), 256, seed).coreset(),
            lambda seed: streamed(x[:200_000, None], 256, seed).coreset(),
        ],
        len,
        seeds=3,
        peers=1,
    )
    table.add("In memory", f"{memory.seconds / len(x) * 1e6:.2f} µs")
    table.add("Chunks of 10,000", f"{chunked.seconds / len(x) * 1e6:.2f} µs")
    table.add("One row at a time", f"{single.seconds / 200_000 * 1e6:.1f} µs")
    return [table]


def hundred_million():
    """10 columns to 1,000 rows, in a process of its own. Making the rows is not timed."""
    code = """import time, numpy as np, fewpoints as fp
stream, rng, spent = fp.Stream(1000, rng=0), np.random.default_rng(0), 0
for i in range(1, 1001):
    chunk, start = rng.normal(size=(100_000, 10)), time.perf_counter()
    stream.update(chunk)
    if i in (100, 1000):
        stream.coreset()
    spent += time.perf_counter() - start
    if i in (100, 1000):
        peak = [line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line][0]
        print(f"{stream.n_rows:,};{spent:.1f} s;{int(peak) / 1e3:.0f} MB")"""
    table = Table("Rows", "Time", "Process peak")
    for line in subprocess.check_output([sys.executable, "-c", code], text=True).splitlines():
        table.add(*line.split(";"))
    return [table]


def cluster():
    """20 million x 10 rows in 20 partitions, held by single-threaded worker processes, to 256."""
    table, chosen = Table("Workers", "Dask trims memory", "Time", "Same rows"), []
    for count, threshold in [(2, None), (1, 65536), (2, 65536)]:  # Dask's setting outlives it
        settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
        with (
            dask.config.set({TRIMMING: threshold}),
            LocalCluster(n_workers=count, memory_limit=0, **settings) as local,
            Client(local),
        ):
            x = da.random.default_rng(0).normal(size=(2 * 10**7, 10), chunks=(10**6, 10)).persist()
            wait(x)
            fp.thin(x[: 4 * 10**6], 256)  # loads the code in every process
            runs = [timed(fp.thin, x, 256, rng=0) for _ in range(3)]
        chosen.append(runs[0][0].indices)
        seconds = np.mean([seconds for _, seconds in runs])
        table.add(count, bool(threshold), f"{seconds:.2f} s", np.array_equal(chosen[0], chosen[-1]))
    return [table]


def unit_costs():
    """One thread, d=10, size 1,000: a partition of 4 million rows, and a merge of 8 summaries."""
    x, summariser = (
        np.random.default_rng(0).normal(size=(4 * 10**6, 10)),
        Summariser(Settings(size=1000)),
    )
    condense = partial(
        summariser.condensed,
        most=summariser.enough,
        share=1 / 2500,
        workers=Workers(1),
        rng=np.random.default_rng(0),
    )
    condense(Summary(x[: 10**5], np.arange(10**5), np.ones(10**5), 10**5))
    leaf, seconds = timed(condense, Summary(x, np.arange(len(x)), np.ones(len(x)), len(x)))
    merge = timed(
        lambda: condense(summariser.joined([leaf.shifted(i * len(x)) for i in range(8)]))
    )[1]
    table = Table("Time a row", "Merge", "Summary")
    table.add(
        f"{seconds / len(x) * 1e6:.2f} µs",
        f"{merge:.2f} s",
        f"{len(pickle.dumps(leaf)) / 1e6:.1f} MB",
    )
    return [table]


if __name__ == "__main__":
    main(error, speed, hundred_million, cluster, unit_costs)
