"""Send each file to the reader for its format."""

from collections.abc import Sequence
from pathlib import Path

from .layout import Hints
from .npy import read_npy
from .table import Source, Table


def read_table(
    paths: Sequence[Path],
    *,
    delimiter: str | None = None,
    decimal: str | None = None,
    header: bool | None = None,
    skip: int | None = None,
    encoding: str | None = None,
) -> Table:
    """Read CmdStan CSV, plain CSV or ``.npy`` files with the same columns as one table.

    The keywords describe text files. Each is worked out from the file when left as ``None``.
    """
    if not paths:
        raise ValueError("Name at least one file to read.")
    hints = Hints("\t" if delimiter in ("tab", r"\t") else delimiter, decimal, header, skip)
    return Table([_read_source(path, hints, encoding) for path in paths])


def _read_source(path: Path, hints: Hints, encoding: str | None) -> Source:
    try:
        if path.exists() and not path.is_file():
            raise ValueError("this is a folder or a pipe; name a file.")
        if path.suffix.lower() == ".npy":
            return read_npy(path)
        from .delimited import read_delimited  # PyArrow is slow to import.

        return read_delimited(path, hints, encoding)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
