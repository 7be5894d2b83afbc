"""Signs that rows were chosen for another distribution than the one that is given with them.

Their file does not record the options that it was made with, so where the rows lie and how well
they fit are all that can tell. Neither depends on the rows being all that were chosen.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, float_chunks, scattered_rows
from fewpoints.report import Evidence, judge_of
from fewpoints.report.columns import compare_columns
from fewpoints.report.wording import column_name, label
from fewpoints.thinning.duplicates import first_copies
from fewpoints.thinning.tally import NO_ROWS
from fewpoints.workers import Workers

_SURE, _SUSPECT = 1e-4, 2e-3  # the chance of a sign, if nothing is wrong
_LEAST_TO_JUDGE = 10  # rows; the fit of fewer varies too much
_FAR_WORSE = 9.0  # times the squared error of rows chosen afresh; a prefix has up to 2
_NEGLIGIBLE = 0.02  # of random rows' squared error
_WORST_COLUMN = 4.0  # times random rows' squared error in quantiles, which one in 100 exceeds
_EXPLAINS = 5.0  # the fall in squared error at which a column is taken for the forgotten weights
_LEAST_MISFIT = 1.0  # of some column's moments beside random rows', for weights to be sought
_ROWS_TO_WEIGH, _COLUMNS_TO_WEIGH = 2**15, 64  # the latter at each end, where weights are put
_SAME_OPTIONS = (
    "Give the input, and the --sample-weight, --log-weight, --like, --columns or scores, that they "
    "were thinned with"
)


class Sign(NamedTuple):
    cause: str
    remedy: str
    is_sure: bool


def signs_of_mismatch(
    evidence: Evidence,
    numbers: Integers,
    members: dict[str, Integers],
    workers: Workers,
    rng: np.random.Generator,
) -> list[Sign]:
    """`numbers` are the sample's rows as the files count them, and `members` each chain's."""
    signs = []
    if evidence.sample.like is None:
        signs += _of_places(evidence, numbers, members, workers)
    if not any(sign.is_sure for sign in signs):
        signs += _of_fit(evidence, workers, rng)
    return sorted(signs, key=lambda sign: not sign.is_sure)


def _of_places(
    evidence: Evidence, numbers: Integers, members: dict[str, Integers], workers: Workers
) -> list[Sign]:
    """Thinning takes no notice of where a row lies, so each stretch should hold its share."""
    (points, weights), rows = evidence.distribution, evidence.choice[0]
    weights = np.ones(len(points)) if weights is None else weights
    # Of equal rows the first is chosen, and a heavy row's neighbour may stand in for it.
    first = first_copies(points, workers, None if weights.all() else np.flatnonzero(weights))
    chosen = np.unique(first[rows[weights[rows] > 0]])
    shares = np.bincount(first, weights / weights.sum(), len(points)).clip(max=1 / len(rows))
    n_rows = sum(map(len, members.values()))
    share_of, is_chosen = np.zeros(n_rows), np.zeros(n_rows, bool)
    share_of[numbers] = shares
    is_chosen[numbers[chosen]] = True

    signs = []
    for share, n_tries, where, remedy in _bare_stretches(share_of, is_chosen, members):
        chance = n_tries * max(1 - share, 0) ** len(chosen)
        if chance < _SUSPECT:
            signs.append(Sign(f"None of the chosen rows is from {where}", remedy, chance < _SURE))
    if n_idle := np.count_nonzero(weights[rows] == 0) * (evidence.problem.goal.stein is None):
        cause = f"{n_idle:,} of the chosen rows lie in the burn-in or have no weight"
        remedy = "Unless --keep put them there, give the options that they were thinned with"
        signs.append(Sign(cause, remedy, False))
    return sorted(signs, key=lambda sign: not sign.is_sure)[:1]


def _bare_stretches(
    shares: Floats, is_chosen: Points, members: dict[str, Integers]
) -> Iterator[tuple[float, int, str, str]]:
    """Each one's share, how many like it there were to choose from, where it is, and the remedy."""
    if not is_chosen.any():
        return
    if bare := [name for name, own in members.items() if not is_chosen[own].any()]:
        share = sum(shares[members[name]].sum() for name in bare)
        where = f"chain {label(bare[0], 60)}" + f" or {len(bare) - 1:,} more" * (len(bare) > 1)
        n_tries = min(math.comb(len(members), len(bare)), 2**1000)
        yield share, n_tries, where, "Give only the files and chains that were thinned"

    order = np.concatenate(list(members.values()))
    shares, is_chosen = shares[order], is_chosen[order]
    along = np.concatenate([np.arange(len(own)) / len(own) for own in members.values()])
    start, end = along[is_chosen].min(), along[is_chosen].max()
    whose = "any chain" if len(members) > 1 else "the input"
    remedy = "Give the --burn-in, and any weights, that they were thinned with"
    yield shares[along < start].sum(), 1, f"the first {start:.0%} of {whose}", remedy
    remedy = "If the input has grown, give it as it was, or thin it again with --keep"
    yield shares[along > end].sum(), 1, f"the last {1 - end:.0%} of {whose}", remedy

    edges = np.concatenate([[-1], np.flatnonzero(is_chosen), [len(order)]])
    before = np.append(0, np.cumsum(shares))
    gaps = before[edges[1:]] - before[edges[:-1] + 1]
    widest = int(gaps.argmax())
    where = f"rows {edges[widest] + 2:,} to {edges[widest + 1]:,} of the input"
    remedy = "Give the input, and the --burn-in and weights, that they were thinned with"
    yield gaps[widest], len(gaps), where, remedy


