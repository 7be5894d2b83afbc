"""What `Coreset.estimate` returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fewpoints.arrays import Floats
from fewpoints.estimates import quantities, tables
from fewpoints.estimates.correlations import Scaled, correlations
from fewpoints.estimates.distribution import Distribution
from fewpoints.estimates.figures import Estimate, plain
from fewpoints.estimates.population import Forecast
from fewpoints.estimates.quantities import Figures
from fewpoints.report.wording import label, roughly

_MOST_CORRELATED = 5000  # outputs
SUMMARY: dict[str, Callable[[Distribution], Figures]] = {
    "mean": quantities.mean,
    "sd": quantities.std,
    "2.5%": partial(quantities.quantile, level=0.025),
    "median": partial(quantities.quantile, level=0.5),
    "97.5%": partial(quantities.quantile, level=0.975),
}


@dataclass(frozen=True, eq=False, repr=False)
class Estimates:
    """What running every row would have shown. Print it for a table.

    Each method gives an `Estimate` with the shape of one run's result. ``result["name"]`` is the
    same for one output alone.

    Attributes
    ----------
    names
        The outputs' names.
    warnings
        What to know before trusting the figures, as sentences. Empty when all is well.
    """

    names: list[str]
    warnings: list[str]
    _shape: tuple[int, ...]
    _forecasts: list[Forecast]
    _weights: Floats  # of the runs
    _probe_shares: Floats
    _probe_error: float  # as a share of one row's variance

    def mean(self) -> Estimate:
        return self._each(quantities.mean)

    def std(self) -> Estimate:
        return self._each(quantities.std)

    def quantile(self, level: ArrayLike) -> Estimate:
        """The value below which this share of the rows lie. Several levels add a first axis."""
        levels = np.asarray(level, float)
        if not (levels.size and ((levels > 0) & (levels < 1)).all()):
            raise ValueError(f"level is {level!r}; give a share between 0 and 1, such as 0.95.")
        figures = [
            [quantities.quantile(output, own) for own in levels.flat]
            for output in map(Distribution, self._forecasts)
        ]
        suffixes = [f" {100 * own:g}%" for own in levels.flat]
        labels = [name + suffix for suffix in suffixes for name in self._labels]
        return self._estimate(np.transpose(figures), labels, levels.shape + self._shape)

    def probability(
        self, *, above: ArrayLike | None = None, below: ArrayLike | None = None
    ) -> Estimate:
        """The chance that an output lies strictly above one limit, below another, or between them.

        A limit is one number, or one for each output. Without any, outputs must be true or false.
        """
        if above is None and below is None:
            if not all(np.isin(f.emulation.values, (0, 1)).all() for f in self._forecasts):
                raise ValueError("Give above, below or both, unless every output is true or false.")
            above = 0.5
        lows, highs = self._limits(above, -np.inf, "above"), self._limits(below, np.inf, "below")
        if (lows >= highs).any():
            raise ValueError("No value lies between the limits; above must be less than below.")
        return self._each(quantities.probability, lows, highs)

    def correlation(self) -> Estimate:
        """Pearson's correlation of each output with each, as a matrix."""
        count = len(self.names)
        if not 1 < count <= _MOST_CORRELATED:
            raise ValueError(
                f"A correlation needs 2 to {_MOST_CORRELATED:,} outputs, not {count:,}; give "
                "estimate those that you want, side by side."
            )
        outputs = Scaled.of(map(Distribution, self._forecasts), len(self._weights))
        worth = min(forecast.input_worth for forecast in self._forecasts)
        figures = correlations(outputs, self._weights, self._probe_shares, self._probe_error, worth)
        names = np.array(self._labels, object)
        places = {name: (place,) for place, name in enumerate(self.names)}
        return Estimate(*figures, _labels=names[:, None] + " with " + names, _places=places)

    @property
    def runs_to_halve(self) -> Any:
        """About how many more runs would halve each output's `error`."""
        counts = np.reshape([f.emulation.runs_to_halve for f in self._forecasts], self._shape)
        return counts if self._shape else int(counts)

    def __getitem__(self, name: str) -> "Estimates":
        if name not in self._places:
            raise KeyError(f"There is no output {name!r}.")
        forecast = self._forecasts[self.names.index(name)]
        return replace(self, names=[name], _shape=(), _forecasts=[forecast])

    def __repr__(self) -> str:
        return tables.as_text(self._sheet)

    def _repr_html_(self) -> str:
        return tables.as_html(self._sheet)

    @cached_property
    def _sheet(self) -> tables.Sheet:
        shown = list(map(Distribution, self._forecasts[: tables.MOST_ROWS // len(SUMMARY)]))
        cells = [
            [f"{name} {quantity}", *tables.rounded(*find(output))]
            for name, output in zip(self._labels, shown, strict=False)
            for quantity, find in SUMMARY.items()
        ]
        hidden = len(self.names) - len(shown)
        more = [f"And {hidden:,} more output{'s' * (hidden > 1)}."] * (hidden > 0)
        return tables.Sheet(cells, [*more, self.outlook()], self.warnings)

    def outlook(self) -> str:
        """How many runs finished, and what more would gain."""
        finished = min(len(forecast.emulation.runs) for forecast in self._forecasts)
        text = f"From {finished:,} of {len(self._weights):,} runs."
        if all(forecast.is_complete for forecast in self._forecasts):
            return f"{text} Every row was run."
        more = roughly(int(np.median(self.runs_to_halve)))
        return f"{text} About {more} more would halve the error, though not the input error."

    @cached_property
    def _labels(self) -> list[str]:
        return [label(name, 40) for name in self.names]

    @cached_property
    def _places(self) -> dict[str, tuple[int, ...]]:
        return dict(zip(self.names, np.ndindex(self._shape), strict=True))

    def _limits(self, given: ArrayLike | None, default: float, name: str) -> Floats:
        limits = np.asarray(default if given is None else given, float)
        if np.isnan(limits).any() or limits.shape not in ((), self._shape):
            raise ValueError(f"{name} is {given!r}; give one number, or one for each output.")
        return np.broadcast_to(limits, self._shape).ravel()

    def _each(self, find: Callable[..., Figures], *arguments: Floats) -> Estimate:
        figures = list(map(find, map(Distribution, self._forecasts), *arguments))
        return self._estimate(np.transpose(figures), self._labels, self._shape)

    def _estimate(self, figures: Floats, labels: Sequence[str], shape: tuple[int, ...]) -> Estimate:
        parts = (plain(part.reshape(shape)) for part in figures)
        return Estimate(*parts, _labels=np.reshape(labels, shape), _places=self._places)
