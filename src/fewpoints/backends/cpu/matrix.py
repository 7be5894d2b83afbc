"""`KernelMatrix` on the CPU: cuts each primitive into short tasks for the compiled loops."""

from collections.abc import Callable
from itertools import combinations_with_replacement
from typing import Any

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, scattered_rows, spans, take_rows
from fewpoints.backends.base import MOST_SORTED_FEATURES, Compilable, Walk
from fewpoints.backends.cpu import loops, swaps
from fewpoints.backends.cpu.callbacks import PythonTile
from fewpoints.backends.cpu.cells import sort_cells
from fewpoints.backends.cpu.scratch import panel_for, plain, values_for
from fewpoints.backends.cpu.swaps import FEWEST_LINES, Lines, lines_worth_keeping
from fewpoints.backends.cpu.tiles import GROUP, Tile, compile_tile
from fewpoints.backends.precision import extreme_rows, float32_is_enough, refuse_overflow
from fewpoints.formula import Formula
from fewpoints.limits import require_memory
from fewpoints.workers import Workers

# A task is long enough to hide the cost of starting it, and short enough for Ctrl-C.
_LEAST_TASK, _MOST_TASK, _TASKS_WANTED = 2**25, 2**31, 64  # kernel values x (features + 16)
_FEWEST_ROWS = 64  # whose features are worth working out together
_SUM_TILE = (12, 256)  # stays in the first-level cache
_PYTHON_SUM_TILE = (128, 256)  # hides the cost of calling Python
_VALUES_PER_SIDE = 2**21  # of a stored piece, whose features then stay in the last-level cache


