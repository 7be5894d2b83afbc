"""What chosen rows stand in for, in a hidden file beside them, so that their own stays plain."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from fewpoints.files.reading import is_pipe

_ENDING = ".fewpoints"
_BLOCKS, _BLOCK_SIZE = 256, 4096  # that are read of a file, so that its length costs no time


@dataclass(frozen=True)
class Record:
    options: dict[str, Any]  # that were given, with paths from the record's own folder
    facts: dict[str, Any]  # what they came to, however they were spelled
    digests: list[str] | None  # of the input's files
    source_rows: list[int]  # by which the chosen rows are known

    def encoded(self) -> bytes:
        return f"{json.dumps(asdict(self))}\n".encode()

    @classmethod
    def beside(cls, chosen: Path) -> Self | None:
        """The one under this name, which may be of rows that have since been overwritten."""
        has_one = not is_pipe(chosen) and record_path(chosen).is_file()
        return cls._read(record_path(chosen)) if has_one else None

    @classmethod
    def find(cls, chosen: Path, source_rows: Sequence[float]) -> tuple[Self, Path] | None:
        """The record of these rows, and its folder. They may have been cut short or renamed."""
        folder = Path.cwd() if is_pipe(chosen) else record_path(chosen).parent
        if (own := cls.beside(chosen)) and own._holds(source_rows):
            return own, folder
        found = []
        for path in sorted(folder.glob(f".*{_ENDING}")):
            with suppress(ValueError, OSError):  # which is a fault of some other output
                if (record := cls._read(path))._holds(source_rows):
                    found.append(record)
        agree = found and all(record.facts == found[0].facts for record in found)
        return (found[0], folder) if agree else None

    def _holds(self, source_rows: Sequence[float]) -> bool:
        return set(self.source_rows).issuperset(source_rows)

    @classmethod
    def _read(cls, path: Path) -> Self:
        try:
            saved = json.loads(path.read_bytes())
            rows = list(map(int, saved["source_rows"]))
            return cls(dict(saved["options"]), dict(saved["facts"]), saved["digests"], rows)
        except (ValueError, TypeError, KeyError) as error:
            raise ValueError(
                f"{path}, where thin recorded its options, is damaged. Delete it, and give the "
                "options that the rows were thinned with."
            ) from error


def record_path(output: Path) -> Path:
    """With a leading dot, patterns and the readers of Parquet folders pass it by."""
    real = output.resolve()
    return real.with_name(f".{real.name}{_ENDING}")


def digests_of(paths: Sequence[Path]) -> list[str] | None:
    """Of each file's length and of blocks spread over it. None if a pipe is among them."""
    if any(map(is_pipe, paths)):
        return None
    return [_digest(path) for path in paths]


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    for part in filter(Path.is_file, [path, *sorted(path.rglob("*"))]):
        length = part.stat().st_size
        digest.update(str(length).encode())
        n_blocks = min(length // _BLOCK_SIZE + 2, _BLOCKS)
        with part.open("rb") as file:
            for start in np.linspace(0, max(length - _BLOCK_SIZE, 0), n_blocks).astype(int):
                file.seek(start)
                digest.update(file.read(_BLOCK_SIZE))
    return digest.hexdigest()
