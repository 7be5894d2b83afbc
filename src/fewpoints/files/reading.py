"""Send each file to the reader for its format."""

import shutil
import sys
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from fewpoints.arrays import Points
from fewpoints.files.layout import Hints
from fewpoints.files.outputs import STANDARD_STREAM
from fewpoints.files.source import Source
from fewpoints.files.table import Table, naming

_NETCDF_SIGNATURES = (b"\x89HDF", b"CDF\x01", b"CDF\x02", b"CDF\x05")
_ZARR_FILES = ("zarr.json", ".zgroup", ".zarray")  # one is at the top of any store


@dataclass(frozen=True)
class Options(Hints):
    """How to read files. Whatever is left as `None` is worked out from each file."""

    group: str | None = None


@contextmanager
def open_table(paths: Sequence[Path], options: Options | None = None) -> Iterator[Table]:
    """Open files with the same columns as one table. ``-`` stands for standard input."""
    options = options or Options()
    with ExitStack() as cleanup:
        sources: list[Source] = []
        for path in paths:
            sources += _sources(path, options, cleanup)
        if not any(source.expected_rows for source in sources):
            raise ValueError(f"{paths[0]}: the file has no rows.")
        yield Table([source for source in sources if source.expected_rows], options.date_format)


def _sources(path: Path, options: Options, cleanup: ExitStack) -> list[Source]:
    if path != STANDARD_STREAM and path.is_dir():
        if any((path / name).is_file() for name in _ZARR_FILES):
            return [_zarr_store(path, options, cleanup)]
        return list(_parquet_folder(path))
    label = "stdin" if path == STANDARD_STREAM else str(path)
    with naming(label):
        if is_copy := is_pipe(path):
            path = _saved(path, cleanup.enter_context(_temporary_file()))
        return [_source(label, path.absolute(), is_copy, options, cleanup)]


def is_pipe(path: Path) -> bool:
    return path == STANDARD_STREAM or path.is_fifo() or path.is_char_device()


@contextmanager
def _temporary_file() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        try:
            yield Path(folder, "input")
        except BaseException as error:
            # Readers that stopped midway live on in the tracebacks, and Windows cannot delete a
            # file that they hold open.
            cause: BaseException | None = error
            while cause is not None:
                traceback.clear_frames(cause.__traceback__)
                cause = cause.__context__
            raise


def _saved(pipe: Path, copy: Path) -> Path:
    """Files are read twice, and a pipe can be read only once."""
    with copy.open("wb") as target, ExitStack() as files:
        stream = (
            sys.stdin.buffer if pipe == STANDARD_STREAM else files.enter_context(pipe.open("rb"))
        )
        shutil.copyfileobj(stream, target)
    return copy


def _zarr_store(folder: Path, options: Options, cleanup: ExitStack) -> Source:
    from fewpoints.files.netcdf import NetcdfSource, open_zarr

    with naming(str(folder)):
        tree = cleanup.enter_context(open_zarr(folder.absolute()))
        return NetcdfSource(str(folder), tree, options.group)


def _parquet_folder(folder: Path) -> Iterator[Source]:
    from fewpoints.files.folders import files_in
    from fewpoints.files.parquet import ParquetSource

    with naming(str(folder)):
        files = list(files_in(folder))
    for path, keys in files:
        with naming(str(path)):
            yield ParquetSource(str(path), path.absolute(), keys)


def _array_source(label: str, array: Points, cleanup: ExitStack) -> Source:
    from fewpoints.files.npy import ArraySource

    with (copy := cleanup.enter_context(_temporary_file())).open("wb") as file:
        np.save(file, array)
    return ArraySource(label, copy, is_temporary=True)


def _source(label: str, path: Path, is_copy: bool, options: Options, cleanup: ExitStack) -> Source:
    """Go by a file's first bytes, since a pipe has no name. Each reader is slow to import."""
    with path.open("rb") as file:
        signature = file.read(6)
    if signature.startswith(b"PK\x03\x04") and ".zarr" in path.name.lower():
        raise ValueError("this Zarr store is zipped; unzip it, and give the folder.")
    if signature.startswith(b"\x89HDF"):
        from fewpoints.files.emcee import walkers_in

        if (draws := walkers_in(path, options.group)) is not None:
            return _array_source(label, draws, cleanup)
    if signature.startswith(_NETCDF_SIGNATURES):
        from fewpoints.files.netcdf import NetcdfSource, open_tree

        tree = cleanup.enter_context(open_tree(path))
        return NetcdfSource(label, tree, options.group)
    if options.group:
        raise ValueError("--group is for NetCDF files, and this is not one.")
    if signature == b"\x93NUMPY":
        from fewpoints.files.npy import ArraySource

        return ArraySource(label, path, is_temporary=is_copy)
    if signature.startswith(b"PAR1\x15") or path.suffix.lower() == ".parquet":
        from fewpoints.files.parquet import ParquetSource

        return ParquetSource(label, path)
    from fewpoints.files.delimited import read_delimited
    from fewpoints.files.text import Text

    text = Text.of(path, signature.startswith(b"\x1f\x8b"), options.encoding)
    return read_delimited(label, text, options)
