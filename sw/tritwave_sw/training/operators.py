"""The PyTorch implementation of each operator."""

from collections.abc import Callable
from typing import Any

import torch.nn.functional as F
from torch import Tensor

from ..ir.registry import get_handler
from ..network import Classifier, Conv1d, Conv2d, Layer, TemporalConv

# Maps a batch, the trainable weights and the operator to the sums before the activation.
Kernel = Callable[[Tensor, Tensor, Any], Tensor]


def _compute_conv2d_sums(x: Tensor, weights: Tensor, layer: Conv2d) -> Tensor:
    (top, bottom), (left, right) = layer.pads
    if (top, left) != (bottom, right):
        x = F.pad(x, (0, right - left, 0, bottom - top))
    sums = F.conv2d(x, weights, stride=layer.stride, padding=(top, left))
    if layer.pool == (1, 1):
        return sums
    if layer.pooling == "max":
        return F.max_pool2d(sums, layer.pool)
    return F.avg_pool2d(sums, layer.pool, divisor_override=1)


def _compute_temporal_sums(x: Tensor, weights: Tensor, layer: TemporalConv) -> Tensor:
    """`x` is (samples, channels, windows, pixels), so one call computes every window."""
    return F.conv2d(x, weights[..., None])


def _compute_conv1d_sums(x: Tensor, weights: Tensor, layer: Conv1d) -> Tensor:
    causal_padding = (weights.shape[2] - 1) * layer.dilation
    return F.conv1d(F.pad(x, (causal_padding, 0)), weights, dilation=layer.dilation)


def _compute_classifier_sums(x: Tensor, weights: Tensor, layer: Classifier) -> Tensor:
    return F.linear(x.flatten(1), weights.flatten(1))


KERNELS: dict[type[Layer], Kernel] = {
    Conv2d: _compute_conv2d_sums,
    TemporalConv: _compute_temporal_sums,
    Conv1d: _compute_conv1d_sums,
    Classifier: _compute_classifier_sums,
}


def get_kernel(layer: Layer) -> Kernel:
    return get_handler(KERNELS, layer, "training")
