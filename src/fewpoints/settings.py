"""Every option of a thinning, validated once. An option is honoured or refused, never ignored."""

import math
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from fewpoints.kernels import KernelLike
from fewpoints.kernels.choice import unfitted_kernel
from fewpoints.samples import Selection, as_count, as_positive, as_probability, check_choice
from fewpoints.samples.burn_in import as_burn_in
from fewpoints.samples.targets import Task

Method = Literal["auto", "kt", "compress++", "stein"]
Weighting = Literal["equal", "simplex", "signed"]
Loss = Literal["ridge", "smoothing"]

NEED_ALL_ROWS = ("tolerance", "method", "split_kernel")  # so no stream or cluster can honour them
NEED_WHOLE_SAMPLE = (*NEED_ALL_ROWS, "burn_in")  # which only files, read twice, can do without


@dataclass(frozen=True)
class Inputs:
    """The data that a caller gives. Weights, scores and y may instead name columns."""

    sample: Any
    sample_weight: Any = None
    scores: Any = None
    y: Any = None
    log_weight: Any = None
    keep: Any = None  # row numbers
    target: Any = None  # another sample, which the rows are to stand in for
    target_weight: Any = None


@dataclass(frozen=True, kw_only=True)
class Settings:
    """See `thin` and `thin_supervised`."""

    size: int | None = None
    tolerance: float | None = None
    kernel: KernelLike = None
    split_kernel: KernelLike = None
    method: Method = "auto"
    g: int = 4
    delta: float = 0.5
    effort: float = 1.0
    weights: Weighting = "equal"
    burn_in: float = 0.0
    loss: Loss = "ridge"
    task: Task = "auto"
    selection: Selection = field(default_factory=Selection)
    device: object = None
    n_jobs: int | None = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        choices = {"method": Method, "weights": Weighting, "loss": Loss, "task": Task}
        for name, allowed in choices.items():
            check_choice(getattr(self, name), allowed, name)
        unfitted_kernel(self.kernel)  # refuse a bad one now, not after hours of sampling
        checked: dict[str, object] = {
            "g": as_count(self.g, "g"),
            "delta": as_probability(self.delta, "delta"),
            "effort": as_positive(self.effort, "effort"),
            "burn_in": as_burn_in(self.burn_in),
        }
        if self.size is not None:
            checked["size"] = as_count(self.size, "size", least=-math.inf)
        if self.tolerance is not None:
            checked["tolerance"] = as_probability(self.tolerance, "tolerance")
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        self._refuse_what_would_be_ignored()

    @property
    def is_published(self) -> bool:
        """Whether a published algorithm runs as it stands, with no search of ours after it."""
        return self.method != "auto" and self.weights == "equal"

    def changed(self, *names: str) -> list[str]:
        """Those of these options that are not at their defaults."""
        return [
            f.name for f in fields(self) if f.name in names and getattr(self, f.name) != f.default
        ]

    def _refuse_what_would_be_ignored(self) -> None:
        if self.size is not None and self.tolerance is not None:
            raise ValueError("Give size or tolerance, not both.")
        unused = {
            "g": self.method != "compress++",
            "effort": self.is_published,
            "delta": self.is_published and self.method == "stein",
        }
        for name in self.changed(*unused):
            if unused[name]:
                raise ValueError(f'method="{self.method}" has no use for {name}; leave it out.')
