"""Write the chosen rows, never harming an input or an earlier output."""

import csv
import gzip
import io
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from .names import names_to_add
from .table import Numbers, Rows, Table

_EXTENSIONS = (".csv", ".tsv", ".csv.gz", ".tsv.gz", ".npy")


def check_output(path: Path, inputs: Sequence[Path]) -> None:
    """Refuse an output that could not or should not be written, before any work is done."""
    folder = Path(os.path.realpath(path)).parent
    if path.is_dir():
        raise ValueError(f"{path} is a folder; name a file to write.")
    if path.exists() and any(other.exists() and path.samefile(other) for other in inputs):
        raise ValueError(f"{path} is also an input; choose another name for the output.")
    if not folder.is_dir():
        raise ValueError(f"Cannot write {path}: the folder {folder} does not exist.")
    if not os.access(folder, os.W_OK):
        raise ValueError(f"Cannot write {path}: the folder {folder} is read-only.")
    _extension(path)


def write_rows(
    table: Table, indices: ArrayLike, weights: ArrayLike, path: Path | None, columns: Sequence[str]
) -> None:
    """Write rows in the table's order to `path`, or as CSV to standard output.

    Text holds every input column, each row's origin and its weight; ``.npy`` holds `columns`.
    """
    order = np.argsort(indices, kind="stable")
    rows, shares = np.asarray(indices, np.int64)[order], np.asarray(weights, float)[order]
    if path is None:
        sys.stdout.flush()
        sys.stdout.buffer.write(_as_text(table, rows, shares, ","))
        sys.stdout.buffer.flush()
        return
    extension = _extension(path)
    with _replacing(path) as file:
        if extension == ".npy":
            np.save(file, _as_array(table, rows, shares, columns))
        else:
            text = _as_text(table, rows, shares, "\t" if ".tsv" in extension else ",")
            file.write(gzip.compress(text, 6, mtime=0) if ".gz" in extension else text)


def _extension(path: Path) -> str:
    for extension in _EXTENSIONS:
        if path.name.lower().endswith(extension):
            return extension
    raise ValueError(f"Cannot tell the format of {path}; end it in {', '.join(_EXTENSIONS)}.")


def _as_array(table: Table, indices: Rows, weights: Numbers, columns: Sequence[str]) -> Numbers:
    if not np.allclose(weights, weights[0], atol=0):
        raise ValueError("The rows' weights differ and .npy cannot hold them; write .csv instead.")
    return np.concatenate([source.numbers(columns, rows) for source, rows in table.locate(indices)])


def _as_text(table: Table, indices: Rows, weights: Numbers, delimiter: str) -> bytes:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerow([*table.names, *names_to_add(table.names)])
    remaining_weights = iter(weights.tolist())
    for source, rows in table.locate(indices):
        file = _spreadsheet_safe(source.path)
        for row, cells in zip(rows.tolist(), source.cells(table.names, rows), strict=True):
            writer.writerow([*cells, file, source.rows_left_out + row + 1, next(remaining_weights)])
    return text.getvalue().encode(errors="backslashreplace")


def _spreadsheet_safe(path: Path) -> str:
    """Spell a path so that it is not taken for a formula or a number, and still opens."""
    name = str(path)
    return name if path.is_absolute() or name[0].isalpha() or name[:2] == ".." else f"./{name}"


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    target = Path(os.path.realpath(path))  # Write through a link instead of replacing it.
    draft = target.with_name(f".fewpoints-{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as file:  # Unlike tempfile's, these permissions follow the umask.
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
