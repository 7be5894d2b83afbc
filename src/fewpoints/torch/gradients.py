"""One gradient for each example of a batch.

The model sees one example at a time and the loss sees them all, since a weighted mean divides by
a total that no single example knows.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.func import functional_call, grad, vmap
from torch.utils._pytree import tree_leaves, tree_map_only

_Forward = Callable[[dict[str, Tensor], Iterable[Tensor]], Any]


def per_example_gradients(
    model: torch.nn.Module,
    loss: Callable[[Any, Any], Tensor],
    inputs: Tensor | Mapping[str, Any],
    targets: Any,
    *,
    backward: bool = False,
) -> Tensor:
    """Each example's part in the gradient of ``loss(model(inputs), targets)``, one row for each.

    The rows average to that gradient if the loss is a mean, and add up to it if it is a sum. A
    mapping of inputs is passed as keywords. With ``backward=True`` the gradient is also added to
    each parameter's `grad`, which saves the usual forward and backward pass.
    """
    trainable: dict[str, Tensor] = {
        name: p for name, p in model.named_parameters() if p.requires_grad
    }
    if not trainable:
        raise ValueError("The model has no parameter that requires a gradient.")
    for name, module in model.named_modules():
        if isinstance(module, torch.nn.modules.batchnorm._BatchNorm) and module.training:
            raise ValueError(
                f"Batch normalisation ({name}) mixes the examples, so none has a gradient of its "
                "own; use GroupNorm or LayerNorm, or put that layer in eval mode."
            )
    arguments = ((), dict(inputs)) if isinstance(inputs, Mapping) else ((inputs,), {})
    batch_loss = _BatchLoss(loss, targets, backward)

    def output_for(parameters: dict[str, Tensor], example: Iterable[Tensor]) -> Any:
        batch_of_one = _with_tensors(arguments, [x[None] for x in example])
        return functional_call(model, parameters, *batch_of_one)

    try:
        parts = _side_by_side(output_for, trainable, _tensors(arguments), batch_loss)
    except RuntimeError:
        if batch_loss.is_sum is not None:  # too late: the loss may have left gradients
            raise
        parts = None  # `vmap` cannot run a model that branches on its data, such as a padding mask
    parts = parts or _in_turn(output_for, trainable, _tensors(arguments), batch_loss)
    if backward:
        torch.autograd.backward(list(trainable.values()), [part.sum(dim=0) for part in parts])
    rows = torch.cat([part.reshape(len(part), -1) for part in parts], dim=1).detach()
    return rows if batch_loss.is_sum else rows.mul_(len(rows))


def _side_by_side(
    output_for: _Forward, trainable: dict[str, Tensor], inputs: list[Tensor], loss: _BatchLoss
) -> list[Tensor]:
    """For each parameter, a stack of the examples' parts, which add up to its gradient."""

    def one_part(parameters: dict[str, Tensor], example: list[Tensor]) -> Tensor:
        output = output_for(parameters, example)
        values = (x.detach() for x in _tensors(output))
        slopes = _OnAllExamples.apply(partial(loss.slopes, output), *values)  # type: ignore[no-untyped-call]
        return _dot(output, slopes)

    each = vmap(grad(one_part), in_dims=(None, 0), randomness="different")
    return list(each({name: p.detach() for name, p in trainable.items()}, inputs).values())


@torch.enable_grad()
def _in_turn(
    output_for: _Forward, trainable: dict[str, Tensor], inputs: list[Tensor], loss: _BatchLoss
) -> list[Tensor]:
    """The same, from one ordinary forward and backward pass for each example."""
    outputs = [output_for(trainable, example) for example in zip(*inputs, strict=True)]
    stacks = [torch.stack(x) for x in zip(*map(_tensors, outputs), strict=True)]
    slopes = zip(*loss.slopes(outputs[0], stacks), strict=True)
    by_example = [
        torch.autograd.grad(_dot(output, slope), list(trainable.values()), materialize_grads=True)
        for output, slope in zip(outputs, slopes, strict=True)
    ]
    return [torch.stack(parts) for parts in zip(*by_example, strict=True)]


def _dot(output: Any, slopes: Iterable[Tensor]) -> Tensor:
    """A number whose gradient is this example's part in the loss's, by the chain rule."""
    return torch.stack([(x * s).sum() for x, s in zip(_tensors(output), slopes, strict=True)]).sum()


@dataclass
class _BatchLoss:
    loss: Callable[[Any, Any], Tensor]
    targets: Any
    backward: bool
    is_sum: bool | None = None  # known after `slopes`

    def slopes(self, one_output: Any, stacks: list[Tensor]) -> tuple[Tensor, ...]:
        """The loss's gradient in each tensor of the output, given each example's in a stack."""
        stacks = [x.detach().requires_grad_(x.is_floating_point()) for x in stacks]
        with torch.enable_grad():
            value = self.loss(_with_tensors(one_output, map(_as_batch, stacks)), self.targets)
            if self.backward and value.numel() != 1:
                raise ValueError(
                    f"The loss has shape {tuple(value.shape)}, and backward=True needs one "
                    "number; use reduction='mean' or 'sum'."
                )
            value = value.sum()
        self.is_sum = bool(self._on_two_copies(one_output, stacks).abs() > 1.5 * value.abs())
        # A full backward pass also reaches any parameters that the loss itself uses.
        only = None if self.backward else [x for x in stacks if x.requires_grad]
        torch.autograd.backward(value, inputs=only)
        return tuple(torch.zeros_like(x) if x.grad is None else x.grad for x in stacks)

    @torch.no_grad()
    def _on_two_copies(self, one_output: Any, stacks: list[Tensor]) -> Tensor:
        """A function does not say how it reduces, but only a sum doubles with the batch."""
        output = _with_tensors(one_output, (_as_batch(torch.cat([x, x])) for x in stacks))
        targets = _with_tensors(self.targets, (torch.cat([y, y]) for y in _tensors(self.targets)))
        return self.loss(output, targets).sum()


class _OnAllExamples(torch.autograd.Function):
    """Inside `vmap`, calls a function once, on every example's tensors stacked."""

    @staticmethod
    def forward(*_: Any) -> None:  # reached only if `vmap` has nothing to stack
        raise ValueError("The model's output holds no tensor that depends on the inputs.")

    @staticmethod
    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx.mark_non_differentiable(*output)

    @staticmethod
    def vmap(info: Any, in_dims: Any, *arguments: Any) -> tuple[tuple[Tensor, ...], int]:
        function, *tensors = arguments
        stacks = [
            x.expand(info.batch_size, *x.shape) if dim is None else x.movedim(dim, 0)
            for x, dim in zip(tensors, in_dims[1:], strict=True)
        ]
        return function(stacks), 0


def _as_batch(stack: Tensor) -> Tensor:
    """Join the outputs for batches of one, along their first axis of length one."""
    if 1 not in stack.shape[1:]:
        raise ValueError(
            f"For one example the model returns a tensor of shape {tuple(stack.shape[1:])}, which "
            "has no batch axis. Keep that axis, and leave any reduction to the loss."
        )
    axis = stack.shape[1:].index(1)
    return stack.squeeze(axis + 1).movedim(0, axis)


def _tensors(nest: Any) -> list[Tensor]:
    return [leaf for leaf in tree_leaves(nest) if isinstance(leaf, Tensor)]


def _with_tensors(nest: Any, tensors: Iterable[Tensor]) -> Any:
    """The same tuples, lists and dicts, holding these tensors in place of their own."""
    replacements = iter(tensors)
    return tree_map_only(Tensor, lambda _: next(replacements), nest)
