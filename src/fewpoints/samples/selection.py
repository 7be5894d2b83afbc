"""Which columns to thin on."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from numbers import Integral
from typing import TypeAlias

from fewpoints.names import in_order
from fewpoints.samples.rows import Rows

Names: TypeAlias = str | int | Iterable[str | int] | None
Decisions: TypeAlias = tuple[tuple[str, str], ...]  # names, each with `CATEGORY` or a date format

CATEGORY = "category"


@dataclass(frozen=True)
class Selection:
    """The arguments of `thin` that choose among a sample's columns."""

    columns: Names = None
    exclude: Names = None
    group: str = "posterior"
    var_names: Names = None
    decided: Decisions = ()  # by earlier rows of a stream, so that later ones are read alike

    @property
    def patterns(self) -> tuple[list[str | int], list[str | int]]:
        """Those of the columns that are wanted, and of those that are not."""
        variables = _listed(self.var_names)
        negated = [name for name in variables if str(name).startswith("~")]
        wanted = _listed(self.columns) + [name for name in variables if name not in negated]
        unwanted = _listed(self.exclude) + [str(name)[1:] for name in negated]
        return wanted, unwanted

    def of(self, rows: Rows, reserved: Collection[str] = ()) -> list[str]:
        """The names in the sample's own order. `reserved` ones are weights, scores or targets."""
        wanted, unwanted = self.patterns
        left_out = {*named(unwanted, rows), *reserved}
        if wanted or self.columns is not None:
            chosen = set(named(wanted, rows)) - left_out
            names = [name for name in rows.names if name in chosen]
        else:
            names = _without_identifiers([n for n in rows.names if n not in left_out], rows)
        if not names:
            raise ValueError(
                f"{rows.label} has no column left to thin on, apart from identifiers and excluded "
                "ones; choose some with columns."
            )
        return names


def agreed(*decisions: Decisions) -> Decisions:
    """What several parts of a sample decided. A column with labels in any part holds labels."""
    pairs = [pair for part in decisions for pair in part]
    kinds = dict(pairs) | {name: kind for name, kind in pairs if kind == CATEGORY}
    for name, kind in pairs:
        if kinds[name] not in (kind, CATEGORY):
            raise ValueError(f"Column {name!r} spells its dates in two ways; convert it to dates.")
    return tuple(kinds.items())


def named(patterns: Names, rows: Rows) -> list[str]:
    """The columns that names, variables, patterns or positions stand for, in the order given."""
    return list(dict.fromkeys(name for p in _listed(patterns) for name in _matches(p, rows)))


def are_names(value: object) -> bool:
    """Whether an argument names columns of the sample, instead of holding values."""
    items = value if isinstance(value, list | tuple) else [value]
    return bool(items) and all(isinstance(item, str) for item in items)


def _matches(pattern: object, rows: Rows) -> list[str]:
    if isinstance(pattern, bool) or not isinstance(pattern, str | Integral):
        raise TypeError(f"{pattern!r} names no column; give a name, a pattern or a position.")
    if str(pattern) in rows.names:
        return [str(pattern)]
    width = len(rows.names)
    if isinstance(pattern, Integral) and -width <= int(pattern) < width:
        return [rows.names[int(pattern)]]
    if isinstance(pattern, Integral) or not rows.has_names:
        raise ValueError(f"{rows.label} has no column {pattern!r}; its {width} count from 0.")
    return in_order([pattern], rows.names)


def _without_identifiers(names: list[str], rows: Rows) -> list[str]:
    if not rows.has_names or len(rows.names) == 1:
        return names
    names = [name for name in names if name not in rows.roles.bookkeeping]
    if not rows.is_table:
        return names
    return [name for name in names if not rows.whole.column(name).is_identifier] or names


def _listed(names: Names) -> list[str | int]:
    if names is None:
        return []
    return [names] if isinstance(names, str) or not isinstance(names, Iterable) else list(names)
