"""How a column, or a pair of columns, differs between two samples: in words, and to be drawn."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from fewpoints.arrays import Floats, scattered_rows
from fewpoints.discrepancy.cells import Cells
from fewpoints.discrepancy.contrasts import Contrast
from fewpoints.report import wording

_BARS = 8
_ROWS_DRAWN = 600


@dataclass(frozen=True)
class Difference:
    name: str
    how: str
    bars: list[tuple[str, float, float]]  # ranges or labels, each with its share of x and of y
    marks_rows: bool  # it may only say when a row was recorded

    @classmethod
    def of(cls, column: Cells, contrast: Contrast, n_x: int) -> Self:
        sides = np.split(column.codes, [n_x])
        shares = np.array([np.bincount(c, minlength=column.count) / len(c) for c in sides])
        x, y = (np.asarray(values, np.float64) for values in column.sides)
        x, y = (x[~np.isnan(x)], y[~np.isnan(y)]) if column.shares[-1] else (x, y)
        has_numbers = not column.labels and len(x) > 0 and len(y) > 0
        if has_numbers and contrast.aspect in ("location", "spread"):
            how = _moved(column, contrast.aspect, shares, x, y)
        else:
            cells = contrast.cells if contrast.aspect in ("cut", "cell") else [column.count - 1]
            if contrast.aspect == "cut" and column.shares[cells].sum() > 0.5:  # name the tail
                cells = np.arange(len(cells), column.count - 1)
            share_x, share_y = shares[:, cells].sum(axis=1)
            what = _cells_in_words(column, cells[0], cells[-1])
            what = f"'{what}'" if column.labels and column.labels[cells[0]] else what
            how = f"{what} in {share_x:.1%} of x and {share_y:.1%} of y"
        marks_rows = has_numbers and (column.kind == "time" or _counts_rows(x, y))
        return cls(column.name, how, _bars(column, contrast, shares), marks_rows)


@dataclass(frozen=True)
class Scatter:
    """Two columns, in some rows of x and of y. A row's place is its rank among both samples."""

    names: tuple[str, str]
    x: Floats
    y: Floats

    @classmethod
    def of(cls, first: Cells, second: Cells, n_x: int) -> Self:
        count = min(n_x, len(first.codes) - n_x, _ROWS_DRAWN)
        rows = np.append(
            scattered_rows(n_x, count), n_x + scattered_rows(len(first.codes) - n_x, count)
        )
        ties = np.random.default_rng(0).random((2, len(rows)))
        orders = [
            np.lexsort([tie, c.values[rows]]) for tie, c in zip(ties, [first, second], strict=True)
        ]
        ranks = (np.argsort(orders, axis=1).T + 0.5) / len(rows)
        return cls((first.name, second.name), ranks[:count], ranks[count:])


def _moved(column: Cells, aspect: str, shares: Floats, x: Floats, y: Floats) -> str:
    if aspect == "location":
        word = "higher" if (shares[1] - shares[0]) @ column.scores[0] > 0 else "lower"
        first, second = _spelled(column, *_quantiles(x, 0.5), *_quantiles(y, 0.5))
        return f"{word} in y: the median is {first} in x and {second} in y"
    word = "more" if (shares[1] - shares[0]) @ np.square(column.scores[0]) > 0 else "less"
    a, b, c, d = _spelled(column, *_quantiles(x, 0.05, 0.95), *_quantiles(y, 0.05, 0.95))
    return f"{word} spread in y: 90% lie from {a} to {b} in x, and from {c} to {d} in y"


def _quantiles(values: Floats, *levels: float) -> list[float]:
    ranks = [int(level * len(values)) for level in levels]
    return [np.partition(values, rank)[rank] for rank in ranks]


def _counts_rows(x: Floats, y: Floats) -> bool:
    """Whether the values count in ones, or rise through one sample and on through the other."""
    if len(x) < 3 or len(y) < 3:
        return False
    if all(np.ptp(v) == len(v) - 1 and (np.diff(np.sort(v)) == 1).all() for v in (x, y)):
        return True
    follow = x.max() < y.min() or y.max() < x.min()
    return bool(follow and all((np.diff(v) >= 0).all() and np.ptp(v) for v in (x, y)))


def _bars(column: Cells, contrast: Contrast, shares: Floats) -> list[tuple[str, float, float]]:
    if column.labels:
        unlike = np.abs(np.sqrt(shares[0]) - np.sqrt(shares[1]))
        runs = [(cell, cell) for cell in np.sort(np.argsort(-unlike)[:_BARS])]
    else:
        filled = np.cumsum(column.shares[:-1])
        ends = np.unique(np.searchsorted(filled, (np.arange(1, _BARS + 1) / _BARS) * filled[-1]))
        ends[-1] = column.count - 2
        # A common value gets a bar of its own, and so does what the words speak of.
        common = np.flatnonzero(column.shares > 1 / _BARS)
        is_of_cells = contrast.aspect in ("cut", "cell")
        spoken = [contrast.cells[0] - 1, contrast.cells[-1]] if is_of_cells else []
        ends = np.unique([*ends, *(common - 1), *spoken])
        ends = ends[(ends >= 0) & (ends < column.count - 1)]
        runs = list(zip([0, *(ends[:-1] + 1)], ends, strict=True))
        runs.append((column.count - 1, column.count - 1))
    bars = [(_cells_in_words(column, a, b), *shares[:, a : b + 1].sum(axis=1)) for a, b in runs]
    return [(words, float(x), float(y)) for words, x, y in bars if x or y]


def _cells_in_words(column: Cells, first: int, last: int) -> str:
    if column.labels:
        return wording.label(column.labels[first]) if column.labels[first] else "blank"
    if first == column.count - 1:
        return "blank"
    used = first + np.flatnonzero(column.shares[first : last + 1])
    first, last = (used[0], used[-1]) if len(used) else (first, last)
    edges = column.edges.tolist()
    low, high = [-math.inf, *edges][first], [*edges, math.inf][last]
    # An edge just below a repeated value is spoken of by that value.
    after_low, after_high = math.nextafter(low, math.inf), math.nextafter(high, math.inf)
    from_atom, to_atom = after_low in edges, after_high in edges
    ends = [after_low if from_atom else low, after_high if to_atom else high]
    texts = _spelled(column, *filter(math.isfinite, ends))
    if after_low == high:
        return texts[0]
    if low == -math.inf:
        return f"{'below' if to_atom else 'up to'} {texts[0]}" if texts else "any value"
    if high == math.inf:
        return f"{'from' if from_atom else 'over'} {texts[0]}"
    return f"{texts[0]} to {'under ' * to_atom}{texts[1]}"


def _spelled(column: Cells, *values: float) -> list[str]:
    """With digits enough to tell them apart."""
    if column.kind == "time":
        return [wording.moment(value, float(np.ptp(column.edges))) for value in values]
    for digits in range(max(3, min(len(f"{max(map(abs, values), default=0):.0f}"), 12)), 18):
        texts = [f"{value:z,.{digits}g}" for value in values]
        if len(set(texts)) == len(set(values)):
            break
    return texts
