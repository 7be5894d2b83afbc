"""Turns a kernel into a tile function: native code that fills one piece of its Gram matrix.

Every tile function has the C signature::

    void entry(features, rows, n_rows, panel, n_columns, out, stride)

It sets ``out[i * stride + j]`` to the kernel between ``features[rows[i]]`` and column j of the
panel, and may fill up to the next multiple of `GROUP` columns. A panel holds rows transposed, as
``panel[j // GROUP, feature, j % GROUP]``, so that one vector spans many columns.

The loops in `loops.py` reach a tile function through its address. So they are compiled once for
all kernels, and a new formula costs a few hundredths of a second.
"""

import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any

import numpy as np
from llvmlite import binding, ir

from fewpoints.backends.cpu.cache import kept
from fewpoints.backends.cpu.native import ENTRY, Loaded, host
from fewpoints.backends.cpu.vectors import Value, Vectors
from fewpoints.formula import Term

GROUP = 32
_MOST_UNROLLED = 2
_MOST_FILES = 1024  # Formulas hold users' constants, so there is no end to them.
_INDEX = ir.IntType(64)
_compiling = threading.Lock()


@dataclass(frozen=True)
class Tile:
    code: Loaded

    def run(self, loop: Callable[..., Any], *arguments: object) -> Any:
        return loop(self.code.address, *arguments)


def compile_tile(term: Term, width: int, dtype: np.dtype[Any]) -> Tile:
    with _compiling:
        return _compile(term, width, dtype)


@lru_cache(maxsize=256)
def _compile(term: Term, width: int, dtype: np.dtype[Any]) -> Tile:
    source = repr((term, width, dtype))
    place = zlib.crc32(source.encode()) % _MOST_FILES
    return Tile(Loaded(kept("tile", place, source, lambda: _object_file(term, width, dtype))))


