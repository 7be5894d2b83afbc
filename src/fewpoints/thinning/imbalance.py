"""The squared kernel norm of signed weights on rows, which is a squared MMD."""

import math

import numpy as np

from fewpoints.arrays import Floats, Integers, resampled_rows, scattered_rows, spans
from fewpoints.backends import KernelMatrix
from fewpoints.devices import on_host

_SHORT = 2**16  # rows; one strip of so few makes too few tasks for many threads
_TURNS, _PRECISION = 16, 0.03  # the latter is the square's standard error, and twice the root's


def squared_norm(matrix: KernelMatrix, rows: Integers, weights: Floats) -> float:
    """w'Kw exactly, from the upper triangle."""

    def from_strip(strip: slice) -> float:
        doubled = np.append(weights[strip], 2 * weights[strip.stop :])
        sums = matrix.sums(rows[None, strip], rows[None, strip.start :], doubled[None])
        return float((sums[0] * weights[strip]).sum())

    workers, label = matrix.workers, "Measuring the error"
    strips = spans(len(rows), max(len(rows) // 32, 512))
    if workers.device is None and len(rows) <= _SHORT:
        return math.fsum(workers.map(from_strip, strips, label))
    return math.fsum(map(from_strip, workers.track(strips, len(strips), label)))


def whitening(gram: Floats) -> Floats:
    """From landmarks' Gram matrix: turns kernel values at them into coordinates in their span."""
    values, vectors = np.linalg.eigh(gram)
    kept = values > max(1e-12 * values[-1], 0)
    return np.asarray(vectors[:, kept] / np.sqrt(values[kept]))


class NormEstimator:
    """w'Kw in linear time: exact among near rows, and through landmarks between the others.

    What the landmarks miss of a kernel is short in range, so it lies mostly within the cells.
    """

    def __init__(self, matrix: KernelMatrix) -> None:
        self.matrix, self._order = matrix, on_host(matrix.neighbourly_order())

    def __call__(self, weights: Floats, detail: int, *, unbiased: bool = False) -> float:
        """The estimate for one weight on each row, with `detail` landmarks and rows in a cell.

        In many columns much is missed between the cells. An `unbiased` estimate measures that at
        more and more rows, until it is precise. It needs weights of both signs.
        """
        matrix, order = self.matrix, self._order
        cells = np.resize(order, (-(-len(order) // detail), detail))
        by_cell = weights[cells]
        by_cell.flat[len(weights) :] = 0  # the last cell was filled up with repeats
        within = matrix.sums(cells, cells, by_cell)
        landmarks = order[scattered_rows(len(order), detail)]
        sums = matrix.sums(np.broadcast_to(landmarks, (len(cells), len(landmarks))), cells, by_cell)
        projected = sums @ (whiten := whitening(matrix.block(landmarks, landmarks)))
        others = projected.sum(axis=0) - projected  # for each cell
        square = (within * by_cell).sum() + (projected * others).sum()
        if not unbiased:
            return float(square)

        def missed(side: Floats, turn: int) -> Floats:
            rows = order[places := resampled_rows(side, _TURNS * detail)[turn::_TURNS]]
            exact = matrix.sums(rows[None], np.arange(len(weights))[None], weights[None])[0]
            between = (matrix.block(rows, landmarks) @ whiten * others[places // detail]).sum(1)
            return np.asarray(side.sum() * (exact - within.ravel()[places] - between))

        plus, minus, found = weights[order].clip(0), (-weights[order]).clip(0), np.empty(0)
        for turn in range(_TURNS):
            found = np.append(found, missed(plus, turn) - missed(minus, turn))
            if found.std() / math.sqrt(len(found)) < _PRECISION * (square + found.mean()):
                break
        return float(square + found.mean())


def merged(rows: Integers, others: Integers) -> tuple[Integers, Integers]:
    """The rows followed by those of `others` that they lack, and where each of `others` is."""
    order = np.argsort(rows)
    places = order[np.searchsorted(rows[order], others).clip(max=len(rows) - 1)]
    is_new = rows[places] != others
    extra, among_extra = np.unique(others[is_new], return_inverse=True)
    places[is_new] = len(rows) + among_extra
    return np.append(rows, extra), places


def weights_on(places: Integers, n_rows: int, weights: Floats | None = None) -> Floats:
    """A weight for each of `n_rows` rows, from weights (equal by default) on some of them."""
    return np.bincount(places, weights, n_rows) / (len(places) if weights is None else 1)
