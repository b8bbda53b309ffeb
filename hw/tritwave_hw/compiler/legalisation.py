"""Legalisation: rewriting a network into an equivalent one that the engine can execute."""

from dataclasses import replace
from math import prod

import numpy as np

from tritwave_sw.ir.graph import Graph, HistoryKind
from tritwave_sw.ir.quantised import GRAPH_INPUT, Quantised, QuantisedConv2d, StreamingConv
from tritwave_sw.network import Conv2d, Network


def lowered(network: Network) -> Network:
    """Return the network as the core runs it, with the same scores.

    The engine keeps histories of layer outputs only. If the first layer has a history, a layer
    that copies the input is inserted before it. The same applies if the input is a residual, or if
    a later layer reads it.
    """
    if network.graph.is_quantised:
        return _copy_quantised_input(network) if _needs_input_copy(network.graph) else network
    first_node = network.graph.nodes[0]
    if first_node.history is None:
        return network
    shape = first_node.input.shape
    kernel_shape = shape if first_node.history.kind is HistoryKind.VECTORS else (shape[0], 1, 1)
    channel_count = prod(kernel_shape)
    identity = np.eye(channel_count, dtype=np.int8).reshape(-1, *kernel_shape)
    lo, hi = np.zeros(channel_count, np.int32), np.ones(channel_count, np.int32)
    return replace(network, layers=(Conv2d(identity, lo, hi, padding="valid"), *network.layers))


def _needs_input_copy(graph: Graph) -> bool:
    first, *others = graph.nodes
    sources = [node.source for node in others] + [node.residual_source for node in graph.nodes]
    has_history = isinstance(first.operator, StreamingConv) and first.operator.delay > 0
    return has_history or GRAPH_INPUT in sources


def _copy_quantised_input(network: Network) -> Network:
    tensor = network.graph.input
    ones = np.ones(tensor.shape[0], np.int32)
    weights = ones.astype(np.int8).reshape(-1, 1, 1, 1)
    copy = QuantisedConv2d(weights, ones, 0 * ones, 0, tensor.low, tensor.high, depthwise=True)
    layers: list[Quantised] = [copy]
    for node in network.graph.nodes:
        assert isinstance(node.operator, Quantised)
        residual = None if node.residual_source is None else node.residual_source + 1
        layers.append(replace(node.operator, source=node.source + 1, residual=residual))
    return replace(network, layers=tuple(layers))
