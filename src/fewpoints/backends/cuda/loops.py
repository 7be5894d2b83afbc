# mypy: allow-untyped-decorators
"""The Triton kernels behind the CUDA back end. Panels are blocks x features x rows."""

from typing import TypeAlias

import triton
import triton.language as tl

Pointer: TypeAlias = tl.tensor
Scalar: TypeAlias = tl.tensor

# Lengths vary from call to call, and must not each cause a compilation.
_LENGTHS = ["down", "across", "stretch", "n_pairs", "size", "sweeps"]
_kernel = triton.jit(do_not_specialize=_LENGTHS)


@_kernel
def fill_gram(
    left: Pointer,
    right: Pointer,
    out: Pointer,
    down: Scalar,
    across: Scalar,
    WIDTH: tl.constexpr,
    TILE: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Each block's matrix, which is `down` by `across` whole tiles."""
    place = tl.program_id(0).to(tl.int64)
    block, n_left, n_right = (
        place // (across * down),
        down.to(tl.int64) * ROWS,
        across.to(tl.int64) * COLUMNS,
    )
    i = (place // across % down * ROWS + tl.arange(0, ROWS))[:, None]
    j = (place % across * COLUMNS + tl.arange(0, COLUMNS))[None, :]
    values = TILE(
        left + block * WIDTH * n_left + i, n_left, right + block * WIDTH * n_right + j, n_right
    )
    tl.store(out + (block * n_left + i) * n_right + j, values)


@_kernel
def fill_sums(
    left: Pointer,
    right: Pointer,
    weights: Pointer,
    out: Pointer,
    down: Scalar,
    across: Scalar,
    stretch: Scalar,
    WIDTH: tl.constexpr,
    TILE: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    """Weighted sums along one `stretch` of tiles. `out` is stretches x blocks x left."""
    place, part = tl.program_id(0).to(tl.int64), tl.program_id(1).to(tl.int64)
    block, n_left, n_right = place // down, down.to(tl.int64) * ROWS, across.to(tl.int64) * COLUMNS
    rows = left + block * WIDTH * n_left + (place % down * ROWS + tl.arange(0, ROWS))[:, None]
    total, tile = tl.zeros((ROWS,), tl.float64), part * stretch
    while tile < tl.minimum((part + 1) * stretch, across):
        j = (tile * COLUMNS + tl.arange(0, COLUMNS))[None, :]
        values = TILE(rows, n_left, right + block * WIDTH * n_right + j, n_right)
        total += tl.sum(values * tl.load(weights + block * n_right + j), axis=1).to(tl.float64)
        tile += 1
    tl.store(out + (part * tl.num_programs(0) + place) * ROWS + tl.arange(0, ROWS), total)


@_kernel
def walk(
    gram: Pointer,
    steps: Pointer,
    uniforms: Pointer,
    thresholds: Pointer,
    confidence: Pointer,
    variances: Pointer,
    leans: Pointer,
    out: Pointer,
    n_pairs: Scalar,
    sweeps: Scalar,
    LENGTH: tl.constexpr,
) -> None:
    """The walk and the descent of one block, with every pair's lean held in registers."""
    block, j = tl.program_id(0).to(tl.int64), tl.arange(0, LENGTH)
    first, valid = block * n_pairs, j < n_pairs
    products = gram + first * n_pairs
    lean = tl.load(leans + first + j, valid, other=0)
    moves = tl.zeros((LENGTH,), tl.float64)
    variance, log_odds = tl.load(variances + block), tl.load(confidence)
    i = n_pairs * 0
    while i < n_pairs:
        row = tl.load(products + i * n_pairs + j, valid & (j != i), other=0)
        step, uniform = tl.load(steps + first + i), tl.load(uniforms + first + i)
        gap = tl.maximum(step * step * tl.load(products + i * n_pairs + i), 0)
        threshold = tl.maximum(tl.sqrt(gap * variance * log_odds), gap)
        inverse = 1 / tl.where(threshold > 0, threshold, 1)
        variance += gap * tl.maximum(1 + (gap - 2 * threshold) * inverse * variance * inverse, 0)
        if thresholds is not None:
            threshold = tl.load(thresholds + first + i)
        alpha = step * tl.sum(tl.where(j == i, lean, 0))
        swaps = tl.where(threshold > 0, alpha <= threshold * uniform, uniform >= 0)
        move = tl.where(swaps, step, -step)
        moves = tl.where(j == i, move, moves)
        lean += move * row
        i += 1
    tl.store(variances + block, variance)

    # Only reversals cost time: each search leaps to the next move that is worth reversing.
    left, i = sweeps, n_pairs * 0
    while left > 0:
        found = tl.min(tl.where((moves * lean > 0) & (j >= i), j, n_pairs))
        if found < n_pairs:
            row = tl.load(products + found * n_pairs + j, valid & (j != found), other=0)
            lean -= 2 * tl.sum(tl.where(j == found, moves, 0)) * row
            moves = tl.where(j == found, -moves, moves)
            i = found + 1
        else:
            left = tl.where(i == 0, 0, left - 1)
            i = i * 0
    tl.store(out + first + j, moves, valid)


@_kernel
def swap(
    gram: Pointer,
    slots: Pointer,
    costs: Pointer,
    barred_costs: Pointer,
    rooms: Pointer,
    n_rows: Scalar,
    size: Scalar,
    LENGTH: tl.constexpr,
) -> None:
    """One pass over one block's slots. `barred_costs` is infinite for rows with no room."""
    block, lanes = tl.program_id(0).to(tl.int64), tl.arange(0, LENGTH)
    first = block * n_rows
    values, cost, barred, room = (
        gram + first * n_rows,
        costs + first,
        barred_costs + first,
        rooms + first,
    )
    slot = size * 0
    while slot < size:
        old = tl.load(slots + block * size + slot)
        leaving = values + old * n_rows
        lowest = tl.full((LENGTH,), float("inf"), gram.dtype.element_ty)
        places, start = tl.zeros((LENGTH,), tl.int32), n_rows * 0
        while start < n_rows:
            j = start + lanes
            price = tl.load(barred + j, j < n_rows, other=float("inf")) - tl.load(
                leaving + j, j < n_rows, other=0
            )
            places = tl.where(price < lowest, j, places)
            lowest = tl.minimum(price, lowest)
            start += LENGTH
        least = tl.min(lowest)
        new = tl.min(tl.where(lowest == least, places, n_rows)).to(tl.int64)
        if (least < tl.load(cost + old) - tl.load(leaving + old)) & (new != old):
            freed, taken = tl.load(room + old) + 1, tl.load(room + new) - 1
            tl.debug_barrier()
            tl.store(room + old, freed)
            tl.store(room + new, taken)
            tl.store(slots + block * size + slot, new)
            start = n_rows * 0
            while start < n_rows:
                j, valid = start + lanes, start + lanes < n_rows
                change = tl.load(values + new * n_rows + j, valid) - tl.load(leaving + j, valid)
                updated = tl.load(cost + j, valid) + change
                is_open = tl.load(barred + j, valid) < float("inf")
                is_open = tl.where(j == old, freed > 0, tl.where(j == new, taken > 0, is_open))
                tl.store(cost + j, updated, valid)
                tl.store(barred + j, tl.where(is_open, updated, float("inf")), valid)
                start += LENGTH
            tl.debug_barrier()
        slot += 1
