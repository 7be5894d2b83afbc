"""`fewpoints thin`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fewpoints import api
from fewpoints.cli import options
from fewpoints.files import check_output, read_table, write_rows
from fewpoints.kernels.choice import NAMED_KERNELS
from fewpoints.thinning.methods import Method

_NAMES_SHOWN = 8


def thin(
    files: Annotated[
        list[Path],
        Argument(help="CmdStan CSV, CSV, TSV (also gzipped) or .npy; one for each chain."),
    ],
    size: Annotated[
        int | None, Option("--size", "-n", help="Rows to keep. [default: the root of their number]")
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Where rows go. [default: standard output]")
    ] = None,
    seed: options.Seed = 0,
    columns: options.Columns = None,
    exclude: options.Exclude = None,
    kernel: Annotated[
        str | None,
        Option(
            help=f"One of {', '.join(NAMED_KERNELS)}. [default: Gaussian, with means and spreads]"
        ),
    ] = None,
    method: Annotated[Method, Option(help="The default, or a published algorithm.")] = "auto",
    split_kernel: Annotated[str | None, Option(help="target, root, power or kt+.")] = None,
    g: Annotated[int, Option("-g", "--g", help="The oversampling of compress++.")] = 4,
    delta: Annotated[float, Option(help="The failure probability of the halving.")] = 0.5,
    jobs: options.Jobs = None,
    quiet: Annotated[bool, Option("--quiet", "-q", help="Show no summary or progress.")] = False,
    delimiter: options.Delimiter = None,
    decimal: options.Decimal = None,
    header: options.Header = None,
    skip: options.Skip = None,
    encoding: options.Encoding = None,
) -> None:
    """Write the rows that best stand in for all the rows of FILES."""
    if output is not None:
        check_output(output, files)
    table = read_table(
        files, delimiter=delimiter, decimal=decimal, header=header, skip=skip, encoding=encoding
    )
    used = table.choose_columns(*(options.split_names(o, table.names) for o in (columns, exclude)))
    core = api.thin(
        table.numbers(used),
        size,
        kernel=kernel,
        split_kernel=split_kernel,
        method=method,
        g=g,
        delta=delta,
        n_jobs=jobs,
        progress=False if quiet else None,
        rng=seed,
    )
    write_rows(table, core.indices, core.weights, output, used)
    if not quiet:
        carried = sorted(set(table.names) - set(used), key=table.names.index)
        lines = [f"{note[0].upper()}{note[1:]}." for note in table.notes]
        lines.append(f"Thinned on {_listed(used)}.")
        if carried:
            lines.append(f"Did not thin on {_listed(carried)}.")
        print(*lines, core.report(n_jobs=jobs), sep="\n", file=sys.stderr)


def _listed(names: list[str]) -> str:
    shown = [name or "(unnamed)" for name in names]
    if len(shown) > _NAMES_SHOWN:
        shown[_NAMES_SHOWN - 2 : -1] = ["..."]
    return f"{len(names):,} column{'s' * (len(names) > 1)}: {', '.join(shown)}"
