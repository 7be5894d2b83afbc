"""Whether runs failed at random, or in one part of the sample."""

import numpy as np

from fewpoints.arrays import Floats, Points, scattered_rows

_FALSE_ALARMS, _SHUFFLES = 0.01, 500
_MOST_RUNS, _MOST_FEATURES = 1024, 512  # that are read


def are_clustered(features: Floats, failed: Points) -> bool:
    """By a permutation test of the strongest of several signs.

    The failures may lie to one side of a feature or at both its ends, far from the centre, or
    near each other.
    """
    rows = scattered_rows(len(failed), _MOST_RUNS)
    features, failed = (
        features[rows][:, scattered_rows(features.shape[1], _MOST_FEATURES)],
        failed[rows],
    )
    features = features[:, np.ptp(features, axis=0) > 0]
    if not (features.size and 1 < failed.sum() < len(failed)):
        return False
    z = (features - features.mean(axis=0)) / features.std(axis=0)
    lengths = np.square(z).sum(axis=1)
    distances = np.sqrt((lengths[:, None] + lengths - 2 * z @ z.T).clip(0))
    shuffled = np.random.default_rng(0).permuted(np.tile(failed, (_SHUFFLES, 1)), axis=1)
    masks = np.vstack([failed, shuffled]) - failed.mean()

    def strongest(signs: Floats) -> Floats:
        return np.abs(masks @ (signs / signs.std(axis=0).clip(1e-9))).max(axis=1)

    nearness = -(masks @ distances * masks).sum(axis=1)
    signs = np.array([strongest(z), strongest(np.abs(z)), masks @ np.sqrt(lengths), nearness])
    chances = (signs >= signs[:, :1] - 1e-9).mean(axis=1)
    return bool(chances.min() <= _FALSE_ALARMS / len(signs))
