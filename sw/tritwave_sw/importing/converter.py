"""Conversion of a chain of ONNX nodes to ternary layers.

A layer begins at a convolution or a matrix product, and includes all nodes up to the next one.
Nodes that only rearrange values are evaluated on the current layer's indices: see `geometry`.
"""

from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..network import Classifier, Conv1d, Conv2d, Layer, Shape
from . import geometry
from .geometry import make_indices
from .graph import AFFINE, MONOTONE, POOLS, REARRANGEMENTS, WEIGHTED, Node
from .transfer import TransferFunction, create_curve, split_weights


@dataclass(frozen=True)
class Tap:
    """A layer's output in the model: after node `node`, at `indices`, multiplied by `scale`."""

    node: int
    indices: NDArray
    scale: NDArray


class Converter:
    def __init__(self, shape: Shape) -> None:
        self.layers: list[Layer] = []
        self.taps: list[Tap] = []
        self.input_shape = shape  # (windows, frames, rows, columns) after the first layer
        self._node_count = 0
        self._layer: Any = None
        self._shape: Shape = (1, 1, prod(shape))  # (windows, channels, ...) or (1, channels, steps)
        self._layer_input_shape: Shape = ()
        self._transfer = TransferFunction(np.ones(1), np.zeros(1), 1)
        self._indices = make_indices(shape)
        self._tap_before_mean: Tap | None = (
            None  # from before a mean of the trits over all positions
        )

    def add_node(self, node: Node) -> None:
        if node.op_type in REARRANGEMENTS:
            self._indices = node(self._indices.astype(float)).astype(int)
        elif node.op_type in AFFINE + MONOTONE:
            self._add_pointwise(node)
        elif node.op_type in POOLS:
            self._add_pool(node)
        elif node.op_type in WEIGHTED:
            self._add_weighted(node)
        else:
            raise InputError("no ternary operator computes it")
        self._node_count += 1

    def finish(self) -> None:
        """End the current layer, which must be the classifier."""
        layer, (below, zero, above) = self._layer, self._transfer([-1, 0, 1]).T
        causal = isinstance(layer, Conv1d)
        if (
            layer is None
            or causal
            or layer.weights.shape[1:] != self._layer_input_shape
            or self._position_count > 1
        ):
            raise InputError("it must end in a QuantLinear over all outputs of its last layer")
        gains = (above - below)[layer.weights.reshape(len(zero), -1).any(1)] / 2
        if not self._transfer.is_affine:
            raise InputError("the core gives raw sums: leave out the last activation or quantiser")
        if zero.any() or not np.allclose(gains, gains.max(initial=0), rtol=1e-6, atol=0):
            raise InputError(
                "the core gives raw sums: the last layer needs bias=False, no batch norm, "
                "and one weight scale for all classes"
            )
        if not np.array_equal(self._indices.ravel(), make_indices(self._shape).ravel()):
            raise InputError("its output must be the last layer's scores, all and in order")
        self.taps.append(self._make_tap((above - below) / 2))
        self.layers.append(Classifier(layer.weights))

    @property
    def _position_count(self) -> int:
        return prod(self._shape[2:])

    def _make_tap(self, scale: NDArray) -> Tap:
        return Tap(self._node_count - 1, self._indices, scale)

    def _add_pointwise(self, node: Node) -> None:
        if self._tap_before_mean:
            raise InputError("thresholds cannot express it at this position")
        curve, _ = create_curve(node, self._indices, self._shape)
        transfer = self._transfer
        is_affine = transfer.is_affine and node.op_type in AFFINE
        self._transfer = replace(transfer, curves=(*transfer.curves, curve), is_affine=is_affine)

    def _add_pool(self, node: Node) -> None:
        layer, transfer, is_maximum = self._layer, self._transfer, "Max" in node.op_type
        if "kernel_shape" not in node.attributes and not is_maximum and not transfer.is_affine:
            return self._average_trits(node)
        is_conv2d_output = isinstance(layer, Conv2d) and np.array_equal(
            self._indices, make_indices(self._shape)
        )
        if not is_conv2d_output or layer.pool != (1, 1):
            raise InputError("the core pools only the map of a 2-D convolution, and only once")
        if not (is_maximum or transfer.is_affine):
            raise InputError("the core averages sums: put it before the activation")
        size = geometry.get_pool_size(node, self._shape)
        if is_maximum:
            # The largest value comes from the smallest sum in a decreasing channel.
            sign = transfer.direction
            weights = layer.weights * sign.astype(np.int8)[:, None, None, None]
            self._layer = replace(layer, weights=weights, pool=size)
            self._transfer = replace(transfer, gain=transfer.gain * sign)
        else:
            self._layer = replace(layer, pool=size, pooling="average")
            pool_area = prod(size)
            self._transfer = replace(
                transfer, gain=transfer.gain / pool_area, bound=transfer.bound * pool_area
            )
        self._shape = self._shape[0], *self._layer.output_shape(self._layer_input_shape)
        result = node(np.zeros(self._indices.shape))
        if result.shape[:2] != self._shape[:2] or result.size != prod(self._shape):
            raise InputError("the core pools over rows and columns, both at once")
        self._indices = make_indices(result.shape)

    def _average_trits(self, node: Node) -> None:
        """Fold a mean over an entire map or sequence into the next layer's weights."""
        means, all_indices = node(self._indices.astype(float)), make_indices(self._shape)
        all_indices = all_indices.reshape(-1, self._position_count)
        if self._tap_before_mean or not np.array_equal(means.ravel(), all_indices.mean(1)):
            raise InputError("after an activation, a mean must be over all of each channel")
        self._tap_before_mean = self._make_tap(np.ones(0))
        self._indices = all_indices[:, 0].reshape(means.shape)

    def _end_layer(self, node: Node) -> NDArray:
        """End the current layer, and return the scale of each of its channels."""
        lo, hi, scale = self._transfer.find_thresholds()
        if isinstance(self._layer, Classifier):
            raise InputError("only the last layer may span all steps: use a causal QuantConv1d")
        if self._layer:
            self.layers.append(replace(self._layer, lo=lo, hi=hi))
            self.taps.append(replace(self._tap_before_mean or self._make_tap(scale), scale=scale))
            return scale
        if (lo, hi) != (0, 1):
            raise InputError("the input must reach it as -1, 0 and +1, or a multiple of those")
        frames = self._indices.shape[1] if node.op_type == "Conv" else self.input_shape[-3]
        windows = prod(self.input_shape[:-2]) // frames
        self.input_shape = self._shape = windows, frames, *self.input_shape[-2:]
        return scale.repeat(frames)

    def _add_weighted(self, node: Node) -> None:
        weights, bias = node.get_weights_and_bias()
        scale = self._end_layer(node)
        result = node(np.zeros(self._indices.shape)).shape
        if len(self._shape) == 4 and geometry.joins_windows(node, self._indices, self._shape):
            self._convert_to_sequence()
        if node.op_type != "Conv":
            weights, settings = (
                geometry.expand_dense_weights(weights, self._indices, self._shape),
                {},
            )
            if self._tap_before_mean:
                means = weights.mean(tuple(range(2, weights.ndim)), keepdims=True)
                weights = np.broadcast_to(means, weights.shape)
        elif self._tap_before_mean:
            raise InputError("only a QuantLinear may follow a mean of activations")
        else:
            weights = geometry.expand_groups(weights, node.attributes.get("group", 1))
            settings = geometry.match_convolution(
                node, weights.shape[2:], self._indices, self._shape
            )
        trits, gain = split_weights(weights * scale.reshape(-1, *[1] * (weights.ndim - 2)))
        offset = np.zeros(len(gain)) + (0 if bias is None else bias)
        self._transfer, self._tap_before_mean = TransferFunction(gain, offset, trits[0].size), None
        self._begin_layer(trits, settings, result)

    def _convert_to_sequence(self) -> None:
        """Reinterpret each window's output as one step of a sequence."""
        steps, channels, *size = self._shape
        if self._position_count > 1 or not self.layers:
            raise InputError(
                "it joins windows whose maps are {} x {}: ".format(*size)
                + "reduce them to 1 x 1 by 2-D layers first"
            )
        self._shape = 1, channels, steps
        self._indices = geometry.transpose_indices(self._indices, steps, channels)

    def _begin_layer(self, trits: NDArray, settings: dict[str, Any], result: Shape) -> None:
        (windows, *input_shape), zeros = self._shape, np.zeros(len(trits), np.int32)
        self._layer_input_shape = tuple(input_shape)
        if "dilation" in settings:
            self._layer = Conv1d(trits, zeros, zeros, **settings)
        elif trits.ndim == 4:
            self._layer = Conv2d(trits, zeros, zeros, **{"padding": "valid", **settings})
        else:
            self._layer = Classifier(trits)
        self._shape = windows, *self._layer.output_shape(self._layer_input_shape)
        self._indices = make_indices(self._shape)
        if isinstance(self._layer, Conv1d):
            self._indices = geometry.pad_unused(self._indices, result[2])
        self._indices = self._indices.reshape(result)
