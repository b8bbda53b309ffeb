"""The lowering of each quantised operator to a convolution with requantisation."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tritwave_sw.ir.graph import Node
from tritwave_sw.ir.quantised import (
    Quantised,
    QuantisedClassifier,
    QuantisedConv2d,
    StateSpace,
    StreamingConv,
)
from tritwave_sw.ir.tensors import Range, Trits, count_digits

from ..kernel import Axis, Kernel, get_convolution_axes


@dataclass(frozen=True, eq=False, kw_only=True)
class QuantisedKernel(Kernel):
    """A `Kernel` with int8 weights, whose sums `operator` requantises. It has no thresholds."""

    operator: Quantised
    sum_range: Range  # of the units' sums
    depthwise: bool = False
    upsample: int = 1  # the axes' input sizes include it
    time_dilation: int = 1
    state_weights: Trits | None = None  # (channels, states); the units then pass their input on
    decays: tuple[int, ...] = ()

    @property
    def is_zero_preserving(self) -> bool:
        return self.state_weights is None and self.operator.quiet

    @property
    def last_age(self) -> int:
        """The windows from the newest tap to the oldest."""
        return (self.time_tap_count - 1) * self.time_dilation

    @property
    def pools(self) -> bool:
        return self.y.pool_size * self.x.pool_size > 1

    @cached_property
    def weight_digit_count(self) -> int:
        return count_digits(int(self.weights.min()), int(self.weights.max()))


def _create_kernel(node: Node, weights: Trits, axes: list[Axis], **fields: Any) -> QuantisedKernel:
    assert isinstance(node.operator, Quantised)
    y, x = axes
    fields = {"sum_range": node.sum_range} | fields
    return QuantisedKernel(weights, y, x, None, operator=node.operator, **fields)


def _get_pointwise_axes(node: Node) -> list[Axis]:
    return [Axis(size, size, 1) for size in node.input.shape[1:]]


def lower_convolution(operator: QuantisedConv2d, node: Node) -> Kernel:
    input_size = [size * operator.upsample for size in node.input.shape[1:]]
    kernel = _create_kernel(
        node,
        operator.weights,
        get_convolution_axes(operator, input_size, node.output.shape[1:]),
        max_pool=operator.pooling == "max",
        depthwise=operator.depthwise,
        upsample=operator.upsample,
    )
    return kernel.remove_padding_taps()


def lower_streaming_convolution(operator: StreamingConv, node: Node) -> Kernel:
    tap_count = operator.weights.shape[2]
    return _create_kernel(
        node,
        operator.weights[:, :, None, ::-1],  # the engine counts ages, from the newest map
        _get_pointwise_axes(node),
        time_tap_count=tap_count,
        time_dilation=operator.dilation if tap_count > 1 else 1,
        depthwise=operator.depthwise,
    )


def lower_state_space(operator: StateSpace, node: Node) -> Kernel:
    return _create_kernel(
        node,
        np.ones((len(operator.weights), 1, 1, 1), np.int8),
        _get_pointwise_axes(node),
        sum_range=(node.input.low, node.input.high),
        depthwise=True,
        state_weights=operator.weights,
        decays=operator.decays,
    )


def lower_classifier(operator: QuantisedClassifier, node: Node) -> Kernel:
    """A sum over all pixels is average pooling of the entire map."""
    sizes = zip(node.input.shape[1:], operator.weights.shape[2:], strict=True)
    axes = [Axis(size, 1, tap_count, pool_size=size // tap_count) for size, tap_count in sizes]
    return _create_kernel(node, operator.weights, axes)


QUANTISED_LOWERINGS: dict[type[Any], Any] = {
    QuantisedConv2d: lower_convolution,
    StreamingConv: lower_streaming_convolution,
    StateSpace: lower_state_space,
    QuantisedClassifier: lower_classifier,
}
