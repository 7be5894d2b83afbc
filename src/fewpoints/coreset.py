"""The result of thinning."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from fewpoints.arrays import Floats, Integers
from fewpoints.kernels import Kernel
from fewpoints.report import Report, assess
from fewpoints.samples import Sample
from fewpoints.samples.tensors import device_for
from fewpoints.workers import Workers


@dataclass(frozen=True, eq=False)
class Coreset:
    """A few weighted rows that stand in for a sample.

    Attributes
    ----------
    indices
        Ascending row numbers. Chains are numbered end to end.
    weights
        One for each index, summing to 1.
    points
        The chosen rows, in the sample's own type.
    kernel
        The kernel that was used, with its bandwidths filled in.
    targets
        The chosen rows' targets, after `thin_supervised`.
    """

    indices: Integers
    weights: Floats
    points: Any
    kernel: Kernel
    _sample: Sample = field(repr=False)
    _seed: int = field(repr=False)
    targets: Any = None

    @classmethod
    def of(
        cls,
        sample: Sample,
        indices: Integers,
        weights: Floats,
        kernel: Kernel,
        rng: np.random.Generator,
    ) -> Self:
        return cls(indices, weights, sample.take(indices), kernel, sample, int(rng.integers(2**63)))

    def __len__(self) -> int:
        return len(self.indices)

    def __repr__(self) -> str:
        return f"<Coreset of {len(self):,} out of {len(self._sample.points):,} rows>"

    def report(self, *, n_jobs: int | None = None, progress: bool | None = None) -> Report:
        """How good these rows are, beside every k-th row and random rows.

        It reads the sample again, so call it before changing the sample in place.
        """
        with Workers(n_jobs, progress, device_for(None, self._sample.rows)) as workers:
            rng = np.random.default_rng(self._seed)
            return assess(self._sample, self.indices, self.weights, self.kernel, workers, rng)
