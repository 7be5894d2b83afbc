"""Reading, cutting and joining Arrow tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fewpoints.arrays import Integers
from fewpoints.samples.buffers import arrow_numbers, numpy_floats, numpy_values
from fewpoints.samples.cells import CellType, stored_type
from fewpoints.samples.columns import Column, Labels, Numbers


def arrow_column(column: Any) -> Column:
    array = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
    stored = stored_type(array.type)
    if stored in (CellType.NUMBER, CellType.DATE):
        return Numbers(numpy_floats(array), "time" if stored == CellType.DATE else "number")
    encoded = array.dictionary_encode()
    labels = [*encoded.dictionary.to_pylist(), None]
    codes = numpy_values(encoded.indices, np.int64, len(labels) - 1)
    return Labels(codes, labels, is_declared=stored in (CellType.TEXT, CellType.BOOLEAN))


def take_from_arrow(table: Any, indices: Integers) -> Any:
    return table.take(arrow_numbers(np.asarray(indices, np.int64)))


def join_tables(tables: Sequence[pa.Table]) -> pa.Table:
    """Tables end to end, each column in a type that holds all of its cells."""
    if all(table.schema == tables[0].schema for table in tables):
        return pa.concat_tables(tables)
    names = tables[0].column_names
    return pa.table([_joined([table[name] for table in tables]) for name in names], names=names)


def _joined(pieces: Sequence[pa.ChunkedArray]) -> pa.ChunkedArray:
    # A reader gives a piece with no filled cell whatever type it likes.
    types = [piece.type for piece in pieces if piece.null_count < len(piece)] or [pieces[0].type]
    try:
        schemas = [pa.schema({"": stored}) for stored in dict.fromkeys(types)]
        common = pa.unify_schemas(schemas, promote_options="permissive").types[0]
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        is_declared = any(map(pa.types.is_dictionary, types))
        common = pa.dictionary(pa.int32(), pa.string()) if is_declared else pa.string()
        pieces = [piece.cast(pa.string()) for piece in pieces]
    chunks = [
        chunk.cast(common, safe=not pa.types.is_floating(common))
        if chunk.null_count < len(chunk)
        else pa.nulls(len(chunk), common)
        for piece in pieces
        for chunk in piece.chunks
    ]
    return pa.chunked_array(chunks, common)
