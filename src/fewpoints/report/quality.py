"""What a coreset is worth, beside ordinary thinning, in near-linear time."""

import json
import math
from dataclasses import asdict, dataclass

import numpy as np

from fewpoints.arrays import Floats, Points, resampled_rows
from fewpoints.kernels import Kernel
from fewpoints.kernels.categories import is_balanced
from fewpoints.report import advice, page, text
from fewpoints.report.columns import compare_columns
from fewpoints.report.coverage import about_coverage
from fewpoints.report.evidence import Evidence
from fewpoints.report.findings import Findings
from fewpoints.samples import Sample
from fewpoints.samples.chains import Chains
from fewpoints.thinning.probes import Probes, by_quantity
from fewpoints.thinning.reference import Choice, Density, Judge, judge_for, side_by_side
from fewpoints.version import __version__
from fewpoints.workers import Workers

_LEAST_REFERENCE, _REFERENCE_PER_ROW, _GENEROUS = 2**14, 32, 128
_MOST_EXACT, _LEAST_RESAMPLE = 2**15, 2**16  # rows
_LONG = 2**17  # rows; hardly any such input could be measured exactly


@dataclass(frozen=True)
class Origin:
    source: str
    seed: int | None = None
    version: str = __version__
    notes: tuple[str, ...] = ()


class Report(Findings):
    """How well the chosen rows represent the sample. Print it to read the findings.

    Attributes
    ----------
    worth_for
        How many independent draws would be as accurate, for "means", "spreads", "quantiles",
        "correlations", smooth "outputs" of a simulator, and "probabilities" of events in those.
        Each is an average over many such quantities, and at most `input_worth`.
    worth
        The least of those.
    input_worth
        How many independent draws the input holds, given its repeats, weights and autocorrelation.
    warnings
        What to act on before using the rows, as sentences. Empty when all is well.
    notes
        How the input was read, as sentences: by a sampler's own weights, or without burn-in.
    columns
        Each column before and after, worst first.
    mmd, every_kth_mmd, random_mmd
        The distance to the whole input that thinning minimises (see `fewpoints.mmd`): for the
        chosen rows, for as many evenly spaced rows, and typically for as many random ones.
    relative_error
        `mmd` as a share of one random row's.
    exact
        False if those errors are estimates.
    measure
        "KSD" after thinning with scores. Those errors then refer to the density itself, and the
        worth to the input as the scores reweight it.
    against
        What everything is measured against: "all rows", "the target" or "the density".
    source, seed, kernel, version
        What was thinned, and how. The seed is None unless it was a whole number.
    """

    def summary(self) -> str:
        """The worth, the errors and any warnings, without the columns."""
        return text.summary(self)

    def to_json(self) -> str:
        return json.dumps(asdict(self), indent=2, allow_nan=False)

    def __repr__(self) -> str:
        return f"{self.summary()}\n\n{text.details(self)}"

    def _repr_html_(self) -> str:
        return page.fragment(self)


def judge_of(
    sample: Sample,
    kernel: Kernel,
    size: int,
    workers: Workers,
    rng: np.random.Generator,
    is_summary: bool,
) -> Judge:
    """Time is quadratic in the reference, and a small coreset has no use for a large one."""
    points, most = sample.points, max(_LEAST_REFERENCE, _REFERENCE_PER_ROW * size)
    exact_up_to = 0
    if len(points) <= _LONG:  # where a generous reference is still quick
        most = max(most, min(_GENEROUS * size, _MOST_EXACT))
        exact_up_to = 0 if is_summary else _MOST_EXACT
    return judge_for(
        *(points, sample.weights, kernel, size, most, workers, rng),
        rough=is_summary,
        exact_up_to=exact_up_to,
    )


def assess(
    evidence: Evidence,
    kernel: Kernel,
    origin: Origin,
    judge: Judge,
    workers: Workers,
    rng: np.random.Generator,
) -> Report:
    sample, choice = evidence.sample, evidence.choice
    size = len(choice[0])
    columns, column_errors = compare_columns(sample, choice, workers)
    points, weights = evidence.distribution
    warnings = about_input(evidence, workers)
    if isinstance(judge, Density):
        assert weights is not None
        draws, against = points[:, sample.schema.values], "the density"
        probes = _probes_on_reweighted(draws, weights, choice, rng)
        errors = probes.of_columns() | probes.joint(workers, rng)
    else:
        probes = Probes.of(sample.points, sample.schema.is_category, *judge.beside(choice), rng)
        errors = by_quantity(column_errors) | probes.joint(workers, rng)
        against = "all rows" if sample.like is None else "the target"
        is_default, has_target = is_balanced(kernel), sample.like is not None
        warnings += advice.about_chosen_rows(errors, columns, size, is_default, has_target)

    held = evidence.holdings(workers).worth
    worth_for = {name: max(round(1 / max(error, 1 / held)), 1) for name, error in errors.items()}
    own, variance = judge.squared_error(choice), judge.variance(choice)
    return Report(
        n_rows=len(sample.points),
        size=size,
        worth=min(worth_for.values()),
        worth_for=worth_for,
        input_worth=held,
        warnings=warnings,
        notes=[*origin.notes, *advice.about_possible_weights(sample.encoder.numeric)],
        mmd=math.sqrt(own),
        every_kth_mmd=math.sqrt(judge.every_kth(size)),
        random_mmd=math.sqrt(judge.random(size)),
        relative_error=math.sqrt(own / variance) if variance else 0.0,
        exact=judge.is_exact,
        measure="KSD" if isinstance(judge, Density) else "MMD",
        against=against,
        source=origin.source,
        seed=origin.seed,
        kernel=repr(kernel),
        version=origin.version,
        columns=columns,
    )


def about_input(evidence: Evidence, workers: Workers) -> list[str]:
    """The warnings that hold whichever rows are chosen."""
    sample, chains = evidence.sample, evidence.its_chains
    warnings = [] if sample.like is None else about_coverage(evidence.problem, workers)
    warnings += advice.about_divergences(chains)
    if evidence.problem.goal.stein is None and sample.like is None and _is_as_drawn(sample, chains):
        warnings += advice.about_convergence(sample, chains, workers)
    return warnings


def _is_as_drawn(sample: Sample, chains: Chains) -> bool:
    """Whether the rows could be chains. Whole weights in a sampler's chain count its repeats."""
    if sample.weights is None or sample.targets is not None:
        return sample.targets is None
    is_chain = bool(chains.members) or sample.rows.roles.convention.is_chain
    return is_chain and not (sample.weights % 1).any()


def _probes_on_reweighted(
    draws: Points, weights: Floats, choice: Choice, rng: np.random.Generator
) -> Probes:
    """A long input is stood in for by a resample, whose noise can only lower the worth."""
    count = max(_LEAST_RESAMPLE, _REFERENCE_PER_ROW * len(choice[0]))
    if len(draws) > count:
        weights = np.bincount(resampled_rows(weights, count)).astype(np.float64)
    rows = np.flatnonzero(weights)
    beside = side_by_side((rows, weights[rows] / weights.sum()), choice)
    return Probes.of(draws, np.zeros(draws.shape[1], bool), *beside, rng)
