"""`fewpoints thin`."""

import sys
from dataclasses import replace
from typing import Any

from fewpoints.cli import streaming
from fewpoints.cli.chains import count_divergent, members_in
from fewpoints.cli.options import as_whole_sample, expanded, listed, split_names
from fewpoints.cli.scores import Scored, from_columns, from_diagnostics, from_files
from fewpoints.cli.thin_options import IN_MEMORY, SCORES, ThinOptions
from fewpoints.cli.weighting import Weighing
from fewpoints.coreset import Coreset
from fewpoints.files.cmdstan import unconstrained_parameters
from fewpoints.files.origins import input_rows
from fewpoints.files.outputs import write_together
from fewpoints.files.reading import Options, open_table
from fewpoints.files.source import Kinds
from fewpoints.files.stan_draws import stan_config
from fewpoints.files.table import Table
from fewpoints.files.writing import ChosenRows, check_format
from fewpoints.in_memory import thin_in_memory
from fewpoints.names import in_order
from fewpoints.samples import Selection
from fewpoints.samples.burn_in import refuse_if_nested
from fewpoints.samples.cells import CellType
from fewpoints.samples.chains import Chains
from fewpoints.samples.rows import Named
from fewpoints.samples.weighting import Weights
from fewpoints.settings import Settings

_FILES_NAMED = 8


