"""Compiled loops on disk. A cache that is full or damaged costs a compilation and nothing else."""

import hashlib
import pickle
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps


class LoopCache(FunctionCache):
    """Numba's cache in Numba's folder, with files of another form."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = numba.__version__, self._impl.locator.get_source_stamp()
        self._cache_file = _Files(Path(self.cache_path), self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(OSError, zlib.error):
            return super().load_overload(signature, context)

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, result)


@dataclass(frozen=True)
class _Files:
    """A file for each signature, which zlib's checksum shows to be whole.

    Numba's own files have no checksum, and are numbered in an index. That can point to the wrong
    code once two processes have written it together, or a write has failed.
    """

    folder: Path
    function: str
    stamp: object  # of the source and the compiler

    def save(self, key: object, code: object) -> None:
        self._path(key).write_bytes(zlib.compress(dumps((self.stamp, dumps(code))), level=0))

    def load(self, key: object) -> object:
        stamp, code = pickle.loads(zlib.decompress(self._path(key).read_bytes()))
        return pickle.loads(code) if stamp == self.stamp else None

    def _path(self, key: object) -> Path:
        digest = hashlib.sha256(repr(key).encode()).hexdigest()
        return self.folder / f"{self.function}.{digest[:16]}.nbc"
