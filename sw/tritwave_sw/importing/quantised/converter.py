"""Conversion of a graph of ONNX nodes to quantised operators.

Each tensor of the model becomes a `Value`. A layer begins at weights, a pool or an addition, and
is finished by the next quantiser.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np
from numpy.typing import NDArray

from ...errors import InputError
from ...ir.quantised import GRAPH_INPUT, QuantisedClassifier, QuantisedConv2d
from ...ir.validation import require
from ...network import Shape
from .. import geometry
from ..geometry import make_indices
from ..graph import (
    AFFINE,
    MONOTONE,
    POOLS,
    QUANTISERS,
    REARRANGEMENTS,
    WEIGHTED,
    Edge,
    Graph,
    Node,
    report_node_errors,
)
from ..transfer import create_curve
from .builder import Builder
from .inputs import ModelInput
from .values import Value, create_operator, negate_channels
from .weighted import NotStreamable, add_weighted, apply_matrix, stack_windows

_ROUNDING_OFFSETS = {"FLOOR": -0.5, "CEIL": 0.5}


def convert_graph(graph: Graph, model_input: ModelInput) -> Converter:
    try:
        return Converter(graph, model_input, unroll=False)
    except NotStreamable:
        return Converter(graph, model_input, unroll=True)


class Converter:
    """`taps` has the model's tensors that a layer computes, and `scores` its output."""

    def __init__(self, graph: Graph, model_input: ModelInput, unroll: bool) -> None:
        self.builder, self._unroll = Builder(model_input), unroll
        self.taps: dict[Edge, Value] = {}
        shape = model_input.window_count, *model_input.encoder.shape
        values = {
            graph.input: Value(
                GRAPH_INPUT, None, shape, model_input.indices, model_input.gain, model_input.offset
            )
        }
        reader_counts = Counter(name for node in graph.nodes for name in node.data_inputs)
        for node in graph.nodes:
            operands = [
                replace(values[name], is_exclusive=False)
                if reader_counts[name] > 1
                else values[name]
                for name in node.data_inputs
            ]
            with report_node_errors(node):
                values[node.output] = self._convert_node(node, operands, graph.shapes[node.output])
            for name, operand in zip(node.data_inputs, operands, strict=True):
                self._tap_rounded(Edge(name, node.output), operand)
        self.scores = self._finish(values[graph.output])
        self._tap_rounded(Edge(graph.output), values[graph.output])

    def _tap_rounded(self, edge: Edge, value: Value) -> None:
        if rounded := self.builder.rounded_values.get(value):
            self.taps[edge] = rounded

    def _convert_node(self, node: Node, operands: Sequence[Value], shape: Shape) -> Value:
        if len(operands) > 1:
            return self._add_values(*operands)
        (value,) = operands
        if node.op_type in REARRANGEMENTS:
            return replace(value, indices=node(value.indices.astype(float)).astype(int))
        if node.op_type in AFFINE + MONOTONE:
            return self._apply_pointwise(node, value)
        if node.op_type in POOLS:
            return self._apply_pool(node, value, shape)
        if node.op_type in WEIGHTED:
            return add_weighted(self.builder, node, value, shape, self._unroll)
        raise InputError("the core supports it only over the scores, as the last node")

    def _apply_pointwise(self, node: Node, value: Value) -> Value:
        curve, constants = create_curve(node, value.indices, value.shape)
        if node.op_type in AFFINE and not value.curves:
            return value.apply_affine(curve)
        value = replace(value, curves=(*value.curves, curve))
        if node.op_type not in QUANTISERS:
            return value
        step_name = node.proto.input[4 if node.op_type == "Trunc" else 1]
        scale = constants.get(step_name, node.inputs[step_name])
        assert scale is not None  # `Graph` refuses a quantiser whose scale is the data
        step = np.resize(scale, len(value.gain))
        require((step > 0).all(), "its scale must be positive")
        rounding_offset = _ROUNDING_OFFSETS.get(node.attributes.get("rounding_mode", "").upper(), 0)
        value = self.builder.quantise(value, step.astype(float), rounding_offset)
        self.taps[Edge(node.output)] = value
        return value

    def _add_values(self, first: Value, second: Value) -> Value:
        require(
            not (first.curves or second.curves),
            "an input is not quantised: use a QuantReLU or a QuantIdentity for its activation",
        )
        # The residual is a finished tensor, or else the branch with fewer weights.
        residual, value = sorted((first, second), key=_estimate_storage_cost)
        residual = self.builder.store_sums(residual)
        if value.residual is not None:
            value = self.builder.store_sums(value)
        if residual.shape[1] * residual.shape[0] == value.shape[1] != residual.shape[1]:
            residual = stack_windows(self.builder, residual)
        require(
            value.shape == residual.shape and np.array_equal(value.indices, residual.indices),
            "its inputs must have the same shape and order of channels: use a 1 x 1 convolution "
            "for a shortcut that subsamples or pads",
        )
        return replace(
            value,
            offset=value.offset + residual.offset,
            residual=residual.source,
            residual_gain=residual.gain,
        )

    def _apply_pool(self, node: Node, value: Value, shape: Shape) -> Value:
        is_maximum = "Max" in node.op_type
        indices = value.indices
        if indices.ndim == 3 and self.builder.input.is_row:
            indices = indices[:, :, None]
        elif indices.ndim == 3 and not is_maximum:
            return self._average_steps(node, value, shape)
        require(
            indices.ndim != 3, "a causal model can only average all steps, or select the last one"
        )
        require(
            np.array_equal(indices, make_indices(value.shape)),
            "the core pools only a feature map, without padding",
        )
        require(
            is_maximum or not value.curves,
            "its input is not quantised: put it before the activation, or after a quantiser",
        )
        rows, columns = geometry.get_pool_size(node, value.shape)
        size = rows, columns
        pooled_shape = *value.shape[:2], value.shape[2] // rows, value.shape[3] // columns
        require(
            shape[:2] == pooled_shape[:2] and prod(shape) == prod(pooled_shape),
            "the core pools over rows and columns, both at once",
        )
        if is_maximum and self._pool_last_layer(value, size):
            value = replace(value, shape=pooled_shape, indices=make_indices(shape))
            self.taps = {k: tap for k, tap in self.taps.items() if tap.source != value.source}
            self.taps[Edge(node.output)] = value
            return value
        if not _can_pool(self.builder.get_layer(value), value.residual):
            require(not value.curves, "put it after the quantiser")
            value = self.builder.store_sums(value)
        layer, gain = self.builder.get_layer(value), value.gain / prod(size)
        assert isinstance(layer, QuantisedConv2d)
        if is_maximum:
            # The largest value comes from the smallest sum in a decreasing channel.
            first, last = value.evaluate(np.transpose(self.builder.compute_bounds(value))).T
            layer = negate_channels(layer, last < first)
            gain = np.where(last < first, -value.gain, value.gain)
        layer = replace(layer, pool=size, pooling="max" if is_maximum else "average")
        pooled = replace(
            value, layer=layer, shape=pooled_shape, indices=make_indices(shape), gain=gain
        )
        return self.builder.store_raw_sums(pooled) if is_maximum and value.is_tensor else pooled

    def _pool_last_layer(self, value: Value, size: tuple[int, int]) -> bool:
        """Add a max pool to the finished layer of `value` if that is valid, and return whether."""
        layers = self.builder.layers
        is_last = value.is_tensor and value.is_exclusive and 0 <= value.source == len(layers) - 1
        if not (is_last and (value.gain >= 0).all() and _can_pool(layers[-1], layers[-1].residual)):
            return False
        layer = layers[-1]
        assert isinstance(layer, QuantisedConv2d)
        self.builder.replace_last_layer(replace(layer, pool=size, pooling="max"))
        return True

    def _average_steps(self, node: Node, value: Value, shape: Shape) -> Value:
        require(value.is_tensor, "its input is not quantised: put a quantiser before it")
        rows = value.indices.reshape(-1, value.indices.shape[-1])
        means = node(value.indices.astype(float)).ravel()
        require(np.array_equal(means, rows.mean(1)), "a mean must be over all steps, the last axis")
        mean = apply_matrix(
            self.builder, value, rows, np.full((1, rows.shape[1]), 1 / rows.shape[1])
        )
        mean = replace(mean, indices=mean.indices.reshape(shape))
        stored = self.builder.store_sums(mean)
        self._tap_rounded(Edge(node.output), mean)
        return stored

    def _finish(self, value: Value) -> Value:
        """End the network in a classifier."""
        message = "it must end in one score for each class, as from a QuantLinear"
        require(value.shape[2:] == (1, 1) and value.residual is None, message)
        require(not value.curves, "leave out the last activation, or quantise its output")
        indices = make_indices(value.shape[:2])
        is_last_step = np.array_equal(value.indices.ravel(), indices[-1])
        require(
            is_last_step
            or any(
                np.array_equal(value.indices.ravel(), each.ravel()) for each in (indices, indices.T)
            ),
            "its output must be the last layer's scores, all and in order",
        )
        weights = self._get_classifier_weights(value)
        if weights is None:
            value, weights = self.builder.store_sums(value), np.eye(value.shape[1])[..., None, None]
        # A stream has the earlier windows, where the model has zeros.
        if (
            is_last_step
            and value.shape[0] < self.builder.count_receptive_windows(value.source) < np.inf
        ):
            raise NotStreamable
        layer = create_operator(QuantisedClassifier, weights)
        return self.builder.finish_scores(replace(value, layer=layer))

    def _get_classifier_weights(self, value: Value) -> NDArray | None:
        layer, shape = value.layer, self.builder.tensors[value.source].shape
        if not isinstance(layer, QuantisedConv2d) or np.any(layer.pads):
            return None
        weights = layer.weights
        if layer.depthwise:
            weights = geometry.expand_groups(weights, len(weights))
        is_global_sum = (layer.pool, layer.pooling, layer.stride) == (shape[1:], "average", (1, 1))
        return weights if weights.shape[1:] == shape or is_global_sum else None


def _estimate_storage_cost(value: Value) -> tuple[bool, bool, int]:
    return (
        not value.is_tensor,
        value.residual is None,
        value.layer.weights.size if value.layer else 0,
    )


def _can_pool(layer: object, residual: int | None) -> bool:
    return isinstance(layer, QuantisedConv2d) and layer.pool == (1, 1) and residual is None
