"""Prefixes, extensions and targets: ``python benchmarks/budgets.py [TABLE ...]``."""

import time

import numpy as np
import shapes
from families import families, worth
from harness import Table, main

import fewpoints as fp
from fewpoints.backends import kernel_matrix
from fewpoints.workers import Workers

SEEDS = range(4)


def samples():
    """Each sample's name, rows and weights, and the rows that those weights stand for."""
    g, tuned = np.random.default_rng(2), shapes.tuned_on()
    plain = shapes.posteriors() | {name: tuned[name] for name in ("lognormal", "mostly_zero")}
    plain["repeated_9"] = g.gamma(2, size=(1000, 9)).repeat(g.geometric(0.25, 1000), 0)
    plain["walks_80"] = g.normal(size=(4000, 80)).cumsum(axis=1)
    plain |= {f"normal_{d}": g.normal(size=(4000, d)) for d in (1, 2)}
    for name, x in plain.items():
        yield name, x, None
    x = g.normal(size=(4000, 6))
    yield "weighted_6", x, g.poisson(np.exp(x[:, 0]))


class Judge:
    """Errors against a target, of some picks among other rows. A pick is (rows, weights)."""

    def __init__(self, x, target, kernel, with_families=True):
        self.matrix = kernel_matrix(kernel, both := np.vstack([x, target]), Workers(), exact=True)
        everyone = np.arange(len(both))[None]
        self.embedding = self.matrix.sums(everyone, everyone[:, len(x) :], 1 / len(target))[0]
        self.norm, self.functions = self.embedding[len(x) :].mean(), {}
        for name, values in families(both).items() if with_families else ():
            own = values[len(x) :]
            values, own = (part[:, own.std(axis=0) > 1e-9] for part in (values, own))
            self.functions[name] = (values - own.mean(axis=0)) / own.std(axis=0)

    def mmd(self, picks):
        squares = [
            self.norm + w @ (self.matrix.sums(r[None], r[None], w[None])[0] - 2 * self.embedding[r])
            for r, w in picks
        ]
        return np.mean(squares) ** 0.5

    def worth(self, picks):
        """The weakest family's."""
        return min(worth(self.functions, picks).values())


def pick(core, count=None):
    places = core.order[:count] if count else slice(None)
    return core.indices[places], core.weights[places] / core.weights[places].sum()


def equally(rows):
    return rows, np.full(len(rows), 1 / len(rows))


def drawn(weights, size, count=20):
    rng = np.random.default_rng(0)
    return [
        equally(rng.choice(len(weights), size, p=weights / weights.sum())) for _ in range(count)
    ]


def around_100():
    """Prefixes and extensions of 100 of about 4,000 rows, over 4 seeds.

    First the MMD over a fresh coreset's of that size. Then the weakest family's worth: of these
    rows / of a fresh coreset / of random rows.
    """
    sizes, shown = (10, 20, 35, 50, 70, 90, 150, 200), (20, 50, 150, 200)
    ratios = Table("Sample", *(f"{'First' if n < 100 else 'Extended to'} {n}" for n in sizes))
    worths = Table("Sample", *(f"{'First' if n < 100 else 'Extended to'} {n}" for n in shown))
    for name, x, counts in samples():
        cores = [fp.thin(x, 100, sample_weight=counts, rng=seed) for seed in SEEDS]
        weights = np.ones(len(x), int) if counts is None else counts
        judge, errors, cells = Judge(x, x.repeat(weights, axis=0), cores[0].kernel), [], []
        for size in sizes:
            own = [pick(c, size) if size < 100 else pick(c.extend(size - 100)) for c in cores]
            fresh = [pick(fp.thin(x, size, sample_weight=counts, rng=10 + s)) for s in SEEDS]
            errors.append(f"{judge.mmd(own) / judge.mmd(fresh):.2f}")
            if size in shown:
                contenders = own, fresh, drawn(weights, size)
                cells.append(" / ".join(f"{judge.worth(picks):,.0f}" for picks in contenders))
        ratios.add(name, *errors)
        worths.add(name, *cells)
    return [ratios, worths]


