"""A report in words and table cells, shared by its text and its HTML."""

from __future__ import annotations

import math
from dataclasses import astuple
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from fewpoints.report.columns import ColumnReport, Statistics
    from fewpoints.report.quality import Report

STATISTICS = ["mean", "sd", "5%", "50%", "95%"]
SHIFT = "Shift is the largest change in a statistic or share, in the input's standard deviations."
_NOT_A_CHAIN = "It is not a chain: ESS and R-hat do not apply to it."
_DAY = 86_400


def kept(report: Report) -> str:
    return f"Kept {report.size:,} of {report.n_rows:,} rows."


def measure(report: Report) -> str:
    reference = "all rows" if report.measure == "MMD" else "the density"
    return (
        f"Error against {reference} ({report.measure}, {'exact' if report.exact else 'estimated'})"
    )


def errors(report: Report) -> list[tuple[str, str, str]]:
    """Which rows, their error, and how it compares."""
    others = {"every k-th row": report.every_kth_mmd, "random rows": report.random_mmd}
    return [("these rows", f"{report.mmd:.2e}", "")] + [
        (name, f"{error:.2e}", f"({error / report.mmd:.1f} times as large)" if report.mmd else "")
        for name, error in others.items()
    ]


def worth(report: Report) -> str:
    text = f"Worth about {report.worth:,} random draws"
    if report.worth == report.input_worth:
        text += ", which is all that the input holds, given its repeats and autocorrelation"
    return f"{text}."


def cautions(report: Report) -> list[str]:
    if report.measure == "MMD":
        return ["A coreset cannot be better than its input.", _NOT_A_CHAIN]
    return [
        "A coreset cannot be better than its input allows: scores correct bias, but cannot reach "
        "where the input never went, and columns shift where they correct it.",
        _NOT_A_CHAIN,
    ]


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
    step = math.floor(math.log10(sd)) - 2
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
