"""Nadaraya-Watson regression and classification on a coreset."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from fewpoints.arrays import Floats, Integers, Points, spans
from fewpoints.kernels import Gaussian, Kernel, KernelLike
from fewpoints.kernels.bandwidth import BandwidthKernel
from fewpoints.kernels.scales import Scales
from fewpoints.supervised.base import RandomState, Size, ThinnedEstimator
from fewpoints.supervised.centre_values import CentreValues
from fewpoints.supervised.expansion import Expansion
from fewpoints.supervised.partitioned import by_partition
from fewpoints.supervised.tasks import Classifier, Regressor
from fewpoints.supervised.training import Training
from fewpoints.supervised.uncertainty import Link
from fewpoints.supervised.validation import folds, squared_error
from fewpoints.workers import Workers

_TUNING_ROWS_PER_CENTRE, _LEAST_TUNING_ROWS = 16, 2**15
_VANISHING, _VANISHING_IN_FLOAT32 = 1e-250, 1e-30


@dataclass(frozen=True)
class _Smoother:
    """A kernel-weighted mean of the kept targets, or the nearest one where all weights vanish."""

    sums: Expansion
    targets: Floats
    unit: Floats
    offset: Floats | float = 0.0  # what has been taken from the targets
    scale: Floats | float = 1.0  # and what they were then divided by

    @classmethod
    def of(cls, kernel: Kernel, kept: Training) -> Self:
        shares, d = kept.row_weights[:, None] / kept.total, kept.x.shape[1]
        unit = kernel.widths(d) if isinstance(kernel, BandwidthKernel) else Scales(kept.x).scale
        sums = Expansion(kernel, kept.x.copy(), np.hstack([shares * kept.y, shares]))
        return cls(sums, kept.y.copy(), unit)

    @classmethod
    def in_float32(cls, kernel: Kernel, kept: Training) -> Self:
        """Twice as quick, and precise enough in a learned space, where no row lies far out."""
        offset, scale = np.median(kept.y, axis=0), np.ptp(kept.y, axis=0)
        scale[scale == 0] = 1
        exact = cls.of(kernel, replace(kept, y=(kept.y - offset) / scale))
        return replace(exact, sums=replace(exact.sums, exact=False), offset=offset, scale=scale)

    def __call__(self, points: Points, workers: Workers) -> Floats:
        sums = self.sums(points, workers)
        near = sums[:, -1:] > (_VANISHING if self.sums.exact else _VANISHING_IN_FLOAT32)
        means = np.divide(sums[:, :-1], sums[:, -1:], out=np.empty_like(sums[:, :-1]), where=near)
        if not near.all():
            means[~near[:, 0]] = self.targets[self._nearest(points[~near[:, 0]])]
        return means * self.scale + self.offset

    def left_out(
        self, probe: Training, own: Integers, theirs: Integers, workers: Workers
    ) -> Floats:
        """The means at the probe, whose rows `theirs` must do without the centres `own`."""
        means, sums = self(probe.x, workers), self.sums
        for span in spans(len(own), 256):
            gram = sums.gram(probe.x[theirs[span]], workers)
            gram[np.arange(len(gram)), own[span]] = 0
            others = gram @ sums.coefficients + _VANISHING * sums.coefficients.sum(axis=0)
            means[theirs[span]] = others[:, :-1] / others[:, -1:]
        return means

    def _nearest(self, points: Points) -> Any:
        origin = self.sums.centres[0].astype(np.float64)
        centres, queries = ((rows - origin) / self.unit for rows in (self.sums.centres, points))
        # From much further away, rounding would make all centres look equally far.
        horizon = 1e6 * (1 + np.abs(centres).max())
        queries /= np.maximum(np.abs(queries).max(axis=1, keepdims=True) / horizon, 1)
        return KDTree(centres).query(queries)[1]


class _NadarayaWatson(ThinnedEstimator):
    def __init__(
        self,
        size: Size = None,
        kernel: KernelLike = None,
        random_state: RandomState = None,
        *,
        device: object = None,
        n_jobs: int | None = None,
    ) -> None:
        self.size = size
        self.kernel = kernel
        self.random_state = random_state
        self.device = device
        self.n_jobs = n_jobs

    def _fit(
        self,
        rows: Training,
        probe: Training,
        size: int,
        kernel: Kernel,
        workers: Workers,
        rng: np.random.Generator,
    ) -> Floats:
        if self._space is not None and self.kernel is None:
            kernel = Gaussian()  # a mean needs lighter tails than a ridge fit does
        if self._space is None or len(probe) == len(rows):
            predicted = self._keep_targets(rows, probe, size, kernel, workers, rng)
        else:
            usual = self._choose_kernel(kernel, rows.x, None, start=-2)
            values = CentreValues(rows, probe, size, usual, workers, rng)
            self.kernel_ = self._choose_kernel(kernel, rows.x, values.score, start=-4)
            kept, predicted = values.fitted(self.kernel_)
            self._smoother = _Smoother.in_float32(self.kernel_, kept)
        self.centres_ = self._smoother.sums.centres
        self.weights_ = self._smoother.sums.coefficients[:, -1]
        self.size_ = len(self.centres_)
        return predicted

    def _keep_targets(
        self,
        rows: Training,
        probe: Training,
        size: int,
        kernel: Kernel,
        workers: Workers,
        rng: np.random.Generator,
    ) -> Floats:
        """The paper's estimator, in which the kept rows have their own targets."""
        seed = rng.integers(2**63)

        def thinned(kernel: Kernel, rows: Training) -> Training:
            return rows.thinned(size, kernel, "smoothing", workers, np.random.default_rng(seed))

        splits = folds(rows, max(_TUNING_ROWS_PER_CENTRE * size, _LEAST_TUNING_ROWS), rng)
        unit = np.square(rows.units)

        def score(kernel: Kernel) -> float:
            errors = [
                squared_error(_Smoother.of(kernel, thinned(kernel, fit))(held.x, workers), held)
                for fit, held in splits
            ]
            return float(np.sum(np.divide(errors, unit)))

        self.kernel_ = self._choose_kernel(kernel, rows.x, score if splits else None, start=-4)
        kept = thinned(self.kernel_, rows)
        self._smoother = _Smoother.of(self.kernel_, kept)
        return self._smoother.left_out(probe, *kept.find(probe), workers)

    def _outputs(self, points: Points, workers: Workers) -> Floats:
        return self._smoother(points, workers)


