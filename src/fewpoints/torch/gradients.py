"""One gradient for each example of a batch."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.func import functional_call, grad, vmap


def per_example_gradients(
    model: torch.nn.Module,
    loss: Callable[[Tensor, Tensor], Tensor],
    inputs: Tensor,
    targets: Tensor,
    *,
    backward: bool = False,
) -> Tensor:
    """The gradient of ``loss(model(x), y)`` for each example, as examples x trainable numbers.

    `model` and `loss` are handed batches of one. With ``backward=True`` the mean gradient is also
    added to each parameter's `grad`, which saves the usual forward and backward pass.
    """
    trainable = {name: p for name, p in model.named_parameters() if p.requires_grad}
    if not trainable:
        raise ValueError("The model has no parameter that requires a gradient.")
    for name, module in model.named_modules():
        if isinstance(module, torch.nn.modules.batchnorm._BatchNorm) and module.training:
            raise ValueError(
                f"Batch normalisation ({name}) mixes the examples, so none has a gradient of its "
                "own; use GroupNorm or LayerNorm, or put that layer in eval mode."
            )

    def example_loss(parameters: dict[str, Tensor], x: Tensor, y: Tensor) -> Tensor:
        return loss(functional_call(model, parameters, (x[None],)), y[None]).sum()

    each = vmap(grad(example_loss), in_dims=(None, 0, 0), randomness="different")
    gradients = each({name: p.detach() for name, p in trainable.items()}, inputs, targets)
    if backward:
        means = [gradients[name].mean(dim=0) for name in trainable]
        torch.autograd.backward(list(trainable.values()), means)
    return torch.cat([g.reshape(len(inputs), -1) for g in gradients.values()], dim=1).detach()
