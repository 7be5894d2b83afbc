"""What a reader should act on before trusting a coreset, each as a sentence or two."""

import math
import re
import shlex

import numpy as np

from fewpoints.report.columns import ColumnReport
from fewpoints.report.convergence import convergence
from fewpoints.report.wording import QUANTITIES, column_name, label
from fewpoints.samples import Sample
from fewpoints.samples.chains import Chains
from fewpoints.workers import Workers

_MOST_R_HAT = 1.05
_FALSE_ALARMS = 1e-3  # the chance that random rows would put any column past its bound
_FAR_WORSE = 2.0  # times random rows' squared error, which chance alone seldom gives
_WEIGHT = re.compile(r"(?i)\.?(?P<log>log|ln)?[_ ]?(sample|importance)?[_ ]?(weights?|wt)")


def about_possible_weights(names: list[str]) -> list[str]:
    """In an ordinary table such a column may be a body weight, so it was thinned on as a value."""
    for found in filter(None, map(_WEIGHT.fullmatch, names)):
        name, option = found[0], "log_weight" if found["log"] else "sample_weight"
        return [
            f"Column {name!r} was taken for a value. If it weights the rows, give "
            f"{option}={name!r} (--{option.replace('_', '-')} {shlex.quote(name)})."
        ]
    return []


def about_divergences(chains: Chains) -> list[str]:
    if not chains.n_divergent:
        return []
    return [
        f"The sampler diverged in {chains.n_divergent:,} of its draws, so it may have missed part "
        "of the posterior. Raise its target acceptance rate or reparameterise, and sample again."
    ]


def about_convergence(sample: Sample, chains: Chains, workers: Workers) -> list[str]:
    """Rows with no chains marked are read as one, unless labels or blanks mark a table."""
    if sample.encoder.n_categories and not chains.members:
        return []
    names, members = sample.encoder.numeric, list(chains.members.values())
    found = convergence(
        sample.points, len(names), members or [np.arange(len(sample.points))], workers
    )
    if found is None:
        return []
    warnings = []
    r_hat = np.where(found.burn_in > 0, 1.0, found.r_hat)  # burn-in raises it, and is named below
    apart = np.flatnonzero(r_hat > _MOST_R_HAT + 8 / found.draws)  # short chains are noisy
    if len(members) > 1 and len(apart):
        worst = int(r_hat.argmax())
        odd = label(list(chains.members)[found.odd_chain[worst]], 60)
        warnings.append(
            f"The chains disagree about {_columns(names[worst], len(apart))}: R-hat is "
            f"{r_hat[worst]:.2f}, where it should be near 1, and chain {odd} is the farthest "
            "out. Run them longer or find the cause before thinning."
        )
    if drifting := int(np.count_nonzero(found.burn_in)):
        worst = int(found.burn_in.argmax())
        percent = math.ceil(100 * (chains.burnt + (1 - chains.burnt) * found.burn_in[worst]))
        whose, remedy = "a chain", "Thin"
        if not (members or sample.rows.roles.convention.is_chain):
            whose, remedy = "the rows", "If they are a chain, thin"
        warnings.append(
            f"The first {percent}% of {whose} drifts, in {_columns(names[worst], drifting)}, and "
            f"lies apart from the rest. {remedy} again with burn_in={percent / 100:g} "
            f"(--burn-in {percent / 100:g}) or more."
        )
    return warnings


def about_chosen_rows(
    errors: dict[str, float],
    columns: list[ColumnReport],
    size: int,
    is_default: bool,
    has_target: bool,
) -> list[str]:
    """`columns` come worst first."""
    remedy = (
        "Thin on fewer columns, or raise the size."
        if is_default
        else "The kernel that was used does not balance that; thin with the default if it matters."
    )
    if has_target and is_default:  # a larger size would use up the candidates that are alike
        remedy = "Add candidates that resemble the target, or optimise the weights."
    worst, warnings = columns[0], []
    if worse := [name for name, error in errors.items() if error * size > _FAR_WORSE]:
        listed = ", ".join(
            f"{QUANTITIES[name].name} (worth {1 / errors[name]:,.0f})" for name in worse
        )
        warnings.append(
            f"These rows are worse than {size:,} random ones for {listed}. The most changed is "
            f"{column_name(worst.name)}. {remedy}"
        )
    # The Dvoretzky-Kiefer-Wolfowitz bound, which holds for any distribution.
    bound = math.sqrt(math.log(2 * len(columns) / _FALSE_ALARMS) / (2 * size))
    if bent := sum(column.distance > bound for column in columns):
        warnings.append(
            f"The distribution of {_columns(worst.name, bent)} is further off than random rows "
            f"would leave it: a share is wrong by {100 * worst.distance:.0f} points. {remedy}"
        )
    return warnings


def _columns(worst: str, count: int) -> str:
    return column_name(worst) + (f" and {count - 1:,} more" if count > 1 else "")
