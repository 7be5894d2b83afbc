"""Aiming at a density, known by its scores, instead of at the sample."""

import math
from typing import NamedTuple

from fewpoints.arrays import Floats, Integers, Points, resampled_rows, take_rows
from fewpoints.kernels import Balanced, Kernel
from fewpoints.kernels.scales import Scales
from fewpoints.kernels.stein import Stein
from fewpoints.settings import Settings
from fewpoints.thinning.auto import Aim, Search
from fewpoints.thinning.goal import Goal, Plan
from fewpoints.thinning.imbalance import merged
from fewpoints.thinning.rounding import Rounding
from fewpoints.thinning.tally import NO_ROWS, Tally
from fewpoints.thinning.tilting import Tilt
from fewpoints.workers import Workers

_TYPICAL_ROWS = 2048
_POOL_PER_ROW, _LEAST_CANDIDATES = 4, 3072  # with fewer, the error of the quantiles rises
# The tie to the sample, against the Stein kernel's own height. It is looser for a short sample,
# whose quantiles are less sure, and in many dimensions, where the new weights leave some bias.
_ANCHOR, _SHORT_ANCHOR, _FEW, _LEAST_SHARE = 0.07, 0.05, 7, 0.2
_TIES_PER_DOUBLING = 4  # each multiplier is compiled anew, so samples share a few


class Debiased(NamedTuple):
    kernel: Stein
    tilt: Tilt  # which turns a biased sample into one of the density
    anchor: Kernel  # holds a coreset loosely to that sample's modes and quantiles


def debias(
    joined: Points, weights: Floats | None, size: int, settings: Settings, workers: Workers
) -> Debiased:
    tilt = Tilt.of(joined, weights, size, settings.effort, workers)
    typical = take_rows(joined, tilt.rows[resampled_rows(tilt.factors, _TYPICAL_ROWS)])
    stein, d = Stein.fitted_on(settings.kernel, typical), joined.shape[1] // 2
    anchor = Balanced().fitted(Scales(typical[:, :d])).on(slice(0, d))
    tie = _ANCHOR if len(joined) > tilt.n_drawn else _SHORT_ANCHOR
    tie *= max(min(_FEW / d, 1), _LEAST_SHARE) * stein.height(typical)
    tie = 2 ** (round(_TIES_PER_DOUBLING * math.log2(tie)) / _TIES_PER_DOUBLING)
    return Debiased(stein, tilt, tie * anchor)


def thin_to_density(rounding: Rounding, target: Tally, goal: Goal, plan: Plan) -> Integers:
    """As `thin_auto`, but the pool is only a loose tie, so it is small and other rows may enter."""
    size = plan.size
    pool = rounding.pool(target, size, max(plan.pool // 3, _POOL_PER_ROW * size))
    others = target.every_kth(max(plan.pool // 2, min(plan.pool, _LEAST_CANDIDATES)))
    rows, _ = merged(pool.rows, others)
    least, most = target.bounds(rows, size)
    search = Search(rounding, goal, plan, pool, rows, least, most, Aim(pool, NO_ROWS))
    return target.spread(rows[search.swap_all([])])
