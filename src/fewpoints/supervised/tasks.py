"""What regressors share, and what classifiers do: their targets, and how sure they are of them."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, MultiOutputMixin, RegressorMixin
from sklearn.utils import assert_all_finite, check_array, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from fewpoints.arrays import Floats, Points, spans
from fewpoints.devices import on_host
from fewpoints.kernels.scales import Scales
from fewpoints.limits import require_memory
from fewpoints.samples.tensors import device_for
from fewpoints.supervised.base import ThinnedEstimator
from fewpoints.supervised.partitioned import by_partition
from fewpoints.supervised.training import Training
from fewpoints.supervised.uncertainty import Link, Spread
from fewpoints.workers import Workers

_ROWS_PER_TASK = 2**12


class Regressor(MultiOutputMixin, RegressorMixin, ThinnedEstimator):
    _spread: Spread | None = None
    _range: Floats | None = None  # of the targets, to which predictions are held

    def predict(self, X: ArrayLike, return_std: bool = False) -> Any:
        """The predicted targets, shaped like those that were fitted.

        With `return_std`, also the standard deviation of a new target about each. Nine in ten
        targets lie within 1.645 of them.
        """
        if not return_std:
            return self._means(X)
        both = self._means_and_stds(X)
        return both[..., 0], both[..., 1]

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The R^2 of the predictions. Any argument may lie on a GPU."""
        return super().score(X, on_host(y), on_host(sample_weight))

    @by_partition
    def _means(self, X: ArrayLike) -> Floats:
        return self._shaped(self._bounded(self._predict_outputs(X)))

    @by_partition
    def _means_and_stds(self, X: ArrayLike) -> Floats:
        cells = self._cells(X)
        spread, features, space = self._spread, self._features, self._space
        if spread is None or features is None:
            raise stored_without("return_std")
        with Workers(self.n_jobs, False, device_for(self.device, X)) as workers:
            points = self._embed(cells, workers)
            means = self._bounded(self._outputs(points, workers))
            both = np.stack([means, means], axis=-1)

            def fill(span: slice) -> None:
                beyond = 0.0 if space is None else space.overshoot(features.expand(cells[span]))
                both[span, :, 1] = spread(points[span], means[span], beyond)

            workers.map(fill, spans(len(cells), _ROWS_PER_TASK))
        return self._shaped(both)

    def _bounded(self, outputs: Floats) -> Floats:
        return outputs if self._range is None else outputs.clip(*self._range)

    def _shaped(self, outputs: Floats) -> Floats:
        return outputs[:, 0] if self._has_flat_targets else outputs

    def _calibrate(self, rows: Training, probe: Training, predicted: Floats) -> None:
        self._range, unit = None, np.ones(rows.x.shape[1])
        if self._space is None:
            unit = Scales(probe.x).scale
        elif rows.whole is None:
            self._range = np.vstack([rows.y.min(axis=0), rows.y.max(axis=0)])
        else:
            self._range = rows.whole.target_range()
        self._spread = Spread.fit(
            self.centres_, unit, probe.x, probe.y, self._bounded(predicted), probe.row_weights
        )

    def _training(self, x: Points, y: ArrayLike) -> Training:
        targets = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y", estimator=self)
        self._has_flat_targets = targets.ndim == 1
        return Training(x, self._as_targets(targets), None, None)

    def _as_targets(self, y: ArrayLike) -> Floats:
        return np.asarray(y, float).reshape(np.shape(y)[0], -1)


class Classifier(ClassifierMixin, ThinnedEstimator):
    _link: Link | None = None

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """The accuracy of the predictions. Any argument may lie on a GPU."""
        return super().score(X, on_host(y), on_host(sample_weight))

    def _training(self, x: Points, y: ArrayLike) -> Training:
        labels = column_or_1d(y, warn=True)
        assert_all_finite(labels, input_name="y")
        check_classification_targets(labels)
        self.classes_, classes = np.unique(labels, return_inverse=True)
        if len(self.classes_) < 2:
            raise ValueError(
                "This estimator needs samples of at least 2 classes in the data, but the data "
                f"contains only one class: {self.classes_[0]}"
            )
        require_memory(24 * len(x) * len(self.classes_), f"A fit to {len(self.classes_):,} classes")
        return Training(x, self._codes().take(classes, axis=0), classes, None)

    def _as_targets(self, y: ArrayLike) -> Floats:
        return self._by_class(self._codes(), y)

    def _by_class(self, values: Floats, y: ArrayLike) -> Floats:
        # A label that the summary lacks has no weight, so any class will do for it.
        return values.take(np.searchsorted(self.classes_, np.ravel(y)), axis=0, mode="clip")

    def _codes(self) -> Floats:
        """The target that stands for each class."""
        return np.eye(len(self.classes_))


def stored_without(what: str) -> ValueError:
    return ValueError(f"This model was stored before fewpoints had {what}; fit it again.")
