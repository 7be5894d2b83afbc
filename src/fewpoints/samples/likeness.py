"""A sample whose rows are to stand in for another sample, the target."""

from collections.abc import Collection

import numpy as np

from fewpoints.samples.checks import as_sample_weight
from fewpoints.samples.encoding import encoder_for_both
from fewpoints.samples.rows import Rows
from fewpoints.samples.sample import Sample
from fewpoints.samples.selection import Selection
from fewpoints.samples.weighting import Weights


def with_target(
    rows: Rows,
    weights: Weights,
    target: Rows,
    target_weight: object,
    selection: Selection,
    reserved: Collection[str],
    n_jobs: int,
) -> Sample:
    """The target's rows follow the sample's, and hold all the weight.

    The sample's own weights only rule rows out. If their column is in the target, it weighs that.
    """
    shared = next((name for name in weights.columns if name in target.names), None)
    try:
        if target_weight is None and shared and not weights.are_own:
            aim = Weights.of(
                target, **{"log_weight" if weights.is_log else "sample_weight": shared}
            )
        else:
            aim = Weights.of(target, target_weight)
        shares = as_sample_weight(aim.values, len(target))
    except ValueError as error:
        raise ValueError(str(error).replace("sample_weight", "target_weight")) from None
    own = as_sample_weight(weights.values, len(rows))
    encoder = encoder_for_both(rows, target, selection, [*reserved, *aim.columns])
    pairs = [(rows, target), (target, rows)]
    points = np.vstack([encoder.encode(a, n_jobs=n_jobs, beside=b) for a, b in pairs])
    joined = np.append(np.zeros(len(rows)), np.ones(len(target)) if shares is None else shares)
    candidates = np.arange(len(rows)) if own is None else np.flatnonzero(own)
    return Sample(points, joined, rows, encoder, like=target, candidates=candidates)
