"""Chosen draws as the output of a CmdStan run, which `generate_quantities` can start from.

They are declared to be one chain of the fixed_param sampler, which has no warm-up or adaptation.
CmdStanPy 1 reads that from the comments, and CmdStanPy 2 from a JSON file beside them.
"""

import json
import re
import warnings
from collections.abc import Mapping, Sequence
from itertools import filterfalse
from pathlib import Path
from typing import Any

import numpy as np

from fewpoints.arrays import Floats, Integers
from fewpoints.files.outputs import check_outputs, write_together
from fewpoints.names import STAN_WEIGHT, added_earlier
from fewpoints.samples.draws import UNEQUAL_WEIGHTS, VariableRows, are_equal, as_taken
from fewpoints.samples.kinds import as_rows
from fewpoints.samples.rows import Rows

ADDED_TO_STAN = ("source_file__", "source_row__", STAN_WEIGHT)
_VERSION = {"major": "2", "minor": "39", "patch": "0"}  # of the CmdStan whose layout this follows
_MODEL = "chosen_draws"
_STAN_NAME = re.compile(r"[A-Za-z]\w*([.:]\w+)*", re.ASCII)


def config_path(path: Path) -> Path:
    return path.with_name(f"{path.stem}_config.json")


def stan_config(path: Path, n_draws: int) -> bytes:
    run = {"num_samples": n_draws, "num_warmup": 0, "algorithm": {"value": "fixed_param"}}
    config = {
        **{f"stan_{part}_version": number for part, number in _VERSION.items()},
        "model_name": _MODEL,
        "method": {"value": "sample", "sample": run},
        "id": 1,
        "output": {"file": path.name},
    }
    return f"{json.dumps(config, indent=2)}\n".encode()


def stan_csv(columns: Mapping[str, Sequence[Any]]) -> bytes:
    """CmdStan skips the leading columns that end in __, and wants the parameters next, in order."""
    n_draws = len(columns[STAN_WEIGHT])
    columns = {"lp__": [0] * n_draws, **columns}
    names = sorted(columns, key=lambda name: not name.endswith("__"))
    settings = {
        **{f"stan_version_{part}": number for part, number in _VERSION.items()},
        "model": _MODEL,
        "method": "sample",
        "num_samples": n_draws,
        "num_warmup": 1000,  # Stan's default, which fixed_param ignores; CmdStanPy 1 refuses 0
        "save_warmup": "false",
        "thin": 1,
        "algorithm": "fixed_param",
        "id": 1,
    }
    rows = zip(*(columns[name] for name in names), strict=True)
    lines = [
        *(f"# {name} = {value}" for name, value in settings.items()),
        ",".join(names),
        *(",".join(map(str, row)) for row in rows),
        "# ",
        "#  Elapsed Time: 0 seconds (Warm-up)",
        "#                0 seconds (Sampling)",
        "#                0 seconds (Total)",
        "# ",
    ]
    return "".join(f"{line}\n" for line in lines).encode()


def write_stan_draws(path: Path, points: Any, indices: Integers, weights: Floats) -> None:
    if path.suffix != ".csv":
        raise ValueError(f"CmdStan reads draws only from a .csv file, which {path} is not.")
    check_outputs([path, config_path(path)], [])
    rows = as_rows(as_taken(points), "the result")
    names = _stan_names(rows)
    columns = {stan: rows.column(own).as_numbers(own).values for own, stan in names.items()}
    columns |= {"source_row__": indices + 1, STAN_WEIGHT: weights}
    draws = stan_csv({name: np.asarray(v, np.float64).tolist() for name, v in columns.items()})
    if not are_equal(weights):
        warnings.warn(UNEQUAL_WEIGHTS, stacklevel=3)
    write_together({path: draws, config_path(path): stan_config(path, len(rows))})


def _stan_names(rows: Rows) -> dict[str, str]:
    """What CmdStan calls each column, in its order."""
    if not rows.has_names:
        raise ValueError(
            "Stan needs the variables' names, and an array has none. Thin the fit itself, or "
            "fit.stan_variables()."
        )
    if isinstance(rows, VariableRows):
        names = _element_names(rows)
    else:
        earlier = added_earlier(rows.names)
        # CmdStanPy spells x.1.2 as x[1,2], and so is free to spell the tuple's x:1 as x.1.
        is_respelled = "draw__" in rows.names or any("[" in name for name in rows.names)
        spelling = str.maketrans(".[,", ":..", "]") if is_respelled else {}
        names = {name: name.translate(spelling) for name in rows.names if name not in earlier}
    for name in filterfalse(_STAN_NAME.fullmatch, names.values()):
        raise ValueError(f"No Stan variable could be named {name!r}; give a Stan fit's draws.")
    return {own: stan for own, stan in names.items() if stan not in ADDED_TO_STAN}


def _element_names(rows: VariableRows) -> dict[str, str]:
    """Stan counts from 1, and its first index varies fastest."""
    names, start = {}, 0
    for variable, shape in rows.shapes.items():
        elements = list(np.ndindex(shape))
        for place, index in sorted(enumerate(elements), key=lambda pair: pair[1][::-1]):
            names[rows.names[start + place]] = ".".join(
                map(str, [variable, *(i + 1 for i in index)])
            )
        start += len(elements)
    return names
