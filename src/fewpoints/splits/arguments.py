"""The shares of the parts, and the labels of classes and groups, as callers give them."""

import math
from collections.abc import Iterable, Mapping, Set
from fractions import Fraction
from numbers import Integral
from typing import Any

import numpy as np

from fewpoints.arrays import Integers, Points
from fewpoints.samples import as_count, as_positive
from fewpoints.samples.columns import Column, Numbers, array_column
from fewpoints.samples.conversion import check_same_order, plain_array
from fewpoints.samples.kinds import labelled_rows
from fewpoints.samples.rows import Rows
from fewpoints.samples.selection import are_names, named

_FINEST = 10**9  # denominator, so that 0.2 is a fifth and 1 / 3 a third
_SLACK = 0.011  # in the sum of shares, which lets three times 0.33 pass


def as_shares(parts: Any, n_rows: int) -> list[Fraction]:
    """From a count of equal parts, shares that sum to 1, or sizes in any unit."""
    if isinstance(parts, Integral):
        count = as_count(parts, "parts", least=1)
        if count > n_rows:
            raise ValueError(f"{n_rows:,} rows cannot fill {count:,} parts; ask for fewer.")
        return [Fraction(1, count)] * count
    if not isinstance(parts, Iterable) or isinstance(parts, str | Mapping | Set):
        raise TypeError(
            f"parts is {parts!r}; give a count such as 5, or shares such as [0.8, 0.2]."
        )
    given = [as_positive(share, "A part's share") for share in parts]
    total = math.fsum(given)
    if max(given, default=0) < 1 and abs(total - 1) > _SLACK:
        raise ValueError(f"The parts' shares sum to {total:g}; give one for each part, to make 1.")
    exact = [Fraction(share).limit_denominator(_FINEST) for share in given]
    whole = sum(exact)
    return [share / whole for share in exact]


def columns_named(rows: Rows, given: Any) -> list[str]:
    """The columns that an argument names; none if it holds a label for each row."""
    is_names = are_names(given) and (isinstance(given, str) or len(given) != len(rows))
    return named(given, rows) if is_names else []


def as_codes(rows: Rows, given: Any, argument: str) -> Integers | None:
    """Number the labels from 0. With several columns, each combination is a label."""
    if given is None:
        return None
    if names := columns_named(rows, given):
        return codes_of([rows.column(name) for name in names], argument)
    check_same_order(rows.native, given, argument)
    return codes_of(label_columns(given, len(rows), argument, rows.has_chains), argument)


def label_columns(given: Any, n_rows: int, argument: str, has_chains: bool = False) -> list[Column]:
    if (table := labelled_rows(given, argument)) is not None:
        shape, columns = (len(table),), [table.column(name) for name in table.names]
    else:
        values: Points = plain_array(given)
        values = values.ravel() if has_chains and values.size == n_rows else values
        shape = values.shape
        flat = values.reshape(n_rows, -1).T if shape[:1] == (n_rows,) else ()
        columns = [array_column(column, argument) for column in flat]
    if shape[:1] != (n_rows,):
        raise ValueError(f"{argument} has shape {shape}; give a label for each of {n_rows:,} rows.")
    return columns


def codes_of(columns: list[Column], argument: str) -> Integers:
    """A blank is a class of its own. As a group it could mean one or many, so it is refused."""
    combined: Any = 0
    for column in columns:
        if isinstance(column, Numbers):
            codes, blanks = (
                np.unique(column.values, return_inverse=True)[1],
                np.isnan(column.values),
            )
        else:
            spellings, codes = column.distinct
            blanks = (codes == 0) & (spellings[0] == "")
        if argument == "groups" and blanks.any():
            raise ValueError(
                f"The group of row {blanks.argmax()} (counting from 0) is blank; give each row "
                "a label, which may be its own."
            )
        combined = np.unique(combined * (codes.max() + 1) + codes, return_inverse=True)[1]
    return combined
