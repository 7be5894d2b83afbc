"""An order of examples for SGD, from kernel halving of their gradients (KH-SGD)."""

import math
import sys
from collections.abc import Iterator, Sized
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import Sampler

_DELTA = 0.5
_PAIRS_AT_ONCE = 64


@dataclass
class _Epoch:
    number: int
    order: Tensor
    swaps: Tensor  # for each pair of the order, whether its second example goes to the front
    observed: int = 0
    imbalance: Tensor | None = None  # the signed sum of the pairs' differences, psi
    unpaired: Tensor | None = None  # the last gradient, while `observed` is odd
    variance: float = 0.0

    def following(self) -> "_Epoch":
        """One of each pair in front, the other at the back in reverse, and the rest between."""
        paired = self.observed // 2 * 2
        pairs = self.order[:paired].view(-1, 2)
        front, back = pairs.flip(1).where(self.swaps[: len(pairs), None], pairs).unbind(dim=1)
        order = torch.cat([front, self.order[paired:], back.flip(0)])
        return _Epoch(self.number + 1, order, torch.zeros_like(self.swaps))


class BalancedSampler(Sampler[int]):
    """Orders each epoch so that the last epoch's gradients would have cancelled along the way.

    Give it to a `DataLoader` as `sampler`, and call `observe` once for every batch.

    Parameters
    ----------
    data : data set, or its length
    threshold : {"greedy", "paper"}
        "greedy" always takes the more balanced choice. "paper" is the randomised walk of KH-SGD
        (Carrell et al., 2025), which has a guarantee, and needs `epochs`.
    epochs : int, optional
        How many epochs share the paper's failure probability.
    generator : torch.Generator, optional
        Seeds the first order and the walk. By default PyTorch's global generator does.
    """

    def __init__(
        self,
        data: Sized | int,
        *,
        threshold: str = "greedy",
        epochs: int | None = None,
        generator: torch.Generator | None = None,
    ) -> None:
        length = len(data) if isinstance(data, Sized) else data
        if length < 1:
            raise ValueError(f"data has {length} examples; give at least one.")
        if threshold not in ("greedy", "paper"):
            raise ValueError(f"threshold is {threshold!r}; choose 'greedy' or 'paper'.")
        if threshold == "paper" and (epochs is None or epochs < 1):
            raise ValueError(f"epochs is {epochs}; threshold='paper' needs the number of epochs.")
        self._planned_epochs = epochs if threshold == "paper" else None
        device = "cpu" if generator is None else generator.device
        self._rng = np.random.default_rng(
            int(torch.randint(2**62, (), generator=generator, device=device))
        )
        order = torch.from_numpy(self._rng.permutation(length))
        self._epoch = _Epoch(1, order, torch.zeros_like(order[: length // 2], dtype=torch.bool))
        self._resuming = False

    def __len__(self) -> int:
        return len(self._epoch.order)

    def __iter__(self) -> Iterator[int]:
        if self._epoch.observed and not self._resuming:
            self._epoch = self._epoch.following()
        self._resuming = False
        yield from self._epoch.order[self._epoch.observed :].tolist()

    def observe(self, gradients: Tensor) -> None:
        """Take the gradients of the next examples of this epoch, one row for each."""
        epoch = self._epoch
        self._check(gradients)
        rows = gradients.detach().flatten(1).to(torch.promote_types(gradients.dtype, torch.float32))
        if epoch.unpaired is not None:
            rows = torch.cat([epoch.unpaired.to(rows), rows])
        differences, first = rows[:-1:2] - rows[1::2], epoch.observed // 2
        # The paper's failure probability changes with every pair.
        step = 1 if self._planned_epochs else _PAIRS_AT_ONCE
        if epoch.imbalance is None:
            epoch.imbalance = rows.new_zeros(rows.shape[1])
        for start in range(0, len(differences), step):
            chunk = differences[start : start + step]
            epoch.imbalance = self._balance(epoch.imbalance.to(rows), chunk, first + start)
        epoch.unpaired = rows[-1:].clone() if len(rows) % 2 else None
        epoch.observed += len(gradients)

    def state_dict(self) -> dict[str, Any]:
        return deepcopy(vars(self._epoch) | {"rng": self._rng.bit_generator.state})

    def load_state_dict(self, state: dict[str, Any], *, mid_epoch: bool = False) -> None:
        """With ``mid_epoch=True``, the next pass yields the saved epoch's unobserved examples."""
        if len(state["order"]) != len(self):
            raise ValueError(
                f"The state orders {len(state['order'])} examples, and this sampler {len(self)}."
            )
        state = deepcopy(state) | {name: state[name].cpu().clone() for name in ("order", "swaps")}
        self._rng.bit_generator.state = state.pop("rng")
        self._epoch, self._resuming = _Epoch(**state), mid_epoch

    def _check(self, gradients: Tensor) -> None:
        epoch = self._epoch
        if not isinstance(gradients, Tensor):
            raise TypeError(f"gradients is a {type(gradients).__name__}; give one tensor.")
        width = math.prod(gradients.shape[1:])
        if gradients.ndim < 2 or (epoch.imbalance is not None and width != len(epoch.imbalance)):
            raise ValueError(
                f"gradients has shape {tuple(gradients.shape)}; give one row for each example, of "
                "the same length in every batch, as per_example_gradients does."
            )
        if epoch.observed + len(gradients) > len(self):
            raise ValueError(
                f"That makes {epoch.observed + len(gradients)} gradients in an epoch of "
                f"{len(self)}; observe each batch once, from a DataLoader with this sampler."
            )
        if not gradients.isfinite().all():
            row = int(gradients.isfinite().flatten(1).all(dim=1).int().argmin())
            example = int(epoch.order[epoch.observed + row])
            raise ValueError(f"The gradient of example {example} holds NaN or infinity.")

    def _balance(self, imbalance: Tensor, differences: Tensor, first: int) -> Tensor:
        """Walk over the pairs numbered from `first`, and return the new imbalance."""
        from fewpoints.backends.cpu.loops import walk

        epoch, count = self._epoch, len(differences)
        gram, lean = ((differences @ x).cpu().double().numpy() for x in (differences.mT, imbalance))
        if self._planned_epochs:
            pairs, epochs = max(len(self) / 2, 1), self._planned_epochs
            parts = 2 * (first + 1) * epoch.number * (math.log(pairs) + 1) * (math.log(epochs) + 1)
            thresholds, confidence = np.empty(0), 2 * math.log(2 * parts / _DELTA)
        else:  # to the walk, a threshold of exactly zero means a coin toss
            thresholds, confidence = np.full(count, sys.float_info.min), 0.0
        uniforms, moves = self._rng.uniform(-1, 1, count), np.empty(count)
        epoch.variance = walk(
            gram, np.ones(count), uniforms, thresholds, confidence, epoch.variance, lean, moves
        )
        epoch.swaps[first : first + count] = torch.from_numpy(moves > 0)
        return imbalance.addmv(differences.mT, torch.from_numpy(moves).to(differences))
