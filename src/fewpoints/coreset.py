"""The result of thinning."""

import os
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, Seed, take_rows
from fewpoints.kernels import Kernel, fit_kernel
from fewpoints.kernels.stein import Stein
from fewpoints.report import Evidence, Origin, Report, assess, judge_of
from fewpoints.report.curve import error_curve
from fewpoints.report.page import page
from fewpoints.samples import Sample, as_count, as_generator, as_rows
from fewpoints.samples.chains import Chains
from fewpoints.samples.format_2 import read_as_in_format_2
from fewpoints.samples.selection import Selection, are_names
from fewpoints.samples.tensors import device_for, plain_weights, weights_beside
from fewpoints.samples.weighting import Weights, take_weighted
from fewpoints.settings import Inputs, Settings
from fewpoints.stored import Savable, without_unused_labels
from fewpoints.thinning.ordering import balanced_order
from fewpoints.thinning.posing import pose
from fewpoints.thinning.problem import Problem
from fewpoints.thinning.reference import Choice, Judge
from fewpoints.thinning.tally import NO_ROWS, places_among
from fewpoints.workers import Workers

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fewpoints.estimates import Estimates


@dataclass(frozen=True)
class Receipt:
    """What it takes to know a coreset's sample again, and to read it as before."""

    settings: Settings
    also_given: dict[str, Any]  # with the sample: the names of their columns, or None for values
    fingerprint: str | None = None  # taken only when the coreset is stored
    has_own_weights: bool = False  # that the sample showed, and that were used
    is_of_format_2: bool = True  # as are all that were stored without this field


