"""What an emulator reads of a row. An output may be smooth in the values, or in their ranks."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, scattered_rows, take_rows
from fewpoints.kernels.scales import Scales
from fewpoints.kernels.views import Ranks, Standardised
from fewpoints.samples.sample import typical_points
from fewpoints.samples.schema import Schema
from fewpoints.thinning.marginal import commonest

_TYPICAL_ROWS, _KNOTS = 4096, 64
_CATEGORIES_EACH = 16
_WIDE = 512  # columns


@dataclass(frozen=True, eq=False)
class Predictors:
    ranks: Ranks
    standardised: Standardised
    category_columns: Integers  # and beside each, a code that gets a flag
    category_codes: Floats

    @classmethod
    def of(cls, points: Points, weights: Floats | None, schema: Schema) -> Self:
        typical = typical_points(points, weights)
        count = _TYPICAL_ROWS if schema.n_values <= _WIDE else _TYPICAL_ROWS // 4
        sample = np.asarray(take_rows(typical, scattered_rows(len(typical), count)), float)
        columns, codes = [], []
        for column in range(schema.n_values, schema.n_values + schema.n_categories):
            seen, counts = np.unique(sample[:, column], return_counts=True)
            common = seen[commonest(counts / len(sample), _CATEGORIES_EACH)]
            columns += [column] * len(common)
            codes += common.tolist()
        # Where there are only categories, the first one's codes serve as values.
        scales = Scales(typical[:, : max(schema.n_values, 1)])
        values = np.array(sample[:, : scales.dimension].T, order="C")
        ranks, standardised = (
            Ranks.of(values, scales.scale, _KNOTS),
            Standardised.of(values, scales),
        )
        return cls(ranks, standardised[0], np.array(columns, int), np.array(codes))

    @property
    def views(self) -> Integers:
        """For each feature: 0 for a rank, 1 for a value, 2 for a narrow direction, 3 for a flag."""
        n_narrow, d = self.standardised.whitening.shape
        return np.repeat(np.arange(4), [d, d, n_narrow, len(self.category_codes)])

    def __call__(self, rows: Floats) -> Floats:
        values = np.array(rows[:, : len(self.ranks.knots)].T, order="C")
        flags = rows[:, self.category_columns] == self.category_codes
        with np.errstate(over="ignore"):
            return np.vstack([self.ranks(values), self.standardised(values), flags.T]).T
