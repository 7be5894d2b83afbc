"""`KernelBasis` on the CPU. Rows pass through in short tasks, and their features are not kept."""

from collections.abc import Callable, Iterator

import numpy as np

from fewpoints.arrays import Floats, Points, spans
from fewpoints.backends.base import Compilable, Residuals
from fewpoints.backends.cpu import loops
from fewpoints.backends.cpu.callbacks import PythonTile
from fewpoints.backends.cpu.scratch import panel_for, plain, values_for
from fewpoints.backends.cpu.tiles import compile_tile
from fewpoints.workers import Workers

_VALUES_PER_TASK = 2**22
_TASKS_AT_ONCE = 256  # whose partial sums are held together
_STRIP, _PYTHON_STRIP = 12, 256
_VALUES_PER_PRODUCT = 2**22
_MOST_LOOPED_OUTPUTS = 16  # with more, a matrix product is quicker than the loop over outputs
_NO_WAY_BACK = np.empty(0), np.empty((0, 0))  # no weights, so nothing is summed onto the centres


class CpuBasis:
    def __init__(self, kernel: Compilable, centres: Points, exact: bool) -> None:
        self._kernel, self._size = kernel, len(centres)
        self._formula = formula = kernel.formula_for(centres)
        self._dtype = np.dtype(np.float64 if exact or formula is None else np.float32)
        self._tile = formula and compile_tile(formula.term, formula.layout.width, self._dtype)
        features = self._features(centres)
        self._panel = panel_for(features, self._size)
        loops.pack(features, np.arange(self._size), self._panel)

    def gram(self, points: Points, workers: Workers) -> Floats:
        out = np.empty((len(points), self._size))
        self._fill(out, points, workers)
        return out

    def evaluate(self, points: Points, coefficients: Floats, workers: Workers) -> Floats:
        by_output = plain(coefficients.T, self._dtype)
        out = np.zeros((len(points), coefficients.shape[1]))

        def fill(span: slice) -> None:
            self._apply(points[span], by_output, out[span], *_NO_WAY_BACK)

        workers.map(fill, self._tasks(points), "Predicting")
        return out

    def normal_equations(
        self, points: Points, targets: Floats, weights: Floats, workers: Workers
    ) -> Floats:
        total = np.zeros((self._size + 1 + targets.shape[1],) * 2)
        for span in spans(len(points), max(_VALUES_PER_PRODUCT // self._size, 2048)):
            rows = np.empty((span.stop - span.start, len(total)))
            self._fill(rows[:, : self._size], points[span], workers)
            rows[:, self._size], rows[:, self._size + 1 :] = 1, targets[span]
            rows *= np.sqrt(weights[span, None])
            total += rows.T @ rows
        return total

    def residuals(
        self,
        points: Points,
        coefficients: Floats,
        targets: Floats | None,
        weights: Floats | None,
        workers: Workers,
    ) -> Residuals:
        by_output, intercept = plain(coefficients[:-1].T, self._dtype), coefficients[-1]

        def add(span: slice) -> Floats:
            errors = np.tile(intercept, (span.stop - span.start, 1))
            errors -= 0 if targets is None else targets[span]
            w = np.ones(len(errors)) if weights is None else plain(weights[span], float)
            sums = np.zeros(by_output.shape)
            self._apply(points[span], by_output, errors, w, sums)
            weighted = errors * w[:, None]
            return np.vstack([sums.T, weighted.sum(axis=0), (weighted * errors).sum(axis=0)])

        total = np.sum(
            [np.sum(workers.map(add, batch), axis=0) for batch in self._batches(points, workers)],
            axis=0,
        )
        return Residuals(total[:-1], total[-1])

    def _apply(
        self, points: Points, by_output: Points, out: Floats, weights: Floats, sums: Floats
    ) -> None:
        """Add K c to `out`. Given weights, add K' W out to `sums` too."""
        if len(by_output) <= _MOST_LOOPED_OUTPUTS:
            self._run(loops.apply_basis, points, self._strip(), by_output, out, weights, sums)
            return
        values = self._values(points)
        out += values @ by_output.T
        if len(weights):
            sums += (out * weights[:, None]).astype(self._dtype).T @ values

    def _fill(self, out: Floats, points: Points, workers: Workers) -> None:
        def fill(span: slice) -> None:
            out[span] = self._values(points[span])

        workers.map(fill, spans(len(points), max(2**18 // self._size, _STRIP)))

    def _values(self, points: Points) -> Points:
        values = values_for(self._panel, len(points), self._size)
        self._run(loops.fill_from_panel, points, values)
        return values[:, : self._size]

    def _tasks(self, points: Points) -> list[slice]:
        return spans(len(points), min(max(_VALUES_PER_TASK // self._size, _STRIP), 2**14))

    def _batches(self, points: Points, workers: Workers) -> Iterator[list[slice]]:
        tasks = self._tasks(points)
        batches = [tasks[span] for span in spans(len(tasks), _TASKS_AT_ONCE)]
        return workers.track(batches, len(batches), "Fitting")

    def _features(self, points: Points) -> Points:
        if self._formula is None:
            return np.array(points, np.float64, order="C")
        features = np.empty((len(points), self._formula.layout.width), self._dtype)
        self._formula.fill_features(points, slice(None), features)
        return features

    def _strip(self) -> Points:
        height = _STRIP if self._tile else _PYTHON_STRIP
        return values_for(self._panel, height + 1, max(self._size, height))

    def _run(self, loop: Callable[..., None], points: Points, *arguments: object) -> None:
        features = self._features(points)
        tile = self._tile or PythonTile(self._kernel.gram, features)
        tile.run(loop, features, np.arange(len(points)), self._panel, self._size, *arguments)