class Thin(ThinOptions):
    """Write the rows that best stand in for all the rows of FILES."""

    def run(self) -> None:
        self.check()
        with self.open(self.files) as table:
            weighing = self._weighing(table)
            kinds, targets = self._kinds(table, weighing), self._target_kinds(table)
            check_format(self.extension, table, kinds | targets)
            core = self._thin(table, weighing, kinds, targets)
            used = [*kinds] if self.diagnostics else [*core.columns, *targets]
            chosen = ChosenRows(table, core.indices[core.order], core.weights[core.order])
            rows = chosen.encoded(self.extension, used)

        contents = {self.output: rows}
        if self.config:
            contents[self.config] = stan_config(self.output, len(core))
        work: dict[str, Any] = {"n_jobs": self.jobs, "progress": self.progress}
        report = core.report(**work) if self.json or not self.quiet else None
        if self.json and report:
            contents[self.json] = f"{report.to_json()}\n".encode()
        if self.report:
            contents[self.report] = core.to_html(**work).encode()
        write_together(contents)

        scale = " (unconstrained)" if self.diagnostics else ""
        self.say(*table.notes, f"thinned on {listed([*core.columns, *targets])}{scale}")
        if carried := sorted(set(table.names) - set(used), key=table.names.index):
            self.say(f"did not thin on {listed(carried)}")
        if report and not self.quiet:
            print(report.summary(), file=sys.stderr)

    def _with_origin(
        self, core: Coreset, table: Table, weighing: Weighing, *, in_memory: bool
    ) -> Coreset:
        if self.quiet and not (self.json or self.report):
            return core
        labels = [source.label for source in table.sources]
        more = f" and {len(labels) - _FILES_NAMED:,} more" * (len(labels) > _FILES_NAMED)
        source = ", ".join(labels[:_FILES_NAMED]) + more
        chains = Chains()  # Rows that were only summarised cannot be told by chain.
        if in_memory and (weighing.chains or weighing.is_of_chains(table)):
            chains = weighing.chains or Chains(members_in(table, self._is_one_run))
        chains = replace(chains, n_divergent=count_divergent(table))
        return core.noting(self.seed, source, chains, weighing.notes)

    def _thin(self, table: Table, weighing: Weighing, kinds: Kinds, targets: Kinds) -> Coreset:
        selection = Selection(list(kinds) if self.included(table) else None)
        settings = replace(self.settings, selection=selection, burn_in=0)
        needs = self.given(*IN_MEMORY)
        is_large = self.stream is None and streaming.is_needed(table, kinds, needs)
        if not (self.scheduler or self.stream or is_large):
            core = self._in_memory(table, weighing, kinds, targets, settings)
            return self._with_origin(core, table, weighing, in_memory=True)
        if needs:
            raise ValueError(
                f"The input is read in batches, which cannot honour {needs[0]}. "
                "Do without it, or give --no-stream if the rows fit in memory."
            )
        if self.scheduler:
            core = streaming.on_cluster(table, kinds, weighing, settings, self.scheduler, self.seed)
        else:
            core = streaming.in_batches(table, kinds, weighing, settings, self.seed)
        is_whole = not (core.is_of_summary or self.burn_in)  # as the summary of a short input is
        return self._with_origin(core, table, weighing, in_memory=is_whole)

    def _in_memory(
        self, table: Table, weighing: Weighing, kinds: Kinds, targets: Kinds, settings: Settings
    ) -> Coreset:
        weights = weighing.read(table)
        if weights is not None and self.method != "auto":
            raise ValueError(
                f"--method {self.method} takes no weights, and column {weighing.column!r} holds "
                "some; leave --method out."
            )
        if self.given(*SCORES):
            scored = self._scored(table, kinds)
            inputs = weighing.of_whole(Named(scored.draws, scored.names), weights)
            inputs = replace(inputs, scores=scored.scores)
            settings = replace(settings, selection=Selection(scored.names))
        else:
            sample = as_whole_sample(table.values(kinds | targets), kinds | targets)
            inputs = replace(weighing.of_whole(sample, weights), y=list(targets) or None)
        if self.keep:
            # An output has its own layout, whatever the options say of the input's.
            options = Options(group=self.group if self.keep.suffix.lower() == ".nc" else None)
            with open_table([self.keep], options) as earlier:
                inputs = replace(inputs, keep=input_rows(earlier, table))
            table.remarks.append(f"the first {len(inputs.keep):,} rows are those of {self.keep}")
        if self.like:
            with self.open(expanded(self.like)) as like:
                inputs = replace(inputs, **self._as_target(like, kinds))
            table.remarks += [f"{note} (--like)" for note in like.notes]
        return thin_in_memory(inputs, settings, self.seed)

    def _as_target(self, like: Table, kinds: Kinds) -> dict[str, Any]:
        """The columns that it shares with the input, weighted as the input would be."""
        shared = [name for name in kinds if name in like.names]
        own = like.choose(shared, as_text=[name for name in shared if kinds[name] == CellType.TEXT])
        weighing = Weighing() if self.unweighted else Weighing.shown(like, self.excluded(like))
        if (name := self.sample_weight or self.log_weight) in like.names:
            weighing = Weighing(name, is_log=bool(self.log_weight))
        read = weighing.of_whole(as_whole_sample(like.values(own), own), weighing.read(like))
        weights = Weights.of(read.sample, read.sample_weight, read.log_weight).values
        like.remarks += [f"weighted by column {weighing.column!r}"] * (weights is not None)
        read.sample.label = like.sources[0].label
        return {"target": read.sample, "target_weight": False if weights is None else weights}

    def _weighing(self, table: Table) -> Weighing:
        if pattern := self.sample_weight or self.log_weight:
            weighing = Weighing.named(table, pattern, is_log=bool(self.log_weight))
        else:
            weighing = (
                Weighing() if self.unweighted else Weighing.shown(table, self.excluded(table))
            )
        if not self.burn_in:
            return weighing
        refuse_if_nested(table.roles.convention.is_nested)
        chains = Chains(members_in(table, self._is_one_run))
        return weighing.after(self.settings.burn_in, chains, len(table))

    @property
    def _is_one_run(self) -> bool:
        return len(self.files) == 1  # which may be a folder of parts

    def _kinds(self, table: Table, weighing: Weighing) -> Kinds:
        if unconstrained_parameters(table.names) and not self.columns:
            raise ValueError(
                f"{table.sources[0].label} is a diagnostic file. Give the chains as FILES, "
                "and this with --diagnostics."
            )
        roles = [*(self.target or ()), *(self.scores or ()), *weighing.kinds]
        return self.choose(table, other_than=split_names(roles, table.names))

    def _target_kinds(self, table: Table) -> Kinds:
        if not self.target:
            return {}
        lists = self.target, self.categorical
        targets, as_text = (split_names(given, table.names) for given in lists)
        kinds = table.choose(targets, as_text=as_text)
        return {
            name: CellType.FINITE if kind == CellType.NUMBER else kind
            for name, kind in kinds.items()
        }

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
