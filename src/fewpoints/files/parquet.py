"""Parquet files, alone or as a folder."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from itertools import accumulate, groupby
from pathlib import Path
from typing import Self
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from fewpoints.arrays import Integers
from fewpoints.files import source
from fewpoints.files.arrow import arrow_numbers, arrow_repeated, first_true, null_where
from fewpoints.files.source import Kind, Kinds, faulty_cell, rows_per_batch, rows_within
from fewpoints.names import naturally

_KINDS = {
    Kind.NUMBER: "u?int|float|double|halffloat|decimal|duration|time(32|64)",
    Kind.BOOLEAN: "bool",
    Kind.DATE: "date|timestamp",
    Kind.TEXT: "(large_)?string|dictionary",
    Kind.OTHER: "",
}


class ParquetSource:
    rows_left_out = 0
    is_chain = False
    n_divergent = 0
    has_types = True

    def __init__(self, label: str, path: Path, folders: Sequence[str] = ()) -> None:
        """`folders` lead to the file, and those named ``key=value`` hold a column's value."""
        self.label, self._path = label, path
        self.notes: list[str] = []
        self._kept: list[pa.RecordBatch] = []  # columns read whole, which need no second pass
        with self._open() as file:
            self._schema, metadata = file.schema_arrow, file.metadata
        self._groups = {i: metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)}
        pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
        self._keys = {key: value for key, value in pairs if key not in self._schema.names}
        self.names = [*self._schema.names, *self._keys]
        self.expected_rows = len(self)

    def __len__(self) -> int:
        return sum(self._groups.values())

    def kinds(self, names: Sequence[str]) -> Kinds:
        types = {field.name: str(field.type) for field in self._schema}
        return {
            name: next(k for k, pattern in _KINDS.items() if re.match(pattern, stored))
            for name in names
            if (stored := types.get(name, "string")) != "null"
        }

    def batches(self, kinds: Kinds, whole: bool) -> Iterator[pa.Table]:
        row, kept = self.rows_left_out, []
        for batch in self._read(list(self._groups), list(kinds)):
            columns = [_values(name, batch[name], kind, row) for name, kind in kinds.items()]
            yield pa.table(columns, names=list(kinds))
            row += len(batch)
            kept += [batch] * whole
        self._kept = kept

    def take(self, rows: Integers) -> pa.Table:
        columns = _by_name(_taken(self._kept, rows, 0))
        if unread := [name for name in self.names if name not in columns]:
            columns |= _by_name(
                batch
                for group, start in self._starts().items()
                if len(rows_within(rows, start, self._groups[group]))
                for batch in _taken(self._read([group], unread), rows, start)
            )
        return pa.table([columns[name] for name in self.names], names=self.names)

    def parts(self) -> list[Self]:
        starts = self._starts()
        length = math.ceil(source.CELLS_PER_PART / len(self.names))
        parts = []
        for _, groups in groupby(self._groups, lambda group: starts[group] // length):
            parts.append(part := copy(self))
            part._kept = []
            part._groups = {group: self._groups[group] for group in groups}
            part.rows_left_out, part.expected_rows = starts[min(part._groups)], len(part)
        return parts

    def _starts(self) -> dict[int, int]:
        return dict(zip(self._groups, accumulate(self._groups.values(), initial=0), strict=False))

    def _open(self) -> pq.ParquetFile:
        # Buffered, so that a row group larger than memory is never read at once.
        return pq.ParquetFile(
            self._path, buffer_size=1 << 18, pre_buffer=False, page_checksum_verification=True
        )

    def _read(self, groups: list[int], names: list[str]) -> Iterator[pa.RecordBatch]:
        stored = [name for name in names if name not in self._keys]
        with self._open() as file:
            for batch in file.iter_batches(rows_per_batch(self.names), groups, stored):
                for key, value in self._keys.items():
                    batch = batch.append_column(key, arrow_repeated(value, len(batch)))
                yield batch


def _taken(
    batches: Iterable[pa.RecordBatch], rows: Integers, start: int
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield batch.take(arrow_numbers(rows_within(rows, start, len(batch))))
        start += len(batch)


def _by_name(batches: Iterable[pa.RecordBatch]) -> dict[str, pa.ChunkedArray]:
    found = list(batches)
    names = found[0].schema.names if found else []
    return {name: pa.chunked_array([batch[name] for batch in found]) for name in names}


def _values(name: str, column: pa.Array, kind: str, first_row: int) -> pa.Array:
    if kind == Kind.TEXT:
        return column.cast(pa.string()).dictionary_encode()
    if kind == Kind.BOOLEAN:
        return column.cast(pa.bool_())
    if kind not in (Kind.NUMBER, Kind.FINITE):
        return column.cast(pa.timestamp("us"), safe=False)
    if pa.types.is_temporal(column.type):
        column = column.view(pa.type_for_alias(f"int{column.type.bit_width}"))
    column = column.cast(pa.float64(), safe=False)
    if pc.all(pc.is_finite(column), skip_nulls=False).as_py():
        return column
    missing = column.is_null(nan_is_null=True)
    faults = pc.is_inf(column)
    row = first_true(pc.or_kleene(faults, missing) if kind == Kind.FINITE else faults)
    if row is not None:
        raise faulty_cell(
            first_row + row, name, f"is {column[row] if column[row].is_valid else 'blank'}"
        )
    return null_where(missing, column)


def files_in(folder: Path) -> list[Path]:
    """List a data set's files, with part 2 before part 10 and without its bookkeeping."""
    found = [
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in (".parquet", ".parq", ".pq") and path.is_file()
        if not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
    ]
    if not found:
        raise ValueError("this folder holds no Parquet files; name the files to read.")
    return sorted(found, key=naturally)
