"""A Parquet file."""

import math
from collections.abc import Collection, Iterable, Iterator, Mapping
from copy import copy
from itertools import accumulate, groupby, islice
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.parquet as pq

from fewpoints.arrays import Integers
from fewpoints.files import source
from fewpoints.files.faults import checked_values
from fewpoints.files.folders import refuse_logged_table
from fewpoints.files.source import Kinds, rows_per_batch, rows_within
from fewpoints.samples.arrow import take_from_arrow
from fewpoints.samples.checks import check_distinct


class ParquetSource:
    rows_left_out = 0
    is_chain = False
    n_divergent = 0
    has_types = allows_blanks = True

    def __init__(self, label: str, path: Path, keys: Mapping[str, pa.Scalar] | None = None) -> None:
        """`keys` are columns that its folders' names hold."""
        refuse_logged_table(path)
        self.label, self._path = label, path
        self.notes: list[str] = []
        self._kept: list[pa.RecordBatch] = []  # columns read whole, which need no second pass
        with self._open() as file:
            self._schema, metadata = file.schema_arrow, file.metadata
        self._groups = {i: metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)}
        check_distinct(self._schema.names, "the file")
        self._keys = {k: value for k, value in (keys or {}).items() if k not in self._schema.names}
        self.names = [*self._schema.names, *self._keys]
        self.expected_rows = len(self)

    def __len__(self) -> int:
        return sum(self._groups.values())

    def cells(self, names: Collection[str]) -> Iterator[pa.Table]:
        # Types settle most columns with nothing read. A folder's name is a category.
        types = {field.name: field.type for field in self._schema}
        types |= dict.fromkeys(self._keys, pa.dictionary(pa.int32(), pa.string()))
        yield pa.table([pa.nulls(0, types[name]) for name in names], names=list(names))
        for count in 1, None:  # Only columns that start blank are read beyond the first batch.
            batches = self._read(list(self._groups), list(names))
            yield from (pa.Table.from_batches([batch]) for batch in islice(batches, count))

    def batches(self, kinds: Kinds, whole: bool) -> Iterator[pa.Table]:
        row, kept = self.rows_left_out, []
        for batch in self._read(list(self._groups), list(kinds)):
            columns = [checked_values(name, batch[name], kind, row) for name, kind in kinds.items()]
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
                    batch = batch.append_column(key, pa.repeat(value, len(batch)))
                yield batch


def _taken(
    batches: Iterable[pa.RecordBatch], rows: Integers, start: int
) -> Iterator[pa.RecordBatch]:
    for batch in batches:
        yield take_from_arrow(batch, rows_within(rows, start, len(batch)))
        start += len(batch)


def _by_name(batches: Iterable[pa.RecordBatch]) -> dict[str, pa.ChunkedArray]:
    found = list(batches)
    names = found[0].schema.names if found else []
    return {name: pa.chunked_array([batch[name] for batch in found]) for name in names}
