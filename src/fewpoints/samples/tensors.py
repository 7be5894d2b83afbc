"""PyTorch tensors as samples. Those on a GPU stay there."""

from typing import Any, cast

from fewpoints.arrays import Floats, Points
from fewpoints.devices import DevicePoints, as_device, beside, is_tensor, on_host
from fewpoints.samples.checks import as_points


def device_for(device: object, *samples: Any) -> Any:
    """The device that was asked for, or else that of any sample on a GPU; None for the CPU."""
    on_gpu = (sample.device for sample in samples if is_tensor(sample) and sample.is_cuda)
    return as_device(next(on_gpu, None) if device is None else device)


def weights_beside(points: Any, weights: Floats) -> Any:
    """The weights in a form for which ``weights @ points`` works."""
    if not is_tensor(points):
        return weights
    placed = beside(points, weights)
    return placed.to(points.dtype) if points.is_floating_point() else placed


def plain_weights(weights: Any) -> Floats:
    """The way back, to float64 that sums to 1 however they were rounded."""
    if not is_tensor(weights):
        return weights
    values = on_host(weights.double())
    return values / values.sum()


def tensor_rows(tensor: Any) -> Any:
    """Chains laid end to end."""
    return tensor.flatten(0, 1) if tensor.ndim == 3 else tensor


def tensor_points(tensor: Any) -> Points:
    is_sound = (
        tensor.is_cuda and 1 <= tensor.ndim <= 3 and tensor.numel() and not tensor.is_complex()
    )
    if not (is_sound and tensor.isfinite().all()):
        return as_points(tensor)  # which names any fault
    rows = tensor_rows(tensor.detach())
    return cast(Points, DevicePoints(rows.reshape(len(rows), -1)))
