"""Lowering: each node of the graph becomes a `Kernel` with a source and a sink.

To support an operator that a `Kernel` can express, add a function of the operator and its node to
`LOWERINGS`. That function may build an equivalent built-in operator and delegate to its lowering.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tritwave_sw.ir.graph import Graph, HistoryKind, Node
from tritwave_sw.ir.operators import Classifier, Conv1d, Conv2d, Layer, TemporalConv, Thresholded
from tritwave_sw.ir.quantised import GRAPH_INPUT
from tritwave_sw.ir.registry import get_handler

from ..target.descriptor import Sink, Source
from .kernel import Axis, Kernel, Thresholds, get_convolution_axes
from .quantised.kernel import QUANTISED_LOWERINGS, QuantisedKernel


@dataclass(frozen=True, eq=False)
class EngineLayer:
    """A node as the engine executes it."""

    node: Node
    kernel: Kernel
    source: Source
    sink: Sink
    buffer_depth: int  # the number of most recent outputs that later layers read as maps
    warm_up_count: int  # the windows before every past map that the layer depends on exists


def get_thresholds(operator: Thresholded) -> Thresholds:
    return Thresholds(operator.lo, operator.hi, operator.quiet)


def lower_conv2d(operator: Conv2d, node: Node) -> Kernel:
    y, x = get_convolution_axes(operator, node.operand_shape[1:], node.output.shape[1:])
    kernel = Kernel(operator.weights, y, x, get_thresholds(operator), operator.pooling == "max")
    return kernel.remove_padding_taps()


def lower_conv1d(operator: Conv1d, node: Node) -> Kernel:
    tap_count, step_count = operator.weights.shape[2], node.operand_shape[1]
    padding = (tap_count - 1) * operator.dilation
    x = Axis(step_count, step_count, tap_count, padding, operator.dilation)
    kernel = Kernel(operator.weights[:, :, None], Axis(1, 1, 1), x, get_thresholds(operator))
    return kernel.remove_padding_taps()


def lower_temporal_conv(operator: TemporalConv, node: Node) -> Kernel:
    y, x = (Axis(size, size, 1) for size in node.operand_shape[1:])
    weights, thresholds = operator.weights[:, :, None], get_thresholds(operator)
    return Kernel(weights, y, x, thresholds, time_tap_count=operator.history_length)


def lower_classifier(operator: Classifier, node: Node) -> Kernel:
    channel_count, width = node.operand_shape[0], node.operand_shape[-1]
    weights = operator.weights.reshape(len(operator.weights), channel_count, -1, width)
    y, x = (Axis(size, 1, size) for size in weights.shape[2:])
    return Kernel(weights, y, x, thresholds=None)


LOWERINGS: dict[type[Layer], Callable[[Any, Node], Kernel]] = {
    Conv2d: lower_conv2d,
    Conv1d: lower_conv1d,
    TemporalConv: lower_temporal_conv,
    Classifier: lower_classifier,
    **QUANTISED_LOWERINGS,
}


def lower_graph(graph: Graph) -> list[EngineLayer]:
    """Lower a legalised graph. An operator without an entry in `LOWERINGS` is an `InputError`."""
    kernels = [
        get_handler(LOWERINGS, node.operator, "the compiler")(node.operator, node)
        for node in graph.nodes
    ]
    if graph.is_quantised:
        return _connect_quantised_kernels(graph, kernels)
    layers, warm_up_count = [], 0
    for node, kernel, consumer in zip(graph.nodes, kernels, [*graph.nodes[1:], None], strict=True):
        if node.input == graph.input:
            source = Source.FRAMES
        else:
            source = Source.FEATURE_FIFO if _reads_vectors(node) else Source.MAP
        if consumer is None:
            sink, buffer_depth = Sink.SCORES, 1
        else:
            sink = Sink.FEATURE_FIFO if _reads_vectors(consumer) else Sink.MAP
            buffer_depth = _count_input_maps(consumer)
        warm_up_count += _count_input_maps(node) - 1
        layers.append(EngineLayer(node, kernel, source, sink, buffer_depth, warm_up_count))
    return layers


def _connect_quantised_kernels(graph: Graph, kernels: list[Kernel]) -> list[EngineLayer]:
    depths = dict.fromkeys(range(GRAPH_INPUT, len(kernels)), 1)
    for node, kernel in zip(graph.nodes, kernels, strict=True):
        assert isinstance(kernel, QuantisedKernel)
        depths[node.source] = max(depths[node.source], kernel.last_age + 1)
    return [
        EngineLayer(
            node,
            kernel,
            Source.FRAMES if node.source == GRAPH_INPUT else Source.MAP,
            Sink.SCORES if node is graph.nodes[-1] else Sink.MAP,
            depths[index],
            warm_up_count=0,
        )
        for index, (node, kernel) in enumerate(zip(graph.nodes, kernels, strict=True))
    ]


def _reads_vectors(node: Node) -> bool:
    return node.history is not None and node.history.kind is HistoryKind.VECTORS


def _count_input_maps(node: Node) -> int:
    history = node.history
    return history.length if history and history.kind is HistoryKind.MAPS else 1