class ThinnedNadarayaWatson(Regressor, _NadarayaWatson):
    """Predicts by averaging over nearby centres, which are representative training rows.

    Parameters
    ----------
    size
        The rows to keep. None takes 8 sqrt(n), between 512 and 2,048; "sqrt" is the paper's choice.
    kernel
        Gaussian by default. Without a bandwidth, it works in a space that is learned from the rows,
        and the values at the centres are fitted too. With one, it is used on the features as
        given, and the kept rows keep their targets.
    random_state, device, n_jobs
        The seed, "cpu" or "cuda", and the number of threads (all cores by default).

    Attributes
    ----------
    kernel_, size_, centres_, weights_
        The kernel with its bandwidths, and the number of kept rows, their places and weights.
    feature_importances_
        With a learned space, each column's share in the predictions.
    """


class ThinnedNadarayaWatsonClassifier(Classifier, _NadarayaWatson):
    """Kernel-weighted class shares on a coreset. See `ThinnedNadarayaWatson` for the parameters."""

    @by_partition
    def predict_proba(self, X: ArrayLike) -> Floats:
        """The probability of each class, in the order of `classes_`."""
        shares = self._predict_outputs(X)
        if self._link is not None:
            return self._link(shares)
        shares = shares.clip(0)  # some kernels take negative values
        return shares / shares.sum(axis=1, keepdims=True)

    @by_partition
    def predict(self, X: ArrayLike) -> Any:
        """The most probable class."""
        best = self._predict_outputs(X).argmax(axis=1)
        return self.classes_[best]

    def _calibrate(self, rows: Training, probe: Training, predicted: Floats) -> None:
        assert probe.classes is not None
        fitted = self._space is not None  # or else the outputs are shares of kept rows already
        self._link = Link.fit(predicted, probe.classes, probe.row_weights) if fitted else None
