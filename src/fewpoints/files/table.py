"""Several files seen as one table, whatever their formats."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from .names import added_earlier, is_bookkeeping, is_positional, matching

Numbers = NDArray[Any]
Rows = NDArray[np.int64]


class Source(Protocol):
    """One file's rows. A new format implements this and nothing else."""

    path: Path
    names: list[str]
    notes: list[str]
    rows_left_out: int  # At the start of the file, such as warm-up.

    def __len__(self) -> int: ...

    def is_numeric(self, name: str) -> bool:
        """Tell whether a column is meant to hold numbers, even if some cells are faulty."""

    def numbers(self, names: Sequence[str], rows: Rows | None = None) -> Numbers:
        """Give finite numbers from all or some ascending rows, or name the cell at fault."""

    def cells(self, names: Sequence[str], rows: Rows) -> Iterable[Sequence[str]]:
        """Give ascending rows as text, with the digits that the file holds."""


class Table:
    """The rows of one or more files, in order."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self.sources = sources
        self.names = sources[0].names
        for source in sources[1:]:
            if unshared := sorted(set(self.names) ^ set(source.names)):
                raise ValueError(
                    f"{sources[0].path} and {source.path} have different columns: "
                    f"only one has {unshared[0]!r}. Give files from the same model."
                )
        self.notes = _merge_notes(sources)
        if added_earlier(self.names):
            self.notes.append("ignored the weights from an earlier thinning")

    def __len__(self) -> int:
        return sum(map(len, self.sources))

    def choose_columns(self, include: Sequence[str] = (), exclude: Sequence[str] = ()) -> list[str]:
        """Pick columns by name or pattern; by default, numbers other than bookkeeping."""
        excluded = matching(exclude, self.names)
        wanted = matching(include, self.names) if include else self._measurements()
        chosen = [name for name in self.names if name in wanted and name not in excluded]
        if not chosen:
            raise ValueError(
                f"{self.sources[0].path}: no column of numbers is left to thin on. "
                "Name some with --columns, or check --delimiter and --exclude."
            )
        return chosen

    def numbers(self, columns: Sequence[str]) -> Numbers:
        """Give the columns as a rows x columns array, refusing any cell that is not finite."""
        parts = [source.numbers(columns) for source in self.sources]
        return parts[0] if len(parts) == 1 else np.concatenate(parts)

    def locate(self, indices: Rows) -> Iterator[tuple[Source, Rows]]:
        """Turn ascending rows of the table into rows of the files that hold them."""
        for part, rows in split_rows(indices, map(len, self.sources)):
            yield self.sources[part], rows

    def _measurements(self) -> set[str]:
        return {
            name
            for name in set(self.names) - added_earlier(self.names)
            if not is_bookkeeping(name)
            and any(source.is_numeric(name) for source in self.sources)
            and not all(_counts_rows(source, name) for source in self.sources)
        }


def split_rows(rows: Rows, lengths: Iterable[int]) -> Iterator[tuple[int, Rows]]:
    """Share ascending rows among consecutive parts, as (part, rows within that part)."""
    start = 0
    for part, length in enumerate(lengths):
        first, last = np.searchsorted(rows, [start, start + length])
        if first < last:
            yield part, rows[first:last] - start
        start += length


def _counts_rows(source: Source, name: str) -> bool:
    if is_positional(name) or len(source) < 3:
        return False
    # Three rows rule out nearly every column, so few are converted in full.
    try:
        return all(
            (np.diff(source.numbers([name], rows), axis=0) == 1).all()
            for rows in (np.arange(3), None)
        )
    except ValueError:
        return False


def _merge_notes(sources: Sequence[Source]) -> list[str]:
    files_by_note: dict[str, list[Path]] = {}
    for source in sources:
        for note in source.notes:
            files_by_note.setdefault(note, []).append(source.path)
    if len(sources) == 1:
        return list(files_by_note)
    return [
        f"{note} in {files[0] if len(files) == 1 else f'each of {len(files)} files'}"
        for note, files in files_by_note.items()
    ]