def shifted(d, n_rows, n_target, rng):
    """Normal candidates, a target that is shifted by 1 and narrower, and the true density ratio."""
    x, mean, sd = rng.normal(size=(n_rows, d)), d**-0.5, 0.5 ** (d**-0.5)
    ratio = np.exp((x**2 - ((x - mean) / sd) ** 2).sum(axis=1) / 2)
    return x, mean + sd * rng.normal(size=(n_target, d)), ratio


def targets():
    """200 of 10,000 rows for a shifted and narrower target of 4,000, over 4 seeds.

    The MMD over that of resampling by the true density ratio, and the weakest family's worth.
    """
    table = Table("Sample", "MMD ratio", "Worth", "Resampled", "Random candidates")
    rng = np.random.default_rng(0)
    cases = {f"Normal, {d}": shifted(d, 10_000, 4000, rng) for d in (2, 5, 10, 40, 100)}
    x, target, ratio = shifted(5, 10_000, 4000, rng)
    cases["Lognormal, 5"] = np.exp(2 * x), np.exp(2 * target), ratio
    cases["Rounded, 5"] = x.round(), target.round(), ratio
    again = rng.integers(2500, size=10_000)
    cases["Repeated, 5"] = x[again], target, ratio[again]
    for name, (x, target, ratio) in cases.items():
        cores = [fp.thin(x, 200, target=target, rng=seed) for seed in SEEDS]
        judge, own = Judge(x, target, cores[0].kernel), [*map(pick, cores)]
        contenders = own, drawn(ratio, 200), drawn(np.ones(len(x)), 200)
        error = judge.mmd(own) / judge.mmd(contenders[1])
        table.add(name, f"{error:.2f}", *(f"{judge.worth(picks):,.0f}" for picks in contenders))
    return [table]


def large():
    """Sizes at which few slots are swapped, among 30,000 rows of 5 columns, with one seed."""
    x, target, ratio = shifted(5, 30_000, 10_000, np.random.default_rng(0))
    table, core = Table("Rows", "Against", "MMD ratio"), fp.thin(x, 6000, rng=0)
    judge, lopsided = Judge(x, x, core.kernel, False), np.flatnonzero(x[:, 0] > 0)[:2000]
    cases = {f"First {n:,} of 6,000": pick(core, n) for n in (10, 100, 1000, 2200, 5000)}
    cases["6,000 extended to 7,500"] = pick(core.extend(1500))
    cases["7,500 around 2,000 from one half"] = pick(fp.thin(x, 7500, keep=lopsided, rng=0))
    for name, own in cases.items():
        fresh = pick(fp.thin(x, len(own[0]), rng=1))
        table.add(name, "a fresh coreset", f"{judge.mmd([own]) / judge.mmd([fresh]):.2f}")
    core = fp.thin(x, 3000, target=target, rng=0)
    judge = Judge(x, target, core.kernel, False)
    error = judge.mmd([pick(core)]) / judge.mmd(drawn(ratio, 3000, 5))
    table.add("3,000 for a target", "resampling", f"{error:.2f}")
    return [table]


def costs():
    """CPU time of `order`, and of extending by a fifth, over that of `thin`, with 5 columns."""
    table = Table("Rows", "Size", "order", "extend")

    def seconds(function, *arguments):
        start = time.process_time()
        return function(*arguments), time.process_time() - start

    cases = [(4000, 100), (10**5, 100), (10**4, 1000), (10**5, 5000), (10**6, 50_000)]
    for n_rows, size in [*cases, (10**5, 50_000)]:
        x = np.random.default_rng(0).normal(size=(n_rows, 5))
        fp.thin(x[:20_000], 20).extend(5)  # compiles
        core, usual = seconds(fp.thin, x, size)
        others = seconds(getattr, core, "order")[1], seconds(core.extend, size // 5)[1]
        table.add(f"{n_rows:,}", f"{size:,}", *(f"{own / usual:.2f}" for own in others))
    return [table]


if __name__ == "__main__":
    main(around_100, targets, large, costs)
