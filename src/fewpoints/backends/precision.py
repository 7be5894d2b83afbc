"""When float32 is enough for a kernel matrix, and when not even float64 is."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fewpoints.arrays import Floats, Integers, scattered_rows

Block = Callable[[Integers, Integers], Floats]


def float32_is_enough(features: Any, block: Block) -> bool:
    """Whether float32 can place every row, and tell typical rows apart by their kernel."""
    reach, gram = _probe(features, block)
    peak = np.abs(gram).max()
    if not (reach < 2**12 and 1e-15 < peak < 1e15):
        return False
    return bool(peak < 2**12 * (gram.diagonal()[:-2].mean() - gram[:-2, :-2].mean()))


def refuse_overflow(features: Any, block: Block) -> None:
    reach, gram = _probe(features, block)
    if not (math.isfinite(reach) and np.abs(gram).max() < 1e150):
        raise ValueError(
            "The kernel's values overflow on this data; give it a larger bandwidth, "
            "rescale the columns, or use another kernel."
        )


def _probe(features: Any, block: Block) -> tuple[float, Floats]:
    """The largest feature, and the Gram matrix of a few typical rows and the two extreme ones."""
    flat = features.ravel()
    extremes = [int(flat.argmin()), int(flat.argmax())]
    rows = np.append(scattered_rows(len(features), 30), np.array(extremes) // features.shape[1])
    return float(abs(flat[extremes]).max()), block(rows, rows)
