"""How `thin` tells `estimate`, and a later `thin --keep`, what its rows stand in for."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np

from fewpoints.arrays import Integers
from fewpoints.cli.options import expanded, split_names
from fewpoints.cli.sample import SCORES, SampleCommand
from fewpoints.cli.weighting import Weighing
from fewpoints.files.origins import added_columns
from fewpoints.files.reading import Options, is_pipe
from fewpoints.files.records import Record, digests_of
from fewpoints.files.table import Table
from fewpoints.names import in_order

_FILES = ("like", "scores_file", "diagnostics")
# Each group settles one matter, so giving any option of it replaces all that were recorded.
_GROUPS = [
    ("burn_in",),
    ("sample_weight", "log_weight", "unweighted"),
    ("like", *SCORES),
    ("columns", "exclude", "var_names"),
    ("categorical",),
    *((field.name,) for field in fields(Options)),
]


def record_of(
    command: SampleCommand, table: Table, weighing: Weighing, rows: Integers, folder: Path
) -> Record:
    options = {n: getattr(command, n) for group in _GROUPS for n in group if _is_set(command, n)}
    for name in options.keys() & _FILES:
        paths = expanded(options[name])
        options[name] = None if any(map(is_pipe, paths)) else [_from(folder, p) for p in paths]
    starts = np.cumsum([0, *table.lengths()])
    places = starts.searchsorted(rows, "right") - 1
    left_out = np.array([source.rows_left_out for source in table.sources])
    source_rows = np.unique(rows - starts[places] + left_out[places] + 1).tolist()
    return Record(options, _facts(command, table, weighing), digests_of(command.files), source_rows)


@contextmanager
def open_recorded(
    command: SampleCommand, path: Path
) -> Iterator[tuple[Table, tuple[Record, Path] | None]]:
    """An earlier output, and its record with the folder that it lies in."""
    own = Record.beside(path)
    group = command.group or (own.options.get("group") if own else None)
    with replace(command, group=group).open_output(path) as chosen:
        source_rows = chosen.numbers(added_columns(chosen)[1:2])[:, 0].tolist()
        yield chosen, Record.find(path, source_rows)


def recalled(command: SampleCommand, record: Record, folder: Path) -> dict[str, Any]:
    """The recorded options that the command line is silent on."""
    silent = (group for group in _GROUPS if not any(_is_set(command, name) for name in group))
    options = {n: record.options[n] for group in silent for n in group if n in record.options}
    for name in options.keys() & _FILES:
        if options[name] is None:
            raise ValueError(f"The rows were thinned with {_flag(name)} from a pipe; give it too.")
        options[name] = [Path(_from(Path.cwd(), folder / path)) for path in options[name]]
        for path in options[name]:
            if not path.exists():
                raise ValueError(
                    f"The rows were thinned with {_flag(name)} {path}, which is no longer there. "
                    f"Give {_flag(name)} with its new place."
                )
    return options


def differences(
    command: SampleCommand, table: Table, weighing: Weighing, record: Record
) -> list[str]:
    """Between what the rows were chosen to stand in for, and what the command describes."""
    then, now, found = record.facts, _facts(command, table, weighing), []
    if then["lengths"] != now["lengths"]:
        found.append(
            f"The rows were chosen from {_sized(then['lengths'])}, and the input has "
            f"{_sized(now['lengths'])}. Give it as it was, or thin it again with --keep."
        )
    for name in "burn_in", "weights", "aim":
        if then[name] != now[name] and not (found and name == "burn_in"):
            found.append(f"The rows were thinned with {then[name]}, and not with {now[name]}.")
    if then["aim"] == now["aim"] and None not in (then["others"], now["others"]):
        found += [
            f"The file for {now['aim']} differs from the one that the rows were thinned with."
        ] * (then["others"] != now["others"])
    return found


def remarks_on(options: dict[str, Any]) -> list[str]:
    def spelled(name: str, value: Any) -> str:
        if isinstance(value, bool):
            return _flag(name if value else f"no_{name}")
        if isinstance(value, list):
            return " ".join(spelled(name, item) for item in value)
        return f"{_flag(name)} {value:.15g}" if name == "burn_in" else f"{_flag(name)} {value}"

    flags = " ".join(spelled(name, value) for name, value in options.items())
    return [f"used {flags}, as thin recorded"] if options else []


def _facts(command: SampleCommand, table: Table, weighing: Weighing) -> dict[str, Any]:
    n_burnt = 0 if weighing.is_kept is None else int((~weighing.is_kept).sum())
    weights = "--log-weight" if weighing.is_log else "--sample-weight"
    aim = " ".join(command.given("like", *SCORES)) or "no --like or scores"
    if command.scores:
        aim += f" {','.join(in_order(split_names(command.scores, table.names), table.names))}"
    others = [path for name in _FILES for path in getattr(command, name) or ()]
    digests = digests_of(expanded(others))
    return {
        "lengths": sorted(table.lengths()),
        "burn_in": f"a --burn-in of {n_burnt:,} rows in all" if n_burnt else "no --burn-in",
        "weights": f"{weights} {weighing.column}" if weighing.column else "no weights",
        "aim": aim,
        "others": digests and sorted(digests),
    }


def _sized(lengths: list[int]) -> str:
    if len(lengths) == 1:
        return f"{lengths[0]:,} rows"
    return f"{sum(lengths):,} rows in {len(lengths):,} files"


def _from(folder: Path, path: Path) -> str:
    """Relative, so that a study's folder can be moved whole."""
    with suppress(ValueError):  # which Windows raises for another drive
        return Path(os.path.relpath(path.resolve(), folder.resolve())).as_posix()
    return str(path.resolve())


def _is_set(command: SampleCommand, name: str) -> bool:
    """Even to nothing, as by ``--burn-in 0`` or ``--no-header``."""
    return getattr(command, name) is not getattr(SampleCommand, name)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
