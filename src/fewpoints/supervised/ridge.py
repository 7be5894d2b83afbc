"""Kernel ridge regression and classification with a coreset for centres."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import compute_class_weight

from fewpoints.arrays import Floats, Points
from fewpoints.kernels import Kernel, KernelLike
from fewpoints.kernels.scales import Scales
from fewpoints.limits import require_memory
from fewpoints.samples import as_positive
from fewpoints.supervised.base import RandomState, Size, ThinnedEstimator
from fewpoints.supervised.expansion import Expansion
from fewpoints.supervised.partitioned import by_partition, each
from fewpoints.supervised.ridge_tuning import RidgeTuner, centres_and_pool
from fewpoints.supervised.solvers import RidgeOnCentres, RidgeOnPool
from fewpoints.supervised.tasks import Classifier, Regressor, stored_without
from fewpoints.supervised.training import Training
from fewpoints.supervised.uncertainty import Link
from fewpoints.workers import Workers


class _KernelRidge(ThinnedEstimator):
    def __init__(
        self,
        size: Size = None,
        kernel: KernelLike = None,
        alpha: float | Literal["auto"] = "auto",
        fit_on: Literal["all", "coreset"] = "all",
        fit_intercept: bool = True,
        random_state: RandomState = None,
        *,
        device: object = None,
        n_jobs: int | None = None,
    ) -> None:
        self.size = size
        self.kernel = kernel
        self.alpha = alpha
        self.fit_on = fit_on
        self.fit_intercept = fit_intercept
        self.random_state = random_state
        self.device = device
        self.n_jobs = n_jobs

    def _check_settings(self) -> None:
        if self.fit_on not in ("all", "coreset"):
            raise ValueError(f"fit_on is {self.fit_on!r}; choose 'all' or 'coreset'.")
        if self.alpha not in ("auto", 0):
            as_positive(self.alpha, "alpha")

    def _learns_a_space(self) -> bool:
        return self.fit_on == "all" and super()._learns_a_space()

    def _fit(
        self,
        rows: Training,
        probe: Training,
        size: int,
        kernel: Kernel,
        workers: Workers,
        rng: np.random.Generator,
    ) -> Floats:
        require_memory(64 * size**2, f"A ridge fit with {size:,} centres")
        # Centred targets keep their digits however large their offset is.
        offset = Scales(rows.y).centre * bool(self.fit_intercept)
        rows = replace(rows, y=rows.y - offset, offset=offset)

        is_pooled = self.fit_on == "all" and size < rows.count
        usual, chosen = self._choose_kernel(kernel, rows.x, None, start=0), None
        if is_pooled and usual == kernel:  # no bandwidth is sought, so one thinning serves all fits
            chosen = centres_and_pool(rows, size, kernel, workers, rng)
        if self.alpha != "auto" and usual == kernel:
            self.alpha_ = float(self.alpha)
        else:
            tuner = RidgeTuner(
                *(rows, size, usual, workers, rng),
                alpha=self.alpha,
                on_coreset=self.fit_on == "coreset",
                intercept=self.fit_intercept,
                centres=chosen[0] if chosen else None,
            )
            score = tuner.score if tuner.folds else None
            kernel = self._choose_kernel(kernel, rows.x, score, start=0)
            self.alpha_ = tuner.alpha_for(kernel)

        self.kernel_, self.n_passes_ = kernel, 0
        solver: RidgeOnCentres | RidgeOnPool
        if not is_pooled:
            kept = rows.thinned(size, kernel, "ridge", workers, rng)
            centres, solver = kept.x, RidgeOnCentres(kernel, kept, self.fit_intercept, workers)
            solution = solver.solve(self.alpha_)
        else:
            centres, pool = chosen or centres_and_pool(rows, size, kernel, workers, rng)
            solver = RidgeOnPool(kernel, centres, pool, self.fit_intercept, workers)
            solution, self.n_passes_ = solver.solve_on(rows, self.alpha_)
        self.centres_, self.size_ = centres.copy(), len(centres)
        self.dual_coef_, self.intercept_ = solution[:-1], solution[-1] + offset
        self._expansion = Expansion(kernel, self.centres_, self.dual_coef_)
        return solver.left_out(replace(probe, y=probe.y - offset), solution) + offset

    def _outputs(self, points: Points, workers: Workers) -> Floats:
        return self._expansion(points, workers) + self.intercept_


class ThinnedKernelRidge(Regressor, _KernelRidge):
    """Kernel ridge regression for tables of any length, with nothing to tune.

    It predicts from a row's similarity to a set of representative training rows, the centres.

    Parameters
    ----------
    size
        The number of centres. None takes 8 sqrt(n), between 512 and 2,048, and "sqrt" takes
        sqrt(n). With at least as many as there are rows, the fit is exact kernel ridge regression.
    kernel
        The measure of similarity. By default it is learned, along with a transformation of the
        features (the learned space). A kernel with a bandwidth is used on the features as given.
    alpha
        The penalty of scikit-learn's `KernelRidge` on all the rows. "auto" chooses it on held-out
        rows.
    fit_on
        "all" fits the centres to every row in a few passes. "coreset" fits the kept rows alone,
        as the paper does, and learns no space, which is quicker and less accurate.
    fit_intercept
        Whether to add a constant, which is not penalised.
    random_state, device, n_jobs
        The seed, "cpu" or "cuda", and the number of threads (all cores by default).

    Attributes
    ----------
    kernel_, alpha_, size_
        The settings that were used.
    centres_, dual_coef_, intercept_
        The model: ``kernel_(embed(X), centres_) @ dual_coef_ + intercept_``, with a column per
        output. With a learned space, it is then held to the range of the training targets.
    feature_importances_
        With a learned space, each column's share in the predictions.
    n_passes_
        The passes made over all rows.
    """


class ThinnedKernelRidgeClassifier(Classifier, _KernelRidge):
    """Ridge regression on labels of +1 and -1. See `ThinnedKernelRidge` for the parameters.

    `class_weight` is a dict from labels to weights, or "balanced" to give all classes one total.
    """

    class_weight: dict[Any, float] | Literal["balanced"] | None = None

    def __init__(
        self,
        size: Size = None,
        kernel: KernelLike = None,
        alpha: float | Literal["auto"] = "auto",
        fit_on: Literal["all", "coreset"] = "all",
        fit_intercept: bool = True,
        random_state: RandomState = None,
        *,
        class_weight: dict[Any, float] | Literal["balanced"] | None = None,
        device: object = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            size, kernel, alpha, fit_on, fit_intercept, random_state, device=device, n_jobs=n_jobs
        )
        self.class_weight = class_weight

    @by_partition
    def predict_proba(self, X: ArrayLike) -> Floats:
        """The probability of each class, in the order of `classes_`, calibrated during the fit."""
        scores = self._predict_outputs(X)
        if self._link is None:
            raise stored_without("predict_proba")
        return self._link(_as_shares(scores))

    @by_partition
    def decision_function(self, X: ArrayLike) -> Floats:
        """A score for each class; with two classes, one score that is positive for the second."""
        scores = self._predict_outputs(X)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    @by_partition
    def predict(self, X: ArrayLike) -> Any:
        """The class with the highest score."""
        scores = self.decision_function(X)
        return self.classes_[
            (scores > 0).astype(int) if scores.ndim == 1 else scores.argmax(axis=1)
        ]

    def _codes(self) -> Floats:
        codes = 2 * super()._codes() - 1
        return codes[:, 1:] if len(codes) == 2 else codes

    def _calibrate(self, rows: Training, probe: Training, predicted: Floats) -> None:
        assert probe.classes is not None
        self._link = Link.fit(_as_shares(predicted), probe.classes, probe.row_weights)

    def _with_class_weights(self, rows: Training, weights: Floats | None) -> Floats | None:
        if self.class_weight is None:
            return weights
        assert rows.classes is not None
        weights = np.ones(len(rows)) if weights is None else weights
        if self.class_weight == "balanced":
            totals = np.bincount(rows.classes, weights)
            factors = totals[totals > 0].mean() / np.where(totals > 0, totals, np.inf)
        elif isinstance(self.class_weight, dict):
            labels = self.classes_
            factors = compute_class_weight(self.class_weight, classes=labels, y=labels)
        else:
            raise ValueError(
                f"class_weight is {self.class_weight!r}; give 'balanced' or a dict by label."
            )
        if not (np.isfinite(factors).all() and factors.min() >= 0 and factors.any()):
            raise ValueError(
                f"class_weight is {self.class_weight!r}; none may be negative, nor all zero."
            )
        self._class_weights = factors
        return weights * factors[rows.classes]

    def _partition_weights(self, targets: list[Any], weights: list[Any]) -> list[Any]:
        def weighted(y: Any, own: Any) -> Floats:
            return self._by_class(self._class_weights, y) * (1 if own is None else np.asarray(own))

        return weights if self.class_weight is None else each(weighted, targets, weights)


def _as_shares(scores: Floats) -> Floats:
    """Scores between -1 and 1, as an estimate of each class's probability."""
    return (1 + (np.hstack([-scores, scores]) if scores.shape[1] == 1 else scores)) / 2