class CpuMatrix:
    def __init__(
        self,
        kernel: Compilable,
        points: Points,
        workers: Workers,
        rows: Integers | None,
        exact: bool,
    ) -> None:
        self.workers = workers
        self._tile: Tile | PythonTile
        self._lines: Lines | None = None
        n_rows = len(points if rows is None else rows)
        formula = kernel.formula_for(points)
        self._is_stationary = formula is not None and formula.term.is_stationary
        width = points.shape[1] if formula is None else formula.layout.width
        require_memory(8 * n_rows * (width + 8), f"A kernel on {n_rows:,} rows")
        if formula is None:
            chosen = points if rows is None else take_rows(points, rows)
            self._features = np.array(chosen, np.float64, order="C")
            self._tile = PythonTile(kernel.gram, self._features)
            return
        extremes = None if exact else self._compile(formula, points, rows, np.float32)
        if extremes is None or not float32_is_enough(self._features, extremes, self.block):
            extremes = self._compile(formula, points, rows, np.float64)
            refuse_overflow(self._features, extremes, self.block)

    def __len__(self) -> int:
        return len(self._features)

    def block(self, rows: Integers, columns: Integers) -> Floats:
        require_memory(8 * len(rows) * len(columns), f"A {len(rows):,} x {len(columns):,} matrix")
        rows, columns, out = plain(rows), plain(columns), np.empty((len(rows), len(columns)))

        def fill(task: tuple[slice, slice]) -> None:
            out[task] = self._piece(rows[task[0]], columns[task[1]])

        tiles = [(i, j) for i in spans(len(rows), 512) for j in spans(len(columns), 512)]
        self.workers.map(fill, tiles)
        return out

    def diagonal(self, rows: Integers) -> Floats:
        if self._is_stationary and rows.size > 1:
            return np.full(rows.shape, self.diagonal(np.arange(1))[0])
        flat, out = plain(rows).ravel(), np.empty(rows.size)

        def fill(span: slice) -> None:
            scratch = self._panel(GROUP), self._values(loops.STRIP, GROUP)
            self._run(loops.fill_diagonal, flat[span], *scratch, out[span])

        self.workers.map(fill, self._tasks(rows.size, GROUP))
        return out.reshape(rows.shape)

    def sums(self, targets: Integers, sources: Integers, weights: Floats | float) -> Floats:
        (n_blocks, n_targets), n_sources = targets.shape, sources.shape[1]
        sources = plain(sources)
        weights = np.full(sources.shape, weights, self._features.dtype)
        if self._is_everyone(targets):
            if self._lines is not None and self._lines.hold(sources[0]):
                return self._lines.total(sources[0], weights[0])[None]
            if n_sources > max(2 * len(self) // 3, self._sum_tile[1]):
                dense = np.bincount(sources[0], weights[0], len(self))
                return self._mirrored_sums(dense.astype(weights.dtype))[None]
        height, width = self._sum_tile
        width = min(width, n_targets)
        out = np.empty(targets.shape)

        def add(task: tuple[slice, slice]) -> None:
            blocks = task[0]
            sums = np.zeros(out[task].shape)
            scratch = self._panel(width), self._values(height, width)
            arrays = plain(targets[task]), sources[blocks], weights[blocks]
            self._run(loops.add_sums, *arrays, *scratch, sums)
            out[task] = sums

        # Whole groups of columns go to each task, and never more than one task could finish.
        groups = self._tasks(-(-n_targets // GROUP), GROUP * n_sources, n_blocks, least=4)
        pieces = [slice(GROUP * span.start, GROUP * span.stop) for span in groups]
        batches = self._tasks(n_blocks, max(n_targets, GROUP) * n_sources)
        self.workers.map(add, [(i, j) for i in batches for j in pieces], "Summing the kernel")
        return out

    def walk(self, walk: Walk) -> Floats:
        n_blocks, n_pairs = walk.steps.shape
        blocks, length = plain(walk.pairs).reshape(n_blocks, -1), 2 * n_pairs
        steps, uniforms = plain(walk.steps, float), plain(walk.uniforms, float)
        moves = np.empty(steps.shape)

        def balance(span: slice) -> None:
            # The extra group keeps the matrix's columns from sharing one set of the cache.
            gram = self._values(n_pairs, n_pairs + GROUP)
            self._run(
                loops.balance_pairs,
                *(blocks[span], steps[span], uniforms[span], walk.confidence, walk.sweeps),
                *(walk.variance[span], walk.lean[span]),
                *(self._panel(length), self._values(GROUP, length), gram, moves[span]),
            )

        self.workers.map(balance, self._tasks(n_blocks, length * max(length, 64)), "Halving")
        return moves

    def swap(self, pools: Integers, slots: Integers, cost: Floats, room: Integers) -> int:
        pools, length, size = plain(pools), pools.shape[1], slots.shape[1]
        stretches = spans(size, max(_MOST_TASK // self._work(2 * length), loops.STRIP))
        kept = self._lines if self._is_everyone(pools) else None

        def swap(task: tuple[slice, slice]) -> int:
            blocks, stretch = task
            lines = kept or Lines.empty(self._features, length, FEWEST_LINES, self._panel(length))
            changes: int = self._run(
                swaps.swap_slots,
                *(pools[blocks], slots[blocks], stretch.start, stretch.stop),
                *(cost[blocks], room[blocks], lines is kept),
                *(np.empty(length, lines.values.dtype), np.empty(loops.STRIP, np.int64), *lines),
            )
            return changes

        batches = self._tasks(len(pools), 2 * max(length, GROUP) * size)
        return sum(
            sum(self.workers.map(swap, [(blocks, stretch) for blocks in batches]))
            for stretch in self.workers.track(stretches, len(stretches), "Swapping")
        )

    def expect_swaps(self, start: Integers, passes: int) -> None:
        rows = np.arange(len(self))
        count = lines_worth_keeping(self._features, len(start), self._work(len(start) * passes))
        require_memory(
            count * len(rows) * self._features.itemsize, f"A kernel on {len(rows):,} rows"
        )
        if count >= len(rows):
            self._lines = Lines.empty(self._features, len(rows), count, self._panel(0))
            self._fill_all(self._lines.values)
            self._lines.note(rows)
        elif count:
            self._lines = Lines.empty(self._features, len(rows), count, self._panel(len(rows)))
            held, panel, values = np.unique(start), self._lines.panel, self._lines.values
            loops.pack(self._features, rows, panel)
            self.workers.map(
                lambda s: self._run(loops.fill_from_panel, held[s], panel, len(rows), values[s]),
                self._tasks(len(held), len(rows), least=loops.STRIP),
            )
            self._lines.note(held)

    def neighbourly_order(self) -> Integers:
        sample = self._features[scattered_rows(len(self), 128)]
        spread = np.abs(sample - sample[::-1]).sum(axis=0)
        widest = np.sort(np.argsort(-spread, kind="stable")[:MOST_SORTED_FEATURES])
        with np.errstate(over="ignore"):
            coordinates = self._features.take(widest, axis=1).astype(np.float32, copy=False)
        order, ends = np.arange(len(self)), np.zeros(len(self), np.int64)
        sort_cells(coordinates, order, 4096, ends)
        cells = [slice(start, ends[start]) for start in np.flatnonzero(ends)]
        self.workers.map(lambda cell: sort_cells(coordinates, order[cell], 2, ends[cell]), cells)
        return order

    def _compile(
        self, formula: Formula, points: Points, rows: Integers | None, dtype: type
    ) -> Integers:
        """Compute the features and the tile function. Returns the rows with extreme features."""
        self._features = np.empty(
            (len(points if rows is None else rows), formula.layout.width), dtype
        )

        def fill(span: slice) -> Integers:
            formula.fill_features(
                points, span if rows is None else rows[span], self._features[span]
            )
            return span.start + extreme_rows(self._features[span])  # while they are in the cache

        self._tile = compile_tile(formula.term, formula.layout.width, self._features.dtype)
        return np.concatenate(
            self.workers.map(fill, self._tasks(len(self), 256, least=_FEWEST_ROWS))
        )

    def _piece(self, rows: Integers, columns: Integers) -> Points:
        values = self._values(len(rows), len(columns))
        self._run(loops.fill_block, rows, columns, self._panel(len(columns)), values)
        return values[:, : len(columns)]

    def _fill_all(self, out: Points) -> None:
        rows = np.arange(len(self))
        side = min(max(_VALUES_PER_SIDE // self._features.shape[1], 2 * GROUP), 256)
        pieces = [slice(top, min(top + side, len(rows))) for top in range(0, len(rows), side)]

        def fill(task: tuple[slice, slice]) -> None:
            out[task] = values = self._piece(rows[task[0]], rows[task[1]])
            out[task[::-1]] = values.T

        self.workers.map(fill, [*combinations_with_replacement(pieces, 2)], "Storing the kernel")

    def _mirrored_sums(self, weights: Points) -> Floats:
        """K w, from half of K."""
        rows, (height, width) = np.arange(len(self)), self._sum_tile

        def add(lefts: Integers) -> Floats:
            totals, scratch = np.zeros(len(self)), (self._panel(width), self._values(height, width))
            self._run(loops.add_mirrored_sums, rows, lefts.copy(), weights, *scratch, totals)
            return totals

        # Each task has long and short stripes. To bound memory, a few results are held at a time.
        lefts, totals, label = rows[::width], np.zeros(len(self)), "Summing the kernel"
        count = len(self._tasks(len(lefts), width * len(self) // 2))
        tasks, batches = [lefts[i::count] for i in range(count)], spans(count, _TASKS_WANTED)
        for batch in self.workers.track(batches, len(batches), label):
            totals += sum(self.workers.map(add, tasks[batch], label if len(batches) == 1 else None))
        return totals

    @property
    def _sum_tile(self) -> tuple[int, int]:
        return _SUM_TILE if isinstance(self._tile, Tile) else _PYTHON_SUM_TILE

    def _is_everyone(self, blocks: Integers) -> bool:
        return blocks.shape == (1, len(self)) and bool((blocks[0] == np.arange(len(self))).all())

    def _run(self, loop: Callable[..., Any], *arguments: object) -> Any:
        return self._tile.run(loop, self._features, *arguments)

    def _work(self, n_values: int) -> int:
        slowness = 1 if isinstance(self._tile, Tile) else 16
        return max(n_values, 1) * (self._features.shape[1] + 16) * slowness

    def _tasks(self, count: int, values_each: int, copies: int = 1, least: int = 1) -> list[slice]:
        """Cut `count` items into tasks, given that there are `copies` such jobs to share out."""
        each = self._work(values_each)
        work = min(max(count * each * copies // _TASKS_WANTED, _LEAST_TASK), _MOST_TASK)
        return spans(count, max(work // each, least))

    def _panel(self, n_columns: int) -> Points:
        return panel_for(self._features, n_columns)

    def _values(self, n_rows: int, n_columns: int) -> Points:
        return values_for(self._features, n_rows, n_columns)
