"""Compiled code on disk. A cache that is full or damaged costs a compilation and nothing else."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import llvmlite

from fewpoints.backends.cpu.native import host

_HERE = Path(__file__).parent
_CHECKSUM_BYTES = sha256().digest_size


def kept(name: str, variant: object, source: object, build: Callable[[], bytes]) -> bytes:
    """What `build` gives, read from disk if it was built from the same source by the same tools.

    Each variant has a file, which a new source replaces. A checksum of the source and the code
    shows it to be current and whole, so processes need no lock to fill the cache together.
    """
    file = f"{name}.{sha256(repr((variant, host(), _HERE)).encode()).hexdigest()[:16]}.code"
    origin = _tools() + repr((variant, host(), source)).encode()
    for folder in _folders():
        with suppress(OSError):
            contents = (folder / file).read_bytes()
            checksum, code = contents[:_CHECKSUM_BYTES], contents[_CHECKSUM_BYTES:]
            if checksum == sha256(origin + code).digest():
                return code
    code = build()
    for folder in _folders():
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            (folder / file).write_bytes(sha256(origin + code).digest() + code)
            break
    return code


def _folders() -> Iterator[Path]:
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        yield Path(chosen, "fewpoints")
        return
    yield _HERE / "__pycache__"
    from platformdirs import user_cache_path

    with suppress(RuntimeError):  # The user has no home.
        yield user_cache_path("fewpoints", appauthor=False)


@cache
def _tools() -> bytes:
    """A digest of all that turns source into code. Numba's version is read without importing it."""
    numba: Any = find_spec("numba")
    files = [Path(numba.origin).with_name("_version.py")]
    files += [_HERE / f"{name}.py" for name in ("jit", "compiler", "native", "tiles", "vectors")]
    contents = [file.read_bytes() for file in files if file.exists()]
    return sha256(b"".join([llvmlite.__version__.encode(), *contents])).digest()
