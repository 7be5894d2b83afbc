"""What rows are to stand in for: FILES, with their weights, burn-in and scores, or --like."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from fewpoints.arrays import Integers
from fewpoints.cli.chains import members_in
from fewpoints.cli.options import (
    Command,
    NameList,
    as_whole_sample,
    expanded,
    names_option,
    path_option,
    split_names,
)
from fewpoints.cli.parameters import Argument, Option
from fewpoints.cli.scores import Scored, from_columns, from_diagnostics, from_files
from fewpoints.cli.weighting import Weighing
from fewpoints.files.cmdstan import unconstrained_parameters
from fewpoints.files.reading import Options, open_table
from fewpoints.files.source import Kinds
from fewpoints.files.table import Table
from fewpoints.names import in_order
from fewpoints.samples import Selection
from fewpoints.samples.burn_in import as_burn_in, refuse_if_nested
from fewpoints.samples.cells import CellType
from fewpoints.samples.chains import Chains
from fewpoints.samples.rows import Named
from fewpoints.samples.weighting import Weights
from fewpoints.settings import Inputs

SCORES = ("scores", "scores_file", "diagnostics")
_WEIGHT_CONFLICTS = [
    (["sample_weight", "log_weight"], ["unweighted"]),
    (["sample_weight"], ["log_weight"]),
]
_CONFLICTS = [
    (["like"], [*SCORES]),
    (["scores"], ["scores_file"]),
    (["diagnostics"], ["scores", "scores_file", "columns", "exclude", "var_names"]),
]


@dataclass
class WeighedCommand(Command):
    """One that reads FILES with their weights."""

    files: Annotated[
        list[Path],
        Argument(help="CmdStan CSV, CSV, TSV, Parquet, NetCDF, Zarr or .npy; - is standard input."),
    ]
    sample_weight: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="The column of the input rows' weights. [default: the sampler's own]",
        ),
    ] = None
    log_weight: Annotated[
        str | None, Option(metavar="NAME", help="The column of log weights, instead.")
    ] = None
    unweighted: Annotated[
        bool, Option("--unweighted", help="Ignore the sampler's own weights.")
    ] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        self.files = expanded(self.files)

    def check(self) -> None:
        self.refuse_together(_WEIGHT_CONFLICTS)

    def weighing(self, table: Table) -> Weighing:
        if pattern := self.sample_weight or self.log_weight:
            return Weighing.named(table, pattern, is_log=bool(self.log_weight))
        return Weighing() if self.unweighted else Weighing.shown(table, self.excluded(table))


@dataclass
class SampleCommand(WeighedCommand):
    """The same options give `thin` and `estimate` the same distribution."""

    burn_in: Annotated[
        float | None,
        Option(help="Leave out this share, or this many rows, at the start of each chain."),
    ] = None
    like: Annotated[
        list[Path] | None, path_option(help="Another sample, for the chosen rows to resemble.")
    ] = None
    scores: Annotated[
        NameList, names_option("Columns with the gradient of the log density, to correct bias.")
    ] = None
    scores_file: Annotated[
        list[Path] | None, path_option(help="A file of those gradients, instead.")
    ] = None
    diagnostics: Annotated[
        list[Path] | None,
        path_option(help="Take those gradients from each chain's Stan diagnostic file."),
    ] = None

    def check(self) -> None:
        super().check()
        self.refuse_together(_CONFLICTS)
        if self.diagnostics and len(expanded(self.diagnostics)) != len(self.files):
            raise ValueError(
                f"There are {len(self.files)} FILES and {len(expanded(self.diagnostics))} for "
                "--diagnostics. Repeat the flag for each chain, or put a pattern in quotes."
            )
        if self.burn_in and len(self.files) > 1 and any(map(Path.is_dir, self.files)):
            raise ValueError("--burn-in takes a file for each chain, or a single folder.")

    @property
    def input_paths(self) -> list[Path]:
        others = [*(self.scores_file or ()), *(self.diagnostics or ()), *(self.like or ())]
        return [*self.files, *expanded(others)]

    def open_output(self, path: Path) -> AbstractContextManager[Table]:
        """An earlier output has its own layout, whatever the options say of the input's."""
        group = self.group if path.suffix.lower() == ".nc" else None
        return open_table([path], Options(group=group))

    def weighing(self, table: Table) -> Weighing:
        weighing = super().weighing(table)
        if not self.burn_in:
            return weighing
        refuse_if_nested(table.roles.convention.is_nested)
        chains = Chains(self.members(table))
        return weighing.after(as_burn_in(self.burn_in), chains, len(table))

    def members(self, table: Table) -> dict[str, Integers]:
        return members_in(table, is_one_run=len(self.files) == 1)  # which may be a folder of parts

    def chains(self, table: Table, weighing: Weighing) -> Chains:
        """Those among the rows after the burn-in, if the files hold a sampler's."""
        if weighing.chains:
            return weighing.chains
        return Chains(self.members(table)) if weighing.is_of_chains(table) else Chains()

    def kinds(self, table: Table, weighing: Weighing, targets: Sequence[str] = ()) -> Kinds:
        if unconstrained_parameters(table.names) and not self.columns:
            raise ValueError(
                f"{table.sources[0].label} is a diagnostic file. Give the chains as FILES, "
                "and this with --diagnostics."
            )
        roles = [*targets, *(self.scores or ()), *weighing.kinds]
        return self.choose(table, other_than=split_names(roles, table.names))

    def selection(self, table: Table, kinds: Kinds) -> Selection:
        return Selection(list(kinds) if self.included(table) else None)

    def read(
        self, table: Table, weighing: Weighing, kinds: Kinds, targets: Kinds
    ) -> tuple[Inputs, Selection]:
        """All the rows in memory, and which of their columns count."""
        weights = weighing.read(table)
        if self.given(*SCORES):
            scored = self._scored(table, kinds)
            inputs = weighing.of_whole(Named(scored.draws, scored.names), weights)
            return replace(inputs, scores=scored.scores), Selection(scored.names)
        sample = as_whole_sample(table.values(kinds | targets), kinds | targets)
        inputs = replace(weighing.of_whole(sample, weights), y=list(targets) or None)
        if self.like:
            with self.open(expanded(self.like)) as like:
                inputs = replace(inputs, **self._as_target(like, kinds))
            table.remarks += [f"{note} (--like)" for note in like.notes]
        return inputs, self.selection(table, kinds)

    def _as_target(self, like: Table, kinds: Kinds) -> dict[str, Any]:
        """The columns that it shares with the input, weighted as the input would be."""
        shared = [name for name in kinds if name in like.names]
        as_text = [name for name in shared if kinds[name] == CellType.TEXT]
        own = like.choose(shared, as_text=as_text, needs_values=True)
        weighing = Weighing() if self.unweighted else Weighing.shown(like, self.excluded(like))
        if (name := self.sample_weight or self.log_weight) in like.names:
            weighing = Weighing(name, is_log=bool(self.log_weight))
        read = weighing.of_whole(as_whole_sample(like.values(own), own), weighing.read(like))
        weights = Weights.of(read.sample, read.sample_weight, read.log_weight).values
        like.remarks += [f"weighted by column {weighing.column!r}"] * (weights is not None)
        read.sample.label = like.sources[0].label
        return {"target": read.sample, "target_weight": False if weights is None else weights}

    def _scored(self, table: Table, kinds: Kinds) -> Scored:
        if self.diagnostics:
            with self.open(expanded(self.diagnostics)) as diagnostics:
                return from_diagnostics(table, diagnostics)
        ordered = in_order(self.included(table), table.names) or list(kinds)
        names = [name for name in ordered if kinds.get(name) in (CellType.NUMBER, CellType.FINITE)]
        if self.scores_file:
            with self.open(expanded(self.scores_file)) as gradients:
                return from_files(table, names, gradients)
        score_names = in_order(split_names(self.scores, table.names), table.names)
        return from_columns(table, names, score_names)
