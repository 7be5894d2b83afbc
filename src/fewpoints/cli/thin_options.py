"""The options of `fewpoints thin`, and which of them go together."""

import os
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Annotated

from fewpoints.cli.options import NameList, names_option, path_option
from fewpoints.cli.parameters import Option
from fewpoints.cli.sample import SCORES, SampleCommand
from fewpoints.files.outputs import STANDARD_STREAM, check_outputs
from fewpoints.files.reading import is_pipe
from fewpoints.files.records import record_path
from fewpoints.files.stan_draws import config_path
from fewpoints.files.writing import STAN_CSV, extension_of
from fewpoints.kernels.choice import NAMED_KERNELS
from fewpoints.samples.targets import Task
from fewpoints.settings import NEED_ALL_ROWS, Loss, Method, Settings, Weighting

IN_MEMORY = (*NEED_ALL_ROWS, *SCORES, "target", "keep", "like")
_REDIRECTED = Path("/proc/self/fd/1")  # on Linux, the file that a shell's > names
_CONFLICTS = [
    (["size"], ["tolerance"]),
    (["target"], [*NEED_ALL_ROWS, "weights", *SCORES]),
    (["keep", "like"], ["method"]),
    (["like"], ["target"]),
    (["stream", "scheduler"], IN_MEMORY),
]


@dataclass
class ThinOptions(SampleCommand):
    size: Annotated[
        int | None,
        Option("--size", "-n", help="How many rows to choose. [default: sqrt(number of rows)]"),
    ] = None
    tolerance: Annotated[
        float | None, Option(help="The error to reach instead: 0.05 is as good as 400 random rows.")
    ] = None
    output: Annotated[
        Path,
        path_option("--output", "-o", help="The file to write; its extension sets the format."),
    ] = STANDARD_STREAM
    report: Annotated[
        Path | None, path_option(help="Write a report on the rows' accuracy as a web page.")
    ] = None
    json: Annotated[Path | None, path_option(help="Write that report as JSON.")] = None
    keep: Annotated[
        Path | None, path_option(help="An earlier output to add to; its rows stay and come first.")
    ] = None
    weights: Annotated[
        Weighting, Option(help="The chosen rows' weights: equal, or optimised for less error.")
    ] = "equal"
    target: Annotated[
        NameList, names_option("Choose rows to train a model that predicts these columns.")
    ] = None
    loss: Annotated[Loss, Option(help="The kind of model, with --target.")] = "ridge"
    task: Annotated[Task, Option(help="Whether the target holds numbers or classes.")] = "auto"
    kernel: Annotated[
        str | None,
        Option(help=f"How rows are compared: {', '.join(NAMED_KERNELS)}. [default: balanced]"),
    ] = None
    method: Annotated[Method, Option(help="The default, or a published algorithm.")] = "auto"
    split_kernel: Annotated[
        str | None, Option(help="The papers' kernel for halving: target, root, power or kt+.")
    ] = None
    g: Annotated[int, Option("-g", "--g", help="The oversampling of compress++.")] = 4
    delta: Annotated[float, Option(help="The chance that the papers' error bound fails.")] = 0.5
    device: Annotated[str | None, Option(help="cpu or cuda.")] = None
    stream: Annotated[
        bool | None, Option(help="Read in batches, in little memory. [default: if large]")
    ] = None
    scheduler: Annotated[
        str | None, Option(metavar="ADDRESS", help="Thin on the workers of this Dask scheduler.")
    ] = None

    def check(self) -> None:
        self.refuse_together(_CONFLICTS)
        super().check()
        if not self.target and (unused := self.given("loss", "task")):
            raise ValueError(f"{unused[0]} needs --target, the column to predict.")
        if self.method == "stein" and not self.given(*SCORES):
            raise ValueError("--method stein needs --scores, --scores-file or --diagnostics.")
        if self.scheduler and any(map(is_pipe, self.files)):
            raise ValueError("Workers cannot read a pipe; name files that they can all reach.")
        if self.extension == ".npy" and self.weights != "equal":
            raise ValueError(".npy cannot hold weights; write .csv or .parquet.")
        inputs = [*self.input_paths, *([self.keep] if self.keep else [])]
        record = None if self.output == STANDARD_STREAM else self.record
        check_outputs([self.output, self.config, self.report, self.json, record], inputs)

    @cached_property
    def settings(self) -> Settings:
        """The options that the library knows under the same names."""
        shared = (f.name for f in fields(Settings) if getattr(self, f.name, None) is not None)
        return Settings(**{name: getattr(self, name) for name in shared}, n_jobs=self.jobs)

    @property
    def record(self) -> Path | None:
        """Where `estimate` will look for what the rows stand in for. An array has no origins."""
        if self.output != STANDARD_STREAM:
            return None if self.extension == ".npy" else record_path(self.output)
        file = _REDIRECTED.resolve()
        return record_path(file) if file.is_file() and os.access(file.parent, os.W_OK) else None

    @property
    def config(self) -> Path | None:
        """The file that CmdStanPy needs beside Stan draws."""
        return config_path(self.output) if self.extension == STAN_CSV else None

    @property
    def extension(self) -> str:
        return ".csv" if self.output == STANDARD_STREAM else extension_of(self.output)
