"""A file's bytes as UTF-8 text that can be read in pieces."""

import codecs
import gzip
import math
import re
import zlib
from itertools import islice
from pathlib import Path

import pyarrow as pa

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# A line end inside a quoted cell does not end the line.
_QUOTED_CELL = rb'(?<![^,;|\s])"(?:[^"]++|"")*+"'
_LINE = re.compile(rb'(?:# [^\r\n]*|(?:[^"\r\n]++|%s|")*+)(?:\r\n?|\n|\Z)' % _QUOTED_CELL)


class Text:
    """A text file, decompressed and decoded. Plain UTF-8 stays on disk."""

    def __init__(self, file: pa.NativeFile) -> None:
        self.file = file
        self.size: int = file.size()
        length = 1 << 20
        # One row of a large model can be longer than any fixed head.
        while (head := file.read_at(length, 0)).count(b"\n") < 100 and length < self.size:
            length *= 4
        if length < self.size:
            end = head.rindex(b"\n") + 1
            head = head[: end + head.startswith(b"\0", end)]  # A UTF-16 line end has two bytes.
        self.head: bytes = head

    @classmethod
    def of(cls, contents: bytes) -> "Text":
        # Copied, as a PyArrow thread that frees Python's bytes while Python exits aborts it.
        buffer = pa.allocate_buffer(len(contents))
        pa.FixedSizeBufferWriter(buffer).write(contents)
        return cls(pa.BufferReader(buffer))

    @classmethod
    def open(cls, path: Path) -> "Text":
        with path.open("rb") as file:
            if file.read(2) != b"\x1f\x8b":
                return cls(pa.OSFile(str(path)))
        try:
            return cls.of(gzip.decompress(path.read_bytes()))
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"the gzip data is damaged or cut short ({error}).") from error

    def contents(self) -> bytes:
        return bytes(self.file.read_at(self.size, 0))

    def first_lines(self, count: int) -> list[str]:
        lines = islice(_LINE.finditer(self.head), count)
        return [line[0].decode("utf-8-sig", "replace").rstrip("\r\n") for line in lines]

    def offset_after(self, line_count: int) -> int:
        return sum(len(line[0]) for line in islice(_LINE.finditer(self.head), line_count))

    def unended_line(self) -> bytes:
        """Give whatever follows the last line end."""
        tail: bytes = self.file.read_at(len(self.head), self.size - len(self.head))
        return tail[max(tail.rfind(b"\n"), tail.rfind(b"\r")) + 1 :]

    def guess_encoding(self) -> str:
        from charset_normalizer import from_bytes

        # Digits and symbols look like noise in any encoding, so accept the strictest that fits.
        matches = from_bytes(self.head, cp_isolation=_ENCODINGS, threshold=math.inf)
        match = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
        if match is None or "\0" in str(match):
            raise ValueError(
                "this is not text in UTF-8, UTF-16 or Windows-1252. "
                "Save it as CSV or .npy, or give --encoding."
            )
        return match.encoding

    def decoded(self, encoding: str) -> "Text":
        try:
            if codecs.lookup(encoding).name == "utf-8":
                return self
            return Text.of(self.contents().decode(encoding).encode())
        except (LookupError, UnicodeError) as error:
            raise ValueError(
                f"cannot read this as {encoding} ({error}); check --encoding."
            ) from error
