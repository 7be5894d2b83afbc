"""Reading, cutting and joining Arrow tables."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from fewpoints.arrays import Integers
from fewpoints.samples.buffers import arrow_numbers, numpy_floats, numpy_values
from fewpoints.samples.cells import CellType, stored_type, unwrapped
from fewpoints.samples.columns import Column, Labels, Numbers, not_scalars


def arrow_column(column: Any, name: str) -> Column:
    array = unwrapped(column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column)
    if pa.types.is_nested(array.type):
        raise not_scalars(name)
    stored = stored_type(array.type)
    if stored in (CellType.NUMBER, CellType.DATE):
        return Numbers(numpy_floats(array), "time" if stored == CellType.DATE else "number")
    encoded = array.dictionary_encode()
    labels = [*encoded.dictionary.to_pylist(), None]
    codes = numpy_values(encoded.indices, np.int64, len(labels) - 1)
    is_declared = stored == CellType.BOOLEAN or pa.types.is_dictionary(array.type)
    return Labels(codes, labels, is_declared)


def take_from_arrow(table: Any, indices: Integers) -> Any:
    """Rows of a table, batch or column. Views are cast and back, as Arrow cannot cut them."""
    places = arrow_numbers(np.asarray(indices, np.int64))
    if isinstance(table, pa.Table | pa.RecordBatch):
        if not any("_view" in str(stored) for stored in table.schema.types):
            return table.take(places)
        columns = [take_from_arrow(column, indices) for column in table.columns]
        return type(table).from_arrays(columns, schema=table.schema)
    plain = _without_views(table.type)
    if plain == table.type:
        return table.take(places)
    return table.cast(plain).take(places).cast(table.type)


def _without_views(stored: pa.DataType) -> pa.DataType:
    def inner(field: pa.Field) -> pa.Field:
        return field.with_type(_without_views(field.type))

    if pa.types.is_struct(stored):
        return pa.struct(map(inner, stored))
    if pa.types.is_map(stored):
        return pa.map_(inner(stored.key_field), inner(stored.item_field))
    if pa.types.is_large_list(stored):
        return pa.large_list(inner(stored.value_field))
    if pa.types.is_list(stored) or pa.types.is_fixed_size_list(stored):
        return pa.list_(inner(stored.value_field), getattr(stored, "list_size", -1))
    if pa.types.is_string_view(stored):
        return pa.large_string()
    return pa.large_binary() if pa.types.is_binary_view(stored) else stored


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
