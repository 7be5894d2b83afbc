"""What samplers mean by the columns that they save."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import dropwhile

from fewpoints.names import added_earlier, is_bookkeeping

_LABEL = re.compile(r"(?i)|unnamed: \d+|\.\.\.1|index|id|\.?chain")  # may be put before a layout


@dataclass(frozen=True)
class Convention:
    """One sampler's layout. Its columns are given as regular expressions, in any letter case.

    An ordinary table may have a `weight`, a `prior` or a `state`, so no such name is enough alone.
    """

    sampler: str
    starts: tuple[str, ...] = ()  # the first columns, which show the layout
    has: tuple[str, ...] = ()  # and those that must be there in any place
    weight: str | None = None
    is_log: bool = False  # of the weight
    also: str | None = None  # bookkeeping that need not be there
    chain: str | None = None  # the column that tells interleaved runs apart
    is_chain: bool = False
    is_nested: bool = False  # then the rows are sorted by likelihood, and none is burn-in

    def fits(self, names: Sequence[str]) -> bool:
        leading = list(dropwhile(_LABEL.fullmatch, names))[: len(self.starts)]
        return (
            len(leading) == len(self.starts)
            and all(_find(p, [name]) for p, name in zip(self.starts, leading, strict=True))
            and all(_find(pattern, names) for pattern in self.has)
        )


CONVENTIONS = (
    Convention(
        "Cobaya",
        has=("weight", "minuslogpost", "minuslogprior|chi2__.+"),
        weight="weight",
        also="minuslogprior__.*|chi2",
        is_chain=True,
    ),
    # CosmoMC, MontePython, PolyChord and MultiNest write the same. The files have no header, so
    # their first two columns are given these names as they are read.
    Convention(
        "GetDist", has=("weight", "minuslogpost"), weight="weight", also="chi2_.*", is_chain=True
    ),
    Convention("UltraNest", starts=("weight", "logl"), weight="weight", is_nested=True),
    Convention("nested_fit", starts=("weight", "lnlikelihood"), weight="weight", is_nested=True),
    Convention(
        "anesthetic",
        starts=("weights",),
        has=("logL",),
        weight="weights",
        also="logL_birth|nlive|logP|minuslogprior.*|chi2(_.*)?",
    ),
    Convention("R's posterior", has=(r"\.log_weight",), weight=r"\.log_weight", is_log=True),
    Convention("MrBayes", starts=("Gen", "LnL|lnLike"), also="LnPr|lnPrior", is_chain=True),
    Convention(
        "RevBayes",
        starts=("Iteration",),
        has=("Posterior", "Likelihood", "Prior"),
        chain="Replicate_ID",
        is_chain=True,
    ),
    Convention(
        "BEAST",
        starts=("state|Sample", "posterior|joint"),
        has=("likelihood", "prior"),
        also=r".*treeLikelihood.*|coalescent|speciation|"
        r"(YuleModel|BirthDeath|CoalescentConstant|CoalescentExponential|BayesianSkyline)(\..*)?",
        is_chain=True,
    ),
)


@dataclass(frozen=True)
class Roles:
    """What the columns of one table are for. An ordinary table has only bookkeeping."""

    bookkeeping: frozenset[str] = frozenset()  # carried along, and not thinned on
    convention: Convention = Convention("")
    weight: str | None = None
    chain: str | None = None


def roles_in(names: Sequence[str], *, are_variables: bool = False) -> Roles:
    """A model's variables may have any names, so they are never read as a sampler's layout."""
    general = frozenset(filter(is_bookkeeping, names)) | added_earlier(names)
    for found in () if are_variables or len(names) < 2 else CONVENTIONS:
        if found.fits(names):
            patterns = filter(None, [*found.starts, *found.has, found.also, found.chain])
            own = _find("|".join(patterns), names)
            weight, chain = (next(iter(_find(p, names)), None) for p in (found.weight, found.chain))
            return Roles(general.union(own), found, weight, chain)
    return Roles(general)


def _find(pattern: str | None, names: Sequence[str]) -> list[str]:
    return list(filter(re.compile(pattern, re.IGNORECASE).fullmatch, names)) if pattern else []
