"""Effort, weights and scores beside their peers: ``python benchmarks/accuracy.py``."""

from functools import partial

import numpy as np
import posteriors
from harness import Table, main, race, timed
from stein_thinning.thinning import thin as stein_thinning
from thinning import peer_compress
from workloads import Scorer, standard_five

import fewpoints as fp


def effort():
    """65,536 rows to 256. Each cell is the MMD and the time."""
    settings = {
        "effort=10": {"effort": 10},
        "effort=100": {"effort": 100},
        "effort=100, 128 rows": {"effort": 100, "size": 128},
        "simplex": {"weights": "simplex"},
    }
    table = Table("Workload", *settings, "goodpoints g=4", "Its MMD over effort=100's")
    for w in standard_five(4**8, np.random.default_rng(2027))[:4]:

        def ours(seed, w=w, size=256, **options):
            core = fp.thin(w.points, size, kernel=fp.Gaussian(w.bandwidth), rng=seed, **options)
            return core.indices, core.weights

        runs = [partial(ours, **options) for options in settings.values()]
        runs.append(lambda seed, w=w: (peer_compress(w, seed, g=4),))
        score = Scorer(w)
        runs[0](0), runs[3](0)  # compiles
        results = race(runs, lambda chosen, score=score: score(*chosen), 2, peers=len(runs))
        table.add(w.name, *results, f"{results[-1].error / results[1].error:.2f}")
    return [table]


def herding():
    """coreax's kernel herding beside effort=100, 65,536 rows to 256. It has no randomness,
    so it runs once, and its time includes JAX's compilation.
    """
    import jax.numpy as jnp
    from coreax.data import Data
    from coreax.kernels import SquaredExponentialKernel
    from coreax.solvers import KernelHerding

    table = Table("Workload", "effort=100", "coreax")
    for w in standard_five(4**8, np.random.default_rng(2027)):

        def peer(_, w=w):
            kernel = SquaredExponentialKernel(float(w.bandwidth))
            solver = KernelHerding(256, kernel, block_size=1024)
            return np.asarray(solver.reduce(Data(jnp.asarray(w.points)))[0].unweighted_indices)

        def ours(seed, w=w):
            return fp.thin(
                w.points, 256, kernel=fp.Gaussian(w.bandwidth), effort=100, rng=seed
            ).indices

        table.add(w.name, *race([ours], score := Scorer(w), 3, peers=0), *race([peer], score, 1))
    return [table]


def scores():
    """100,000 draws to 256, over 3 chains. Moment errors are in standard deviations."""
    header = "Time", "Means", "Deviations", "KSD, default kernel", "KSD, its kernel"
    table, rng = Table("Chain", "Method", *header), np.random.default_rng(0)
    for d in (4, 38):
        rows = {}
        for seed in range(3):
            p = posteriors.banana(100_000, d, rng)
            unit = np.abs(p.draws - p.draws.mean(axis=0)).mean(axis=0)  # as stein-thinning scales
            x, s, imq = p.draws / unit, p.scores * unit, fp.InverseMultiquadric(1)
            fp.thin(x[:9000], scores=s[:9000], kernel=imq)  # compiles
            default = fp.thin(x, 9, scores=s).kernel
            ours = partial(fp.thin, x, 256, scores=s, rng=seed)
            for name, run in {
                "Default": ours,
                "Default method, its kernel": partial(ours, kernel=imq),
                'method="stein", its kernel': partial(ours, kernel=imq, method="stein"),
                "stein-thinning": partial(stein_thinning, p.draws, p.scores, 256),
            }.items():
                result, seconds = timed(run)
                i = getattr(result, "indices", result)
                ksds = [fp.ksd(x[i], s[i], kernel=kernel) for kernel in (default, imq)]
                rows.setdefault(name, []).append([seconds, *p.errors(i), *ksds])
        for name, values in rows.items():
            seconds, *errors = np.mean(values, axis=0)
            table.add(p.name, name, f"{seconds:.3g} s", *(f"{error:.3f}" for error in errors))
    return [table]


