"""An order of a coreset's rows in which every prefix stands in for them all."""

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, scattered_rows
from fewpoints.backends import KernelMatrix, kernel_matrix
from fewpoints.devices import on_host
from fewpoints.kernels import Kernel
from fewpoints.thinning.rounding import directions
from fewpoints.thinning.tally import NO_ROWS
from fewpoints.workers import Workers

_FIRST_RUN = 2800  # rows; with fewer, prefixes of 1,000 fall behind fully swapped coresets
_LATER_RUN = 600  # rows, whose Gram matrix stays in the cache
_PAIRS_PER_BLOCK = 384
_LONGEST_SEARCH, _EVEN = 1500, 0.1  # more rows are taken greedily, if their weights vary so little
_DELTA = 0.5
_WIDEST_BEAM, _BEAM_CELLS = 64, 6400  # prefixes, and prefixes x rows; wider beams gain under 3%
_MEMORY = 0.5  # how much a prefix's error counts a step later, so that no length is sacrificed
_LEAST_WEIGHT = 1e-6  # of a prefix, in rows; signed weights could leave it with less than none


def balanced_order(
    points: Points,
    weights: Floats,
    kernel: Kernel,
    first: Integers,
    workers: Workers,
    rng: np.random.Generator,
) -> Integers:
    """All positions, beginning with `first`. A prefix counts with its own weights, rescaled."""
    rest, weights = np.setdiff1d(np.arange(len(points)), first), weights * len(weights)
    if len(rest) < 2:
        return np.append(first, rest)
    matrix = kernel_matrix(kernel, points, workers)
    head, *others = _runs(matrix, rest, rng)
    is_greedy = len(head) > _LONGEST_SEARCH and weights.std() < _EVEN
    head = (_herded if is_greedy else _searched)(matrix, weights, head, first)
    later = workers.map(lambda run: _herded(matrix, weights, run, NO_ROWS), others, "Ordering")
    return np.concatenate([first, head, *later])


def _runs(matrix: KernelMatrix, rows: Integers, rng: np.random.Generator) -> list[Integers]:
    """Halve the rows again and again, into runs that resemble the whole. The first is longer."""
    if len(rows) <= _FIRST_RUN:
        return [rows]
    near = on_host(matrix.neighbourly_order())
    runs, odd_ones = near[np.isin(near, rows)][None], []
    while runs.shape[1] > _LATER_RUN:
        if runs.shape[1] % 2:
            odd_ones.append(runs[:, -1])
        pairs = runs[:, : runs.shape[1] // 2 * 2].reshape(len(runs), -1, 2)
        signs = directions(matrix, pairs, np.ones(pairs.shape[:2]), _PAIRS_PER_BLOCK, _DELTA, rng)
        pairs = np.where(signs[..., None] > 0, pairs[..., ::-1], pairs)
        runs = pairs.transpose(0, 2, 1).reshape(2 * len(runs), -1)
    extras = np.array_split(np.concatenate([NO_ROWS, *odd_ones]), len(runs))
    whole, count = list(map(np.append, runs, extras)), _FIRST_RUN // runs.shape[1]
    return [np.concatenate(whole[:count]), *whole[count:]]


def _searched(matrix: KernelMatrix, weights: Floats, run: Integers, earlier: Integers) -> Integers:
    """A beam search: each of the best few prefixes so far is tried with every row that it lacks."""
    own, width = weights[run], min(_BEAM_CELLS // len(run), _WIDEST_BEAM)
    gram = _centred(matrix, weights, run, earlier)
    # What a row would add to each prefix's squared error, before that is scaled by its weight.
    # The earlier rows' error is minus that of the whole run, since together they have none.
    growth, squares = (gram.diagonal() - 2 * gram.sum(axis=0))[None], np.array([gram.sum()])
    totals, scores = np.array([weights[earlier].sum()]), np.zeros(1)
    paths = np.zeros((1, len(run)), np.int64)
    for step in range(len(run)):
        tried = squares[:, None] + growth
        judged = tried / (totals[:, None] + own).clip(_LEAST_WEIGHT) ** 2 + scores[:, None]
        best = np.argpartition(judged, min(2 * width, judged.size - 1), axis=None)[: 2 * width]
        best = best[np.isfinite(judged.flat[best])]
        best = best[np.argsort(judged.flat[best], kind="stable")]
        # The same rows in another order have the same error, and would crowd out the others.
        distinct = np.unique(tried.flat[best].astype(np.float32), return_index=True)[1]
        parents, rows = np.divmod(best[np.sort(distinct)[:width]], len(run))
        squares, scores = tried[parents, rows], _MEMORY * judged[parents, rows]
        totals, paths, growth = totals[parents] + own[rows], paths[parents], growth[parents]
        growth += 2 * gram[rows]
        growth[np.arange(len(rows)), rows], paths[:, step] = np.inf, rows
    return run[paths[0]]


def _herded(matrix: KernelMatrix, weights: Floats, run: Integers, earlier: Integers) -> Integers:
    """Each time, the row that leaves the least error."""
    gram = _centred(matrix, weights, run, earlier)
    cost, order = gram.diagonal() / 2 - gram.sum(axis=0), np.empty(len(run), np.int64)
    for step in range(len(run)):
        row = order[step] = cost.argmin()
        cost += gram[row]
        cost[row] = np.inf
    return run[order]


def _centred(matrix: KernelMatrix, weights: Floats, run: Integers, earlier: Integers) -> Floats:
    """Inner products of the run's weighted deviations from the mean of it and the earlier rows."""
    gram, own, both = matrix.block(run, run), weights[run], np.append(run, earlier)
    total = weights[both].sum() or 1.0
    embedding = gram @ own / total
    norm = own @ embedding / total
    if len(earlier):
        cross = matrix.sums(run[None], earlier[None], weights[earlier][None])[0] / total
        some = earlier[scattered_rows(len(earlier), 2 * _FIRST_RUN)]
        among = matrix.sums(some[None], earlier[None], weights[earlier][None])[0] / total
        norm += (2 * own @ cross + weights[some] @ among * len(earlier) / len(some)) / total
        embedding += cross
    gram -= embedding
    gram -= embedding[:, None] - norm
    gram *= own
    gram *= own[:, None]
    return gram
