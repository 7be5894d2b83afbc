"""Whether the input's chains agree with each other, and their starts with their ends."""

from dataclasses import dataclass

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, scattered_rows, spans, take_rows
from fewpoints.kernels.views import Ranks
from fewpoints.workers import Workers

_MOST_ROWS, _LEAST_DRAWS, _MOST_CHAINS = 2**13, 20, 200  # that are read, and of a chain
_VALUES_AT_ONCE = 2**18
_WINDOWS = 20  # into which a chain is cut
_FIRST_DRAWS, _FAR = 7, 1.5  # times the reach of all later draws
_VERY_FAR = 4.0  # the same, for chains that mix slowly; a steady trend gives 3
_UNSETTLED = 1.1  # an R-hat
_LEAST_DRIFT = 0.5  # standard deviations
_STARTLING, _SETTLED = 7.0, 3.0  # times the spread of the later windows' means


@dataclass(frozen=True)
class Convergence:
    """Each has an entry for each column."""

    r_hat: Floats  # rank-normalised, split and folded (Vehtari and others, 2021)
    odd_chain: Integers  # the one farthest from the others
    burn_in: Floats  # the share of a chain that lies apart from its second half
    draws: int  # that were read from each chain


def convergence(
    points: Points, d: int, chains: list[Integers], workers: Workers
) -> Convergence | None:
    """For the first d columns, from evenly spread draws. None if the chains are too short."""
    long = [i for i, rows in enumerate(chains) if len(rows) >= _LEAST_DRAWS][:_MOST_CHAINS]
    if not (long and d):
        return None
    draws = min(_MOST_ROWS // len(long), *(len(chains[i]) for i in long)) // 2 * 2
    rows = np.concatenate([chains[i][scattered_rows(len(chains[i]), draws)] for i in long])
    sample = take_rows(points, rows)

    def check(span: slice) -> tuple[Floats, Floats, Floats]:
        columns = np.array(sample[:, span].T, np.float64, order="C") / 2  # which cannot overflow
        folded = np.abs(columns - np.median(columns, axis=1, keepdims=True))
        bulk, tails = (_scores(x).reshape(len(x), len(long), draws) for x in (columns, folded))
        r_hats = _split_r_hat(bulk), _split_r_hat(tails)
        means = np.where((r_hats[0] >= r_hats[1])[:, None], bulk.mean(axis=2), tails.mean(axis=2))
        odd = np.abs(means - np.median(means, axis=1, keepdims=True)).argmax(axis=1)
        drift = _drift(bulk, d * len(long)), _far_start(columns.reshape(bulk.shape), bulk)
        return np.maximum(*r_hats), odd, np.maximum(*drift)

    r_hat, odd, burn_in = np.hstack(workers.map(check, spans(d, _VALUES_AT_ONCE // len(rows))))
    return Convergence(r_hat, np.array(long)[odd.astype(int)], burn_in, draws)


def _scores(columns: Floats) -> Floats:
    return Ranks.of(columns, np.ones(len(columns)), n_knots=64)(columns)


def _split_r_hat(scores: Floats) -> Floats:
    """From columns x chains x draws."""
    halves = scores.reshape(len(scores), -1, scores.shape[2] // 2)
    within = halves.var(axis=2, ddof=1).mean(axis=1)
    between = halves.mean(axis=2).var(axis=1, ddof=1)
    return np.sqrt(1 - 1 / halves.shape[2] + between / np.maximum(within, 1e-6))


def _drift(scores: Floats, n_tests: int) -> Floats:
    """The longest run of windows at a chain's start that lie apart from those of its second half.

    A sorted column never settles, so its later windows vary too much for its start to stand out.
    """
    length = scores.shape[2] // _WINDOWS
    if length < 4:
        return np.zeros(len(scores))
    windows = scores[:, :, : length * _WINDOWS].reshape(*scores.shape[:2], _WINDOWS, length)
    means, late = windows.mean(axis=3), np.s_[:, :, _WINDOWS // 2 :]
    spread = windows[late].std(axis=(2, 3))
    # A rare value may be absent from the late windows, so their spread has a floor.
    noise = np.maximum(means[late].std(axis=2, ddof=1), scores.std(axis=2) / length**0.5)
    gaps = np.abs(means - means[late].mean(axis=2, keepdims=True))
    startling = (_STARTLING + np.log(n_tests) / 2) * noise
    drifts = gaps[:, :, 0] > np.maximum(startling, _LEAST_DRIFT * spread + 1e-9)
    settled = (gaps <= _SETTLED * noise[:, :, None]).argmax(axis=2)
    return (drifts * settled).max(axis=1) * length / scores.shape[2]


def _far_start(values: Floats, scores: Floats) -> Floats:
    """The share of a chain before it first comes within the range of the second halves.

    This finds a burn-in too brief to fill a window, in columns that have settled by then. A
    single chain that has not may as well be a sorted table.
    """
    draws = values.shape[2]
    late = values[:, :, draws // 2 :].reshape(len(values), -1)
    low, middle, high = np.quantile(late, [0, 0.5, 1], axis=1)[:, :, None]
    start = np.median(values[:, :, :_FIRST_DRAWS], axis=2)
    has_settled = _split_r_hat(scores[:, :, -(draws // 4 * 2) :]) < _UNSETTLED
    far = np.where(has_settled, _FAR, _VERY_FAR if values.shape[1] > 1 else np.inf)[:, None]
    is_far = ((start - middle) / far > high - middle) | ((start - middle) / far < low - middle)
    inside = (values >= low[:, :, None]) & (values <= high[:, :, None])
    return (is_far * inside.argmax(axis=2)).max(axis=1) / draws