def _object_file(term: Term, width: int, dtype: np.dtype[Any]) -> bytes:
    register_bytes = host().register_bytes
    writer = _TileWriter(width, dtype, lanes=2 * register_bytes // dtype.itemsize)
    # AVX has only 16 registers, and four rows' sums would spill out of them.
    module = writer.write(term, together=3 if register_bytes == 32 else 4)
    machine = host().machine()
    parsed = binding.parse_assembly(str(module), binding.create_context())
    parsed.data_layout = str(machine.target_data)
    return machine.emit_object(parsed)


@contextmanager
def _counting(builder: ir.IRBuilder, start: Value, stop: Value, step: Value) -> Iterator[Value]:
    """Write ``for index in range(start, stop, step)`` around what the block writes."""
    before, test, body, after = builder.block, *(builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    index = builder.phi(_INDEX)
    index.add_incoming(start, before)
    builder.cbranch(builder.icmp_signed("<", index, stop), body, after)
    builder.position_at_end(body)
    yield index
    index.add_incoming(builder.add(index, step, flags=["nsw"]), builder.block)
    builder.branch(test)
    builder.position_at_end(after)


class _TileWriter:
    """Writes the tile function of one formula, several rows against one vector of columns."""

    def __init__(self, width: int, dtype: np.dtype[Any], lanes: int) -> None:
        self.width = width
        self.builder = ir.IRBuilder()
        self.vectors = Vectors(self.builder, dtype, lanes)
        self.rows: list[Value] = []
        self.columns: Value = None

    def write(self, term: Term, together: int) -> ir.Module:
        builder, numbers = self.builder, self.vectors.scalar.as_pointer()
        types = [numbers, _INDEX.as_pointer(), _INDEX, numbers, _INDEX, numbers, _INDEX]
        function = ir.Function(ir.Module(), ir.FunctionType(ir.VoidType(), types), ENTRY)
        builder.position_at_end(function.append_basic_block())
        n_rows = function.args[2]
        whole = builder.sub(n_rows, builder.urem(n_rows, _INDEX(together)))
        self._write_rows(term, _INDEX(0), whole, together)
        self._write_rows(term, whole, n_rows, 1)
        builder.ret_void()
        return function.module

    def _write_rows(self, term: Term, start: Value, stop: Value, together: int) -> None:
        builder, lanes = self.builder, _INDEX(self.vectors.lanes)
        features, rows, _, panel, n_columns, out, stride = builder.function.args
        # Columns outside, so that each piece of the panel is read from memory once.
        with (
            _counting(builder, _INDEX(0), n_columns, lanes) as j,
            _counting(builder, start, stop, _INDEX(together)) as top,
        ):
            lane = builder.urem(j, _INDEX(GROUP))
            self.columns = self._address(panel, builder.sub(j, lane), _INDEX(self.width), lane)
            places = [builder.add(top, _INDEX(i)) for i in range(together)]
            self.rows = [
                self._address(features, builder.load(builder.gep(rows, [i])), _INDEX(self.width))
                for i in places
            ]
            for i, value in zip(places, self._evaluate(term, None, {}), strict=True):
                self.vectors.store(value, self._address(out, i, stride, j))

    def _address(self, base: Value, index: Value, stride: Value, offset: Value = None) -> Value:
        address = self.builder.gep(base, [self.builder.mul(index, stride)])
        return address if offset is None else self.builder.gep(address, [offset])

    def _evaluate(self, term: Term, step: Value, known: dict[Term, list[Value]]) -> list[Value]:
        """The term's value for each row in hand. `step` counts the innermost loop."""
        if term not in known:
            if term.is_loop:
                known[term] = self._loop(term, known)
            elif term.operation == "by_precision":
                known[term] = self._evaluate(term.arguments[not self.vectors.single], step, known)
            elif isinstance(term.arguments[0], Term):
                operands = [self._evaluate(operand, step, known) for operand in term.arguments]
                known[term] = list(map(getattr(self.vectors, term.operation), *operands))
            else:
                known[term] = self._leaf(term, step)
        return known[term]

    def _leaf(self, term: Term, step: Value) -> list[Value]:
        builder, vectors = self.builder, self.vectors
        if term.operation == "constant":
            return [vectors.constant(term.arguments[0])] * len(self.rows)
        if term.operation == "table":
            kind = ir.ArrayType(vectors.scalar, len(term.arguments))
            table = ir.GlobalVariable(builder.module, kind, builder.module.get_unique_name("table"))
            table.initializer, table.linkage = kind(term.arguments), "internal"
            return [vectors.broadcast(builder.gep(table, [_INDEX(0), step]))] * len(self.rows)
        feature = builder.add(step, _INDEX(term.arguments[0]))
        if term.operation == "left":
            return [vectors.broadcast(builder.gep(row, [feature])) for row in self.rows]
        return [vectors.load(self._address(self.columns, feature, _INDEX(GROUP)))] * len(self.rows)

    def _loop(self, term: Term, known: dict[Term, list[Value]]) -> list[Value]:
        builder, vectors = self.builder, self.vectors
        body, length = term.arguments
        for inner in (part for part in body.parts() if part.is_loop):  # the same at every step
            self._evaluate(inner, None, known)
        combine, identity = (vectors.add, 0) if term.operation == "sum" else (vectors.multiply, 1)
        if length <= _MOST_UNROLLED:
            steps = [self._evaluate(body, _INDEX(step), dict(known)) for step in range(length)]
            return [reduce(combine, values) for values in zip(*steps, strict=True)]

        before, inside, after = builder.block, *(builder.append_basic_block() for _ in range(2))
        builder.branch(inside)
        builder.position_at_end(inside)
        step, partials = builder.phi(_INDEX), [builder.phi(vectors.type) for _ in self.rows]
        totals = list(map(combine, partials, self._evaluate(body, step, dict(known))))
        following = builder.add(step, _INDEX(1))
        step.add_incoming(_INDEX(0), before)
        step.add_incoming(following, builder.block)
        for partial, total in zip(partials, totals, strict=True):
            partial.add_incoming(vectors.constant(identity), before)
            partial.add_incoming(total, builder.block)
        builder.cbranch(builder.icmp_signed("<", following, _INDEX(length)), inside, after)
        builder.position_at_end(after)
        return totals
