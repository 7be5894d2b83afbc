"""What column names mean, and which ones a user's patterns select."""

import re
from collections.abc import Collection, Sequence
from difflib import get_close_matches
from fnmatch import fnmatchcase
from itertools import count

_ADDED = ("source_file", "source_row", "weight")
_ADDED_TO_DRAWS = ("source_chain", "source_draw", "weight")  # of an ArviZ result
STAN_WEIGHT = "weight__"  # no variable of Stan's may end so
_BOOKKEEPING = re.compile(
    r"(?i)|.*__|\.?(chain|draw|iter|iteration)|source_(chain|draw)|id|unnamed: \d+|\.\.\.1"
)


def is_bookkeeping(name: str) -> bool:
    """Tell whether a column is a sampler's diagnostic, an identifier or an unnamed index."""
    return bool(_BOOKKEEPING.fullmatch(name))


def positional_names(width: int) -> list[str]:
    return [f"column_{position}" for position in range(1, width + 1)]


def names_to_add(names: Sequence[str]) -> list[str]:
    """Name the output's extra columns, numbering any whose name the input has taken."""
    return [unused_name(name, names) for name in _ADDED]


def unused_name(name: str, names: Collection[str]) -> str:
    taken = {other.lower() for other in names}
    spellings = (f"{name}_{number}" if number > 1 else name for number in count(1))
    return next(spelling for spelling in spellings if spelling not in taken)


def added_earlier(names: Sequence[str]) -> set[str]:
    """Find the columns of an earlier output. A `weight` on its own is the user's data."""
    stems = tuple(re.sub(r"_\d+$", "", name) for name in names)
    layouts = _ADDED, _ADDED_TO_DRAWS
    starts = (i for i in range(len(names)) if stems[i : i + len(_ADDED)] in layouts)
    return {name for start in starts for name in names[start : start + len(_ADDED)]}


def earlier_weight(names: Sequence[str]) -> str | None:
    """Find the weights that the latest thinning added."""
    default = STAN_WEIGHT if STAN_WEIGHT in names else None
    return max(added_earlier(names), key=names.index, default=default)


def in_order(patterns: Sequence[str], names: Sequence[str]) -> list[str]:
    """List the names that patterns stand for, in the patterns' order."""
    return list(dict.fromkeys(name for pattern in patterns for name in _matches(pattern, names)))


def naturally(name: object) -> str:
    """A sorting key that puts part 2 before part 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(name))


def matching(patterns: Sequence[str], names: Sequence[str]) -> set[str]:
    """Collect the names that exact names, Stan variables or shell patterns stand for."""
    return set(in_order(patterns, names))


def _matches(pattern: str, names: Sequence[str]) -> list[str]:
    if pattern in names:
        return [pattern]
    # Brackets are an index before they are a shell's set of characters.
    variable = _dotted(pattern)
    found = [name for name in names if fnmatchcase(_dotted(name) + ".", variable + "[.:]*")]
    found = found or [name for name in names if fnmatchcase(name, pattern)]
    if not found:
        nearest = get_close_matches(pattern, names, n=5, cutoff=0)
        raise ValueError(f"No column matches {pattern!r}. The nearest are {', '.join(nearest)}.")
    return found


def _dotted(name: str) -> str:
    """Spell ``theta[2,1]`` as CmdStan does, ``theta.2.1``."""
    return re.sub(r"\[|, ?", ".", name).replace("]", "")
