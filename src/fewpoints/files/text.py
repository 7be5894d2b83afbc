"""A text file as blocks of whole lines in UTF-8, however it is compressed or encoded."""

import codecs
import gzip
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from fewpoints.arrays import Integers

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_BYTES_TO_GUESS_FROM = 32 << 20  # The first accent may come long after the header.
_BYTES_TO_MEASURE = 1 << 30  # of gzipped text, which takes seconds; the rest is estimated
_LONGEST_LINE = 1 << 27
# A quotation mark opens a cell only at its start, and a line end within that cell is text.
_INSIDE_CELL = rb"(?<=[^,;|\s])"
_LINE = re.compile(
    rb'(?:# [^\r\n]*+|(?:[^"\r\n]++|%s"|"(?:[^"]++|"")*+")*+)(?:\r\n|\n|\r(?!\Z))' % _INSIDE_CELL
)


@dataclass(frozen=True)
class Lines:
    """Some of the lines in a block of text, which are found without being copied."""

    block: bytes
    starts: Integers
    ends: Integers
    numbers: Integers  # in the file, from 1
    offset: int  # of the block in the file
    is_unended: bool = False  # the file's last line, given the line end that it lacked

    @classmethod
    def of(cls, lines: Sequence[bytes]) -> Self:
        edges = np.cumsum([0, *map(len, lines)])
        return cls(b"".join(lines), edges[:-1], edges[1:], np.arange(1, len(edges)), 0)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: Any) -> Self:
        starts, ends, numbers = self.starts[chosen], self.ends[chosen], self.numbers[chosen]
        return replace(self, starts=starts, ends=ends, numbers=numbers)

    def __iter__(self) -> Iterator[str]:
        for line in self.raw():
            yield line.decode(errors="replace").lstrip("\ufeff").rstrip("\r\n")

    def raw(self) -> Iterator[bytes]:
        for start, end in zip(self.starts.tolist(), self.ends.tolist(), strict=True):
            yield self.block[start:end]

    def places(self) -> Integers:
        """Each line's first byte in the file, and its length."""
        return np.column_stack([self.offset + self.starts, self.ends - self.starts])

    def joined(self) -> bytes:
        gaps = np.flatnonzero(self.starts[1:] != self.ends[:-1])
        runs = zip(self.starts[[0, *gaps + 1]], self.ends[[*gaps, -1]], strict=True)
        return b"".join(self.block[start:end] for start, end in runs)


@dataclass(frozen=True)
class Text:
    """A text file, or the stretch of it from byte `start` to byte `stop`."""

    path: Path
    is_gzipped: bool
    encoding: str = "utf-8"
    start: int = 0
    stop: float = math.inf
    lines_before: int = 0

    @classmethod
    def of(cls, path: Path, is_gzipped: bool, encoding: str | None) -> Self:
        try:
            codec = codecs.lookup(encoding or cls(path, is_gzipped)._guess_encoding())
        except LookupError as error:
            raise ValueError(f"{error}; check --encoding.") from error
        return cls(path, is_gzipped, codec.name)

    @property
    def is_seekable(self) -> bool:
        return not self.is_gzipped and self.encoding == "utf-8"

    def expected_bytes(self) -> int:
        """The length once decompressed. A file's start says little of how well the rest packs."""
        size = self.path.stat().st_size
        if not self.is_gzipped:
            return size
        with self.path.open("rb") as packed, gzip.open(packed) as file:
            return file.seek(_BYTES_TO_MEASURE) * size // packed.tell()

    def blocks(self, size: int) -> Iterator[Lines]:
        offset, count, rest = self.start, self.lines_before, b""
        with self._open() as file:
            while more := file.read(min(max(size, len(rest)), self.stop - offset - len(rest))):
                block = rest + more
                ends = _line_ends(block)
                if len(ends):
                    numbers = count + 1 + np.arange(len(ends))
                    yield Lines(block, np.append(0, ends[:-1]), ends, numbers, offset)
                used = int(ends.max(initial=0))
                offset, count, rest = offset + used, count + len(ends), block[used:]
                if len(rest) > _LONGEST_LINE:
                    break
        if rest:
            if not len(ends := _line_ends(rest + b"\n")):
                raise ValueError(f"a quotation mark in line {count + 1} is never closed.")
            starts, numbers = np.array([[0], [count + 1]])
            yield Lines(rest + b"\n", starts, ends, numbers, offset, not rest.endswith(b"\r"))

    def read_at(self, places: Integers) -> Iterator[bytes]:
        with self._open() as file:
            for start, length in places.tolist():
                file.seek(start)
                yield file.read(length).rstrip(b"\r\n") + b"\n"

    @contextmanager
    def _open(self) -> Iterator[Any]:
        with gzip.open(self.path) if self.is_gzipped else self.path.open("rb") as file:
            file.seek(self.start)
            binary: Any = file
            is_utf_8 = self.encoding == "utf-8"
            try:
                yield binary if is_utf_8 else codecs.EncodedFile(binary, "utf-8", self.encoding)
            except UnicodeError as error:
                raise ValueError(f"{error}; check --encoding.") from error

    def _guess_encoding(self) -> str:
        from charset_normalizer import from_bytes

        with self._open() as file:
            sample = file.read(_BYTES_TO_GUESS_FROM) + file.readline(1 << 20)
            sample += file.read(len(sample) % 2 * (b"\0" in sample))  # UTF-16 comes in pairs.
        # Digits and symbols look like noise in any encoding, so only whether it decodes counts.
        match = from_bytes(
            sample, steps=1, chunk_size=1, cp_isolation=_ENCODINGS, preemptive_behaviour=False
        ).best()
        if match is None or "\0" in str(match):
            raise ValueError(
                "this is not text in UTF-8, UTF-16 or Windows-1252. "
                "Save it as CSV, Parquet or .npy, or give --encoding."
            )
        return match.encoding


def _line_ends(block: bytes) -> Integers:
    """Every newline ends a line, except in the rare blocks that need the slow pattern."""
    codes = np.frombuffer(block, np.uint8)

    def find(character: bytes) -> Integers:
        return np.flatnonzero(codes == ord(character)) if character in block else np.zeros(0, int)

    ends = find(b"\n") + 1
    has_lone_returns = (codes.take(find(b"\r") + 1, mode="clip") != ord("\n")).any()
    if not has_lone_returns and not (np.searchsorted(find(b'"'), ends) % 2).any():
        return ends
    found = [0]
    while line := _LINE.match(block, found[-1]):
        found.append(line.end())
    return np.array(found[1:], np.int64)
