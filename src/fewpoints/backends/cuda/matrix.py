"""`KernelMatrix` on a GPU. Each method answers on the host or the device, as it was asked."""

from typing import Any

import numpy as np
import torch
import triton
from torch import Tensor

from fewpoints.arrays import Floats, Integers, Points, spans
from fewpoints.backends.base import Compilable, Walk
from fewpoints.backends.cuda import loops
from fewpoints.backends.cuda.panels import (
    OPTIONS,
    DeviceFormula,
    current,
    padded,
    upload,
    upload_rows,
    warps_for,
)
from fewpoints.backends.cuda.rows import neighbourly_order
from fewpoints.backends.cuda.walking import walk_on_grams
from fewpoints.backends.precision import extreme_rows, float32_is_enough, refuse_overflow
from fewpoints.devices import is_tensor, on_host
from fewpoints.workers import Workers

_VALUES_AT_ONCE = 2**28


class CudaMatrix:
    def __init__(
        self,
        kernel: Compilable,
        points: Points,
        workers: Workers,
        rows: Integers | None,
        exact: bool,
    ) -> None:
        self.workers = workers
        self._formula = DeviceFormula(kernel, points)
        self._stored: tuple[Integers, Tensor] | None = None
        chosen = upload_rows(points, rows, workers.device)
        if not exact:
            self._features = self._formula.features(chosen, torch.float32)
        if exact or not float32_is_enough(self._features, extreme_rows(self._features), self.block):
            self._features = self._formula.features(chosen, torch.float64)
            refuse_overflow(self._features, extreme_rows(self._features), self.block)

    def __len__(self) -> int:
        return len(self._features)

    def block(self, rows: Integers, columns: Integers) -> Floats:
        gram = self._formula.gram(self._panel(rows[None]), self._panel(columns[None]))
        return _like(rows, gram[0].double())

    def diagonal(self, rows: Integers) -> Floats:
        panel = self._panel(np.resize(rows, (triton.cdiv(rows.size, 16), 16)))
        values = self._formula.gram(panel, panel).diagonal(dim1=1, dim2=2).ravel()
        return on_host(values[: rows.size].double()).reshape(rows.shape)

    def sums(self, targets: Integers, sources: Integers, weights: Floats | float) -> Floats:
        w = self._upload(weights if is_tensor(weights) else np.asarray(weights, float))
        return _like(targets, self._formula.sums(self._panel(targets), self._panel(sources), w))

    def walk(self, walk: Walk) -> Floats:
        n_blocks, n_pairs = walk.steps.shape
        arrays = (walk.steps, walk.uniforms, walk.variance, walk.lean)
        steps, uniforms, variance, lean = (self._upload(a, torch.float64) for a in arrays)
        rows, moves = self._upload(walk.pairs).reshape(n_blocks, -1), []
        for span in spans(n_blocks, _VALUES_AT_ONCE // (2 * n_pairs) ** 2):
            panel = self._panel(rows[span])
            gram = self._formula.gram(panel, panel)
            gram = gram[:, ::2] - gram[:, 1::2]
            gram = (gram[:, :, ::2] - gram[:, :, 1::2]).contiguous()
            state = variance[span], lean[span], walk.sweeps
            moves.append(
                walk_on_grams(gram, steps[span], uniforms[span], None, walk.confidence, *state)
            )
        walk.variance[:] = _like(walk.variance, variance)
        return _like(walk.steps, torch.cat(moves))

    def swap(self, pools: Integers, slots: Integers, cost: Floats, room: Integers) -> int:
        # One program makes the whole pass, so it reads a stored matrix that all of them filled.
        if self._stored is None or self._stored[0] is not pools:
            panel = self._panel(pools)
            self._stored = pools, self._formula.padded_gram(panel, panel)
        gram, places = self._stored[1], self._upload(slots).clone()
        length, real = gram.shape[1], np.s_[:, : pools.shape[1]]
        before, free = (
            padded(self._upload(cost, gram.dtype), length),
            padded(self._upload(room), length),
        )
        after, barred = before.clone(), before.masked_fill(free <= 0, torch.inf)
        lanes = min(max(triton.next_power_of_2(length), 32), 8192)
        with current(gram.device):
            loops.swap[len(pools),](
                *(gram, places, after, barred, free, length, slots.shape[1]),
                LENGTH=lanes,
                num_warps=warps_for(lanes),
                **OPTIONS,
            )
        changes = np.count_nonzero((chosen := on_host(places)) != slots)
        slots[:], room[:] = chosen, on_host(free[real])
        cost += on_host((after - before)[real])
        return int(changes)

    def expect_swaps(self, start: Integers, passes: int) -> None:
        """`swap` stores the matrix in any case."""

    def neighbourly_order(self) -> Any:
        return neighbourly_order(self._features)

    def _upload(self, array: Any, dtype: torch.dtype | None = None) -> Tensor:
        return upload(array, self._features.device, dtype)

    def _panel(self, rows: Any) -> Tensor:
        return self._features[self._upload(rows)].mT


def _like(question: Any, answer: Tensor) -> Any:
    return answer if is_tensor(question) else on_host(answer)
