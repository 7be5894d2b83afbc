"""One quantity, with its errors."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fewpoints.estimates import tables


@dataclass(frozen=True, eq=False, repr=False)
class Estimate:
    """What a quantity would be if every row were run. Each field is a number, or an array of them.

    Index it by position, or by an output's name.

    Attributes
    ----------
    value
        The estimate.
    error
        The standard error that comes from running few rows in place of all.
    input_error
        The standard error that running all rows would leave, since they too are only a sample.
    low, high
        A 95% interval that allows for both.
    """

    value: Any
    error: Any
    input_error: Any
    low: Any
    high: Any
    _labels: Any = field(kw_only=True)  # a text for each entry
    _places: dict[str, Any] = field(kw_only=True)  # the index of each output's entries

    def __getitem__(self, key: Any) -> "Estimate":
        index = self._index(key)
        figures = (np.asarray(part)[index] for part in self._figures)
        return Estimate(*map(plain, figures), _labels=self._labels[index], _places={})

    def __float__(self) -> float:
        return float(self.value)

    def __repr__(self) -> str:
        if np.ndim(self.value):
            return tables.as_text(self._sheet())
        value, error, _, low, high = tables.rounded(*self._figures)
        return f"{value} ± {error} (95% interval {low} to {high})"

    def _repr_html_(self) -> str:
        return tables.as_html(self._sheet())

    @property
    def _figures(self) -> tuple[Any, ...]:
        return self.value, self.error, self.input_error, self.low, self.high

    def _index(self, key: Any) -> Any:
        if isinstance(key, str):
            if key not in self._places:
                raise KeyError(f"There is no output {key!r}.")
            return ..., *self._places[key]
        if isinstance(key, tuple) and key and all(isinstance(name, str) for name in key):
            return tuple(self._index(name)[-1] for name in key)  # a pair of outputs
        return key

    def _sheet(self) -> tables.Sheet:
        figures = np.reshape(self._figures, (5, -1)).T
        return tables.Sheet.of(np.ravel(self._labels).tolist(), figures)


def plain(figures: Any) -> Any:
    return figures if np.ndim(figures) else float(figures)
