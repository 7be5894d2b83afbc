"""The compiled loops behind `CpuMatrix`. Each takes the address of a tile function.

They take their scratch space as arguments and index with plain loops, which keeps the first
compilation short. Inner loops run from zero over a slice, which lets them vectorise.
"""

import math

from fewpoints.arrays import Floats, Integers, Points
from fewpoints.backends.cpu.jit import call_tile, compiled, compiled_with_free_sums, helper
from fewpoints.backends.cpu.tiles import GROUP

STRIP = 12  # rows of the Gram matrix that are computed together


@compiled
def pack(features: Points, rows: Integers, panel: Points) -> None:
    """Transpose rows into a panel, four at a time so that their trips to memory overlap."""
    last = len(rows) - 1
    for j in range(0, len(rows), 4):
        a, b, c = (
            features[rows[j]],
            features[rows[min(j + 1, last)]],
            features[rows[min(j + 2, last)]],
        )
        d, group, lane = features[rows[min(j + 3, last)]], panel[j // GROUP], j % GROUP
        for f in range(len(a)):
            four = a[f], b[f], c[f], d[f]
            group[f, lane], group[f, lane + 1], group[f, lane + 2], group[f, lane + 3] = four


@compiled
def fill_block(
    tile: int, features: Points, rows: Integers, columns: Integers, panel: Points, out: Points
) -> None:
    pack(features, columns, panel)
    call_tile(tile, features, rows, panel, len(columns), out)


@compiled
def fill_diagonal(
    tile: int, features: Points, rows: Integers, panel: Points, values: Points, out: Floats
) -> None:
    for start in range(0, len(rows), STRIP):
        strip = rows[start : start + STRIP]
        pack(features, strip, panel)
        call_tile(tile, features, strip, panel, len(strip), values)
        for i in range(len(strip)):
            out[start + i] = values[i, i]


@compiled
def add_sums(
    tile: int,
    features: Points,
    targets: Integers,
    sources: Integers,
    weights: Points,
    panel: Points,
    values: Points,
    out: Floats,
) -> None:
    height, width = values.shape
    for block in range(len(targets)):
        for left in range(0, targets.shape[1], width):
            sums = out[block, left : left + width]
            pack(features, targets[block, left : left + width], panel)
            for top in range(0, sources.shape[1], height):
                w = weights[block, top : top + height]
                call_tile(
                    tile, features, sources[block, top : top + height], panel, len(sums), values
                )
                add_rows(sums, w, values)


@compiled_with_free_sums
def add_mirrored_sums(
    tile: int,
    features: Points,
    rows: Integers,
    lefts: Integers,
    weights: Points,
    panel: Points,
    values: Points,
    out: Floats,
) -> None:
    """Add to K w the stripes of columns at `lefts`, down to the diagonal, and their mirror."""
    height, width = values.shape
    for left in lefts:
        sums, across = out[left : left + width], weights[left:]
        bottom = left + len(sums)
        pack(features, rows[left:bottom], panel)
        for top in range(0, bottom, height):
            strip = rows[top : min(top + height, bottom)]
            call_tile(tile, features, strip, panel, len(sums), values)
            add_rows(sums, weights[top : top + len(strip)], values)
            for i in range(min(len(strip), left - top)):
                k, total = values[i], across.dtype.type(0)
                for j in range(len(sums)):
                    total += across[j] * k[j]
                out[top + i] += total


@compiled
def add_rows(sums: Floats, weights: Points, values: Points) -> None:
    """Add the weighted rows, four at a time in their own precision and then in float64."""
    whole = len(weights) // 4 * 4
    for i in range(0, whole, 4):
        k0, k1, k2, k3 = values[i], values[i + 1], values[i + 2], values[i + 3]
        w0, w1, w2, w3 = weights[i], weights[i + 1], weights[i + 2], weights[i + 3]
        for j in range(len(sums)):
            sums[j] += w0 * k0[j] + w1 * k1[j] + w2 * k2[j] + w3 * k3[j]
    for i in range(whole, len(weights)):
        _add_multiple(sums, float(weights[i]), values[i])


@compiled
def fill_from_panel(
    tile: int, features: Points, rows: Integers, panel: Points, size: int, out: Points
) -> None:
    call_tile(tile, features, rows, panel, size, out)


@compiled_with_free_sums
def apply_basis(
    tile: int,
    features: Points,
    rows: Integers,
    panel: Points,
    size: int,
    values: Points,
    coefficients: Points,
    out: Floats,
    weights: Floats,
    sums: Floats,
) -> None:
    """Add K c to `out`. Given weights, add K' W out to `sums` too, from the same kernel values."""
    height, weighted = len(values) - 1, values[-1]  # the last row is spare
    for top in range(0, len(rows), height):
        strip = rows[top : top + height]
        call_tile(tile, features, strip, panel, size, values)
        for output in range(len(coefficients)):
            c = coefficients[output]
            for i in range(len(strip)):
                k, total = values[i], c.dtype.type(0)
                for j in range(size):
                    total += c[j] * k[j]
                out[top + i, output] += total
            if len(weights):
                for i in range(len(strip)):
                    weighted[i] = weights[top + i] * out[top + i, output]
                add_rows(sums[output], weighted[: len(strip)], values)


@helper
def _add_multiple(total: Points, factor: float, values: Points) -> None:
    for j in range(len(total)):
        total[j] += factor * values[j]


@helper
def _fill_pair_gram(
    tile: int, features: Points, rows: Integers, panel: Points, values: Points, gram: Points
) -> None:
    """Inner products of the pairs' differences k(x, .) - k(x', .), on and above the diagonal."""
    pack(features, rows, panel)
    for top in range(0, len(rows), GROUP):
        strip, width = rows[top : top + GROUP], len(rows) - top
        call_tile(tile, features, strip, panel[top // GROUP :], width, values)
        for i in range(len(strip) // 2):
            first, second, products = (
                values[2 * i],
                values[2 * i + 1],
                gram[top // 2 + i, top // 2 :],
            )
            for j in range(width // 2):
                products[j] = (first[2 * j] - first[2 * j + 1]) - (
                    second[2 * j] - second[2 * j + 1]
                )


@compiled
def walk(
    gram: Points,
    steps: Floats,
    uniforms: Floats,
    thresholds: Floats,
    confidence: float,
    variance: float,
    lean: Floats,
    moves: Floats,
) -> float:
    """The self-balancing walk. `lean` is its alpha, and the new sigma squared is returned.

    Any `thresholds` replace those that it works out for itself.
    """
    for i in range(len(steps)):
        gap = max(steps[i] * steps[i] * gram[i, i], 0.0)
        threshold = max(math.sqrt(gap * variance * confidence), gap)
        if threshold > 0:
            variance += gap * max(1 + (gap - 2 * threshold) / threshold * variance / threshold, 0.0)
        if len(thresholds):
            threshold = thresholds[i]
        swaps = steps[i] * lean[i] <= threshold * uniforms[i] if threshold > 0 else uniforms[i] >= 0
        moves[i] = steps[i] if swaps else -steps[i]
        _add_multiple(lean[i + 1 :], moves[i], gram[i, i + 1 :])
    return variance


@helper
def _descend(gram: Points, sweeps: int, lean: Floats, moves: Floats) -> None:
    """Reverse each move whose reversal lowers the imbalance, until none does."""
    count = len(moves)
    for i in range(count):
        gram[i, i] = 0
        products, mirror = gram[i, i:], gram[i:, i]
        for j in range(count - i):
            mirror[j] = products[j]
        _add_multiple(lean[:i], moves[i], gram[i])  # the walk added only the earlier moves
    for _ in range(sweeps):
        settled = True
        for i in range(count):
            if moves[i] * lean[i] > 0:
                moves[i] = -moves[i]
                _add_multiple(lean, 2 * moves[i], gram[i])
                settled = False
        if settled:
            return


@compiled
def balance_pairs(
    tile: int,
    features: Points,
    blocks: Integers,
    steps: Floats,
    uniforms: Floats,
    confidence: float,
    sweeps: int,
    variance: Floats,
    lean: Floats,
    panel: Points,
    values: Points,
    gram: Points,
    moves: Floats,
) -> None:
    for b in range(len(blocks)):
        _fill_pair_gram(tile, features, blocks[b], panel, values, gram)
        variance[b] = walk(
            gram, steps[b], uniforms[b], steps[b, :0], confidence, variance[b], lean[b], moves[b]
        )
        if sweeps:
            _descend(gram, sweeps, lean[b], moves[b])
