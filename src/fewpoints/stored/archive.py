"""A stored object as a ZIP file: a JSON manifest, NumPy arrays and Arrow tables."""

import io
import json
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from fewpoints.files.outputs import write_together
from fewpoints.stored.catalogue import FORMAT
from fewpoints.stored.natives import assemble, take_apart
from fewpoints.stored.state import LaterFormatError, Storable, build, check_version, flatten
from fewpoints.version import __version__

_MANIFEST = "fewpoints.json"
# The last two are how a damaged header reads: as another compression, or as encryption.
_SIGNS_OF_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, LookupError, TypeError, ValueError),
    *(NotImplementedError, RuntimeError),
)


class Savable(Storable):
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a file that `fewpoints.load` opens, here or in any later version.

        The file appears whole or not at all.
        """
        with zipfile.ZipFile(contents := io.BytesIO(), "w") as archive:
            manifest = {"format": FORMAT, "version": __version__, "value": _write(self, archive)}
            archive.writestr(_MANIFEST, json.dumps(manifest))
        write_together({Path(path).absolute(): contents.getvalue()})


def read_archive(path: str | os.PathLike[str]) -> Any:
    contents = io.BytesIO(Path(path).read_bytes())
    try:
        with zipfile.ZipFile(contents) as archive:
            manifest = json.loads(archive.read(_MANIFEST))
            check_version(manifest["format"])
            return _read(manifest["value"], archive)
    except LaterFormatError:
        raise
    except _SIGNS_OF_DAMAGE as error:
        raise ValueError(
            f"{path} is damaged, or was not written by save ({error!r}). Open a pickle with pickle."
        ) from error


def _write(value: object, archive: zipfile.ZipFile) -> dict[str, Any]:
    tree, attachments = flatten(value)
    return {"tree": tree, "attachments": [_attach(item, archive) for item in attachments]}


def _attach(value: Any, archive: zipfile.ZipFile) -> dict[str, Any]:
    import pyarrow as pa

    name, contents = str(len(archive.filelist)), io.BytesIO()
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        np.save(contents, value, allow_pickle=False)
        archive.writestr(f"{name}.npy", contents.getvalue())
        return {"array": f"{name}.npy"}
    if isinstance(value, pa.Table):
        with pa.ipc.new_stream(contents, value.schema) as writer:
            writer.write_table(value)
        archive.writestr(f"{name}.arrows", contents.getvalue())
        return {"table": f"{name}.arrows"}
    kind, parts = take_apart(value)
    return {"kind": kind, "parts": _write(parts, archive)}


def _read(entry: dict[str, Any], archive: zipfile.ZipFile) -> Any:
    def attachment(number: int) -> Any:
        match entry["attachments"][number]:
            case {"array": name}:
                return np.load(io.BytesIO(archive.read(name)), allow_pickle=False)
            case {"table": name}:
                import pyarrow as pa

                return pa.ipc.open_stream(archive.read(name)).read_all()
            case other:
                return assemble(other["kind"], _read(other["parts"], archive))

    return build(entry["tree"], attachment)