@dataclass(frozen=True, eq=False)
class Coreset(Savable):
    """The rows that `thin` chose to stand in for a sample, with their weights.

    It refers to the whole sample, for reports and estimates, until it is saved or pickled.

    Attributes
    ----------
    indices
        The chosen rows' numbers in the sample, in ascending order. Chains are laid end to end.
    weights
        One for each index, summing to 1. If `points` is a tensor, so are they, on its device.
    points
        The chosen rows, in the sample's own type. A sampler's column of weights holds the new ones.
        An ArviZ result is one chain, with each draw's origin and weight as coordinates.
    kernel
        The kernel that was used, with its bandwidths filled in.
    targets
        The chosen rows' targets, after `thin_supervised`.
    columns
        The columns that were thinned on. Those of an array are named by their positions.
    n_rows
        The length of the sample, with any burn-in.
    """

    indices: Integers
    weights: Floats
    points: Any
    kernel: Kernel
    targets: Any
    columns: list[str]
    n_rows: int
    _seed: int  # of the report
    _origin: Origin
    _receipt: Receipt | None  # None if only a summary of the sample was ever at hand
    _evidence: Evidence | None
    # Format 2 and earlier hold neither of these.
    _kept: Integers | None = None
    _first: Integers | None = None  # as much of the order as is settled

    @classmethod
    def of(
        cls,
        inputs: Inputs,
        sample: Sample,
        problem: Problem,
        choice: Choice,
        rng: np.random.Generator,
    ) -> Self:
        names, kept = list(sample.encoder.names), places_among(choice[0], problem.kept)
        selection = Selection(names, group=sample.encoder.group, decided=sample.encoder.decided)
        settings = replace(
            problem.settings, selection=selection, device=None, n_jobs=None, progress=None
        )
        is_given = inputs.sample_weight is not None or inputs.log_weight is not None
        has_own_weights = sample.weights is not None and not is_given
        notes = list(Weights.of(sample.rows).notes) if has_own_weights else []
        n_rows = len(sample.rows.whole)
        if n_burnt := n_rows - len(sample.rows):
            notes.append(f"Left out {n_burnt:,} rows as burn-in.")
        _ = sample.sketch  # now, before the user can change it
        source = f"{type(sample.rows.native).__name__} in memory"
        return cls(
            **_chosen(sample, choice),
            kernel=problem.goal.measure,
            columns=names,
            n_rows=n_rows,
            _seed=int(rng.integers(2**63)),
            _origin=Origin(source, notes=tuple(notes)),
            _receipt=Receipt(settings, _also_given(inputs, n_rows), None, has_own_weights, False),
            _evidence=Evidence(sample, problem, choice),
            _kept=kept,
            _first=kept,
        )

    def __len__(self) -> int:
        return len(self.indices)

    def __repr__(self) -> str:
        return f"<Coreset of {len(self):,} out of {self.n_rows:,} rows>"

    @cached_property
    def order(self) -> Integers:
        """Positions in `indices`, in the best order to run them, so that you can stop early.

        However many you take from the start, they stand in for the sample, once their `weights`
        are rescaled to sum to 1. Kept rows come first.
        """
        first = NO_ROWS if self._first is None else self._first
        if len(first) == len(self):
            return first
        if self._first is None or self._at_hand.sample.has_changed:
            points, kernel, settings = *self._read_alone(), Settings()
        else:
            problem, rows = self._at_hand.problem, self._at_hand.choice[0]
            points, kernel = take_rows(problem.points, rows), problem.goal.kernel
            settings = problem.settings
        rng = np.random.default_rng(self._seed)
        with Workers(settings.n_jobs, settings.progress) as workers:
            return balanced_order(points, plain_weights(self.weights), kernel, first, workers, rng)

    @property
    def kept(self) -> Integers:
        """The position in `indices` of each row of `keep`, or of the coreset that was extended."""
        return NO_ROWS if self._kept is None else self._kept

    @property
    def new(self) -> Integers:
        """The positions of the other rows, in the order to run them."""
        return self.order[len(self.kept) :]

    def extend(
        self, n: int, *, n_jobs: int | None = None, progress: bool | None = None, rng: Seed = None
    ) -> Self:
        """A coreset with `n` more rows, chosen around these and with the same options.

        In the result, `kept` has the positions of the old rows, and `new` those still to run. All
        weights change. Without `rng`, the same coreset always gets the same new rows.
        """
        if self.is_of_summary:
            raise ValueError(_NO_ROWS_TO_ADD)
        sample, old = self._unchanged.sample, self._at_hand.choice[0]
        problem = replace(self._at_hand.problem, kept=old)
        if (size := len(self) + as_count(n, "n")) > len(sample.rows):
            raise ValueError(
                f"n is {n}, but the sample has only {len(sample.rows) - len(self):,} more rows."
            )
        generator = as_generator([self._seed, size] if rng is None else rng)  # type: ignore[arg-type]
        with self._workers(n_jobs, progress) as workers:
            choice = problem.run(size, workers, generator)
        kept = places_among(choice[0], old)
        return replace(
            self,
            **_chosen(sample, choice),
            _evidence=replace(self._at_hand, problem=problem, choice=choice),
            _kept=kept,
            _first=kept[self.order],
        )

    def estimate(
        self, values: Any, *, n_jobs: int | None = None, progress: bool | None = None
    ) -> "Estimates":
        """Estimate what a simulator would give on all rows, from its runs on the chosen ones.

        `values` has the outputs for each row of `points`, in that order, as an array, a frame or a
        dict. NaN marks a run that failed or has not finished. Every estimate has error bars.
        """
        from fewpoints.estimates import Outputs, estimate  # importing SciPy is slow

        outputs = Outputs.of(values, self.points, len(self))
        with self._workers(n_jobs, progress) as workers:
            return estimate(self._unchanged, outputs, self.is_of_summary, workers)

    def report(self, *, n_jobs: int | None = None, progress: bool | None = None) -> Report:
        """What these rows are worth for each kind of quantity, and any warnings.

        It reads the sample again, and refuses one that has been changed in place.
        """
        with self._workers(n_jobs, progress) as workers:
            return self._assess(workers, np.random.default_rng(self._seed))[0]

    def plot(self, *, n_jobs: int | None = None, progress: bool | None = None) -> "Figure":
        """A figure of the chosen rows, the columns before and after, and error against size.

        This thins the sample again, at up to four other sizes. Save the figure with its `savefig`;
        ``pyplot.show()`` does not know of it.
        """
        return self._illustrate(n_jobs, progress)[1]

    def to_html(self, *, n_jobs: int | None = None, progress: bool | None = None) -> str:
        """The report and the plot, as one page that needs no other file."""
        return page(*self._illustrate(n_jobs, progress))

    def to_stan_csv(self, path: str | os.PathLike[str]) -> list[str]:
        """Write the draws of a Stan fit as one chain, with its settings in a JSON file beside it.

        Pass the result as `previous_fit` to CmdStanPy's `generate_quantities`.
        """
        from fewpoints.files.stan_draws import write_stan_draws

        write_stan_draws(Path(path), self.points, self.indices, plain_weights(self.weights))
        return [os.fspath(path)]

    def with_sample(
        self,
        sample: Any,
        *,
        sample_weight: Any = None,
        log_weight: Any = None,
        scores: Any = None,
        y: Any = None,
        target: Any = None,
        target_weight: Any = None,
    ) -> Self:
        """Attach the sample again, after saving or pickling. A different sample is refused.

        Give the weights, scores, y or target too, unless they were columns of the sample.
        """
        if self._receipt is None:
            raise ValueError(_ONLY_SUMMARISED)
        given = {"sample_weight": sample_weight, "log_weight": log_weight, "scores": scores, "y": y}
        given |= as_target(target, target_weight) | {"keep": self.indices[self.kept]}
        for name, columns in self._receipt.also_given.items():
            if given[name] is None and columns is None:
                raise ValueError(f"These rows were chosen with {name}; give that too.")
            given[name] = columns if given[name] is None else given[name]
        is_weighted = given["sample_weight"] is not None or given["log_weight"] is not None
        if not (is_weighted or self._receipt.has_own_weights):
            given["sample_weight"] = False
        settings, rows = self._receipt.settings, sample
        if self._receipt.is_of_format_2:
            rows = read_as_in_format_2(as_rows(sample, group=settings.selection.group))
        with Workers(device=device_for(None, sample)) as workers:
            data, problem = pose(Inputs(rows, **given), settings, workers)
        known, sketch = self._fingerprint(), _SKETCH + data.sketch[0]
        if known != (sketch if known.startswith(_SKETCH) else data.fingerprint()):
            raise ValueError(
                f"This is not the sample of {self.n_rows:,} rows that these were chosen from, or "
                "its values, order or weights have changed; give that one, or thin again."
            )
        choice = data.rows.places(self.indices), plain_weights(self.weights)
        return replace(self, _evidence=Evidence(data, problem, choice))

    # The rest is for the routes and the stored format.

    def noting(
        self,
        seed: object,
        source: str | None = None,
        chains: Chains | None = None,
        notes: tuple[str, ...] | None = None,
    ) -> Self:
        """With the seed that the caller gave, and what a route knows beyond the sample."""
        number = int(seed) if isinstance(seed, Integral) else None
        origin = replace(self._origin, seed=number, source=source or self._origin.source)
        origin = origin if notes is None else replace(origin, notes=notes)
        if chains and (members := self._at_hand.sample.rows.members) is not None:
            chains = replace(chains, members=members)  # which allow for rows kept from the burn-in
        return replace(self, _origin=origin, _evidence=replace(self._at_hand, chains=chains))

    def of_summary(self, indices: Integers, n_rows: int) -> Self:
        """Given that the sample was only these rows of a longer one."""
        return replace(self, indices=indices[self.indices], n_rows=n_rows, _receipt=None)

    @property
    def is_of_summary(self) -> bool:
        return self._receipt is None

    def stored_fields(self) -> dict[str, Any]:
        return super().stored_fields() | {
            "points": without_unused_labels(self.points),
            "targets": without_unused_labels(self.targets),
            "_receipt": self._receipt and replace(self._receipt, fingerprint=self._fingerprint()),
            "_evidence": None,
            "_first": None if self._first is None else self.order,
        }

    def _read_alone(self) -> tuple[Points, Kernel]:
        """The rows of an old file, and its kernel unless that read more of them than was stored."""
        group = (self._receipt.settings if self._receipt else Settings()).selection.group
        own = Sample.of(self.points, selection=Selection(self.columns, group=group))
        n_categories = own.schema.n_categories
        is_plain = self.targets is None and not isinstance(self.kernel, Stein)
        is_alike = own.encoder.names == tuple(self.columns) and not own.encoder.flagged
        if is_plain and is_alike and n_categories == getattr(self.kernel, "n_categories", 0):
            return own.points, self.kernel
        return own.points, fit_kernel(None, own.points, n_categories)

    def _fingerprint(self) -> str:
        if self._receipt and self._receipt.fingerprint:
            return self._receipt.fingerprint
        sample = self._at_hand.sample
        return _SKETCH + sample.sketch[0] if sample.has_changed else sample.fingerprint()

    @property
    def _unchanged(self) -> Evidence:
        if self._at_hand.sample.has_changed:
            raise ValueError(_CHANGED_IN_PLACE)
        return self._at_hand

    @property
    def _at_hand(self) -> Evidence:
        if self._evidence is None:
            raise ValueError(_ONLY_SUMMARISED if self.is_of_summary else _STORED_WITHOUT_SAMPLE)
        return self._evidence

    def _assess(self, workers: Workers, rng: np.random.Generator) -> tuple[Report, Judge]:
        sample = self._unchanged.sample
        judge = judge_of(sample, self.kernel, len(self), workers, rng, self.is_of_summary)
        report = assess(self._at_hand, self.kernel, self._origin, judge, workers, rng)
        exact = report.exact and not self.is_of_summary
        return replace(report, n_rows=self.n_rows, exact=exact), judge

    def _illustrate(self, n_jobs: int | None, progress: bool | None) -> tuple[Report, "Figure"]:
        from fewpoints.report.figure import draw

        evidence, rng = self._at_hand, np.random.default_rng(self._seed)
        with self._workers(n_jobs, progress) as workers:
            report, judge = self._assess(workers, rng)
            curve = error_curve(report, evidence.problem, judge, workers, rng)
        return report, draw(evidence.sample, evidence.choice, report, curve)

    def _workers(self, n_jobs: int | None, progress: bool | None) -> Workers:
        return Workers(n_jobs, progress, device_for(None, self._at_hand.sample.rows.native))


