"""Turns a loop into object files that need nothing of Numba's to run.

Numba types each function and writes it as LLVM's text. Left to itself it would also optimise each
and make machine code of it, and do both again within every caller. Here that is done once for each
loop, together with its helpers.
"""

from collections.abc import Iterator
from functools import cache, cached_property
from types import FunctionType
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils, compiler, typed_passes, types, untyped_passes
from numba.core.codegen import CodeLibrary
from numba.core.compiler_lock import global_compiler_lock
from numba.core.compiler_machinery import PassManager
from numba.core.cpu_options import FastMathOptions
from numba.core.registry import cpu_target
from numba.core.types.containers import StarArgTuple
from numba.core.types.misc import unliteral
from numba.extending import intrinsic
from numba.np.arrayobj import populate_array
from numba.np.numpy_support import as_dtype

from fewpoints.backends.cpu import jit
from fewpoints.backends.cpu.native import ENTRY, host


def compile_loop(loop: jit.Loop, signature: jit.Signature) -> tuple[str | None, list[bytes]]:
    """The type code of the loop's result, and the object files of its entry and all it calls."""
    with global_compiler_lock:
        lowered = _lower(loop, tuple(map(_numba_type, signature)))
        returned = lowered.signature.return_type
        result = None if returned == types.none else as_dtype(returned).char
        entry = _object_file([str(_entry(lowered))], ENTRY, effort=1)
        reached = dict.fromkeys(_reached(lowered.library, through_loops=True))
        return result, [entry, *(library.object_file for library in reached if _is_loop(library))]


def _numba_type(kind: jit.ArrayKind | np.dtype[Any]) -> Any:
    if not isinstance(kind, jit.ArrayKind):
        return numba.from_dtype(kind)
    return types.Array(
        numba.from_dtype(kind.dtype),
        kind.ndim,
        "C" if kind.contiguous else "A",
        readonly=not kind.writable,
        aligned=kind.aligned,
    )


@cache
def _lower(loop: jit.Loop, arguments: tuple[Any, ...]) -> Any:
    names = {name: _for_numba(value) for name, value in loop.used().items()}
    function = FunctionType(loop.function.__code__, loop.function.__globals__ | names)
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt = False  # the loops allocate nothing, so slices need no reference counting
    flags.error_model = "numpy"
    flags.fastmath = FastMathOptions(set(loop.fastmath))
    typing, target = cpu_target.typing_context, cpu_target.target_context
    library = _Text(target.codegen(), function.__name__)
    lowered = _Pipeline(typing, target, library, arguments, None, flags, {}).compile_extra(function)
    library.offered = None if loop.is_helper else lowered.fndesc.mangled_name
    return lowered


class _Pipeline(compiler.CompilerBase):
    """Without the passes for closures, array expressions and freeing, which loops have none of."""

    def define_pipelines(self) -> list[Any]:
        passes = PassManager("loops")
        for step in (
            untyped_passes.TranslateByteCode,
            untyped_passes.FixupArgs,
            untyped_passes.IRProcessing,
            untyped_passes.ReconstructSSA,
            typed_passes.NopythonTypeInference,
            typed_passes.PreLowerStripPhis,
            typed_passes.InlineOverloads,
            typed_passes.NativeLowering,
            typed_passes.NoPythonBackend,
        ):
            passes.add_pass(step)
        passes.finalize()
        return [passes]


class _Text(CodeLibrary):
    """Collects what Numba writes for one function, and the libraries of those that it calls."""

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.offered: str | None = None  # a loop's name in its object file
        self.text = ""
        self.callees: list[Any] = []

    def create_ir_module(self, name: str) -> Any:
        return cpu_target.target_context.create_module(name)

    def add_ir_module(self, module: Any) -> None:
        self.text = str(module)

    def add_linking_library(self, library: Any) -> None:
        self.callees.append(library)

    def get_llvm_str(self) -> str:
        return self.text

    @cached_property
    def object_file(self) -> bytes:
        parts = dict.fromkeys(_reached(self, through_loops=False))
        return _object_file([part.get_llvm_str() for part in parts], self.offered, effort=3)

    finalize = get_function = get_asm_str = None  # Numba never runs it


def _is_loop(library: Any) -> bool:
    return isinstance(library, _Text) and library.offered is not None


def _reached(library: Any, *, through_loops: bool) -> Iterator[Any]:
    """A library and those that it calls. Numba's own already hold all that they call."""
    yield library
    for callee in dict.fromkeys(library.callees if isinstance(library, _Text) else ()):
        if through_loops or not _is_loop(callee):
            yield from _reached(callee, through_loops=through_loops)


