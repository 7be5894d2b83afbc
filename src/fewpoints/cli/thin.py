"""`fewpoints thin`."""

import sys
from dataclasses import replace
from typing import Any

from fewpoints.arrays import Integers
from fewpoints.cli import streaming
from fewpoints.cli.chains import count_divergent
from fewpoints.cli.options import listed, split_names
from fewpoints.cli.recording import open_recorded, recalled, record_of, remarks_on
from fewpoints.cli.thin_options import IN_MEMORY, ThinOptions
from fewpoints.cli.weighting import Weighing
from fewpoints.coreset import Coreset
from fewpoints.files.origins import input_rows
from fewpoints.files.outputs import write_together
from fewpoints.files.source import Kinds
from fewpoints.files.stan_draws import stan_config
from fewpoints.files.table import Table
from fewpoints.files.writing import ChosenRows, check_format
from fewpoints.in_memory import thin_in_memory
from fewpoints.samples.cells import CellType
from fewpoints.samples.chains import Chains
from fewpoints.settings import Settings

_FILES_NAMED = 8


class Thin(ThinOptions):
    """Write the rows that best stand in for all the rows of FILES."""

    def run(self) -> None:
        self.check()
        if not self.keep:
            self._write(None, [])
            return
        with open_recorded(self, self.keep) as (earlier, found):
            options = recalled(self, *found) if found else {}
            command = replace(self, **options)
            command.check()
            command._write(earlier, remarks_on(options))

    def _write(self, earlier: Table | None, remarks: list[str]) -> None:
        with self.open(self.files) as table:
            table.remarks += remarks
            weighing = self.weighing(table)
            kinds = self.kinds(table, weighing, self.target or ())
            targets = self._target_kinds(table)
            check_format(self.extension, table, kinds | targets)
            keep = None if earlier is None else input_rows(earlier, table)
            core = self._thin(table, weighing, kinds, targets, keep)
            used = [*kinds] if self.diagnostics else [*core.columns, *targets]
            chosen = ChosenRows(table, core.indices[core.order], core.weights[core.order])
            contents = {self.output: chosen.encoded(self.extension, used)}
            records = {
                path: record_of(self, table, weighing, core.indices, path.parent).encoded()
                for path in filter(None, [self.record])
            }

        if self.config:
            contents[self.config] = stan_config(self.output, len(core))
        work: dict[str, Any] = {"n_jobs": self.jobs, "progress": self.progress}
        report = core.report(**work) if self.json or not self.quiet else None
        if self.json and report:
            contents[self.json] = f"{report.to_json()}\n".encode()
        if self.report:
            contents[self.report] = core.to_html(**work).encode()
        write_together(contents | records)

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
        # Rows that were only summarised cannot be told by chain.
        chains = self.chains(table, weighing) if in_memory else Chains()
        chains = replace(chains, n_divergent=count_divergent(table))
        return core.noting(self.seed, source, chains, weighing.notes)

    def _thin(
        self, table: Table, weighing: Weighing, kinds: Kinds, targets: Kinds, keep: Integers | None
    ) -> Coreset:
        settings = replace(self.settings, selection=self.selection(table, kinds), burn_in=0)
        needs = self.given(*IN_MEMORY)
        is_large = self.stream is None and streaming.is_needed(table, kinds, needs)
        if not (self.scheduler or self.stream or is_large):
            core = self._in_memory(table, weighing, kinds, targets, settings, keep)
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
        self,
        table: Table,
        weighing: Weighing,
        kinds: Kinds,
        targets: Kinds,
        settings: Settings,
        keep: Integers | None,
    ) -> Coreset:
        if self.method != "auto" and weighing.read(table) is not None:
            raise ValueError(
                f"--method {self.method} takes no weights, and column {weighing.column!r} holds "
                "some; leave --method out."
            )
        inputs, selection = self.read(table, weighing, kinds, targets)
        if keep is not None:
            inputs = replace(inputs, keep=keep)
            table.remarks.append(f"the first {len(keep):,} rows are those of {self.keep}")
        return thin_in_memory(inputs, replace(settings, selection=selection), self.seed)

    def _target_kinds(self, table: Table) -> Kinds:
        if not self.target:
            return {}
        lists = self.target, self.categorical
        targets, as_text = (split_names(given, table.names) for given in lists)
        kinds = table.choose(targets, as_text=as_text, needs_values=True)
        return {
            name: CellType.FINITE if kind == CellType.NUMBER else kind
            for name, kind in kinds.items()
        }
