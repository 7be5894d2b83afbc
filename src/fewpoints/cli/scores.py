"""The three places that the command finds scores in, and the draws that they belong to."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fewpoints.arrays import Points
from fewpoints.cli.options import listed
from fewpoints.files.cmdstan import unconstrained_parameters
from fewpoints.files.table import Table

_LOG_DENSITY = re.compile(r"(?i)lp|log[_. ]?(p|prob|post|posterior|density|lik|like|likelihood)")


@dataclass(frozen=True)
class Scored:
    names: list[str]
    draws: Points
    scores: Points


def from_columns(table: Table, names: Sequence[str], score_names: Sequence[str]) -> Scored:
    names = _parameters(names, len(score_names))
    return Scored(names, *np.hsplit(table.numbers([*names, *score_names]), 2))


def from_files(table: Table, names: Sequence[str], scores: Table) -> Scored:
    """Columns are matched by name where the files share them, and otherwise in order."""
    score_names = list(scores.choose())
    names = _parameters(names, len(score_names), known=score_names)
    draws = table.numbers(names)
    gradients = scores.numbers(names if set(names) <= set(score_names) else score_names)
    if len(gradients) != len(draws):
        raise ValueError(
            f"--scores-file has {len(gradients):,} rows for {len(draws):,} draws; "
            "give one row of scores for each draw."
        )
    return Scored(names, draws, gradients)


def from_diagnostics(table: Table, diagnostics: Table) -> Scored:
    """Stan saves the unconstrained draws, and the gradient of minus their log density."""
    names = unconstrained_parameters(diagnostics.names)
    if not names or "lp__" not in table.names:
        raise ValueError(
            "--diagnostics needs CmdStan's chains as FILES, and for each the diagnostic_file with "
            "its p_ and g_ columns."
        )
    for chain, diagnostic in zip(table.sources, diagnostics.sources, strict=True):
        ours, theirs = (Table([source]).numbers(["lp__"]) for source in (chain, diagnostic))
        if len(ours) != len(theirs):
            fault = f"they have {len(ours):,} and {len(theirs):,} draws after warm-up"
        elif not np.allclose(ours, theirs, rtol=1e-5):
            fault = "their lp__ differs"
        else:
            continue
        raise ValueError(
            f"{chain.label} and {diagnostic.label} do not match: {fault}. "
            "Give each chain's own diagnostic file, in the order of the chains."
        )
    draws, gradients = np.hsplit(diagnostics.numbers([*names, *(f"g_{n}" for n in names)]), 2)
    return Scored(names, draws, -gradients)


def _parameters(names: Sequence[str], count: int, known: Sequence[str] = ()) -> list[str]:
    """The log density is often saved beside the draws, and has no score of its own."""
    parameters = list(names)
    if len(parameters) > count:
        parameters = [name for name in parameters if not _LOG_DENSITY.fullmatch(name)]
    if len(parameters) != count and not set(parameters) <= set(known):
        raise ValueError(
            f"Each row has {count} scores for {listed(parameters)}. "
            "Choose the parameters with --columns or --exclude."
        )
    return parameters
