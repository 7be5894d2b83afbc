"""Machine code for this processor: made from LLVM's modules, and loaded into the process."""

from dataclasses import dataclass
from functools import cache
from typing import Any

from llvmlite import binding

ENTRY = "entry"  # the name of the one function that each piece of code offers


@dataclass(frozen=True)
class Processor:
    triple: str
    name: str
    features: str

    @property
    def register_bytes(self) -> int:
        has = self.features.split(",")
        return 64 if "+avx512f" in has else 32 if "+avx" in has else 16

    def machine(self, effort: int = 2) -> Any:
        target = binding.Target.from_triple(self.triple)
        return target.create_target_machine(self.name, self.features, opt=effort, jit=True)


@cache
def host() -> Processor:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    features = binding.get_host_cpu_features().flatten()
    return Processor(binding.get_process_triple(), binding.get_host_cpu_name(), features)


class Loaded:
    """Object files, whose entry is at `address` for as long as this lives."""

    def __init__(self, *objects: bytes) -> None:
        nothing = binding.parse_assembly("", binding.create_context())
        self._engine = binding.create_mcjit_compiler(nothing, host().machine())
        for code in objects:
            self._engine.add_object_file(binding.ObjectFileRef.from_data(code))
        self._engine.finalize_object()
        self.address: int = self._engine.get_function_address(ENTRY)