def biased():
    """100,000 x 7 draws from N(0.3, 1.3^2), aimed at N(0, I). Each of 5 runs has a new sample.

    Errors are of the means / the standard deviations, and times are medians.
    """
    table = Table("Size", "fewpoints", "Time", "stein-thinning", "Time", "Speed-up")
    rng = np.random.default_rng(0)

    def ours(p, size):
        return fp.thin(p.draws, size, scores=p.scores, rng=rng).indices

    def peer(p, size):
        return stein_thinning(p.draws, p.scores, size)

    for size in (100, 256):
        first, *samples = (posteriors.shifted(100_000, 7, rng) for _ in range(6))
        ours(first, size)  # compiles
        runs = [[timed(run, p, size) for run in (ours, peer)] for p in samples]
        cells, times = [], []
        for own in zip(*runs, strict=True):
            errors = np.mean([p.errors(i) for p, (i, _) in zip(samples, own, strict=True)], axis=0)
            times.append(np.median([seconds for _, seconds in own]))
            cells += [f"{errors[0]:.3f} / {errors[1]:.3f}", f"{times[-1]:.3g} s"]
        table.add(size, *cells, f"{times[1] / times[0]:.0f}")
    return [table]


def jax_methods():
    """goodpoints.jax's six methods, 4,096 draws to 64, d=4, with the IMQ kernel of bandwidth 2.

    The size is set by the quadratic ones. Their times include JAX's compilation.
    """
    import jax

    jax.config.update("jax_enable_x64", True)
    from goodpoints.jax import dtc
    from goodpoints.jax.kernel.precond_stein import PrecondSteinKernel
    from goodpoints.jax.kernel.scalar import imq

    p, base = posteriors.banana(4096, 4, np.random.default_rng(0)), fp.InverseMultiquadric(2)
    kernel, table = PrecondSteinKernel(imq, np.eye(4), 4.0), Table("Weights", "Method", "KSD, time")
    prepared = kernel.prepare_input(p.draws, p.scores)

    def ours(weights, seed):
        core = fp.thin(p.draws, 64, scores=p.scores, kernel=base, weights=weights, rng=seed)
        return np.bincount(core.indices, core.weights, len(p.draws))

    def peer(name, seed):
        if name == "lskt":  # goodpoints 0.6.3's fails in its last line, so make its two steps here
            rng = np.random.default_rng(seed)
            debiased = dtc.lr_debias(kernel, prepared, rng, rank=64, num_iter=7 * 64)[0]
            rows = dtc.kt_compresspp(kernel, prepared, debiased, rng, inflate_size=4096)
            return np.bincount(rows, minlength=4096)
        return np.asarray(getattr(dtc, name)(kernel, prepared, 64, seed)[0])

    for weights, *names in [
        ("equal", "skt", "lskt"),
        ("simplex", "sr", "lsr"),
        ("signed", "sc", "lsc"),
    ]:
        runs = [partial(ours, weights), *(partial(peer, name) for name in names)]
        results = race(
            runs, lambda w: fp.ksd(p.draws, p.scores, weights=w, kernel=base), 3, peers=2
        )
        for name, result in zip(["fewpoints", *names], results, strict=True):
            table.add(weights, name, result)
    return [table]


def debiasing():
    """Errors of means / standard deviations from 256 rows, over 3 chains."""
    table, rng = Table("Chain", "Rows", "With scores", "Without", "Time"), np.random.default_rng(0)
    makers = posteriors.burn_in, posteriors.langevin
    for make, n, d in [*((m, 10**5, d) for m in makers for d in (4, 38)), (makers[1], 10**6, 4)]:
        runs = []
        for p in (make(n, d, rng) for _ in range(3)):
            core, seconds = timed(fp.thin, p.draws, 256, scores=p.scores, rng=rng)
            runs.append(
                [
                    *p.errors(core.indices),
                    *p.errors(fp.thin(p.draws, 256, rng=rng).indices),
                    seconds,
                ]
            )
        a, b, c, e, seconds = np.mean(runs, axis=0)
        table.add(p.name, f"{n:,}", f"{a:.3f} / {b:.3f}", f"{c:.3f} / {e:.3f}", f"{seconds:.2f} s")
    return [table]


if __name__ == "__main__":
    main(effort, herding, scores, biased, jax_methods, debiasing)
