"""Output files, which appear together and complete or not at all, and never replace an input."""

import os
import re
import shutil
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import combinations
from pathlib import Path

from fewpoints.signals import tidy_ending

STANDARD_STREAM = Path("-")
# What a terminal obeys, other than tabs and line ends, and what reverses the text after it.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Text for a terminal, with any control codes spelled out."""
    return _CONTROL.sub(lambda code: ascii(code[0])[1:-1], text)


def check_outputs(outputs: Sequence[Path | None], inputs: Sequence[Path]) -> None:
    """Refuse outputs that could not or should not be written, before any work is done."""
    if outputs.count(STANDARD_STREAM) > 1:
        raise ValueError(
            "Standard output is named for two outputs; send the rows to a file with -o."
        )
    files = [path for path in outputs if path and path != STANDARD_STREAM]
    for path in files:
        folder = _real(path).parent
        if path.exists() and not path.is_file():
            raise ValueError(f"{path} is a folder or a device; name a file to write.")
        if any(_is_same(path, other) for other in inputs) or _is_standard_input(path, inputs):
            raise ValueError(f"{path} is also an input; choose another name for the output.")
        if any(folder.is_relative_to(_real(other)) for other in inputs):
            raise ValueError(f"{path} is inside an input folder; write it somewhere else.")
        if not folder.is_dir():
            raise ValueError(f"Cannot write {path}: the folder {folder} does not exist.")
        if not os.access(folder, os.W_OK):
            raise ValueError(f"Cannot write {path}: the folder {folder} is read-only.")
        if path.exists():
            with _naming(path):
                _real(path).rename(_real(path))  # On Windows this fails while it is open.
    for first, second in combinations(files, 2):
        if _is_same(first, second):
            raise ValueError(f"{second} is named for two outputs; give each its own file.")


@tidy_ending()
def write_together(contents: Mapping[Path, bytes]) -> None:
    """Replace no file until every one of them is safely on disk, and then all or none."""
    drafts = {path: _name_beside(path) for path in contents if path != STANDARD_STREAM}
    try:
        for path, draft in drafts.items():
            with _naming(path):
                _write(contents[path], draft, like=path)
        if STANDARD_STREAM in contents:
            shown = contents[STANDARD_STREAM]
            if sys.stdout.isatty():
                shown = printable(shown.decode(errors="replace")).encode()
            sys.stdout.flush()
            sys.stdout.buffer.write(shown)
            sys.stdout.buffer.flush()
        _put_in_place(list(drafts.items()))
    finally:
        _remove(drafts.values())


def _put_in_place(drafts: Sequence[tuple[Path, Path]]) -> None:
    """Until the last file is replaced, the old ones before it are kept so that they can return."""
    if not drafts:
        return
    kept = {path: _name_beside(path) for path, _ in drafts[:-1]}
    try:
        for path, draft in drafts:
            with _naming(path):
                if path in kept and path.exists():
                    _real(path).replace(kept[path])
                draft.replace(_real(path))
    finally:
        if drafts[-1][1].exists():
            for path, draft in drafts[:-1]:
                if kept[path].exists():
                    kept[path].replace(_real(path))
                elif not draft.exists():
                    _real(path).unlink()
        _remove(kept.values())


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Blame the user's file, and not a temporary one."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or str(error)
        if isinstance(error, PermissionError) and path.exists():
            cause += "; if another program has it open, close it there"
        raise OSError(error.errno, cause, str(path)) from error


def _name_beside(path: Path) -> Path:
    return _real(path).with_name(f".fewpoints-{os.urandom(6).hex()}.tmp")


def _remove(paths: Iterable[Path]) -> None:
    for path in paths:
        with suppress(FileNotFoundError):
            if sys.platform == "win32":  # It will not delete a file that is read-only.
                path.chmod(stat.S_IWRITE)
            path.unlink()


def _write(contents: bytes, draft: Path, like: Path) -> None:
    with draft.open("xb") as file:  # Unlike tempfile's, these permissions follow the umask.
        if like.exists():
            shutil.copymode(like, draft)
        file.write(contents)
        file.flush()
        os.fsync(file.fileno())


def _real(path: Path) -> Path:
    """Write through a link instead of replacing it."""
    return Path(os.path.realpath(path))


def _is_same(path: Path, other: Path) -> bool:
    return _real(path) == _real(other) or (
        path.exists() and other.exists() and path.samefile(other)
    )


def _is_standard_input(path: Path, inputs: Sequence[Path]) -> bool:
    """A shell's ``< draws.csv`` makes that file an input without naming it."""
    return (
        STANDARD_STREAM in inputs and path.exists() and os.path.samestat(path.stat(), os.fstat(0))
    )
