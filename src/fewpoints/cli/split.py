"""`fewpoints split`."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np

from fewpoints.arrays import Integers
from fewpoints.cli.options import (
    NameList,
    as_sample,
    as_whole_sample,
    listed,
    names_option,
    path_option,
    split_names,
)
from fewpoints.cli.parameters import Option
from fewpoints.cli.sample import WeighedCommand
from fewpoints.files.outputs import STANDARD_STREAM, check_outputs, write_together
from fewpoints.files.parts import PART_EXTENSIONS, rows_of_parts
from fewpoints.files.source import Kinds
from fewpoints.files.table import Table
from fewpoints.names import in_order
from fewpoints.samples import Selection, as_rows
from fewpoints.samples.cells import CellType
from fewpoints.splits import partition
from fewpoints.splits.arguments import codes_of

_PLACE = "{part}"
_PARTS_SHOWN, _MOST_FILES = 10, 256
_SHARE = re.compile(r"(?:(\w[\w.-]*)=)?(\d*\.?\d+)(%|/[1-9]\d*)?")


@dataclass
class Split(WeighedCommand):
    """Split the rows of FILES into parts that each resemble the whole."""

    parts: Annotated[
        str, Option(help="A number of equal parts, or shares: 0.8,0.2 or train=0.8,test=0.2.")
    ] = "2"
    output: Annotated[
        Path,
        path_option("--output", "-o", help="The file to write; {part} makes one for each part."),
    ] = STANDARD_STREAM
    stratify: Annotated[
        NameList, names_option("Divide each class in these columns exactly among the parts.")
    ] = None
    groups: Annotated[
        NameList, names_option("Keep rows together that have the same values in these columns.")
    ] = None

    def run(self) -> None:
        self.check()
        names, shares = _parsed(self.parts)
        outputs = self._outputs(names, shares)
        check_outputs(outputs, self.files)
        extension = self._extension()
        with self.open(self.files) as table:
            parts, columns = self._partition(table, shares)
            apart = _PLACE in str(self.output)
            contents = rows_of_parts(table, parts, names, extension, apart=apart)
        write_together(dict(zip(outputs, contents, strict=True)))

        sizes = [f"{size:,}" for size in np.bincount(parts)]
        shown = ", ".join(sizes[:_PARTS_SHOWN]) + ", ..." * (len(sizes) > _PARTS_SHOWN)
        self.say(*table.notes, f"balanced {listed(columns)}", f"the parts have {shown} rows")

    def _partition(self, table: Table, shares: int | list[float]) -> tuple[Integers, list[str]]:
        weighing = self.weighing(table)
        groups = in_order(split_names(self.groups, table.names), table.names)
        classes = in_order(split_names(self.stratify, table.names), table.names)
        kinds = self.choose(table, other_than=[*groups, *weighing.kinds])
        inputs = weighing.of_whole(
            as_whole_sample(table.values(kinds), kinds), weighing.read(table)
        )
        columns = list(kinds) if self.included(table) else Selection().of(inputs.sample)
        parts = partition(
            inputs.sample,
            shares,
            stratify=_labels(table, classes, "stratify"),
            groups=_labels(table, groups, "groups"),
            effort=self.effort,
            sample_weight=inputs.sample_weight,
            log_weight=inputs.log_weight,
            columns=columns,
            n_jobs=self.jobs,
            progress=self.progress,
            rng=self.seed,
        )
        table.remarks += [note.removesuffix(".") for note in weighing.notes]
        return parts, columns

    def _outputs(self, names: list[str], shares: int | list[float]) -> list[Path]:
        if _PLACE not in str(self.output):
            return [self.output]
        count = shares if isinstance(shares, int) else len(shares)
        if count > _MOST_FILES:
            raise ValueError(f"At most {_MOST_FILES} parts get a file each; leave {_PLACE} out.")
        spelled = names or map(str, range(count))
        return [Path(str(self.output).replace(_PLACE, name)) for name in spelled]

    def _extension(self) -> str:
        name = ".csv" if self.output == STANDARD_STREAM else self.output.name.lower()
        for extension in PART_EXTENSIONS:
            if name.endswith(extension) and not name.endswith(".stan.csv"):
                return extension
        raise ValueError(
            f"Parts cannot be written as {self.output}; end it in {', '.join(PART_EXTENSIONS)}."
        )


def _parsed(text: str) -> tuple[list[str], int | list[float]]:
    """The parts' names, if they have any, and their count or shares."""
    if text.isdecimal():
        return [], int(text)
    found = [_SHARE.fullmatch(item.replace(" ", "")) for item in text.split(",")]
    items = [match.groups("") for match in found if match]
    names = [name for name, _, _ in items if name]
    if len(items) < len(found) or len({name.lower() for name in names}) not in (0, len(items)):
        raise ValueError(
            f"--parts is {text!r}; give a count such as 5, shares such as 0.8,0.2, or a different "
            "name for each share, as in train=0.8,test=0.2."
        )
    units = (100 if unit == "%" else int(unit[1:] or 1) for _, _, unit in items)
    return names, [float(item[1]) / unit for item, unit in zip(items, units, strict=True)]


def _labels(table: Table, names: list[str], argument: str) -> Integers | None:
    """Read as text, so that codes such as 007 and long numbers stay apart."""
    if not names:
        return None
    kinds: Kinds = dict.fromkeys(names, CellType.TEXT)
    rows = as_rows(as_sample(table.values(kinds), kinds))
    return codes_of([rows.column(name) for name in names], argument)
