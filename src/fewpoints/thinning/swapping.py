"""KT-SWAP (Dwivedi and Mackey, 2024), on batches of blocks."""

import numpy as np

from fewpoints.arrays import Floats, Integers
from fewpoints.backends import KernelMatrix

_FIRST_HEAT, _COLD_PASSES = 0.3, 2


def best_candidate(
    matrix: KernelMatrix, pools: Integers, embedding: Floats, candidates: Integers
) -> tuple[Integers, Floats]:
    """Each block's candidate of least MMD to its target's mean `embedding`, and its `Slots.score`.

    Candidates are places in the pool, as blocks x candidates x size.
    """
    n_blocks, _, size = candidates.shape
    block = np.arange(n_blocks)[:, None, None]
    rows = pools[block, candidates].reshape(-1, size)
    own = matrix.sums(rows, rows, 1 / size).reshape(candidates.shape)
    scores = (own - 2 * embedding[block, candidates]).sum(axis=2)
    return candidates[np.arange(n_blocks), scores.argmin(axis=1)], scores.min(axis=1) / size


class Slots:
    """A coreset in each block's pool, with what it takes to price any replacement.

    Up to a constant, a row z in slot t gives ``size^2 MMD^2 / 2 = cost[z] - k(z, y_t)``.
    No row enters more slots than its `capacity`.
    """

    def __init__(
        self,
        matrix: KernelMatrix,
        pools: Integers,
        embedding: Floats,
        start: Integers,
        capacity: Integers | int,
    ) -> None:
        self.places = np.array(start, np.int64, order="C")
        self.pool_size, self.workers = pools.shape[1], matrix.workers
        self._matrix, self._pools, self._embedding = matrix, pools, embedding
        flat = start + pools.shape[1] * np.arange(len(pools))[:, None]
        self._room = capacity - np.bincount(flat.ravel(), minlength=pools.size).reshape(pools.shape)
        self._half_diagonal = matrix.diagonal(pools) / 2
        held = matrix.sums(pools, np.take_along_axis(pools, start, axis=1), 1.0)
        self._cost = self._half_diagonal + held - start.shape[1] * embedding

    def sweep(self, discount: Floats | float = 0.0) -> int:
        """Give each slot in turn the row that most lowers the MMD, and count the changes."""
        self._cost -= discount
        changes = self._matrix.swap(self._pools, self.places, self._cost, self._room)
        self._cost += discount
        return changes

    def score(self) -> float:
        """The squared MMD less the target's own squared norm, summed over the blocks."""
        size = self.places.shape[1]
        terms = self._cost - self._half_diagonal - size * self._embedding
        return float(np.take_along_axis(terms, self.places, axis=1).sum()) / size**2


def anneal(
    slots: Slots, error_per_slot: float, passes: int, churn: float, rng: np.random.Generator
) -> Integers:
    """Sweep with random discounts that fade away, and return the best coreset seen.

    Plain sweeps stop in the first local optimum. The temperature is steered so that a falling
    share of the slots changes in each sweep, from `churn` down, which suits any kernel.
    """
    size, best, least = slots.places.shape[1], slots.places.copy(), slots.score()
    temperature = _FIRST_HEAT * max(error_per_slot, 0)
    for left in slots.workers.track(range(passes - 1, -1, -1), passes, "Annealing"):
        warmth = max(left - _COLD_PASSES + 1, 0) / (passes - _COLD_PASSES)
        changes = slots.sweep(temperature * warmth * rng.standard_exponential(slots.pool_size))
        if (score := slots.score()) < least:
            best, least = slots.places.copy(), score
        if not (warmth or changes):
            break
        temperature *= min(max((churn * warmth * size + 1) / (changes + 1), 0.25), 4) ** 0.5
    return best


def swap(
    matrix: KernelMatrix,
    pools: Integers,
    candidates: Integers,
    *,
    distinct: bool,
    weights: Floats | None = None,
) -> Integers:
    """KT-SWAP: the best of the candidates and the baseline, refined by one pass."""
    (n_blocks, length), size = pools.shape, candidates.shape[2]
    embedding = matrix.sums(pools, pools, 1 / length if weights is None else weights)
    from_the_end = length - 1 - length // size * np.arange(size)[::-1]
    baseline = np.broadcast_to(from_the_end, (n_blocks, 1, size))
    best, _ = best_candidate(matrix, pools, embedding, np.hstack([baseline, candidates]))
    slots = Slots(matrix, pools, embedding, best, capacity=1 if distinct else size)
    slots.sweep()
    return slots.places
