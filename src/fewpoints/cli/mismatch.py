"""Signs that rows were chosen for another distribution than the one that is given with them.

Where they have no record, or the files have been written again, where the rows lie and how well
they fit are all that can tell. Neither depends on the rows being all that were chosen.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fewpoints.arrays import Floats, Integers, Points
from fewpoints.report import Evidence
from fewpoints.report.columns import compare_columns
from fewpoints.report.wording import column_name, label
from fewpoints.thinning.duplicates import first_copies
from fewpoints.workers import Workers

_SURE, _SUSPECT = 1e-4, 2e-3  # the chance of a sign, if nothing is wrong
_LEAST_TO_JUDGE = 10  # rows; the fit of fewer varies too much
_SHIFTED = 3.0  # the squared error in quantiles, below which one far row may have moved the mean
_SAME_OPTIONS = (
    "Give the input, and the --sample-weight, --log-weight, --like, --columns or scores, that they "
    "were thinned with"
)


class Sign(NamedTuple):
    cause: str
    remedy: str
    is_sure: bool


def signs_of_mismatch(
    evidence: Evidence, numbers: Integers, members: dict[str, Integers], workers: Workers
) -> list[Sign]:
    """`numbers` are the sample's rows as the files count them, and `members` each chain's."""
    signs = []
    if evidence.sample.like is None:
        signs += _of_places(evidence, numbers, members, workers)
    if not any(sign.is_sure for sign in signs):
        signs += _of_fit(evidence, workers)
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


def _of_fit(evidence: Evidence, workers: Workers) -> list[Sign]:
    """Whether some column fits worse than it would in random rows."""
    sample, choice = evidence.sample, evidence.choice
    size = 1 / float(choice[1] @ choice[1])
    if size < _LEAST_TO_JUDGE or evidence.problem.goal.stein is not None:
        return []  # rows that fit a density need not resemble the sample
    columns, errors = compare_columns(sample, choice, workers)
    of_means, _, of_quantiles = size * errors.T  # as multiples of random rows'
    shift = of_means[of_quantiles > _SHIFTED].max(initial=0)
    # By the Dvoretzky-Kiefer-Wolfowitz bound, and by the normal law of a mean.
    chance = len(columns) * min(
        2 * math.exp(-2 * size * columns[0].distance ** 2), math.erfc(math.sqrt(shift / 2))
    )
    if chance > _SUSPECT:
        return []
    cause = (
        f"The chosen rows do not stand in for this input: a share of {column_name(columns[0].name)}"
        f" is wrong by {100 * columns[0].distance:.0f} points"
    )
    return [Sign(cause, _SAME_OPTIONS, True)]  # since thinned rows fit better than random ones
