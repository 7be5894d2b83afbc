"""The two-sample test: Compress Then Test (Domingo-Enrich, Dwivedi and Mackey, 2023), joined by
tests of each column and each pair of columns that share its relabellings."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fewpoints.arrays import Floats, Integers, Points, Seed
from fewpoints.coreset import Coreset
from fewpoints.discrepancy import ranking
from fewpoints.discrepancy.bins import Bins, squared_mmds, take_pooled
from fewpoints.discrepancy.cells import Cells
from fewpoints.discrepancy.contrasts import Contrasts
from fewpoints.discrepancy.design import Design, rows_in_turn
from fewpoints.discrepancy.differences import Difference, Scatter
from fewpoints.discrepancy.result import LEVEL, TwoSampleResult
from fewpoints.kernels import Gaussian, Kernel, KernelLike, fit_kernel
from fewpoints.kernels.categories import Mixed
from fewpoints.kernels.scales import Scales
from fewpoints.report.wording import column_name
from fewpoints.samples import Names, Selection, as_generator, as_positive
from fewpoints.samples.kinds import as_pair
from fewpoints.samples.pairs import Pair
from fewpoints.samples.weighting import refuse_weights
from fewpoints.workers import Workers

_ROWS_FOR_CELLS, _ROWS_FOR_SCALES = 2048, 512
_ROWS_FOR_THREADS = 2**16  # with fewer, a column's work is mostly Python's
_STRETCH = 0.5  # of the median distance. Columns and pairs see what a wider kernel would.
_ROWS_AT_FULL_EFFORT, _LEAST_EFFORT, _MANY_COLUMNS = 2**13, 0.25, 8
# How the chance of a false alarm is shared.
_ANY_COLUMN, _ALL_SHIFTS, _ALL_SPREADS, _ANY_PAIR, _KERNEL = 0.33, 0.33, 0.04, 0.1, 0.2
_MOST_DESCRIBED, _MOST_PAIRS = 12, 6


def two_sample_test(
    x: Any,
    y: Any,
    *,
    kernel: KernelLike | Sequence[KernelLike] = None,
    effort: float = 1.0,
    autocorrelated: bool | None = None,
    columns: Names = None,
    exclude: Names = None,
    group: str = "posterior",
    var_names: Names = None,
    n_jobs: int | None = None,
    rng: Seed = None,
) -> TwoSampleResult:
    """Test whether two samples come from one distribution, and say where they differ.

    Time is near-linear. Print the result to read what was found and what was assumed.

    Parameters
    ----------
    x, y
        Samples with the same columns, of any lengths. A sampler's weighted rows are refused.
    kernel
        One kernel as in `thin`, or a list of them, to decide the p-value alone. By default it
        rests on each column, each pair of columns, and a Gaussian of half the median distance.
    effort
        More time for more power from the kernel: 4 times the effort keeps twice the rows.
    autocorrelated
        Whether rows depend on their neighbours, as in Markov chains and time series. By default
        they do in chain x draw x parameter data, and wherever their order shows it. With False
        the level is exact for independent rows, whatever their order.
    columns, exclude, group, var_names, n_jobs, rng
        As in `thin`.
    """
    if isinstance(x, Coreset) or isinstance(y, Coreset):
        raise TypeError(
            "A coreset's rows are chosen, not drawn at random, so the test does not apply to them; "
            "use its report() to see how well it matches its sample."
        )
    samples = as_pair(x, y, group)
    for sample in samples:
        refuse_weights(sample, "the test")
    pair = Pair.of(*samples, Selection(columns, exclude, group, var_names))
    sides, in_turn = pair.points(n_jobs), rows_in_turn(*samples)
    effort, rng = as_positive(effort, "effort"), as_generator(rng)
    # Scales and cells come from rows drawn without regard to the sample that they are in.
    drawn = rng.choice(len(in_turn), min(len(in_turn), _ROWS_FOR_CELLS), replace=False)
    probe = in_turn[drawn]
    typical = rng.permutation(take_pooled(sides, in_turn[np.sort(drawn[:_ROWS_FOR_SCALES])]))
    kernels = _kernels(kernel, typical, pair.encoder.n_categories)

    with Workers(n_jobs, progress=None) as workers:
        if_long = workers if len(in_turn) > _ROWS_FOR_THREADS else workers.alone()
        cells = _cells(pair, probe, if_long)
        design = Design.of(samples, in_turn, cells, autocorrelated, effort, if_long, rng)
        bins, own_effort = design.bins, effort
        if kernel is None:
            bins, own_effort = _economise(bins, effort, len(cells))
        mmds = squared_mmds(kernels, sides, bins, own_effort, workers, rng)
        contrasts = Contrasts(design.bins, design.worths)
        by_column = if_long.map(lambda i: contrasts.of_column(i, cells[i]), range(len(cells)))
        pairs, by_pair = contrasts.of_pairs(cells, probe, if_long)

    evidence = np.array([contrast.evidence for contrast in by_column])
    alone = [
        evidence.max(axis=0),
        np.sum([contrast.shift for contrast in by_column], axis=0),
        np.sum([contrast.spread for contrast in by_column], axis=0) ** 2,
    ]
    together = [by_pair.max(axis=0, initial=0), mmds[0]]
    chances = [_ANY_COLUMN, _ALL_SHIFTS, _ALL_SPREADS, _ANY_PAIR, _KERNEL]
    if kernel is None:
        pvalue = ranking.pvalue(ranking.combined(alone + together, chances))
    else:
        pvalue = ranking.pvalue(ranking.combined(list(mmds), [1.0] * len(mmds)))
    best = int(np.argmax((mmds[:, 0] - mmds.mean(axis=1)) / (mmds.std(axis=1) + 1e-300)))

    order, adjusted = ranking.step_down(evidence)
    adjusted = adjusted.clip(min=pvalue)
    only_together = (
        len(cells) > 1
        and pvalue <= LEVEL < adjusted[0]
        and ranking.pvalue(ranking.combined(alone, chances[: len(alone)])) > LEVEL
    )
    telling = _telling_pairs(pairs, by_pair, pvalue) if only_together else {}
    n_x = len(pair.x)
    # With no column to blame, the strongest is still worth a look.
    described = order[: np.clip((adjusted <= LEVEL).sum(), 1, _MOST_DESCRIBED)]
    differences = [Difference.of(cells[place], by_column[place], n_x) for place in described]
    markers = [d.name for d in differences if d.marks_rows and adjusted[0] <= LEVEL]
    return TwoSampleResult(
        statistic=max(float(mmds[best, 0]), 0),
        pvalue=pvalue,
        kernel=kernels[best],
        columns=tuple(zip([cells[place].name for place in order], adjusted.tolist(), strict=True)),
        only_together=bool(only_together),
        pairs=tuple((cells[a].name, cells[b].name, p) for (a, b), p in telling.items()),
        autocorrelated=design.is_dependent,
        too_short=design.is_too_short,
        assumed=" ".join([design.assumed, *map(_identifier_note, pair.identifiers)]),
        warnings=(*design.warnings, *map(_marker_warning, markers)),
        _differences=tuple(differences),
        _scatter=next((Scatter.of(cells[a], cells[b], n_x) for a, b in telling), None),
    )


def _kernels(
    kernel: KernelLike | Sequence[KernelLike], typical: Points, n_categories: int
) -> list[Kernel]:
    if kernel is None:  # The columns' own tests see the categories' shares.
        default = Mixed(Gaussian(), n_categories, emphasis=0.01) if n_categories else Gaussian()
        return [default.fitted(Scales(typical, _STRETCH))]
    choices: Any = kernel if isinstance(kernel, list | tuple) else [kernel]
    if not choices:
        raise ValueError("kernel is an empty list; give at least one.")
    return [fit_kernel(choice, typical, n_categories) for choice in choices]


def _economise(bins: Bins, effort: float, n_columns: int) -> tuple[Bins, float]:
    """The default kernel is one test among several, so on long samples it gets less time.

    In many columns, what compression loses far outweighs the noise of reading half the rows.
    """
    own_effort = effort * min(max(_ROWS_AT_FULL_EFFORT / bins.n_rows, _LEAST_EFFORT), 1)
    if n_columns >= _MANY_COLUMNS and bins.n_rows >= _ROWS_AT_FULL_EFFORT / _LEAST_EFFORT * effort:
        return bins.every_other_row(), 2 * own_effort  # which keeps as many
    return bins, own_effort


def _cells(pair: Pair, probe: Integers, workers: Workers) -> list[Cells]:
    read = pair.encoder.read_all
    columns = list(zip(pair.encoder.names, read(pair.x), read(pair.y), strict=True))
    return workers.map(lambda column: Cells.of(*column, probe), columns)


def _telling_pairs(pairs: Integers, evidence: Floats, least: float) -> dict[tuple[int, int], float]:
    """Those that differ, strongest first. A column of labels has several scores in each pair."""
    telling: dict[tuple[int, int], float] = {}
    for place, pvalue in zip(*ranking.step_down(evidence), strict=True):
        if pvalue <= LEVEL and len(telling) < _MOST_PAIRS:
            telling.setdefault(tuple(pairs[place]), max(float(pvalue), least))
    return telling


def _identifier_note(name: str) -> str:
    return f"As an identifier, {column_name(name)} was left out."


def _marker_warning(name: str) -> str:
    return (
        f"It may be that {column_name(name)} only dates or numbers the rows. If so it will always "
        "differ; exclude it, and test again."
    )
