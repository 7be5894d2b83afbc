"""GetDist's layout: a weight, a log density and parameters that a file beside it names."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from fewpoints.arrays import Floats
from fewpoints.files.arrow import as_array
from fewpoints.files.layout import TextLayout, tidy_names
from fewpoints.files.table import Table
from fewpoints.names import positional_names
from fewpoints.samples.cells import CellType

_CHAIN_FILE = re.compile(r"(?i)(?P<stem>(?P<root>.*?)([._]\d+|_equal_weights)?)\.txt(\.gz)?")
_LEAST_ROWS, _ROWS, _COLUMNS = 50, 2000, 32  # that are read to know the layout by its values
_MOSTLY, _FOLLOWS = 0.9, 0.5  # a share of the steps, and a correlation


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


def refuse_unnamed_weights(table: Table) -> None:
    """Without the names, only the values hint at this layout, which is too little to act on."""
    layout, names = getattr(table.sources[0], "layout", None), table.names[:_COLUMNS]
    if not (layout and layout.is_bare and names == positional_names(max(len(names), 3))):
        return
    rows = np.empty((0, 0))
    with suppress(ValueError):  # as text or a blank shows another kind of file
        rows = as_array(next(table.batches(dict.fromkeys(names, CellType.FINITE))))[:_ROWS]
    if len(rows) >= _LEAST_ROWS and _look_weighted(rows[:, 0], rows[:, 1], rows[:, 2:]):
        raise ValueError(
            f"{table.sources[0].label} seems to start with a weight and a log density, as "
            "GetDist's files do. If so, put its .paramnames file beside it, or give "
            "--sample-weight column_1 --exclude column_2. If not, give --no-header."
        )


def _look_weighted(weights: Floats, densities: Floats, parameters: Floats) -> bool:
    if weights.min() < 0 or not (densities % 1).any():
        return False
    steps = np.sign(np.diff(densities))
    if abs(steps.mean()) > _MOSTLY:  # nested sampling, whose first weights are next to nothing
        return bool(weights[0] <= 1e-3 * weights.max() and weights.max() <= 1)
    if not (np.diff(weights) < 0).any():
        return False  # equal weights, or a counter
    if not (weights % 1).any() and weights.min() == 1 and weights.max() > 2 * weights.mean():
        return bool((weights == 1).sum() >= np.unique(weights, return_counts=True)[1].max() / 2)
    # Under any other weights, the density still falls with the distance from the centre.
    with np.errstate(all="ignore"):
        scaled = np.nan_to_num((parameters - parameters.mean(axis=0)) / parameters.std(axis=0))
    axes, lengths, _ = np.linalg.svd(scaled, full_matrices=False)
    distances = np.square(axes[:, lengths > 1e-4 * lengths[0]]).sum(axis=1)
    ranks = [values.argsort().argsort() for values in (distances, densities)]
    return bool(abs(np.corrcoef(ranks)[0, 1]) > _FOLLOWS)


def _beside(path: Path) -> Path | None:
    parts = _CHAIN_FILE.fullmatch(path.name)
    roots = parts.group("stem", "root") if parts else ()
    return next(filter(Path.is_file, (path.with_name(f"{r}.paramnames") for r in roots)), None)
