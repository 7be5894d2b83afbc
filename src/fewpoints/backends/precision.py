"""When float32 is enough for a kernel matrix, and when not even float64 is."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fewpoints.arrays import Floats, Integers, scattered_rows

Block = Callable[[Integers, Integers], Floats]


def extreme_rows(features: Any) -> Integers:
    """The rows that hold the least and the greatest feature."""
    return np.array([int(features.argmin()), int(features.argmax())]) // features.shape[1]


def float32_is_enough(features: Any, extremes: Integers, block: Block) -> bool:
    """Whether float32 can place every row, and tell typical rows apart by their kernel."""
    reach, gram = _probe(features, extremes, block)
    peak = np.abs(gram).max()
    if not (reach < 2**12 and 1e-15 < peak < 1e15):
        return False
    return bool(peak < 2**12 * (gram.diagonal()[:-2].mean() - gram[:-2, :-2].mean()))


def refuse_overflow(features: Any, extremes: Integers, block: Block) -> None:
    reach, gram = _probe(features, extremes, block)
    if not (math.isfinite(reach) and np.abs(gram).max() < 1e150):
        raise ValueError(
            "The kernel's values overflow on this data; give it a larger bandwidth, "
            "rescale the columns, or use another kernel."
        )


def _probe(features: Any, extremes: Integers, block: Block) -> tuple[float, Floats]:
    """The largest feature, and the Gram matrix of a few typical rows and the two extreme ones."""
    extremes = extremes[extreme_rows(features[extremes])]
    rows = np.append(scattered_rows(len(features), 30), extremes)
    return float(abs(features[extremes]).max()), block(rows, rows)
