"""What the estimators share: scikit-learn's conventions for parameters, targets and checks."""

import dataclasses
import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import (
    BaseEstimator,
    ClassifierMixin,
    MultiOutputMixin,
    RegressorMixin,
    is_classifier,
)
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from fewpoints.arrays import Floats, Points, Seed
from fewpoints.devices import on_host
from fewpoints.distributed.partitions import aligned, count_rows, is_dask, load_dask, partitions
from fewpoints.distributed.tree import summarise
from fewpoints.kernels import Kernel, KernelLike
from fewpoints.kernels.choice import unfitted_kernel
from fewpoints.kernels.scales import Scales
from fewpoints.limits import require_memory
from fewpoints.samples import as_count, as_generator, as_sample_weight, as_size
from fewpoints.samples.targets import Task
from fewpoints.samples.tensors import device_for
from fewpoints.settings import Settings
from fewpoints.stored import Savable
from fewpoints.supervised.partitioned import Partitions, by_partition, checked_features
from fewpoints.supervised.training import Training
from fewpoints.supervised.validation import descend
from fewpoints.workers import Workers

Size: TypeAlias = int | Literal["sqrt"] | None
RandomState: TypeAlias = Seed | np.random.RandomState

_MANY_ROWS = 2**40
_LEAST_SUMMARISED_SIZE = 1024  # which leaves as many rows to tune on as there are in memory
_FLOATS = [np.float64, np.float32]
_BANDWIDTH_STEP = math.sqrt(2)


class ThinnedEstimator(Savable, BaseEstimator):
    size: Size
    kernel: KernelLike
    random_state: RandomState
    device: object
    n_jobs: int | None

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Thin the rows and fit the model. A row of weight 2 counts as two rows."""
        device, rng = device_for(self.device, X), as_generator(self.random_state)
        if is_dask(X):
            rows = self._summarised(X, y, sample_weight, rng)
        else:
            rows = self._weighted(on_host(X), on_host(y), sample_weight)
        size = min(_n_centres(self.size, rows.whole.n_rows if rows.whole else len(rows)), len(rows))
        with Workers(self.n_jobs, False, device) as workers:
            self._fit(rows, size, workers, rng)
        return self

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

    def _weighted(self, X: ArrayLike, y: Any, sample_weight: ArrayLike | None) -> Training:
        rows = self._training(X, y)
        weights = as_sample_weight(sample_weight, len(rows))
        return rows if weights is None else rows.take(np.flatnonzero(weights), weights[weights > 0])

    def _summarised(self, X: Any, y: Any, sample_weight: Any, rng: np.random.Generator) -> Training:
        """A summary of Dask collections to thin and tune on, and the way back to all their rows."""
        x = list(map(load_dask().delayed(checked_features), partitions(X)))
        targets, weights = aligned(y, X, "y"), aligned(sample_weight, X, "sample_weight")
        task: Task = "classification" if is_classifier(self) else "regression"
        size = _n_centres(self.size, sum(count_rows(X)) if self.size == "sqrt" else _MANY_ROWS)
        size = max(size, _LEAST_SUMMARISED_SIZE)
        settings = Settings(size=size, kernel=self._unfitted_kernel(), task=task)
        summary = summarise(settings, x, targets, weights, rng)
        rows = self._weighted(summary.rows, summary.targets, summary.weights)
        validate_data(
            self, X._meta if hasattr(X, "columns") else summary.rows, skip_check_array=True
        )
        return replace(
            rows, whole=Partitions(x, targets, weights, summary.n_rows, self._as_targets)
        )

    def _training(self, X: ArrayLike, y: ArrayLike) -> Training:
        raise NotImplementedError

    def _as_targets(self, y: ArrayLike) -> Floats:
        """Rows x outputs of the numbers to be fitted."""
        raise NotImplementedError

    def _fit(self, rows: Training, size: int, workers: Workers, rng: np.random.Generator) -> None:
        raise NotImplementedError

    def _outputs(self, points: Points, workers: Workers) -> Floats:
        raise NotImplementedError

    def _predict_outputs(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        points = validate_data(self, on_host(X), reset=False, dtype=_FLOATS)
        with Workers(self.n_jobs, False, device_for(self.device, X)) as workers:
            return self._outputs(points, workers)

    def _unfitted_kernel(self) -> Kernel:
        return unfitted_kernel("gaussian" if self.kernel is None else self.kernel)

    def _choose_kernel(
        self, points: Points, score: Callable[[Kernel], float] | None, start: int
    ) -> Kernel:
        """The kernel, with any missing bandwidth at its best multiple of the usual one."""
        kernel, scales = self._unfitted_kernel(), Scales(points)

        def at(step: int) -> Kernel:
            return kernel.fitted(scales.stretched(_BANDWIDTH_STEP**step))

        if score is None or at(0) == at(1):
            return at(start)
        return at(descend(lambda step: score(at(step)), start, range(-30, 11))[0])


class Regressor(MultiOutputMixin, RegressorMixin, ThinnedEstimator):
    @by_partition
    def predict(self, X: ArrayLike) -> Floats:
        """The predicted targets, shaped like those that were fitted."""
        outputs = self._predict_outputs(X)
        return outputs[:, 0] if self._has_flat_targets else outputs

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The R^2 of the predictions. Any argument may lie on a GPU."""
        return super().score(X, on_host(y), on_host(sample_weight))

    def _training(self, X: ArrayLike, y: ArrayLike) -> Training:
        points, targets = validate_data(
            self, X, y, dtype=_FLOATS, multi_output=True, y_numeric=True
        )
        self._has_flat_targets = targets.ndim == 1
        return Training(points, self._as_targets(targets), None, None)

    def _as_targets(self, y: ArrayLike) -> Floats:
        return np.asarray(y, float).reshape(np.shape(y)[0], -1)


class Classifier(ClassifierMixin, ThinnedEstimator):
    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy of the predictions. Any argument may lie on a GPU."""
        return super().score(X, on_host(y), on_host(sample_weight))

    def _training(self, X: ArrayLike, y: ArrayLike) -> Training:
        points, labels = validate_data(self, X, y, dtype=_FLOATS)
        check_classification_targets(labels)
        self.classes_, classes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(
                "This estimator needs samples of at least 2 classes in the data, but the data "
                f"contains only one class: {self.classes_[0]}"
            )
        require_memory(
            8 * len(points) * len(self.classes_), f"A fit to {len(self.classes_):,} classes"
        )
        return Training(points, self._codes().take(classes, axis=0), classes, None)

    def _as_targets(self, y: ArrayLike) -> Floats:
        # A label that the summary lacks has no weight, so any code will do for it.
        return self._codes().take(np.searchsorted(self.classes_, np.ravel(y)), axis=0, mode="clip")

    def _codes(self) -> Floats:
        """The target that stands for each class."""
        return np.eye(len(self.classes_))


def _settings(kernel: Any) -> list[str]:
    fields = dataclasses.fields(kernel) if dataclasses.is_dataclass(kernel) else ()
    return [field.name for field in fields if field.init]


def _n_centres(size: Size, n_rows: int) -> int:
    root = as_size(None, n_rows)
    if size is None:
        return min(max(8 * root, 512), 2048, n_rows)
    return root if size == "sqrt" else min(as_count(size, "size", least=1), n_rows)
