"""What the estimators share: scikit-learn's conventions for parameters, targets and checks."""

import copy
import dataclasses
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    is_classifier,
)
from sklearn.utils import (
    Tags,
    check_consistent_length,
)
from sklearn.utils.validation import check_is_fitted, validate_data

from fewpoints.arrays import Floats, Points, Seed, scattered_rows
from fewpoints.devices import on_host
from fewpoints.distributed.partitions import aligned, count_rows, is_dask, partitions
from fewpoints.kernels import Kernel, KernelLike, Polynomial, Sobolev
from fewpoints.kernels.bandwidth import BandwidthKernel
from fewpoints.kernels.choice import unfitted_kernel
from fewpoints.kernels.scales import Scales
from fewpoints.pools import BLAS
from fewpoints.samples import as_count, as_generator, as_sample_weight, as_size
from fewpoints.samples.targets import Task
from fewpoints.samples.tensors import device_for
from fewpoints.settings import Settings
from fewpoints.stored import Savable
from fewpoints.supervised.copies import without_copies
from fewpoints.supervised.features import Features, RawTable, has_only_numbers
from fewpoints.supervised.importance import importances
from fewpoints.supervised.learning import learn_from, rows_to_hold_out
from fewpoints.supervised.partitioned import Partitions, by_partition, each, summary_of
from fewpoints.supervised.space import Space, embed
from fewpoints.supervised.training import Training
from fewpoints.supervised.validation import descend
from fewpoints.workers import Workers

Size: TypeAlias = int | Literal["sqrt"] | None
RandomState: TypeAlias = Seed | np.random.RandomState

_MANY_ROWS = 2**40
_LEAST_SUMMARISED_SIZE = 1024  # which leaves as many rows to tune on as there are in memory
_FLOATS = [np.float64, np.float32]
_BANDWIDTH_STEP = math.sqrt(2)
_CENTRES_FOR_THREADS = 384  # with fewer, BLAS spends longer waking its threads than they save
_PROBE_ROWS = 2048  # on which a given kernel's errors are measured
_LABEL_MEANS = 4  # summaries of the targets, for a column with many labels


