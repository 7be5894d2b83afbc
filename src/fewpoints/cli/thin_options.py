"""The options of `fewpoints thin`, and which of them go together."""

from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from fewpoints.cli.options import Command, NameList, expanded, names_option
from fewpoints.files.outputs import STANDARD_STREAM, check_outputs
from fewpoints.files.reading import is_pipe
from fewpoints.files.stan_draws import config_path
from fewpoints.files.writing import STAN_CSV, extension_of
from fewpoints.kernels.choice import NAMED_KERNELS
from fewpoints.samples.targets import Task
from fewpoints.settings import NEED_ALL_ROWS, Loss, Method, Settings, Weighting

SCORES = ("scores", "scores_file", "diagnostics")
IN_MEMORY = (*NEED_ALL_ROWS, *SCORES, "target", "keep", "like")
_CONFLICTS = [
    (["size"], ["tolerance"]),
    (["target"], [*NEED_ALL_ROWS, "weights", *SCORES]),
    (["sample_weight", "log_weight"], ["unweighted"]),
    (["sample_weight"], ["log_weight"]),
    (["keep", "like"], ["method"]),
    (["like"], ["target", *SCORES]),
    (["scores"], ["scores_file"]),
    (["diagnostics"], ["scores", "scores_file", "columns", "exclude", "var_names"]),
    (["stream", "scheduler"], IN_MEMORY),
]


def _path_option(*flags: str, help: str) -> object:
    return Option(*flags, metavar="FILE", help=help)


@dataclass
class ThinOptions(Command):
    files: Annotated[
        list[Path],
        Argument(help="CmdStan CSV, CSV, TSV, Parquet, NetCDF, Zarr or .npy; - is standard input."),
    ]
    size: Annotated[
        int | None, Option("--size", "-n", help="Rows to keep. [default: the root of their number]")
    ] = None
    tolerance: Annotated[
        float | None, Option(help="Keep about the fewest rows worth 1 / this^2 random draws.")
    ] = None
    output: Annotated[
        Path, _path_option("--output", "-o", help="Where rows go, in its extension's format.")
    ] = STANDARD_STREAM
    report: Annotated[Path | None, _path_option(help="Write the report as a web page.")] = None
    json: Annotated[Path | None, _path_option(help="Write the report as JSON.")] = None
    keep: Annotated[
        Path | None, _path_option(help="An earlier output, whose rows stay and come first.")
    ] = None
    like: Annotated[
        list[Path] | None, _path_option(help="Choose rows that stand in for this other sample.")
    ] = None
    weights: Annotated[Weighting, Option(help="Equal, or optimised for less error.")] = "equal"
    sample_weight: Annotated[
        str | None, Option(metavar="NAME", help="The column of weights. [default: a sampler's]")
    ] = None
    log_weight: Annotated[
        str | None, Option(metavar="NAME", help="The column of their logarithms, instead.")
    ] = None
    unweighted: Annotated[
        bool, Option("--unweighted", help="Ignore the weights that the files show.")
    ] = False
    burn_in: Annotated[
        float, Option(help="Leave out this share, or this many rows, at the start of each chain.")
    ] = 0.0
    target: Annotated[NameList, names_option("Thin for a model that predicts these columns.")] = (
        None
    )
    loss: Annotated[Loss, Option(help="The model's loss, with --target.")] = "ridge"
    task: Annotated[Task, Option(help="Whether the target holds numbers or classes.")] = "auto"
    scores: Annotated[NameList, names_option("The columns of gradients of the log density.")] = None
    scores_file: Annotated[list[Path] | None, _path_option(help="The same, as a file.")] = None
    diagnostics: Annotated[
        list[Path] | None, _path_option(help="Take scores from each chain's Stan diagnostic file.")
    ] = None
    kernel: Annotated[
        str | None,
        Option(help=f"{', '.join(NAMED_KERNELS)}. [default: balanced]"),
    ] = None
    method: Annotated[Method, Option(help="The default, or a published algorithm.")] = "auto"
    split_kernel: Annotated[str | None, Option(help="target, root, power or kt+.")] = None
    g: Annotated[int, Option("-g", "--g", help="The oversampling of compress++.")] = 4
    delta: Annotated[float, Option(help="The failure probability of the halving.")] = 0.5
    device: Annotated[str | None, Option(help="cpu or cuda.")] = None
    stream: Annotated[
        bool | None, Option(help="Read in batches, in little memory. [default: if large]")
    ] = None
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Thin on the workers of this Dask scheduler.")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.files = expanded(self.files)

    def check(self) -> None:
        for firsts, seconds in _CONFLICTS:
            if (first := self.given(*firsts)) and (second := self.given(*seconds)):
                raise ValueError(f"{first[0]} cannot be used with {second[0]}; leave one out.")
        if not self.target and (unused := self.given("loss", "task")):
            raise ValueError(f"{unused[0]} needs --target, the column to predict.")
        if self.method == "stein" and not self.given(*SCORES):
            raise ValueError("--method stein needs --scores, --scores-file or --diagnostics.")
        if self.diagnostics and len(expanded(self.diagnostics)) != len(self.files):
            raise ValueError(
                f"There are {len(self.files)} FILES and {len(expanded(self.diagnostics))} for "
                "--diagnostics. Repeat the flag for each chain, or put a pattern in quotes."
            )
        if self.scheduler and any(map(is_pipe, self.files)):
            raise ValueError("Workers cannot read a pipe; name files that they can all reach.")
        if self.burn_in and len(self.files) > 1 and any(map(Path.is_dir, self.files)):
            raise ValueError("--burn-in takes a file for each chain, or a single folder.")
        if self.extension == ".npy" and self.weights != "equal":
            raise ValueError(".npy cannot hold weights; write .csv or .parquet.")
        others = expanded(
            [*(self.scores_file or ()), *(self.diagnostics or ()), *(self.like or ())]
        )
        others += [self.keep] if self.keep else []
        check_outputs([self.output, self.config, self.report, self.json], [*self.files, *others])

    @cached_property
    def settings(self) -> Settings:
        """The options that the library knows under the same names."""
        shared = (field.name for field in fields(Settings) if hasattr(self, field.name))
        return Settings(**{name: getattr(self, name) for name in shared}, n_jobs=self.jobs)

    @property
    def config(self) -> Path | None:
        """The file that CmdStanPy needs beside Stan draws."""
        return config_path(self.output) if self.extension == STAN_CSV else None

    @property
    def extension(self) -> str:
        return ".csv" if self.output == STANDARD_STREAM else extension_of(self.output)
