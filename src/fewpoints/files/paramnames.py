"""GetDist's layout: a weight, a log density and parameters that a file beside it names."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fewpoints.files.layout import TextLayout, tidy_names
from fewpoints.names import positional_names

_CHAIN_FILE = re.compile(r"(?i)(?P<stem>(?P<root>.*?)([._]\d+|_equal_weights)?)\.txt(\.gz)?")


def with_paramnames(layout: TextLayout, path: Path, head: Sequence[str]) -> TextLayout:
    """Name the columns of a file that has no header, if it has such a file."""
    # nested_fit's comment names the first two columns, and calls all the rest "parameters".
    comments = [line.lstrip("# ").split() for line in head[: layout.lines_before_data]]
    is_nested_fit = ["weight", "lnlikelihood", "parameters"] in comments
    width = len(layout.names)
    if not (is_nested_fit or layout.names == positional_names(width)):
        return layout
    is_nested_fit |= path.name.startswith("nf_output_points")
    first = ["weight", "lnlikelihood" if is_nested_fit else "minuslogpost"]
    if (file := _beside(path)) is None:
        return (
            replace(layout, names=first + positional_names(width)[2:]) if is_nested_fit else layout
        )
    lines = file.read_text("utf-8-sig", errors="replace").splitlines()
    names = [line.split()[0].rstrip("*") for line in lines if line.strip()]  # * marks a derived one
    if len(first + names) != width:
        raise ValueError(
            f"the rows have {width} values, where {file.name} names {len(names)} to follow the "
            "weight and the log density. Correct that file, or move it away."
        )
    notes = [*layout.notes, f"took the columns' names from {file.name}"]
    return replace(layout, names=tidy_names(first + names), notes=notes)


def _beside(path: Path) -> Path | None:
    parts = _CHAIN_FILE.fullmatch(path.name)
    roots = parts.group("stem", "root") if parts else ()
    return next(filter(Path.is_file, (path.with_name(f"{r}.paramnames") for r in roots)), None)