class ThinnedEstimator(Savable, BaseEstimator):
    size: Size
    kernel: KernelLike
    random_state: RandomState
    device: object
    n_jobs: int | None
    centres_: Points

    # A model that was stored before these existed has none of them.
    _features: Features | None = None
    _space: Space | None = None

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Thin the rows and fit the model. A row of weight 2 counts as two rows."""
        device, rng = device_for(self.device, X), as_generator(self.random_state)
        self._check_settings()
        if is_dask(X):
            table = self._summarised(X, y, sample_weight, rng)
        else:
            table = self._read(on_host(X), on_host(y), sample_weight, rng)
        size = min(_n_centres(self.size, table.count), len(table))
        kernel, self._space = self._unfitted_kernel(), None
        self.__dict__.pop("feature_importances_", None)
        assert self._features is not None
        with Workers(self.n_jobs, False, device) as workers:
            held_out = scattered_rows(len(table), _PROBE_ROWS)
            if self._learns_a_space():
                held_out = rows_to_hold_out(len(table), rng)
                self._space, learned = learn_from(table, held_out, self._features, size, rng)
                kernel = learned if self.kernel is None else kernel
            rows = self._embedded(table, workers)
            probe = rows.take(held_out)
            with BLAS.held_to(1 if size < _CENTRES_FOR_THREADS else workers.count):
                self._calibrate(rows, probe, self._fit(rows, probe, size, kernel, workers, rng))
            if self._space is not None:
                self.feature_importances_ = importances(
                    lambda x: self._outputs(self._embed(x, workers), workers),
                    *(table, self._features.sources, rng),
                )
        return self

    @by_partition
    def embed(self, X: ArrayLike) -> Points:
        """The rows as `kernel_` reads them, in the space where `centres_` lie."""
        with Workers(self.n_jobs) as workers:
            return self._embed(self._cells(X), workers)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        parameters = super().get_params(deep)
        if deep and isinstance(self.kernel, Kernel):
            parameters |= {f"kernel__{n}": getattr(self.kernel, n) for n in _settings(self.kernel)}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Set parameters. Kernels are immutable, so ``kernel__bandwidth`` makes a new one."""
        nested = [name for name in parameters if name.startswith("kernel__")]
        changes = {name.removeprefix("kernel__"): parameters.pop(name) for name in nested}
        super().set_params(**parameters)
        if changes:
            kernel: Any = self._unfitted_kernel()
            if unknown := changes.keys() - _settings(kernel):
                raise ValueError(f"Invalid parameter {unknown.pop()!r} for the kernel {kernel!r}.")
            self.kernel = replace(kernel, **changes)
        return self

    def _read(
        self, X: Any, y: Any, sample_weight: ArrayLike | None, rng: np.random.Generator
    ) -> Training:
        """The rows that have weight, as cells followed by the mean targets of their labels."""
        cells = RawTable.of(X, self)
        validate_data(self, X, y, skip_check_array=True)
        rows = self._training(cells.values, y)
        check_consistent_length(rows.x, rows.y)
        weights = self._with_class_weights(rows, as_sample_weight(sample_weight, len(rows)))
        if weights is not None:
            rows = replace(rows.take(np.flatnonzero(weights), weights[weights > 0]), origins=None)
        with Workers(self.n_jobs) as workers:
            rows = without_copies(rows, workers) if self._learns_a_space() else rows
            targets = rows.sketch(_LABEL_MEANS) if cells.labels else rows.y
            self._features = Features.fit(replace(cells, values=rows.x), targets, rows.row_weights)
            x = self._features.with_unseen_means(rows.x, targets, rows.row_weights, workers, rng)
        return replace(rows, x=x)

    def _summarised(self, X: Any, y: Any, sample_weight: Any, rng: np.random.Generator) -> Training:
        """A summary of Dask collections to thin and tune on, and the way back to all their rows."""
        targets, weights = aligned(y, X, "y"), aligned(sample_weight, X, "sample_weight")
        task: Task = "classification" if is_classifier(self) else "regression"
        size = _n_centres(self.size, sum(count_rows(X)) if self.size == "sqrt" else _MANY_ROWS)
        settings = Settings(size=max(size, _LEAST_SUMMARISED_SIZE), task=task)
        if not hasattr(X, "columns") or has_only_numbers(X):
            settings = replace(settings, kernel=self._unfitted_kernel())
        summary = summary_of(X, settings, targets, weights, self._learns_a_space(), rng)
        rows = self._read(summary.rows, summary.targets, summary.weights, rng)
        weights = self._partition_weights(targets, weights)
        whole = Partitions(partitions(X), targets, weights, summary.n_rows, self._as_targets)
        return replace(rows, whole=whole)

    def _embedded(self, table: Training, workers: Workers) -> Training:
        rows = replace(table, x=self._embed(table.x, workers))
        if rows.whole is None:
            return rows
        model = copy.copy(self)
        model.n_jobs = 1
        return replace(rows, whole=replace(rows.whole, x=each(model.embed, rows.whole.x)))

    def _cells(self, X: ArrayLike) -> Points:
        check_is_fitted(self, "n_features_in_")
        X = on_host(X)
        if self._features is None:
            return validate_data(self, X, reset=False, dtype=_FLOATS)
        if hasattr(X, "columns"):  # wrong names explain more than whatever they would lead to
            validate_data(self, X, reset=False, skip_check_array=True)
        cells = RawTable.of(X, self, self._features).values
        if not hasattr(X, "columns"):
            validate_data(self, cells, reset=False, skip_check_array=True)
        return self._features.with_means(cells)

    def _embed(self, cells: Points, workers: Workers) -> Points:
        if self._features is None:
            return cells
        return embed(cells, self._features, self._space, workers)

    def _predict_outputs(self, X: ArrayLike) -> Floats:
        with Workers(self.n_jobs, False, device_for(self.device, X)) as workers:
            return self._outputs(self._embed(self._cells(X), workers), workers)

    def _unfitted_kernel(self) -> Kernel:
        return unfitted_kernel("gaussian" if self.kernel is None else self.kernel)

    def _learns_a_space(self) -> bool:
        """Whether the kernel fades with distance, over a bandwidth that was not given."""
        kernel = self._unfitted_kernel()
        fades = not isinstance(kernel, Polynomial | Sobolev)
        return fades and isinstance(kernel, BandwidthKernel) and kernel.bandwidth is None

    def _choose_kernel(
        self, kernel: Kernel, points: Points, score: Callable[[Kernel], float] | None, start: int
    ) -> Kernel:
        """The kernel, with any missing bandwidth at its best multiple of the usual one."""
        scales = Scales(points)
        if self._space is not None:  # whose coordinates have the scales that they should
            scales.scale = np.ones(scales.dimension)

        def at(step: int) -> Kernel:
            return kernel.fitted(scales.stretched(_BANDWIDTH_STEP**step))

        if score is None or at(0) == at(1):
            return at(start)
        return at(descend(lambda step: score(at(step)), start, range(-30, 11))[0])

    # The rest is for subclasses.

    def _check_settings(self) -> None:
        """Refuse bad ones before any work is done."""

    def _with_class_weights(self, rows: Training, weights: Floats | None) -> Floats | None:
        return weights

    def _partition_weights(self, targets: list[Any], weights: list[Any]) -> list[Any]:
        return weights

    def _training(self, x: Points, y: ArrayLike) -> Training:
        raise NotImplementedError

    def _as_targets(self, y: ArrayLike) -> Floats:
        """Rows x outputs of the numbers to be fitted."""
        raise NotImplementedError

    def _fit(
        self,
        rows: Training,
        probe: Training,
        size: int,
        kernel: Kernel,
        workers: Workers,
        rng: np.random.Generator,
    ) -> Floats:
        """Fit to all rows, and predict each row of the probe as if it had been left out."""
        raise NotImplementedError

    def _calibrate(self, rows: Training, probe: Training, predicted: Floats) -> None:
        raise NotImplementedError

    def _outputs(self, points: Points, workers: Workers) -> Floats:
        raise NotImplementedError


def _settings(kernel: Any) -> list[str]:
    fields = dataclasses.fields(kernel) if dataclasses.is_dataclass(kernel) else ()
    return [field.name for field in fields if field.init]


def _n_centres(size: Size, n_rows: int) -> int:
    root = as_size(None, n_rows)
    if size is None:
        return min(max(8 * root, 512), 2048, n_rows)
    return root if size == "sqrt" else min(as_count(size, "size", least=1), n_rows)
