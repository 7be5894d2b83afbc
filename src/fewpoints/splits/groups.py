"""Groups of rows that stay together. Each is split as one weighted row, at its rows' mean."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, spans
from fewpoints.splits.geometry import Categories, Geometry

_VALUES_AT_ONCE = 2**20


@dataclass(frozen=True)
class Groups:
    points: Points
    weights: Floats  # the total of each group's rows
    classes: Integers  # each group's commonest

    @classmethod
    def of(
        cls, groups: Integers, geometry: Geometry, weights: Floats | None, classes: Integers
    ) -> Self:
        totals = np.bincount(groups, weights).astype(float)
        shares = (1 if weights is None else weights) / np.where(totals > 0, totals, 1)[groups]
        # A group may mix classes, so their shares are among the things to balance.
        class_axes = Categories.of(classes)
        points = np.zeros((len(totals), geometry.shape[1] + class_axes.places.shape[1]))
        for rows in spans(len(groups), _VALUES_AT_ONCE // points.shape[1]):
            placed = np.hstack([geometry[rows], class_axes(classes[rows])])
            np.add.at(points, groups[rows], placed * shares[rows, None])
        return cls(points.astype(np.float32), totals, _commonest(groups, classes))

    def levelled(self, parts: Integers, count: int, rng: np.random.Generator) -> Integers:
        """Even out `count` parts of equal shares, by moving groups to the smallest.

        Moves change the groups' chances. Numbering the parts at random afterwards makes them all
        equal again, which is why this cannot be done for unequal shares.
        """
        parts, sizes, classes = parts.copy(), self.weights, self.classes
        while True:
            held = np.zeros((classes.max() + 1, count))
            np.add.at(held, (classes, parts), sizes)
            totals = held.sum(axis=0)
            smallest = totals.argmin()
            gaps = totals[parts] - totals[smallest]
            class_gaps = held[classes, parts] - held[classes, smallest]
            gains = np.where(sizes <= class_gaps, sizes * (gaps - sizes), 0)
            best = gains.argmax()
            if gains[best] <= 0:
                return rng.permutation(count)[parts]
            # A wide gap is closed by many groups at once.
            alike = (gains > 0) & (parts == parts[best]) & (classes == classes[best])
            others = rng.permutation(np.flatnonzero(alike))
            moving = others[2 * np.cumsum(sizes[others]) <= min(gaps[best], class_gaps[best])]
            parts[moving if len(moving) > 1 else best] = smallest


def _commonest(groups: Integers, classes: Integers) -> Integers:
    n_classes = classes.max() + 1
    cells, counts = np.unique(groups * n_classes + classes, return_counts=True)
    cells = cells[np.lexsort((-counts, cells // n_classes))]
    return cells[np.unique(cells // n_classes, return_index=True)[1]] % n_classes