def unwrapped(sample: Any, weights: Any) -> tuple[Any, Any]:
    """A sample and its weights, where a coreset stands for its rows and by default its weights."""
    if not isinstance(sample, Coreset):
        return sample, weights
    return sample.points, plain_weights(sample.weights) if weights is None else weights


def as_target(target: Any, weights: Any) -> dict[str, Any]:
    return dict(zip(["target", "target_weight"], unwrapped(target, weights), strict=True))


def _chosen(sample: Sample, choice: Choice) -> dict[str, Any]:
    points = take_weighted(sample.rows, *choice)
    return {
        "indices": sample.rows.row_numbers(choice[0]),
        "weights": weights_beside(points, choice[1]),
        "points": points,
        "targets": sample.take_targets(choice[0]),
    }


def _also_given(inputs: Inputs, n_rows: int) -> dict[str, Any]:
    """A list of text with an item for each row holds labels, and not names."""
    given = {name: value for name, value in vars(inputs).items() if name != "sample"}
    return {
        name: value
        if are_names(value) and (isinstance(value, str) or len(value) != n_rows)
        else None
        for name, value in given.items()
        if value is not None and value is not False
    }


_SKETCH = "sketch:"  # marks all that is known of a sample that changed before it was stored
_CHANGED_IN_PLACE = (
    "The sample has been changed in place since these rows were chosen. Give it back as it was, "
    "with core.with_sample(original), or thin again. Next time, thin a copy."
)
_STORED_WITHOUT_SAMPLE = (
    "This coreset was stored without its sample. Give it back with core.with_sample(sample), or "
    "with fp.load(path, sample=sample)."
)
_NO_ROWS_TO_ADD = (
    "This coreset came from a stream or from Dask, which holds too few rows to add any. With the "
    "rows in memory, use thin(sample, size, keep=core.indices)."
)
_ONLY_SUMMARISED = (
    "This coreset came from a stream or from Dask, whose summary is not stored with it. Make the "
    "report before storing it, or store the stream and ask it for the coreset again."
)