def _of_fit(evidence: Evidence, workers: Workers, rng: np.random.Generator) -> list[Sign]:
    """Beside rows that are chosen afresh, as a whole and in the worst column."""
    sample, choice = evidence.sample, evidence.choice
    problem = replace(evidence.problem, kept=NO_ROWS)
    size = min(round(1 / float(choice[1] @ choice[1])), problem.sizes[-1])
    if size < _LEAST_TO_JUDGE:
        return []
    judge = judge_of(sample, problem.goal.measure, len(choice[0]), workers, rng)
    fresh = problem.run(size, workers, rng)
    own, best = (judge.squared_error(rows) / (judge.random(size) or 1) for rows in (choice, fresh))
    signs = _of_errors(own, best, "this input", sure_above=1)
    if problem.goal.stein is not None:  # rows that fit a density need not resemble the sample
        return signs

    if sample.weights is None and (found := _forgotten_weights(evidence)):
        name, flag = found
        cause = f"The chosen rows stand in for the input only if {column_name(name)} weights it"
        return [Sign(cause, f"Give the {flag}, or any --like, that they were thinned with", True)]
    (columns, errors), (_, least) = (compare_columns(sample, c, workers) for c in (choice, fresh))
    worst = column_name(columns[0].name)
    # The Dvoretzky-Kiefer-Wolfowitz bound, which holds for random rows of any distribution.
    if 2 * len(columns) * math.exp(-2 * size * columns[0].distance ** 2) < _SURE:
        points = f"{100 * columns[0].distance:.0f} points"
        cause = f"The chosen rows do not stand in for this input: a share of {worst} is wrong by"
        return [Sign(f"{cause} {points}", _SAME_OPTIONS, True)]
    own, best = (size * np.nan_to_num(of_columns[:, -1]).max() for of_columns in (errors, least))
    signs += _of_errors(own, best, worst, sure_above=_WORST_COLUMN) if own > 1 else []
    return sorted(signs, key=lambda sign: not sign.is_sure)[:1]


def _of_errors(own: float, fresh: float, subject: str, sure_above: float) -> list[Sign]:
    """Both are squared errors, as multiples of random rows'."""
    if own <= max(_FAR_WORSE * fresh, _NEGLIGIBLE):
        return []
    worse = f"{math.sqrt(own / fresh):,.0f} times worse" if fresh > own / 1e6 else "far worse"
    cause = f"The chosen rows fit {subject} {worse} than thinned rows would"
    return [Sign(cause, _SAME_OPTIONS, own > sure_above)]


def _forgotten_weights(evidence: Evidence) -> tuple[str, str] | None:
    """A column that, as weights or their logs, brings the others' moments far nearer the rows'."""
    sample, (rows, weights) = evidence.sample, evidence.choice
    names = sample.encoder.numeric
    places = range(len(names))
    columns = sorted({*places[:_COLUMNS_TO_WEIGH], *places[-_COLUMNS_TO_WEIGH:]})
    if len(columns) < 2:
        return None
    some = scattered_rows(len(sample.points), _ROWS_TO_WEIGH)
    values, chosen = (
        np.vstack([chunk[:, columns] for _, chunk in float_chunks(sample.points, own)])
        for own in (some, rows)
    )
    ascending = np.sort(values, axis=0)

    def moments_of(table: Floats) -> Floats:
        ranks = 2 * np.column_stack([*map(np.searchsorted, ascending.T, table.T)]) / len(some) - 1
        return np.stack([ranks, np.square(ranks)])

    moments, reached = moments_of(values), weights @ moments_of(chosen)
    variances = moments.var(axis=1).clip(1e-9) / len(rows)

    def errors(shares: Floats) -> Floats:
        """For each column, as a multiple of random rows' squared error."""
        return (np.square(shares @ moments / shares.sum() - reached) / variances).mean(axis=0)

    plain, best, found = errors(np.ones(len(some))), _EXPLAINS, None
    for place, own in enumerate(values.T):
        # The weights themselves were not thinned on, so they may fit no better than at random.
        before = np.delete(plain, place)
        if before.max() < _LEAST_MISFIT:
            continue
        trials = {"--log-weight": np.exp(own - own.max())}
        if own.min() >= 0 and own.any():
            trials["--sample-weight"] = own
        for flag, shares in trials.items():
            after = errors(shares)
            gain = before.sum() / max(np.delete(after, place).sum(), 1e-9)
            if gain > best and after[place] < plain[place]:
                best, found = gain, (names[columns[place]], flag)
    return found