def _entry(lowered: Any) -> ir.Module:
    """The function that `jit._Entry` calls."""
    context, signature = lowered.target_context, lowered.signature
    module, status = context.create_module(ENTRY), ir.IntType(32)
    passed = [
        cgutils.voidptr_t if isinstance(kind, types.Array) else context.get_data_type(kind)
        for kind in signature.args
    ]
    result_type = context.get_data_type(signature.return_type).as_pointer()
    entry = ir.Function(module, ir.FunctionType(status, [result_type, *passed]), ENTRY)
    builder = ir.IRBuilder(entry.append_basic_block())
    values = [
        _array(context, builder, kind, value)
        if isinstance(kind, types.Array)
        else context.data_model_manager[kind].from_data(builder, value)
        for kind, value in zip(signature.args, entry.args[1:], strict=True)
    ]
    outcome, result = context.call_conv.call_function(
        builder,
        context.declare_function(module, lowered.fndesc),
        *(signature.return_type, signature.args, values),
    )
    if signature.return_type != types.none:
        context.pack_value(builder, signature.return_type, result, entry.args[0])
    builder.ret(builder.zext(outcome.is_error, status))
    return module


def _array(context: Any, builder: Any, kind: Any, address: Any) -> Any:
    """Read a NumPy array as `PyArray_DATA`, `PyArray_DIMS` and `PyArray_STRIDES` do in C."""
    item, lengths = context.get_data_type(kind.dtype), ir.ArrayType(cgutils.intp_t, kind.ndim)
    header, axes = ir.ArrayType(ir.IntType(8), object.__basicsize__), lengths.as_pointer()
    layout = ir.LiteralStructType([header, item.as_pointer(), ir.IntType(32), axes, axes])
    fields = builder.bitcast(address, layout.as_pointer())
    data, shape, strides = (builder.load(cgutils.gep(builder, fields, 0, i)) for i in (1, 3, 4))
    array = context.make_array(kind)(context, builder)
    itemsize = context.get_abi_sizeof(item)
    populate_array(array, data, builder.load(shape), builder.load(strides), itemsize, meminfo=None)
    return array._getvalue()


def _object_file(texts: list[str], offered: str | None, effort: int) -> bytes:
    context, machine = binding.create_context(), host().machine(effort)
    module, *others = (binding.parse_assembly(text, context) for text in texts)
    for other in others:
        module.link_in(other)
    for value in *module.functions, *module.global_variables:
        if not value.is_declaration and value.name != offered:
            value.linkage = "internal"
    passes = binding.create_pass_builder(machine, binding.create_pipeline_tuning_options(effort))
    passes.getModulePassManager().run(module, passes)
    # LLVM would end the process on loading a name that it cannot find.
    for value in *module.functions, *module.global_variables:
        if value.is_declaration and value.name.startswith(("numba", "NRT", "Py", "_Py")):
            raise TypeError(
                f"A compiled loop must run without Numba, and this one needs {value.name}. "
                "Do that step, such as a reshape, before calling the loop."
            )
    return machine.emit_object(module)


def _for_numba(value: Any) -> Any:
    if isinstance(value, jit.Loop):
        return _callee(value)
    return _INSTRUCTIONS.get(value, value) if isinstance(value, FunctionType) else value


@cache
def _callee(loop: jit.Loop) -> Any:
    def call(_: Any, *arguments: Any) -> Any:
        lowered = _lower(loop, tuple(map(unliteral, arguments)))

        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            context.add_linking_libs([lowered.library])
            unpacked = cgutils.unpack_tuple(builder, values[0])
            return context.call_internal(builder, lowered.fndesc, lowered.signature, unpacked)

        together = StarArgTuple.from_types(lowered.signature.args)
        return lowered.signature.return_type(together), emit

    return intrinsic(call)


def _call_tile(
    _: Any, tile: Any, features: Any, rows: Any, panel: Any, n_columns: Any, out: Any
) -> Any:

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        features, rows, panel, out = (
            context.make_array(signature.args[i])(context, builder, values[i]) for i in (1, 2, 3, 5)
        )
        stride = builder.extract_value(out.shape, 1)
        passed = [features.data, rows.data, rows.nitems, panel.data, values[4], out.data, stride]
        kind = ir.FunctionType(ir.VoidType(), [value.type for value in passed])
        builder.call(builder.inttoptr(values[0], kind.as_pointer()), passed)

    assert all(array.layout == "C" for array in (features, rows, panel, out))
    return numba.void(numba.int64, features, rows, panel, numba.int64, out), emit


def _least(_: Any, x: Any, y: Any) -> Any:

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * 2)
        function = builder.module.declare_intrinsic("llvm.minnum", [ir.DoubleType()], kind)
        return builder.call(function, values, fastmath=("nnan", "nsz"))

    return numba.float64(numba.float64, numba.float64), emit


_INSTRUCTIONS: dict[Any, Any] = {jit.call_tile: intrinsic(_call_tile), jit.least: intrinsic(_least)}
