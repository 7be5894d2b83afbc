"""What rows are worth, beside the peers': ``python benchmarks/worth.py [TABLE ...]``."""

import numpy as np
import shapes
from families import families, worth
from harness import Table, main, timed

import fewpoints as fp
from fewpoints.backends import kernel_matrix
from fewpoints.workers import Workers

FAMILIES = [
    "means",
    "spreads",
    "quantiles",
    "correlations",
    "outputs",
    "probabilities",
    "remoteness",
]


def ours(**options):
    def pick(x, size, seed):
        core = fp.thin(x, size, rng=seed, **options)
        return core.indices, core.weights

    return pick


def equally(rows):
    return np.asarray(rows, int), np.full(len(rows), 1 / len(rows))


def scaled(x):
    return (x - x.mean(axis=0)) / x.std(axis=0)


def every_kth(x, size, seed):
    return equally((np.arange(size) * len(x) // size + 3 * seed) % len(x))


def twinning(x, size, seed):
    from twinning import twin

    start = int(np.random.default_rng(seed).integers(len(x)))
    return equally(twin(np.ascontiguousarray(x), len(x) // size, u1=start))


def goodpoints(x, size, seed):
    """Kernel thinning on scaled columns, by a Gaussian at the median distance.

    It only halves, so it gets the largest power of two times the size in random rows.
    """
    from goodpoints import kt
    from scipy.spatial.distance import cdist, pdist

    halvings, rng = int(np.log2(len(x) / size)), np.random.default_rng(seed)
    rows = rng.permutation(len(x))[: size << halvings]
    z = scaled(x)[rows]
    gram = np.exp(-cdist(z, z, "sqeuclidean") / (2 * np.median(pdist(z[:500])) ** 2))
    return equally(rows[kt.thin_K(gram, gram, halvings, seed=seed)])


def k_means(x, size, seed):
    """The row nearest to each centre, weighted by its cluster's share."""
    from sklearn.cluster import KMeans

    model = KMeans(size, n_init=1, random_state=seed).fit(z := scaled(x))
    return model.transform(z).argmin(axis=0), np.bincount(model.labels_, minlength=size) / len(x)


def peers():
    """100 of 4,000 rows, over 10 seeds. Random rows are worth 100."""
    contenders = {
        "Default": ours(),
        'kernel="smooth"': ours(kernel="smooth"),
        "Every k-th row": every_kth,
        "twinning": twinning,
        "goodpoints": goodpoints,
        "k-means": k_means,
    }
    own = Table("Sample", *(name.capitalize() for name in FAMILIES))
    least, times = Table("Sample", *contenders), []
    for name, x in (shapes.posteriors() | shapes.tuned_on()).items():
        functions, results = families(x), []
        for pick in contenders.values():
            pick(x, 100, 0)  # compiles
            picks, seconds = zip(*(timed(pick, x, 100, seed) for seed in range(10)), strict=True)
            results.append(worth(functions, picks))
            times.append(np.mean(seconds))
        own.add(name, *(f"{results[0][family]:,.0f}" for family in FAMILIES))
        least.add(name, *(f"{r['quantiles']:,.0f} / {min(r.values()):,.0f}" for r in results))
    medians = np.median(np.reshape(times, (-1, len(contenders))), axis=0)
    least.add("Median time, ms", *(f"{1000 * seconds:,.1f}" for seconds in medians))
    return [own, least]


def least_gains(settings):
    """The weakest family's worth over the size, for each (size, options, seeds)."""
    heads = [" ".join([f"{size:,}", *map(str, options.values())]) for size, options, _ in settings]
    table = Table("Sample, columns", *heads)
    for name, make in shapes.OTHERS.items():
        x = make(np.random.default_rng(1)).astype(float)
        functions, gains = families(x), []
        for size, options, seeds in settings:
            picks = [ours(**options)(x, size, seed) for seed in range(seeds)]
            gains.append(min(worth(functions, picks).values()) / size)
        table.add(name, *(f"{gain:.2f}" for gain in gains))
    return [table]


def others():
    """The weakest family's worth over the size, on samples that the kernel was not tuned to."""
    plain = [(size, {}, 5) for size in (20, 100, 1000)]
    return least_gains(
        [
            *plain,
            (20, {"weights": "simplex"}, 5),
            (100, {"weights": "simplex"}, 3),
            (100, {"weights": "signed"}, 3),
        ]
    )


def thorough():
    """The same for the slow settings, with fewer seeds."""
    slow = {"effort": 100}
    return least_gains([(20, slow, 2), (100, slow, 1), (1000, {"weights": "simplex"}, 1)])


def claims():
    """The report's figures for 100 rows over those measured here, and what tolerance=0.05 gives.

    A figure that the input's own worth caps counts only if it is too high.
    """
    table = Table("Sample", "Least ratio", "Greatest ratio", "Rows for 0.05", "Their least worth")
    made = {name: make(np.random.default_rng(1)) for name, make in shapes.OTHERS.items()}
    for name, x in (shapes.posteriors() | shapes.tuned_on() | made).items():
        functions, core = families(x, seed=7), fp.thin(x, 100, rng=0)
        report, measured = core.report(), worth(functions, [(core.indices, core.weights)])
        ratios = {family: claim / measured[family] for family, claim in report.worth_for.items()}
        uncapped = [r for f, r in ratios.items() if report.worth_for[f] < report.input_worth]
        enough = fp.thin(x, tolerance=0.05, rng=0)
        reached = worth(functions, [(enough.indices, enough.weights)])
        table.add(
            name,
            f"{min(uncapped):.2f}" if uncapped else "capped",
            f"{max(ratios.values()):.2f}",
            len(enough),
            f"{min(reached[family] for family in ratios):,.0f}",
        )
    return [table]


def sizes():
    """The MMD (x 1,000) against size, on 65,536 normal rows."""
    counts = [1000, 1024, 1025, 1500, 2048, 2049, 3000, 4096, 4097, 6000, 8192, 12_000, 20_000]
    columns = {}
    for name, kernel in [("Default", fp.Balanced()), ("Gaussian", fp.Gaussian())]:
        for d in (3, 100):
            x = np.random.default_rng(0).normal(size=(2**16, d))
            matrix = kernel_matrix(kernel.fitted_to(x), x, Workers(), exact=d == 3)
            everyone = np.arange(len(x))[None]
            embedding = matrix.sums(everyone, everyone, 1.0)[0] / len(x)
            columns[f"{name}, d={d}"] = cells = []
            for size in counts:
                core = fp.thin(x, size, kernel=kernel, rng=0)
                own = matrix.sums(core.indices[None], core.indices[None], 1.0).mean() / size
                square = embedding.mean() - 2 * embedding[core.indices].mean() + own
                cells.append(f"{1000 * square**0.5:.3g}")
    table = Table("Size", *columns)
    for size, *cells in zip(counts, *columns.values(), strict=True):
        table.add(f"{size:,}", *cells)
    return [table]


if __name__ == "__main__":
    main(peers, others, thorough, claims, sizes)
