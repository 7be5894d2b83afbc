"""The figures that `fewpoints estimate` was asked for, as a table, CSV or JSON."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple, Self

from fewpoints.cli.options import NameList, split_names
from fewpoints.files.writing import as_text, without_formulas
from fewpoints.names import in_order
from fewpoints.report.wording import label

if TYPE_CHECKING:
    from fewpoints.estimates import Estimate, Estimates

_FIELDS = ("value", "error", "input_error", "low", "high")
_USUAL_LEVELS = (0.025, 0.5, 0.975)
_MOST_CORRELATED = 300  # outputs, whose pairs fill 45,000 rows


class Answer(NamedTuple):
    output: str
    quantity: str
    figures: list[float]

    @classmethod
    def of(cls, output: str, quantity: str, estimate: "Estimate") -> Self:
        return cls(output, quantity, [float(getattr(estimate, field)) for field in _FIELDS])


@dataclass(frozen=True)
class Questions:
    levels: Sequence[float]
    limits: Sequence[tuple[str, str, float]]  # an output, above or below, and the limit
    correlations: bool

    @classmethod
    def of(
        cls,
        names: Sequence[str],
        quantiles: NameList,
        above: NameList,
        below: NameList,
        correlations: bool,
    ) -> Self:
        if correlations and not 1 < len(names) <= _MOST_CORRELATED:
            raise ValueError(
                f"--correlations needs 2 to {_MOST_CORRELATED} outputs, not {len(names):,}; "
                "name them with --outputs."
            )
        levels = list(map(_level, split_names(quantiles, ()))) or _USUAL_LEVELS
        limits = [*_limits(above, "above", names), *_limits(below, "below", names)]
        return cls(levels, limits, correlations)

    def answers(self, result: "Estimates") -> Iterator[Answer]:
        means, spreads, quantiles = result.mean(), result.std(), result.quantile(self.levels)
        for place, name in enumerate(result.names):
            yield Answer.of(name, "mean", means[place])
            yield Answer.of(name, "sd", spreads[place])
            for row, level in enumerate(self.levels):
                quantity = "median" if level == 0.5 else f"{100 * level:.10g}%"
                yield Answer.of(name, quantity, quantiles[row, place])
            for _, side, limit in (asked for asked in self.limits if asked[0] == name):
                chance = result[name].probability(**{side: limit})
                yield Answer.of(name, f"probability {side} {limit:.15g}", chance)
        if self.correlations:
            matrix = result.correlation()
            for first, second in combinations(result.names, 2):
                yield Answer.of(first, f"correlation with {second}", matrix[first, second])


def as_table(answers: Sequence[Answer], outlook: str, warnings: Sequence[str]) -> bytes:
    from fewpoints.estimates import tables

    cells = [
        [f"{label(output, 40)} {label(quantity, 60)}", *tables.rounded(*figures)]
        for output, quantity, figures in answers
    ]
    return f"{tables.as_text(tables.Sheet(cells, [outlook], warnings))}\n".encode()


def as_csv(answers: Sequence[Answer]) -> bytes:
    rows = [[output, quantity, *map(repr, figures)] for output, quantity, figures in answers]
    return as_text(without_formulas([["output", "quantity", *_FIELDS], *rows])[0], ",")


def as_json(answers: Sequence[Answer], outlook: str, warnings: Sequence[str]) -> bytes:
    """JSON has no infinity, so an end that the runs cannot bound is null."""
    estimates = [
        {"output": output, "quantity": quantity}
        | {
            field: x if math.isfinite(x) else None
            for field, x in zip(_FIELDS, figures, strict=True)
        }
        for output, quantity, figures in answers
    ]
    facts = {"estimates": estimates, "outlook": outlook, "warnings": warnings}
    return f"{json.dumps(facts, indent=2)}\n".encode()


def _level(text: str) -> float:
    level = _number(text.removesuffix("%")) / (100 if text.endswith("%") else 1)
    if not 0 < level < 1:
        raise ValueError(f"--quantiles has {text!r}; give shares such as 0.05,0.95 or 5%,95%.")
    return level


def _limits(given: NameList, side: str, names: Sequence[str]) -> Iterator[tuple[str, str, float]]:
    for text in given or ():
        pattern, _, number = text.rpartition("=")
        if not math.isfinite(limit := _number(number)):
            raise ValueError(f"--{side} is {text!r}; give a number, or an output's NAME=NUMBER.")
        yield from ((name, side, limit) for name in in_order([pattern or "*"], names))


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
