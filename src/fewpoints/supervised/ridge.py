"""Kernel ridge regression and classification with a coreset for centres."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from fewpoints.arrays import Floats, Points
from fewpoints.kernels import Kernel, KernelLike
from fewpoints.kernels.scales import Scales
from fewpoints.limits import require_memory
from fewpoints.samples import as_positive
from fewpoints.supervised.base import Classifier, RandomState, Regressor, Size, ThinnedEstimator
from fewpoints.supervised.expansion import Expansion
from fewpoints.supervised.partitioned import by_partition
from fewpoints.supervised.ridge_tuning import RidgeTuner, centres_and_pool
from fewpoints.supervised.solvers import RidgeOnCentres, RidgeOnPool
from fewpoints.supervised.training import Training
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

    def _fit(self, rows: Training, size: int, workers: Workers, rng: np.random.Generator) -> None:
        if self.fit_on not in ("all", "coreset"):
            raise ValueError(f"fit_on is {self.fit_on!r}; choose 'all' or 'coreset'.")
        if self.alpha not in ("auto", 0):
            as_positive(self.alpha, "alpha")
        require_memory(64 * size**2, f"A ridge fit with {size:,} centres")
        # Centred targets keep their digits however large their offset is.
        offset = Scales(rows.y).centre * bool(self.fit_intercept)
        rows = replace(rows, y=rows.y - offset, offset=offset)

        self.kernel_, self.alpha_ = self._tune(rows, size, workers, rng)
        kernel, self.n_passes_ = self.kernel_, 0
        if self.fit_on == "coreset" or size >= (rows.whole.n_rows if rows.whole else len(rows)):
            kept = rows.thinned(size, kernel, "ridge", workers, rng)
            solution = RidgeOnCentres(kernel, kept, self.fit_intercept, workers).solve(self.alpha_)
        else:
            kept, pool = centres_and_pool(rows, size, kernel, workers, rng)
            solver = RidgeOnPool(kernel, kept.x, pool, self.fit_intercept, workers)
            solution, self.n_passes_ = solver.solve_on(rows, self.alpha_)
        self.centres_, self.size_ = kept.x.copy(), len(kept)
        self.dual_coef_, self.intercept_ = solution[:-1], solution[-1] + offset
        self._expansion = Expansion(kernel, self.centres_, self.dual_coef_)

    def _outputs(self, points: Points, workers: Workers) -> Floats:
        return self._expansion(points, workers) + self.intercept_

    def _tune(
        self, rows: Training, size: int, workers: Workers, rng: np.random.Generator
    ) -> tuple[Kernel, float]:
        """The bandwidth and penalty of least error on held-out rows, where they are not given."""
        usual = self._choose_kernel(rows.x, None, start=0)
        if self.alpha != "auto" and usual == self._unfitted_kernel():
            return usual, float(self.alpha)
        tuner = RidgeTuner(
            *(rows, size, usual, workers, rng),
            alpha=self.alpha,
            on_coreset=self.fit_on == "coreset",
            intercept=self.fit_intercept,
        )
        kernel = self._choose_kernel(rows.x, tuner.score if tuner.folds else None, start=0)
        return kernel, tuner.alpha_for(kernel)


class ThinnedKernelRidge(Regressor, _KernelRidge):
    """Kernel ridge regression whose centres are thinned with k^2 + k y y'.

    Parameters
    ----------
    size
        The centres. None takes 8 sqrt(n), between 512 and 2,048; "sqrt" is the paper's choice.
        With at least as many as there are rows, the fit is exact kernel ridge regression.
    kernel
        Gaussian by default. Without a bandwidth, features are scaled and the bandwidth is chosen
        on held-out rows. With one, it is used on the features as given.
    alpha
        The penalty of scikit-learn's `KernelRidge` on all the rows. "auto" chooses it on held-out
        rows.
    fit_on
        "all" fits the centres to every row in a few passes. "coreset" fits the kept rows alone,
        as the paper does, which is quicker and less accurate.
    fit_intercept
        Whether to add a constant, which is not penalised.
    random_state, device, n_jobs
        The seed, "cpu" or "cuda", and the number of threads (all cores by default).

    Attributes
    ----------
    kernel_, alpha_, size_
        The settings that were used.
    centres_, dual_coef_, intercept_
        The model: ``kernel_(X, centres_) @ dual_coef_ + intercept_``, with a column per output.
    n_passes_
        The passes made over all rows.
    """


class ThinnedKernelRidgeClassifier(Classifier, _KernelRidge):
    """Ridge regression on labels of +1 and -1. See `ThinnedKernelRidge` for the parameters."""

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
