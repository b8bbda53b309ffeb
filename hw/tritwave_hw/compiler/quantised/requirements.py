"""The requirements of quantised layers on a core's features and widths."""

from collections.abc import Iterator, Sequence
from math import prod

from tritwave_sw.ir.cost import count_bits, count_signed_bits
from tritwave_sw.ir.graph import Node
from tritwave_sw.ir.quantised import STATE_FRACTION_BITS
from tritwave_sw.ir.tensors import DataType, Range, Tensor

from ...target.descriptor import Sink
from ..limits import Requirement
from ..lowering import EngineLayer
from .kernel import QuantisedKernel


def get_output_limits(node: Node, kernel: QuantisedKernel) -> Range:
    """Return the layer's `low` and `high`, narrowed to the values that its sums can reach."""
    operator, residual = kernel.operator, node.residual
    sums = operator.compute_sum_bounds(node.input.shape, (node.input.low, node.input.high))
    residuals = (residual.low, residual.high) if residual else (0, 0)
    lowest, highest = (
        (
            operator.multiplier * z + operator.bias + operator.residual_multiplier * r
            >> operator.shift
        ).clip(operator.low, operator.high)
        for z, r in zip(sums, residuals, strict=True)
    )
    return int(lowest.min()), int(highest.max())


def get_unit_requirement(node: Node) -> Requirement:
    """A map of several pixels reaches the head in raster order only if `node` has one tile."""
    channel_count = node.output.shape[0] if prod(node.output.shape[1:]) > 1 else 1
    return Requirement("units", channel_count, node.label, "units for its output map's channels")


def iterate_quantised_requirements(layers: Sequence[EngineLayer]) -> Iterator[Requirement]:
    scale_count = state_count = state_channel_count = 0
    for layer in layers:
        kernel = layer.kernel
        assert isinstance(kernel, QuantisedKernel)
        yield from _iterate_feature_requirements(layer.node, kernel)
        yield from _iterate_width_requirements(layer, kernel)
        scale_count += len(kernel.weights)
        if kernel.state_weights is not None:
            state_count += prod(layer.node.output.shape)
            state_channel_count += len(kernel.weights)
    subject = "the network"
    yield get_unit_requirement(layers[-1].node)
    yield Requirement("scale_words", scale_count, subject, "output channels in all layers")
    yield Requirement("state_words", state_count, subject, "values with states")
    yield Requirement("state_channels", state_channel_count, subject, "channels with states")


def _iterate_feature_requirements(node: Node, kernel: QuantisedKernel) -> Iterator[Requirement]:
    label = node.label
    yield Requirement("states", len(kernel.decays), label, "states a channel")
    yield Requirement("history", kernel.last_age + 1, label, "windows of history")
    yield Requirement("height", kernel.y.input_size, label, "rows")
    yield Requirement("width", kernel.x.input_size, label, "columns")
    for parameter, is_used, feature in (
        ("depthwise", kernel.depthwise, "depthwise weights"),
        ("pooling", kernel.pools, "pooling"),
        ("upsampling", kernel.upsample > 1, "upsampling"),
    ):
        if is_used:
            yield Requirement(parameter, True, label, feature)


def _iterate_width_requirements(
    layer: EngineLayer, kernel: QuantisedKernel
) -> Iterator[Requirement]:
    node, operator = layer.node, kernel.operator
    widths = [
        ("sum_bits", count_signed_bits(kernel.sum_range), "a sum"),
        ("multiplier_bits", int(operator.multiplier.max()).bit_length(), "a multiplier"),
        ("bias_bits", count_signed_bits(operator.bias), "a bias"),
    ]
    if layer.sink == Sink.MAP:
        widths.append(("activation_bits", _count_value_bits(node.output), "a value"))
    else:
        widths.append(
            ("output_bits", count_signed_bits(get_output_limits(node, kernel)), "a value")
        )
    if node.source < 0 and node.input.dtype is not DataType.TERNARY:
        widths.append(("input_bits", _count_value_bits(node.input), "an input value"))
    if node.residual:
        residual_bits = count_bits(0, operator.residual_multiplier)
        widths.append(("residual_bits", residual_bits, "its residual's multiplier"))
    if (weights := kernel.state_weights) is not None:
        widths.append(("state_weight_bits", count_signed_bits(weights), "a state's weight"))
        widths.append(
            ("state_bits", _count_value_bits(node.input) + STATE_FRACTION_BITS, "a state")
        )
    for parameter, width, subject in widths:
        yield Requirement(parameter, width, node.label, f"bits in {subject}")
    yield Requirement("weight_digits", kernel.weight_digit_count, node.label, "digits in a weight")


def _count_value_bits(tensor: Tensor) -> int:
    return count_bits(tensor.low, tensor.high)
