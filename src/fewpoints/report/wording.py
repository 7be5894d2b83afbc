"""A report in words and table cells, shared by its text and its HTML."""

import math
from dataclasses import astuple
from typing import NamedTuple

import numpy as np

from fewpoints.report.columns import ColumnReport, Statistics
from fewpoints.report.findings import Findings

STATISTICS = ["mean", "sd", "5%", "50%", "95%"]
GAP = (
    "A column's gap is the largest error in the share of rows below any value, or in any category."
)
GAPS = ["gap", "every k-th"]
_NOT_A_CHAIN = "It is not a chain: ESS and R-hat do not apply to it."
_DAY = 86_400


class Quantity(NamedTuple):
    name: str
    meaning: str


QUANTITIES = {
    "means": Quantity("means", "Each column's average, and each category's share"),
    "spreads": Quantity("spreads", "Each column's variance or standard deviation"),
    "quantiles": Quantity(
        "quantiles", "Each column's median and interval ends, from 2.5% to 97.5%"
    ),
    "correlations": Quantity("correlations", "How two columns vary together, by value and by rank"),
    "outputs": Quantity("smooth outputs", "The average of a simulator that responds smoothly"),
    "probabilities": Quantity(
        "probabilities", "The chance that such an output passes a limit, and so its intervals"
    ),
}


def kept(report: Findings) -> str:
    return f"Kept {report.size:,} of {report.n_rows:,} rows."


def measure(report: Findings) -> str:
    accuracy = "exact" if report.exact else "estimated"
    return f"The kernel's own error against {report.against} ({report.measure}, {accuracy})"


def errors(report: Findings) -> list[tuple[str, str, str]]:
    """Which rows, their error, and how it compares."""
    others = {"every k-th row": report.every_kth_mmd, "random rows": report.random_mmd}
    return [("these rows", f"{report.mmd:.2e}", "")] + [
        (name, f"{error:.2e}", f"({error / report.mmd:.1f} times as large)" if report.mmd else "")
        for name, error in others.items()
    ]


def verdict(report: Findings) -> str:
    weakest = min(report.worth_for, key=report.worth_for.__getitem__)
    text = f"They are as accurate as about {roughly(report.worth)} random draws"
    if report.worth == report.input_worth:
        return f"{text}, which is all that the input holds, given its repeats and autocorrelation."
    return f"{text} for {QUANTITIES[weakest].name}, their weakest kind of quantity."


def worths(report: Findings) -> list[tuple[Quantity, str, str]]:
    """Each kind of quantity, its worth, and a remark."""
    return [
        (
            QUANTITIES[name],
            roughly(worth),
            "all that the input holds" * (worth == report.input_worth),
        )
        for name, worth in report.worth_for.items()
    ]


def roughly(count: int) -> str:
    """Two digits, rounded down."""
    unit = 10 ** max(len(str(count)) - 2, 0)
    return f"{count // unit * unit:,}"


def gaps(column: ColumnReport) -> list[str]:
    return [f"{column.distance:.2%}", f"{column.every_kth_distance:.2%}"]


def column_name(name: str) -> str:
    return f"column {name}" if name.isdecimal() else f"column '{label(name, 40)}'"


def cautions(report: Findings) -> list[str]:
    if report.measure == "MMD":
        return [*_tails(report), "A coreset cannot be better than its input.", _NOT_A_CHAIN]
    return [
        "A coreset cannot be better than its input allows: scores correct bias, but cannot reach "
        "where the input never went, and columns shift where they correct it.",
        _NOT_A_CHAIN,
    ]


def _tails(report: Findings) -> list[str]:
    for column in report.columns:
        if column.before and column.after and column.after.sd < column.before.sd / 2:
            return [
                f"A few extreme rows hold most of the spread of {column_name(column.name)}. So few "
                "rows cannot show that, chosen or random; trust its quantiles instead."
            ]
    return []


def cells(column: ColumnReport, statistics: Statistics | None) -> list[str]:
    """A cell for each of `STATISTICS`, with enough digits to show a hundredth of the spread."""
    if statistics is None or column.before is None:
        return ["-"] * len(STATISTICS)
    sd = column.before.sd
    if column.kind == "time":
        texts = [moment(value, sd) for value in astuple(statistics)]
        texts[1] = f"{statistics.sd / _DAY:.4g} days"
        return texts
    if not sd:
        return [f"{value:.6g}" for value in astuple(statistics)]
    # Heavy tails make the standard deviation far wider than the quantiles' spacing.
    halves = np.diff(astuple(column.before)[2:])
    step = math.floor(math.log10(min([sd, *halves[halves > 0].clip(sd / 1e4)]))) - 2
    if -7 <= step <= 6:
        return [f"{value:z,.{max(-step, 0)}f}" for value in astuple(statistics)]
    digits = math.floor(math.log10(max(map(abs, astuple(column.before))))) - step
    return [f"{value:.{digits}e}" for value in astuple(statistics)]


def moment(seconds: float, spread: float) -> str:
    unit = "D" if spread > 30 * _DAY else "m" if spread > 3600 else "s"
    return str(np.datetime_as_string(np.datetime64(round(seconds), "s"), unit)).replace("T", " ")  # type: ignore[call-overload]


def shares(column: ColumnReport, side: int, most: int) -> str:
    """The commonest categories' shares, before (0) or after (1)."""
    listed = [f"{label(name)} {pair[side]:.1%}" for name, pair in column.shares.items()]
    return ", ".join(listed[:most] + ["..."] * (len(listed) > most))


def label(name: str, most: int = 24) -> str:
    """A user's text, cut to fit and without control characters."""
    text = "".join(letter if letter.isprintable() else " " for letter in name) or "(blank)"
    return text if len(text) <= most else f"{text[: most // 2]}...{text[3 - most // 2 :]}"
