"""`fewpoints estimate`."""

import re
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import numpy as np

from fewpoints.arrays import Floats, Integers
from fewpoints.cli import streaming
from fewpoints.cli.answers import Questions, as_csv, as_json, as_table
from fewpoints.cli.chains import count_divergent
from fewpoints.cli.mismatch import signs_of_mismatch
from fewpoints.cli.options import NameList, expanded, listed, names_option, path_option, split_names
from fewpoints.cli.parameters import Option
from fewpoints.cli.recording import differences, open_recorded, recalled, remarks_on
from fewpoints.cli.sample import SCORES, SampleCommand
from fewpoints.files.origins import added_columns, input_rows
from fewpoints.files.outputs import STANDARD_STREAM, check_outputs, printable, write_together
from fewpoints.files.reading import Options
from fewpoints.files.records import Record, digests_of
from fewpoints.files.results import Results, TextColumns
from fewpoints.files.runs import Runs
from fewpoints.files.table import Table
from fewpoints.names import in_order
from fewpoints.pools import repeatable
from fewpoints.report import Evidence
from fewpoints.report.advice import about_possible_weights
from fewpoints.report.quality import about_input
from fewpoints.settings import Settings
from fewpoints.thinning.posing import pose
from fewpoints.thinning.reference import Choice
from fewpoints.workers import Workers

_LAYOUT_FLAG = re.compile(r"--((?:no-)?)(header|delimiter|decimal|skip|encoding)\b")
_CELL_REMEDY = re.compile(r"\. (Correct it|Save plain).*--exclude\.$")
_NO_RECORD = (
    "No record of thin's options lies beside {chosen}, so these figures are for the input as you "
    "gave it. They are wrong if thin had a --burn-in, weights, --like or scores that you left out."
)


