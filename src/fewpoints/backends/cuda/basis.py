"""`KernelBasis` on a GPU."""

import torch
from torch import Tensor

from fewpoints.arrays import Floats, Points, spans
from fewpoints.backends.base import Compilable, Residuals
from fewpoints.backends.cuda.panels import DeviceFormula, upload, upload_rows
from fewpoints.devices import on_host
from fewpoints.workers import Workers

_VALUES_AT_ONCE = 2**27


class CudaBasis:
    def __init__(
        self, kernel: Compilable, centres: Points, exact: bool, device: torch.device
    ) -> None:
        self._formula, self._device = DeviceFormula(kernel, centres), device
        self._dtype = torch.float64 if exact else torch.float32
        self._centres = self._panel(centres)
        self._visited: tuple[Points, Tensor] | None = None  # the rows of the last pass

    def gram(self, points: Points, workers: Workers) -> Floats:
        return on_host(self._gram(points))

    def evaluate(self, points: Points, coefficients: Floats, workers: Workers) -> Floats:
        return on_host(self._sums(self._panel(points), self._centres, self._upload(coefficients)))

    def normal_equations(
        self, points: Points, targets: Floats, weights: Floats, workers: Workers
    ) -> Floats:
        size = self._centres.shape[2]
        total = self._centres.new_zeros((size + 1 + targets.shape[1],) * 2, dtype=torch.float64)
        for span in spans(len(points), _VALUES_AT_ONCE // size):
            root = self._upload(weights[span, None]).sqrt()
            rows = (
                torch.hstack([self._gram(points[span]), root**0, self._upload(targets[span])])
                * root
            )
            total += rows.T @ rows
        return on_host(total)

    def residuals(
        self,
        points: Points,
        coefficients: Floats,
        targets: Floats | None,
        weights: Floats | None,
        workers: Workers,
    ) -> Residuals:
        if self._visited is None or self._visited[0] is not points:
            self._visited = points, self._panel(points)
        panel, c = self._visited[1], self._upload(coefficients)
        errors = self._sums(panel, self._centres, c[:-1]) + c[-1]
        errors -= 0 if targets is None else self._upload(targets)
        weighted = errors if weights is None else errors * self._upload(weights[:, None])
        sums = torch.vstack([self._sums(self._centres, panel, weighted), weighted.sum(dim=0)])
        return Residuals(on_host(sums), on_host((weighted * errors).sum(dim=0)))

    def _upload(self, array: Floats) -> Tensor:
        return upload(array, self._device, torch.float64)

    def _panel(self, points: Points) -> Tensor:
        rows = upload_rows(points, None, self._device)
        return self._formula.features(rows, self._dtype).T.contiguous()[None]

    def _gram(self, points: Points) -> Tensor:
        return self._formula.gram(self._panel(points), self._centres)[0].double()

    def _sums(self, left: Tensor, right: Tensor, weights: Tensor) -> Tensor:
        return torch.stack([self._formula.sums(left, right, w)[0] for w in weights.T], dim=1)
