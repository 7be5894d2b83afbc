"""Turns a kernel's formula into a Triton function that computes one tile of its Gram matrix.

``tile(left, left_stride, right, right_stride)`` takes a column and a row of pointers to first
features, and the distances to the next ones. It uses no matrix units, so TF32 never enters.
"""

import hashlib
import linecache
from functools import lru_cache
from typing import Any

import triton
import triton.language as tl

from fewpoints.formula import Term

_TEMPLATES = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "minimum": "tl.minimum({}, {})",
    "maximum": "tl.maximum({}, {})",
    "abs": "tl.abs({})",
    "sqrt": "tl.sqrt({})",
    "exp": "tl.exp({})",
    "log": "tl.log({})",
    "cosh": "(tl.exp({0}) + tl.exp(-{0})) * 0.5",
}


@lru_cache(maxsize=256)
def compile_tile(term: Term) -> Any:
    source = _TileWriter().write(term)
    name = f"tile_{hashlib.sha256(source.encode()).hexdigest()[:16]}"
    source, path = source.replace("def tile", f"def {name}"), f"<fewpoints {name}>"
    # Triton reads a function's source through `inspect`, which looks here.
    linecache.cache[path] = (len(source), None, source.splitlines(keepends=True), path)
    scope = {"tl": tl, "__name__": __name__}
    exec(compile(source, path, "exec"), scope)  # made of the templates and numbers alone
    return triton.jit(scope[name])


class _TileWriter:
    def __init__(self) -> None:
        self.lines = ["def tile(left, left_stride, right, right_stride):"]
        self.depth = 1

    def write(self, term: Term) -> str:
        self._add("zero = tl.full((left.shape[0], right.shape[1]), 0, left.dtype.element_ty)")
        self._add(f"return zero + {self._evaluate(term, None, {})}")
        return "\n".join(self.lines) + "\n"

    def _add(self, line: str) -> None:
        self.lines.append("    " * self.depth + line)

    def _assign(self, expression: str) -> str:
        name = f"v{len(self.lines)}"
        self._add(f"{name} = {expression}")
        return name

    def _evaluate(self, term: Term, step: int | None, known: dict[Term, str]) -> str:
        if term not in known:
            if term.is_loop:
                known[term] = self._loop(term, known)
            elif term.operation == "by_precision":  # one function serves both precisions here
                known[term] = self._evaluate(term.arguments[1], step, known)
            elif term.operation in _TEMPLATES:
                operands = [self._evaluate(operand, step, known) for operand in term.arguments]
                known[term] = self._assign(_TEMPLATES[term.operation].format(*operands))
            elif term.operation in ("left", "right"):
                side, offset = term.operation, term.arguments[0]
                known[term] = self._assign(f"tl.load({side} + (step + {offset}) * {side}_stride)")
            else:  # a bare number would be rounded to float32
                value = term.arguments[step or 0 if term.operation == "table" else 0]
                known[term] = self._assign(f"tl.full((1, 1), float('{value}'), zero.dtype)")
        return known[term]

    def _loop(self, term: Term, known: dict[Term, str]) -> str:
        body, length = term.arguments
        parts = body.parts()
        for inner in (part for part in parts if part.is_loop):
            self._evaluate(inner, None, known)
        sign, total = ("+", "zero") if term.operation == "sum" else ("*", "zero + 1")
        total = self._assign(total)
        if any(part.operation == "table" for part in parts):  # written out, with its numbers
            for step in range(length):
                self._add(f"{total} {sign}= {self._evaluate(body, step, dict(known))}")
        else:
            self._add(f"for step in range({length}):")
            self.depth += 1
            self._add(f"{total} {sign}= {self._evaluate(body, None, dict(known))}")
            self.depth -= 1
        return total