@dataclass(kw_only=True)
class EstimateFromFiles(SampleCommand):
    """Estimate a simulator's results on all rows from a few runs.

    FILES are the files that you thinned.
    Any weights, burn-in, scores or --like are those that thin recorded beside its output.
    """

    chosen: Annotated[Path, path_option(help="The rows that thin wrote, or the first of them.")]
    results: Annotated[
        list[Path],
        path_option(help="The outputs, a row for each run. For several files, quote a pattern."),
    ]
    outputs: Annotated[
        NameList, names_option("The columns of the results to use. [default: all outputs]")
    ] = None
    quantiles: Annotated[
        NameList, Option(metavar="LEVELS", help="The quantiles to show. [default: 0.025,0.5,0.975]")
    ] = None
    above: Annotated[
        NameList, Option(metavar="[NAME=]LIMIT", help="Add the probability of exceeding this.")
    ] = None
    below: Annotated[
        NameList, Option(metavar="[NAME=]LIMIT", help="Add the probability of being below this.")
    ] = None
    correlations: Annotated[
        bool, Option("--correlations", help="Add the correlation of each pair of outputs.")
    ] = False
    output: Annotated[
        Path | None, path_option("--output", "-o", help="Also write the figures: .csv or .json.")
    ] = None
    trust_input: Annotated[
        bool,
        Option("--trust-input", help="Take FILES and options as given, whatever was thinned."),
    ] = False
    stream: Annotated[
        bool | None, Option(help="Keep only a random part of FILES in memory. [default: if large]")
    ] = None
    results_delimiter: Annotated[str | None, Option(help="--delimiter, for the results.")] = None
    results_decimal: Annotated[str | None, Option(help="--decimal, for the results.")] = None
    results_header: Annotated[bool | None, Option(help="--header, for the results.")] = None
    results_skip: Annotated[int | None, Option(min=0, help="--skip, for the results.")] = None
    results_encoding: Annotated[str | None, Option(help="--encoding, for the results.")] = None

    def check(self) -> None:
        super().check()
        self.refuse_together([(["stream"], ["like", *SCORES])])
        if self.given("effort"):
            raise ValueError("estimate has no use for --effort; leave it out.")
        if self.output not in (None, STANDARD_STREAM) and self._extension not in (".csv", ".json"):
            raise ValueError(f"Cannot tell the format of {self.output}; end it in .csv or .json.")
        inputs = [*self.input_paths, self.chosen, *expanded(self.results)]
        if inputs.count(STANDARD_STREAM) > 1:
            raise ValueError("Standard input can be read only once; name the other files.")
        check_outputs([self.output], inputs)
        ends = self.files[0], self.files[-1], self.results[0]
        first, last, result = (re.sub(r"\d+", "0", str(path)) for path in ends)
        if first != last == result:
            raise ValueError(
                f"{self.files[-1]} is among FILES, but is named like the results. Put the pattern "
                "after --results in quotes."
            )

    @repeatable
    def run(self) -> None:
        self.check()
        with open_recorded(self, self.chosen) as (chosen, found):
            options = recalled(self, *found) if found and not self.trust_input else {}
            command = replace(self, **options)
            command.check()
            with command.open(self.files) as table:
                table.remarks += remarks_on(options)
                command._answer(table, chosen, found[0] if found else None)

    def _answer(self, table: Table, chosen: Table, record: Record | None) -> None:
        from fewpoints.estimates import Outputs, estimate  # importing SciPy is slow

        rows, weights = input_rows(chosen, table), _weights_of(chosen)
        runs, values = self._runs(chosen)
        names = list(values)
        asked = Questions.of(names, self.quantiles, self.above, self.below, self.correlations)
        order = np.argsort(rows, kind="stable")
        outputs = Outputs.of({name: own[order] for name, own in values.items()}, None, len(rows))
        with Workers(self.jobs, self.progress) as workers:
            choice = rows[order], weights[order]
            evidence, whole_worth, doubts = self._evidence(table, choice, record, workers)
            result = estimate(evidence, outputs, False, workers, whole_worth)
            warnings = [*doubts, *runs.warnings, *result.warnings]
            warnings += about_input(evidence, workers)

        answers, outlook = list(asked.answers(result)), result.outlook()
        contents = {STANDARD_STREAM: as_table(answers, outlook, warnings)}
        if self.output:
            is_json = self._extension == ".json"
            contents[self.output] = (
                as_json(answers, outlook, warnings) if is_json else as_csv(answers)
            )
        self.say(*table.notes, *(f"{note} (--results)" for note in runs.results.notes))
        self.say(f"matched {len(runs.results):,} results by {runs.matched_by}")
        if runs.unused:
            self.say(f"did not take as outputs {listed(runs.unused)}")
        write_together(contents)
        for warning in warnings if self.output == STANDARD_STREAM else ():
            print(printable(f"Warning: {warning}"), file=sys.stderr)

    def _runs(self, chosen: Table) -> tuple[Runs, dict[str, Floats]]:
        """The readers' advice names the flags for FILES, so it is put in terms of the results'."""
        cells, label = TextColumns.of(chosen), chosen.sources[0].label
        try:
            layout = Options(
                delimiter=self.results_delimiter,
                decimal=self.results_decimal,
                header=self.results_header,
                skip=self.results_skip,
                encoding=self.results_encoding,
            )
            results = Results.read(expanded(self.results), layout)
            names = list(results.texts)
            asked = in_order(split_names(self.outputs, names), names)
            runs = Runs(cells, label, added_columns(chosen), results, asked)
            return runs, runs.outputs
        except ValueError as error:
            remedy = ". Write a plain number, or NA if that run failed, or give --outputs."
            message = _CELL_REMEDY.sub(remedy, _LAYOUT_FLAG.sub(r"--\1results-\2", str(error)))
            raise ValueError(message) from error

    def _evidence(
        self, table: Table, choice: Choice, record: Record | None, workers: Workers
    ) -> tuple[Evidence, float | None, list[str]]:
        """The rows as a coreset of the input, its size if it is resampled, and any doubts."""
        weighing, rng = self.weighing(table), np.random.default_rng(self.seed)
        doubts = differences(self, table, weighing, record) if record else []
        self._refuse_unless_trusted(doubts)
        (rows, weights), whole_worth = choice, None
        kinds, needs = self.kinds(table, weighing), self.given("like", *SCORES)
        chains, members = self.chains(table, weighing), self.members(table)
        table.remarks += [note.removesuffix(".") for note in weighing.notes]
        if self.stream or (self.stream is None and streaming.is_needed(table, kinds, needs)):
            if needs:
                raise ValueError(
                    f"The input is too large to read whole, which {needs[0]} needs. Give "
                    "--no-stream if the rows fit in memory."
                )
            inputs, held, whole_worth = streaming.resample(table, kinds, weighing, rows, rng)
            selection = self.selection(table, kinds)
            chains = replace(chains, members=_among(members, held) if chains.members else {})
        else:
            (inputs, selection), held = self.read(table, weighing, kinds, {}), np.arange(len(table))

        keep = np.searchsorted(held, rows)
        settings = Settings(size=len(rows), selection=selection, n_jobs=self.jobs)
        sample, problem = pose(replace(inputs, keep=keep), settings, workers)
        if chains.members and sample.rows.members is not None:
            chains = replace(chains, members=sample.rows.members)  # with rows kept from a burn-in
        chains = replace(chains, n_divergent=count_divergent(table))
        evidence = Evidence(sample, problem, (sample.rows.places(keep), weights), chains)

        table.remarks += [note[:-1] for note in about_possible_weights(sample.encoder.numeric)]
        if doubts or (record and record.digests and record.digests == digests_of(self.files)):
            return evidence, whole_worth, doubts
        numbers = held[sample.rows.row_numbers(np.arange(len(sample.rows)))]
        signs = signs_of_mismatch(evidence, numbers, members, workers)
        self._refuse_unless_trusted([f"{s.cause}. {s.remedy}." for s in signs if s.is_sure])
        doubts = [f"{sign.cause}. {sign.remedy}." for sign in signs]
        if record is None and not self.trust_input:
            doubts.append(_NO_RECORD.format(chosen=self.chosen))
        return evidence, whole_worth, doubts

    def _refuse_unless_trusted(self, doubts: list[str]) -> None:
        if doubts and not self.trust_input:
            raise ValueError(
                f"{doubts[0]} To estimate for the input and options just as you give them, add "
                "--trust-input."
            )

    @property
    def _extension(self) -> str:
        return self.output.suffix.lower() if self.output else ""


def _weights_of(chosen: Table) -> Floats:
    """The first rows of a coreset count with their own weights, rescaled."""
    weights = chosen.numbers(added_columns(chosen)[-1:])[:, 0].astype(np.float64)
    if not weights.sum() > 0:
        raise ValueError(
            f"The weights in {chosen.sources[0].label} sum to {weights.sum():.3g}; give more of "
            "the chosen rows, with the weights that thin wrote."
        )
    return weights / weights.sum()


def _among(members: dict[str, Integers], held: Integers) -> dict[str, Integers]:
    places = {name: np.flatnonzero(np.isin(held, own)) for name, own in members.items()}
    return {name: own for name, own in places.items() if len(own)}
