"""Splitting a sample into parts that each resemble the whole."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fewpoints.arrays import Floats, Integers, Seed
from fewpoints.distributed.partitions import is_dask
from fewpoints.pools import repeatable
from fewpoints.samples import Names, Sample, Selection, as_generator, as_positive, as_rows
from fewpoints.samples.draws import TreeRows
from fewpoints.samples.weighting import Weights
from fewpoints.splits.arguments import as_codes, as_shares, columns_named
from fewpoints.splits.dividing import divide
from fewpoints.splits.geometry import Geometry
from fewpoints.splits.groups import Groups
from fewpoints.splits.quotas import deal
from fewpoints.workers import Workers

_MOST_QUOTAS = 2_000_000  # classes times parts; each is rounded in Python


@repeatable
def partition(
    sample: Any,
    parts: int | Iterable[float] = 2,
    *,
    stratify: Any = None,
    groups: Any = None,
    effort: float = 1.0,
    sample_weight: ArrayLike | None = None,
    log_weight: ArrayLike | None = None,
    columns: Names = None,
    exclude: Names = None,
    group: str = "posterior",
    var_names: Names = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
    rng: Seed = None,
) -> Integers:
    """A part number for each row, from 0, such that every part resembles the whole sample.

    Each row's chance of each part is that part's share, as in a random split. A part's size is
    its share of the rows, rounded up or down at random if that is not whole.

    Parameters
    ----------
    sample
        As in `thin`, in memory. Chains are laid end to end.
    parts
        A number of equal parts, or each part's share, such as ``[0.8, 0.2]``, or its size.
    stratify
        A class for each row, or the names of columns that hold them. Every part gets its share of
        every class, to within a row.
    groups
        The same for groups, whose rows stay together. Sizes and classes are then only as exact as
        whole groups allow.
    effort
        More time for closer parts, on more than a few thousand rows.
    sample_weight, log_weight
        As in `thin`. Each part then resembles the whole when its rows keep their weights, and
        holds nearly its share of their total. Rows of no weight get a part too.
    columns, exclude, group, var_names, n_jobs, progress, rng
        As in `thin`.

    Examples
    --------
    >>> import numpy as np
    >>> people = np.random.default_rng(0).normal(size=(1000, 3))
    >>> np.bincount(partition(people, [0.8, 0.2], rng=0))
    array([800, 200])
    """
    if is_dask(sample):
        raise ValueError("partition needs all rows in memory; compute the columns to balance.")
    rows = as_rows(sample, group=group)
    if group != "posterior" and not isinstance(rows, TreeRows):
        raise ValueError(
            "group names a part of an ArviZ result; to keep rows together, use groups."
        )
    shares, effort = as_shares(parts, len(rows)), as_positive(effort, "effort")
    weights = Weights.of(rows, sample_weight, log_weight)
    labels = as_codes(rows, stratify, "stratify"), as_codes(rows, groups, "groups")
    with Workers(n_jobs, progress) as workers:
        encoded = Sample.of(
            rows,
            weights.values,
            Selection(columns, exclude, group, var_names),
            reserved=[*weights.columns, *columns_named(rows, groups)],
            n_jobs=workers.count,
        )
        split = Division(Geometry.of([encoded]), *labels, encoded.weights, effort)
        return split.run(shares, workers, as_generator(rng))


@dataclass(frozen=True)
class Division:
    """Rows to be split. Classes and groups are numbered from 0."""

    geometry: Geometry
    classes: Integers | None
    groups: Integers | None
    weights: Floats | None = None
    effort: float = 1.0

    def run(
        self, shares: Sequence[Fraction], workers: Workers, rng: np.random.Generator
    ) -> Integers:
        classes = np.zeros(len(self.geometry), np.int64) if self.classes is None else self.classes
        if self.groups is None:
            dealt = _dealt(classes, shares, "rows", rng)
            return divide(self.geometry, self.weights, classes, dealt, self.effort, workers, rng)
        whole = Groups.of(self.groups, self.geometry, self.weights, classes)
        dealt = _dealt(whole.classes, shares, "groups", rng)
        parts = divide(whole.points, whole.weights, whole.classes, dealt, self.effort, workers, rng)
        if self.weights is None and len(set(shares)) == 1:
            parts = whole.levelled(parts, len(shares), rng)
        return parts[self.groups]


def _dealt(
    classes: Integers, shares: Sequence[Fraction], units: str, rng: np.random.Generator
) -> Integers:
    if len(classes) * min(shares) < 1:
        raise ValueError(
            f"A share of {float(min(shares)):.3g} of {len(classes):,} {units} is less than one; "
            "ask for fewer or larger parts."
        )
    if (n_classes := classes.max() + 1) * len(shares) > _MOST_QUOTAS:
        raise ValueError(
            f"There are {n_classes:,} classes and {len(shares):,} parts, and their product is "
            f"limited to {_MOST_QUOTAS:,}. Numbers are balanced without being stratified."
        )
    return deal(classes, shares, rng)
