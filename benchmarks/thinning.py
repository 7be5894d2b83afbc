"""Thinning beside goodpoints, in one run: ``python benchmarks/thinning.py [TABLE ...]``.

Prints Markdown tables. Errors are scored by `workloads.Scorer`, which shares no code with
fewpoints. Each timing follows a call that has compiled the code.
"""

import subprocess
import sys
import tracemalloc
from functools import partial

import numpy as np
from goodpoints import compress, kt
from harness import Table, main, race, timed
from workloads import Scorer, banana_chain, chain, mixture, normal, standard_five

import fewpoints as fp


def ours(workload, size, seed, **options):
    kernel = fp.Gaussian(workload.bandwidth)
    return fp.thin(workload.points, size, kernel=kernel, rng=seed, **options).indices


def peer_compress(workload, seed, g):
    width = np.array([2 * workload.bandwidth**2])
    return compress.compresspp_kt(workload.points, b"gaussian", k_params=width, g=g, seed=seed)


def peer_kt(workload, seed):
    def kernel(y, x):
        return np.exp(-((x - y) ** 2).sum(axis=1) / (2 * workload.bandwidth**2))

    return kt.thin(workload.points, 7, kernel, kernel, seed=seed, store_K=True)


def against_compress(workloads, seeds):
    settings = {
        "Default": {},
        "effort=0.4": {"effort": 0.4},
        "effort=0.1": {"effort": 0.1},
        "compress++, g=4": {"method": "compress++"},
        "compress++, g=0": {"method": "compress++", "g": 0},
    }
    table = Table("Workload", "goodpoints g=4", *settings, "goodpoints g=0")
    for w in workloads:
        size, score = int(len(w.points) ** 0.5), Scorer(w)
        runs = [partial(ours, w, size, **options) for options in settings.values()]
        runs += [partial(peer_compress, w, g=g) for g in (0, 4)]
        *results, peer = race(runs, score, seeds, peers=2)
        cells = (", ".join(result.against(peer)) for result in results)
        table.add(f"{w.name}, {len(w.points):,} to {size}", peer, *cells)
    return [table]


def standard():
    """The five standard workloads: each MMD over that of goodpoints at g=4, and the speed-up."""
    return against_compress(standard_five(4**8, np.random.default_rng(2027)), seeds=3)


def others():
    """The same at other sizes and dimensions."""
    rng = np.random.default_rng(1)
    return against_compress(
        [normal(4**6, 6, rng), mixture(4**7, rng, 4), chain(4**7, 20, rng), normal(4**7, 50, rng)],
        seeds=3,
    )


def full_kt():
    """Kernel thinning, 16,384 rows to 128."""
    table = Table("Workload", "kt", "goodpoints", "MMD ratio", "Speed-up", "Process peak")
    rng = np.random.default_rng(3)
    for w in (mixture(4**7, rng), chain(4**7, 4, rng), normal(4**7, 10, rng)):
        mine, peer = race([partial(ours, w, 128, method="kt"), partial(peer_kt, w)], Scorer(w), 6)
        code = f"""import numpy as np, fewpoints as fp
fp.thin(np.random.default_rng(0).normal(size={w.points.shape}), method="kt")
print([line.split()[1] for line in open("/proc/self/status") if "VmHWM" in line][0])"""
        peak = int(subprocess.check_output([sys.executable, "-c", code])) / 1e3
        table.add(w.name, mine, peer, *mine.against(peer), f"{peak:.0f} MB")
    return [table]


def limit():
    """10,000,000 x 10 rows to 256 with the default kernel, beside one pass that sums them."""
    import dask.array as da

    rng, n = np.random.default_rng(0), 10**7
    x, weights = rng.normal(size=(n, 10)), rng.lognormal(size=n)

    def streamed(seed):
        stream = fp.Stream(256, rng=seed)
        for chunk in np.split(x, 100):
            stream.update(chunk)
        return stream.coreset()

    def of(rows, **options):
        return lambda seed: fp.thin(rows, 256, rng=seed, **options)

    runs = {
        "x.sum()": lambda seed: x.sum(),
        "Normal rows": of(x),
        "Lognormal rows": of(np.exp(2 * x)),
        "A chain that repeats most rows": of(banana_chain(n, 10, rng)),
        "With weights": of(x, sample_weight=weights),
        "A stream of 100 chunks": streamed,
        "Dask's threads, 10 partitions": of(da.from_array(x, (n // 10, -1), name=False)),
    }
    results, table = (
        race(list(runs.values()), lambda _: 0, 5, peers=0),
        Table("Call", "Time", "Sums"),
    )
    for name, result in zip(runs, results, strict=True):
        table.add(name, f"{result.seconds:.3f} s", f"{result.seconds / results[0].seconds:.0f}")
    return [table]


def wide():
    """4,000 draws of a hierarchical model to 100, and the means' and the 5% tails' worth."""
    table, rng = Table("Columns", "Time", "Means", "Tails"), np.random.default_rng(0)
    for d in (1000, 20_000):
        mean, scale = rng.normal(0, 0.3, (4000, 1)), rng.lognormal(0, 0.3, (4000, 1))
        x = np.hstack([mean, scale, mean + scale * rng.normal(size=(4000, d - 2))])
        fp.thin(x[:200], 10)
        cores, seconds = zip(*(timed(fp.thin, x, 100, rng=seed) for seed in range(3)), strict=True)
        worths = [
            1 / np.mean([np.square(f[c.indices].mean(0) - f.mean(0)) / f.var(0) for c in cores])
            for f in (x, x < np.quantile(x, 0.05, axis=0))
        ]
        table.add(f"{d:,}", f"{np.mean(seconds):.2f} s", *(f"{worth:.0f}" for worth in worths))
    return [table]


def growth():
    """The default method and kernel on N(0, I), d=10."""
    table = Table("Rows", "Size", "Time", "Extra memory", "Input", "report()")
    x = np.random.default_rng(0).normal(size=(10**7, 10))
    fp.thin(x[: 10**5], 5000).report()
    for n, size in [(10**k, 256) for k in (4, 5, 6, 7)] + [(10**6, 50_000), (10**6, 500_000)]:
        seconds = np.mean([timed(fp.thin, x[:n], size, rng=seed)[1] for seed in range(3)])
        tracemalloc.start()
        core = fp.thin(x[:n], size)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        megabytes = (f"{amount / 1e6:.0f} MB" for amount in (peak, x[:n].nbytes))
        table.add(
            f"{n:,}", f"{size:,}", f"{seconds:.3f} s", *megabytes, f"{timed(core.report)[1]:.2f} s"
        )
    return [table]


if __name__ == "__main__":
    main(standard, others, full_kt, limit, wide, growth)
