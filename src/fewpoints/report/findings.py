"""The figures of a report, apart from the ways to show them."""

from dataclasses import dataclass
from typing import Literal

from fewpoints.report.columns import ColumnReport


@dataclass(frozen=True, repr=False)
class Findings:
    """`Report` describes each."""

    n_rows: int
    size: int
    worth: int
    worth_for: dict[str, int]
    input_worth: int
    warnings: list[str]
    notes: list[str]
    mmd: float
    every_kth_mmd: float
    random_mmd: float
    relative_error: float
    exact: bool
    measure: Literal["MMD", "KSD"]
    against: str
    source: str
    seed: int | None
    kernel: str
    version: str
    columns: list[ColumnReport]
