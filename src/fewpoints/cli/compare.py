"""`fewpoints compare`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from fewpoints.cli.options import Command, as_sample, expanded, listed, split_names
from fewpoints.cli.parameters import Argument, Option
from fewpoints.cli.weighting import Weighing
from fewpoints.discrepancy import two_sample_test
from fewpoints.files.outputs import STANDARD_STREAM, check_outputs, write_together
from fewpoints.files.source import Kinds
from fewpoints.files.table import Table
from fewpoints.names import matching
from fewpoints.samples.cells import CellType, stored_type
from fewpoints.samples.kinds import as_rows
from fewpoints.samples.selection import Selection

_VERSUS = Path("vs")


@dataclass
class Compare(Command):
    """Test whether two samples come from the same distribution."""

    files: Annotated[
        list[Path], Argument(metavar="A B", help="Two files, or several: A1 A2 vs B1 B2.")
    ]
    autocorrelated: Annotated[
        bool | None,
        Option(
            "--autocorrelated/--independent",
            help="Whether rows depend on their neighbours. [default: if files or rows show it]",
        ),
    ] = None
    kernel: Annotated[str | None, Option(help="A kernel's name, to test with it alone.")] = None
    json: Annotated[
        Path | None, Option(metavar="FILE", help="Write the result as JSON; - is standard output.")
    ] = None

    report: Annotated[
        Path | None, Option(metavar="FILE", help="Write the result as a web page, with a figure.")
    ] = None

    def run(self) -> None:
        first, second = self._sides()
        check_outputs([self.json, self.report], [*first, *second])
        with self.open(first) as a, self.open(second) as b:
            kinds, other_kinds = self._kinds(a, b), self._kinds(b, a)
            _check_same_names(kinds, other_kinds)
            x, y = as_sample(a.values(kinds), kinds), as_sample(b.values(other_kinds), other_kinds)
        _check_same_kinds(x, y)
        # With nothing to say that they are chains, the rows' order decides.
        shown = a.is_chain or b.is_chain or None
        are_chains = shown if self.autocorrelated is None else self.autocorrelated
        columns = [*kinds] if self.included(a) else Selection().of(as_rows(x))
        result = two_sample_test(
            x,
            y,
            columns=columns,
            kernel=self.kernel,
            effort=self.effort,
            autocorrelated=are_chains,
            n_jobs=self.jobs,
            rng=self.seed,
        )
        facts = {
            "statistic": result.statistic,
            "pvalue": result.pvalue,
            "rows": [len(a), len(b)],
            "columns": columns,
            "autocorrelated": result.autocorrelated,
            "column_pvalues": dict(result.columns),
            "only_together": result.only_together,
            "pairs": result.pairs,
            "too_short": result.too_short,
            "assumed": result.assumed,
            "warnings": result.warnings,
        }
        sources = [_described(table) for table in (a, b)]
        contents = {STANDARD_STREAM: f"{result}\n".encode()}
        if self.report:
            contents[self.report] = result.to_html(sources).encode()
        if self.json:
            contents[self.json] = f"{json.dumps(facts, indent=2)}\n".encode()
        write_together(contents)
        notes = dict.fromkeys([*a.notes, *b.notes])
        self.say(*notes, f"compared x = {sources[0]} and y = {sources[1]} on {listed(columns)}")

    def _sides(self) -> tuple[list[Path], list[Path]]:
        cut = self.files.index(_VERSUS) if _VERSUS in self.files else None
        first, second = self.files[:cut], [] if cut is None else self.files[cut + 1 :]
        if cut is None and len(first) == 1:
            first = expanded(first)
        if cut is None and len(first) == 2:
            first, second = first[:1], first[1:]
        if not (first and second):
            raise ValueError("Name two files, or two lists of files with the word vs between them.")
        return expanded(first), expanded(second)

    def _kinds(self, table: Table, other: Table) -> Kinds:
        """A pattern need only match on one side, so that it can leave out what the other lacks."""
        weighing = Weighing.shown(table, self.excluded(table))
        if weighing.read(table) is not None:
            raise ValueError(
                f"{table.sources[0].label} holds weighted rows, by column {weighing.column!r}, and "
                "the test takes no weights. Compare equally weighted draws instead."
            )
        excluded = matching(self.excluded(table), [*table.names, *other.names])
        as_text = split_names(self.categorical, table.names)
        return table.choose(self.included(table), [*excluded.intersection(table.names)], as_text)


def _described(table: Table) -> str:
    more = len(table.sources) - 1
    return f"{table.sources[0].label}{f' and {more:,} more' * (more > 0)} ({len(table):,} rows)"


def _check_same_names(first: Kinds, second: Kinds) -> None:
    if unshared := sorted(set(first) ^ set(second)):
        raise ValueError(
            f"Only one side has column {unshared[0]!r}. "
            "Choose what to compare with --columns or --exclude."
        )


def _check_same_kinds(first: object, second: object) -> None:
    def text_in(sample: object) -> set[str]:
        fields = getattr(sample, "schema", ())
        return {field.name for field in fields if stored_type(field.type) == CellType.TEXT}

    for name in sorted(text_in(first) ^ text_in(second)):
        raise ValueError(f"Column {name!r} is text on one side only; give --categorical.")
