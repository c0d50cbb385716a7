"""Convolution over [batch, length, channels], the layout that the fast CPU kernels want."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F


def middle(values: Tensor, length: int) -> Tensor:
    """Return the middle of the second axis."""
    return values.narrow(1, (values.shape[1] - length) // 2, length)


def as_image(values: Tensor) -> Tensor:
    """Return a view as [batch, channels, 1, length]."""
    return values[:, None].permute(0, 3, 1, 2)


def from_image(image: Tensor) -> Tensor:
    return image[:, :, 0].transpose(1, 2)


def _plain(values: Tensor, weight: Tensor, padding: int, dilation: int) -> Tensor:
    return from_image(F.conv2d(as_image(values), weight[:, :, None], padding=(0, padding), dilation=(1, dilation)))


class _Convolution(torch.autograd.Function):
    """PyTorch's backward pass is slow in this layout. One matrix product for each tap is up to twice as fast."""

    @staticmethod
    def forward(context: Any, values: Tensor, weight: Tensor, padding: int, dilation: int) -> Tensor:
        context.save_for_backward(values, weight)
        context.padding, context.dilation = padding, dilation
        return _plain(values, weight, padding, dilation)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor, None, None]:
        values, weight = context.saved_tensors
        padding, dilation = context.padding, context.dilation
        reach = (weight.shape[2] - 1) * dilation
        inputs = F.pad(values, (0, 0, padding, padding)).flatten(0, 1)
        outputs = F.pad(gradient, (0, 0, reach, 0)).flatten(0, 1)[reach:]
        by_weight = torch.stack(
            [outputs.T @ inputs[tap : tap + len(outputs)] for tap in range(0, reach + 1, dilation)], 2
        )
        if not context.needs_input_grad[0]:
            return None, by_weight, None, None
        return (
            _plain(gradient.contiguous(), weight.transpose(0, 1).flip(2), reach - padding, dilation),
            by_weight,
            None,
            None,
        )


def convolve(values: Tensor, weight: Tensor, bias: Tensor | None, padding: int = 0, dilation: int = 1) -> Tensor:
    """Do as `conv1d`, with weights [outputs, inputs, taps]."""
    result: Tensor = (_plain if values.is_cuda else _Convolution.apply)(values, weight, padding, dilation)
    return result if bias is None else result + bias
