"""What each column of a sample's encoded rows is for."""

from dataclasses import dataclass

import numpy as np

from fewpoints.arrays import Points


@dataclass(frozen=True)
class Schema:
    """The columns come in this order. Weights and columns that are carried along lie elsewhere."""

    n_values: int
    n_categories: int = 0
    n_targets: int = 0
    n_scores: int = 0
    has_classes: bool = False  # or else the targets are numbers

    @property
    def values(self) -> slice:
        return slice(0, self.n_values)

    @property
    def is_category(self) -> Points:
        """For each column but the scores."""
        counts = [self.n_values, self.n_categories, self.n_targets]
        return np.repeat([False, True, self.has_classes], counts)
