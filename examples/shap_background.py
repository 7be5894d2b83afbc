"""Choose the 100 background rows that SHAP explains a model against.

    pip install shap
    python examples/shap_background.py

SHAP averages over background rows, and resamples any more than 100 of them at random unless its
masker is told otherwise. The errors are those of the SHAP values, against all rows as background.
"""

from collections.abc import Callable

import numpy as np
import shap
from numpy.typing import NDArray
from sklearn.datasets import make_friedman1
from sklearn.kernel_ridge import KernelRidge

import fewpoints as fp

Array = NDArray[np.float64]

ROWS, BACKGROUND, EXPLAINED = 2000, 100, 5


def background_errors(predict: Callable[[Array], Array], x: Array, seeds: int) -> dict[str, float]:
    """The root mean square error of SHAP values, for each way to choose a background."""

    def explain(background: object) -> Array:
        return shap.KernelExplainer(predict, background).shap_values(
            x[:EXPLAINED], silent=True, l1_reg=0
        )

    backgrounds = {
        "fewpoints.thin": [fp.thin(x, BACKGROUND, rng=seed).points for seed in range(seeds)],
        "shap.sample": [shap.sample(x, BACKGROUND, random_state=seed) for seed in range(seeds)],
        "shap.kmeans": [shap.kmeans(x, BACKGROUND)],
    }
    exact = explain(x)
    return {
        name: float(np.sqrt(np.mean([(explain(rows) - exact) ** 2 for rows in choices])))
        for name, choices in backgrounds.items()
    }


def fit() -> tuple[Callable[[Array], Array], Array]:
    x, y = make_friedman1(ROWS, n_features=5, noise=0.5, random_state=0)
    return KernelRidge(alpha=0.01, kernel="rbf", gamma=1).fit(x[:200], y[:200]).predict, x


def main() -> None:
    for name, error in background_errors(*fit(), seeds=3).items():
        print(f"Error with {name}: {error:.4f}")


if __name__ == "__main__":
    main()
