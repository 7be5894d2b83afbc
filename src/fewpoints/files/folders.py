"""A folder of Parquet files, as PyArrow's datasets see it."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from fewpoints.names import naturally

_SUFFIXES = (".parquet", ".parq", ".pq")
# These keep deleted and replaced rows in their Parquet files, and list the live ones in a log.
_LOGS = {
    "a Delta Lake": "_delta_log",
    "an Apache Hudi": ".hoodie",
    "an Apache Iceberg": "metadata/*.metadata.json",
}


def files_in(folder: Path) -> Iterator[tuple[Path, dict[str, pa.Scalar]]]:
    """Each file, with part 2 before part 10, and the values of its ``key=value`` folders."""
    import pyarrow.dataset as ds  # It imports pandas, so single files do without it.
    from pyarrow.fs import LocalFileSystem

    root = folder.absolute()
    listed = ds.dataset(root, schema=pa.schema([])).files
    paths = sorted(filter(_is_parquet, listed), key=naturally)
    if not paths:
        raise ValueError("this folder holds no Parquet files; name the files to read.")
    options = ds.FileSystemFactoryOptions(root.as_posix(), ds.HivePartitioning.discover())
    factory = ds.FileSystemDatasetFactory(LocalFileSystem(), paths, ds.ParquetFileFormat(), options)
    keys = factory.inspect(fragments=0)
    for fragment in factory.finish(keys).get_fragments():
        values = ds.get_partition_keys(fragment.partition_expression)
        yield (
            folder / Path(fragment.path).relative_to(root),
            {key.name: pa.scalar(values.get(key.name), key.type) for key in keys},
        )


def refuse_logged_table(file: Path) -> None:
    for folder in file.absolute().parents:
        for product, log in _LOGS.items():
            if any(folder.glob(log)):
                raise ValueError(
                    f"{folder} is {product} table, whose files also hold deleted and outdated "
                    "rows. Export its current rows to Parquet, and give that."
                )
        if not ("=" in folder.name or folder.name == "data" or len(folder.name) == 2):
            return  # Between a table and its files lie only keys, "data" and random prefixes.


def _is_parquet(name: str) -> bool:
    """Hive and Athena give their files no suffix."""
    if suffix := Path(name).suffix.lower():
        return suffix in _SUFFIXES
    with Path(name).open("rb") as file:
        return file.read(4) == b"PAR1"
