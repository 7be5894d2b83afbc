"""The options that every command takes. A command is a dataclass of its options, with a `run`."""

import os
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from glob import glob
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pyarrow as pa

from fewpoints.cli.parameters import Option
from fewpoints.files.arrow import as_array
from fewpoints.files.outputs import printable
from fewpoints.files.reading import Options, open_table
from fewpoints.files.source import Kinds, Values
from fewpoints.files.table import Table
from fewpoints.names import naturally
from fewpoints.samples.cells import CellType
from fewpoints.samples.rows import Named
from fewpoints.workers import Workers

NameList = list[str] | None
_NAMES_SHOWN = 10


def names_option(help: str) -> object:
    return Option(metavar="NAMES", help=help)


def path_option(*flags: str, help: str) -> object:
    return Option(*flags, metavar="FILE", help=help)


@dataclass(kw_only=True)
class Command(ABC):
    columns: Annotated[
        NameList, names_option("Use only these columns: names or patterns, separated by commas.")
    ] = None
    exclude: Annotated[NameList, names_option("Do not use these columns.")] = None
    categorical: Annotated[NameList, names_option("Read these columns as categories.")] = None
    group: Annotated[str | None, Option(help="The NetCDF group. [default: posterior]")] = None
    var_names: Annotated[
        NameList, names_option("Use only these variables; ~NAME leaves one out.")
    ] = None
    delimiter: Annotated[str | None, Option(help="The separator in text files, or 'tab'.")] = None
    decimal: Annotated[str | None, Option(help="The decimal mark in text files.")] = None
    header: Annotated[bool | None, Option(help="Whether text files have a header.")] = None
    skip: Annotated[int | None, Option(min=0, help="Lines to skip above the table.")] = None
    encoding: Annotated[str | None, Option(help="The encoding of text files.")] = None
    date_format: Annotated[str | None, Option(help="How dates are written: '%d/%m/%Y'.")] = None
    effort: Annotated[float, Option(help="More time for a better result, from 1 to 100.")] = 1.0
    seed: Annotated[int, Option(min=0, help="The same seed gives the same result.")] = 0
    jobs: Annotated[int | None, Option(help="Threads. [default: all cores]")] = None
    quiet: Annotated[bool, Option("--quiet", "-q", help="Show no summary or progress.")] = False

    def __post_init__(self) -> None:
        for field in fields(self):
            setattr(self, field.name, _with_home(getattr(self, field.name)))

    @abstractmethod
    def run(self) -> None: ...

    @property
    def progress(self) -> bool | None:
        return False if self.quiet else None

    @contextmanager
    def open(self, paths: Sequence[Path]) -> Iterator[Table]:
        """Files are read on Arrow's count of threads, which is `--jobs` while they are open."""
        given = {field.name: getattr(self, field.name) for field in fields(Options)}
        usual_count = pa.cpu_count()
        pa.set_cpu_count(Workers(self.jobs).count)
        try:
            with open_table(paths, Options(**given)) as table:
                yield table
        finally:
            pa.set_cpu_count(usual_count)

    def choose(self, table: Table, other_than: Sequence[str] = ()) -> Kinds:
        as_text = split_names(self.categorical, table.names)
        return table.choose(self.included(table), [*self.excluded(table), *other_than], as_text)

    def included(self, table: Table) -> list[str]:
        variables = (name for name in split_names(self.var_names, ()) if name[:1] != "~")
        return [*split_names(self.columns, table.names), *variables]

    def excluded(self, table: Table) -> list[str]:
        negated = (name[1:] for name in split_names(self.var_names, ()) if name[:1] == "~")
        return [*split_names(self.exclude, table.names), *negated]

    def given(self, *names: str) -> list[str]:
        """The flags, among these options, that were set to something other than their default."""
        changed = (f.name for f in fields(self) if getattr(self, f.name) != f.default)
        changed = (name for name in changed if getattr(self, name) is not False)
        return [f"--{name.replace('_', '-')}" for name in changed if name in names]

    def refuse_together(self, conflicts: Iterable[tuple[Sequence[str], Sequence[str]]]) -> None:
        for firsts, seconds in conflicts:
            if (first := self.given(*firsts)) and (second := self.given(*seconds)):
                raise ValueError(f"{first[0]} cannot be used with {second[0]}; leave one out.")

    def say(self, *notes: str) -> None:
        if not self.quiet:
            for note in notes:
                print(printable(f"{note[0].upper()}{note[1:]}."), file=sys.stderr)


def split_names(given: NameList, names: Sequence[str]) -> list[str]:
    """Split at commas, except within a column's own name, such as ``Z[1,2]``."""
    return [
        part.strip()
        for text in given or ()
        for part in ([text] if text in names else re.split(r",(?![^\[]*\])", text))
    ]


def _with_home(value: Any) -> Any:
    """Expand ``~`` in paths, which the shells of Windows leave to the program."""
    if isinstance(value, list):
        return [_with_home(item) for item in value]
    if isinstance(value, Path) and not value.exists():
        return Path(os.path.expanduser(value))  # noqa: PTH111 (it lets an unknown ~name be)
    return value


def expanded(paths: Sequence[Path]) -> list[Path]:
    """Expand the patterns that the shell did not, because they are quoted or this is Windows."""

    def matches(path: Path) -> list[str]:
        found = [] if path.exists() else glob(str(path), recursive=True)  # noqa: PTH207
        return sorted(found, key=naturally)

    return [Path(name) for path in paths for name in matches(path) or [str(path)]]


def listed(names: Sequence[str]) -> str:
    shown = [name or "(unnamed)" for name in names]
    if len(shown) > _NAMES_SHOWN:
        shown[_NAMES_SHOWN - 2 : -1] = ["..."]
    return f"{len(names):,} column{'s' * (len(names) > 1)}: {', '.join(shown)}"


def as_sample(values: Values, kinds: Kinds) -> Any:
    """Draws go to the library as an array, and a table, which may have blanks, as a table."""
    if isinstance(values, np.ndarray) or set(kinds.values()) == {CellType.FINITE}:
        return Named(as_array(values), list(kinds))
    return values


def as_whole_sample(values: Values, kinds: Kinds) -> Any:
    """A table with no blank and no text goes as an array too, which saves a copy of it."""
    if isinstance(values, np.ndarray) or set(kinds.values()) != {CellType.NUMBER}:
        return as_sample(values, kinds)
    for column in values.columns:
        if column.type != pa.float64() or column.null_count:
            return values
        if column[-1].as_py() - column[0].as_py() == len(column) - 1:
            return values  # which also finds out whether that column numbers the rows
    return Named(as_array(values), list(kinds))
