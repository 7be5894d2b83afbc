"""What the runs gave, in whichever form the user holds it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fewpoints.arrays import Floats
from fewpoints.samples.columns import Column, Labels
from fewpoints.samples.conversion import check_same_order, plain_array
from fewpoints.samples.kinds import labelled_rows

_MOST_OUTPUTS = 100_000
_CODES = (99, 999, 999.9, 999.99, 9999, 9999.9, 99_999, 999_999, 1e20, 1e30)  # with either sign
_FAR = 3  # times the range of the other values
_TRUTHS = {"false": 0.0, "true": 1.0, "": np.nan}


@dataclass(frozen=True)
class Outputs:
    values: Floats  # runs x outputs, with NaN for a run that failed
    names: list[str]
    shape: tuple[int, ...]  # of one run's result

    @classmethod
    def of(cls, given: Any, chosen: Any, n_runs: int) -> Self:
        """`chosen` is the coreset's rows, whose index a pandas result must not contradict."""
        check_same_order(chosen, given, "values")
        if isinstance(given, Mapping) and not hasattr(given, "dims"):
            parts = [cls._of_array(array, str(name), n_runs) for name, array in given.items()]
            if not parts:
                raise ValueError("values is empty; give at least one output.")
            names = [name for part in parts for name in part.names]
            outputs = cls(np.hstack([part.values for part in parts]), names, (len(names),))
        elif (rows := labelled_rows(given, "values")) is not None:
            _check_length(len(rows), "values", n_runs)
            columns = [_numbers(rows.column(name), name) for name in rows.names]
            is_flat = len(columns) == 1 and len(getattr(given, "shape", ())) == 1
            shape = () if is_flat else (len(columns),)
            outputs = cls(np.array(columns, np.float64).T, list(rows.names), shape)
        else:
            outputs = cls._of_array(given, "output", n_runs)
        outputs._check()
        return outputs

    @classmethod
    def _of_array(cls, given: Any, name: str, n_runs: int) -> Self:
        try:
            array = plain_array(given)
            if array.dtype.kind not in "biufO":
                raise TypeError(f"it holds {array.dtype.name}")
            array = np.atleast_1d(array.astype(np.float64))
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"{name} must be real numbers, as many for each run, with NaN for a run that "
                f"failed: {error}."
            ) from None
        _check_length(len(array), name, n_runs)
        shape = array.shape[1:]
        if not 0 < math.prod(shape) <= _MOST_OUTPUTS:
            raise ValueError(f"{name} has shape {shape} a run; give 1 to {_MOST_OUTPUTS:,} values.")
        names = [name + (str(list(place)) if place else "") for place in np.ndindex(shape)]
        return cls(array.reshape(n_runs, -1), names, shape)

    def _check(self) -> None:
        for run, output in np.argwhere(np.isinf(self.values))[:1]:
            raise ValueError(
                f"{self.names[output]!r} is infinite in run {run}, counting from 0. Give NaN if "
                "that run failed, or a finite limit if it did not."
            )
        for output in np.flatnonzero(np.isnan(self.values).all(axis=0))[:1]:
            raise ValueError(f"{self.names[output]!r} has no finished run; leave it out.")
        for ends in np.nanmin(self.values, axis=0), np.nanmax(self.values, axis=0):
            for output in np.flatnonzero(np.isin(np.abs(ends), _CODES)):
                _refuse_code(self.values[:, output], ends[output], self.names[output])


def _refuse_code(values: Floats, code: float, name: str) -> None:
    """Such a number may be a true value, but not likely one that lies apart from all the rest."""
    others = values[~np.isnan(values) & (values != code)]
    if not len(others):
        return
    is_far = np.abs(others - code).min() > _FAR * np.ptp(others)
    if (is_far and code != 99) or code <= -999 or (code < 0 <= others.min()):
        raise ValueError(
            f"{name!r} is {code:g} in {(values == code).sum():,} of the runs, far from its other "
            "values, as a code for failure would be. Give NaN for a run that failed. If it is a "
            "true value, write it a little differently."
        )


def _numbers(column: Column, name: str) -> Floats:
    if not (isinstance(column, Labels) and column.kind == "category"):
        return column.as_numbers(name).values
    for text in sorted(text for text in column.in_use if text.lower() not in _TRUTHS):
        raise ValueError(
            f"Output {name!r} holds {text!r}; give numbers or true and false, with a blank for a "
            "run that failed."
        )
    return np.array([_TRUTHS.get(text.lower(), np.nan) for text in column.spellings])[column.codes]


def _check_length(length: int, name: str, n_runs: int) -> None:
    if length != n_runs:
        raise ValueError(
            f"There are {n_runs:,} chosen rows, but {name} has {length:,}. Give one for each, in "
            "the order of core.points, with NaN for a run that failed or has not finished."
        )
