"""Several files seen as one table, whatever their formats."""

import math
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fewpoints.arrays import Integers
from fewpoints.files.arrow import as_array, as_table
from fewpoints.files.faults import FaultyCellError
from fewpoints.files.source import Kinds, Source, Values, rows_per_batch, rows_within
from fewpoints.names import matching
from fewpoints.samples.cells import CellType, as_bytes, spelled_type, stored_type, unwrapped
from fewpoints.samples.conventions import Roles, roles_in

_REQUIRED = (CellType.FINITE, CellType.LOGARITHM)  # kinds that were not judged from the cells


class Table:
    """The rows of one or more files, in order."""

    def __init__(self, sources: Sequence[Source], date_format: str | None = None) -> None:
        self.sources, self._date_format = sources, date_format
        self.names = sources[0].names
        self.remarks: list[str] = []  # notes on the whole table
        for source in sources[1:]:
            if unshared := sorted(set(self.names) ^ set(source.names)):
                raise ValueError(
                    f"{sources[0].label} and {source.label} have different columns: "
                    f"only one has {unshared[0]!r}. Give files from the same model."
                )

    def __len__(self) -> int:
        return sum(self.lengths())

    def lengths(self) -> list[int]:
        """Count each file's rows, which for text means reading it once."""
        lengths = []
        for source in self.sources:
            with naming(source.label):
                lengths.append(len(source))
        return lengths

    @property
    def expected_rows(self) -> int:
        return sum(source.expected_rows for source in self.sources)

    @property
    def expected_batches(self) -> int:
        return sum(math.ceil(s.expected_rows / rows_per_batch(s.names)) for s in self.sources)

    @cached_property
    def roles(self) -> Roles:
        return roles_in(self.names)

    @property
    def is_chain(self) -> bool:
        if self.roles.convention.is_chain:
            return True
        counters = {name.lower().lstrip(".") for name in self.names}
        return any(source.is_chain for source in self.sources) or bool(
            counters & {"chain", "draw", "iter", "iteration"}
        )

    @property
    def notes(self) -> list[str]:
        """What was left out or assumed, so far as the files have been read."""
        files_by_note: dict[str, list[str]] = {}
        for source in self.sources:
            for note in dict.fromkeys(source.notes):
                files_by_note.setdefault(note, []).append(source.label)
        notes = [
            f"{note} in {files[0] if len(files) == 1 else f'each of {len(files)} files'}"
            for note, files in files_by_note.items()
        ]
        return [*(notes if len(self.sources) > 1 else files_by_note), *self.remarks]

    def choose(
        self,
        include: Sequence[str] = (),
        exclude: Sequence[str] = (),
        as_text: Sequence[str] = (),
        *,
        needs_values: bool = False,
    ) -> Kinds:
        """Pick columns by name or pattern, and say how to read each.

        By default that is every column with values in it, other than bookkeeping. A wholly blank
        one has nothing to balance, so it is passed over unless the caller `needs_values`.
        """
        wanted = matching(include, self.names) or set(self.names) - self.roles.bookkeeping
        wanted -= matching(exclude, self.names)
        kinds: dict[str, str] = dict.fromkeys(matching(as_text, self.names), CellType.TEXT)
        kinds |= self.kinds([name for name in self.names if name in wanted and name not in kinds])
        usable = {name for name in wanted if kinds.get(name, CellType.OTHER) != CellType.OTHER}
        unusable = sorted(name for name in wanted - usable if needs_values or name in kinds)
        if include and unusable:
            holds = kinds.get(unusable[0], "no values")
            raise ValueError(f"Column {unusable[0]!r} holds {holds}; leave it out.")
        if not usable:
            raise ValueError(
                f"{self.sources[0].label}: no column is left to use. "
                "Name some with --columns, or check --delimiter and --exclude."
            )
        return {name: kinds[name] for name in self.names if name in usable}

    def kinds(self, names: Sequence[str]) -> Kinds:
        """Have columns judged by their first cells, leaving out those that are wholly blank."""
        kinds, unknown = {}, dict.fromkeys(names)
        for source in self.sources:
            with naming(source.label):
                batches = source.cells(unknown)
                while unknown and (batch := next(batches, None)) is not None:
                    for name, cells in zip(batch.column_names, batch.columns, strict=True):
                        if name in unknown and (kind := self._judged(cells, source)):
                            kinds[name] = kind
                            del unknown[name]
        return {name: kinds[name] for name in names if name in kinds}

    def batches(self, kinds: Kinds, whole: bool = False) -> Iterator[Values]:
        for source in self.sources:
            with naming(source.label):
                yield from source.batches(kinds, whole)

    def values(self, kinds: Kinds) -> Values:
        """Read whole columns into memory: an array from files of arrays, or else a table."""
        try:
            parts = list(self.batches(kinds, whole=True))
        except ValueError as error:
            if not (revised := self._judged_whole(error.__cause__, kinds)):
                raise
            return self.values(kinds | revised)
        if all(isinstance(part, np.ndarray) for part in parts):
            return parts[0] if len(parts) == 1 else np.concatenate(parts)
        return pa.concat_tables(as_table(part, list(kinds)) for part in parts)

    def numbers(self, names: Sequence[str]) -> NDArray[Any]:
        """Read rows x columns of finite numbers."""
        return as_array(self.values(dict.fromkeys(names, CellType.FINITE)))

    def take(self, indices: Integers) -> Iterator[tuple[Source, Integers, pa.Table]]:
        """Fetch ascending rows: for each file that has some, their places in it and their cells."""
        start = 0
        for source, length in zip(self.sources, self.lengths(), strict=True):
            if len(rows := rows_within(indices, start, length)):
                with naming(source.label):
                    yield source, rows, source.take(rows).select(self.names)
            start += length

    def parts(self) -> list["Table"]:
        """Split into picklable tables that each fit in memory, if the files can be split."""
        parts = []
        for source in self.sources:
            with naming(source.label):
                parts += [Table([part]) for part in source.parts()]
        return parts

    def _judged(self, cells: pa.ChunkedArray, source: Source) -> str | None:
        if stored_type(cells.type) == CellType.OTHER:
            return _of_other_type(unwrapped(cells.combine_chunks()))
        kind = stored_type(cells.type) or spelled_type(
            cells.combine_chunks(), self._date_format, untyped=not source.has_types
        )
        return CellType.FINITE if kind == CellType.NUMBER and not source.allows_blanks else kind

    def _judged_whole(self, fault: BaseException | None, kinds: Kinds) -> Kinds:
        """The kind that all of a faulty column's cells show, if its first ones misled."""
        if not isinstance(fault, FaultyCellError) or kinds[fault.column] in _REQUIRED:
            return {}
        if not all(source.allows_blanks for source in self.sources):
            return {}
        cells = pa.concat_tables(self.batches({fault.column: CellType.TEXT}))[fault.column]
        untyped = not all(source.has_types for source in self.sources)
        kind = spelled_type(cells.combine_chunks(), self._date_format, untyped=untyped, whole=True)
        return {fault.column: kind} if kind and kind != kinds[fault.column] else {}


def _of_other_type(cells: pa.Array) -> str | None:
    """UUIDs and bytes are labels if they repeat. Otherwise they may be pictures, and go unread."""
    if pa.types.is_nested(cells.type) or "interval" in str(cells.type):
        return CellType.OTHER
    filled = as_bytes(cells).drop_null()
    if not len(filled):
        return None
    return CellType.TEXT if len(filled.unique()) < len(filled) else CellType.OTHER


@contextmanager
def naming(label: str) -> Iterator[None]:
    """Say which file a fault is in."""
    try:
        yield
    except (EOFError, zlib.error) as error:
        raise ValueError(f"{label}: the file is damaged or cut short ({error}).") from error
    except (ValueError, OSError, pa.ArrowNotImplementedError) as error:
        cause = getattr(error, "strerror", None) or str(error).strip().splitlines()[0]
        raise ValueError(f"{label}: {cause}") from error
