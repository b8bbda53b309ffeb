"""The layers of a network to be trained, as a recipe lists them."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any, Literal

import numpy as np

from ...errors import InputError
from ...ir.graph import Graph, build_graph
from ...ir.inputs import MAX_WINDOW, InputEncoder
from ...ir.quantised import (
    GRAPH_INPUT,
    OUTPUT_RANGE,
    Quantised,
    QuantisedClassifier,
    QuantisedConv2d,
    StateSpace,
    StreamingConv,
)
from ...ir.tensors import Pair, Range, Shape
from ...ir.validation import require, require_integer
from ..topology import MAX_CHANNELS, MAX_KERNEL, require_within

_HIDDEN_RANGE = 0, 13
_MAX_WEIGHTS = 1 << 26  # of one layer
# The operator of each `type`, and the keys that only some types take.
_TYPES: dict[str, tuple[type[Quantised], tuple[str, ...]]] = {
    "conv2d": (
        QuantisedConv2d,
        ("channels", "kernel", "stride", "padding", "pool", "pooling", "depthwise", "upsample"),
    ),
    "streaming": (StreamingConv, ("channels", "taps", "dilation", "depthwise")),
    "state_space": (StateSpace, ("decays",)),
    "classifier": (QuantisedClassifier, ("flatten",)),
}
_WEIGHT_SHAPE_KEYS = "channels", "kernel", "taps", "flatten"


@dataclass(frozen=True)
class LayerSpec:
    """A key that is named after a parameter of the operator has that parameter's meaning."""

    type: Literal["conv2d", "streaming", "state_space", "classifier"] = "conv2d"
    channels: int | None = None  # by default the input's, or in the last layer the task's
    kernel: Pair = (1, 1)
    stride: Pair = (1, 1)
    padding: Literal["same", "valid"] = "same"
    pool: Pair = (1, 1)
    pooling: Literal["max", "average"] = "max"
    depthwise: bool = False
    upsample: int = 1
    taps: int = 3
    dilation: int = 1
    decays: tuple[int, ...] = (0, 1, 2, 3)
    flatten: bool = False  # a classifier has weights for each pixel
    source: int | None = None
    residual: int | None = None
    range: Range | None = None  # of the output; by default 0 to 13, or 24 bits in the last layer
    weight_digits: int = 1
    quiet: bool = False  # a zero input gives a zero output
    # Only in the last layer, with one value or one for each channel:
    unit: tuple[float, ...] = (16,)  # the integer output that the loss reads as 1
    bias: tuple[float, ...] = (0,)  # the initial bias, as the loss reads it

    def __post_init__(self) -> None:
        for key in (key for _, keys in _TYPES.values() for key in keys):
            is_default = getattr(self, key) == getattr(LayerSpec, key)
            require(is_default or key in _TYPES[self.type][1], f"a {self.type} takes no `{key}`")
        if self.channels is not None:
            require_within(self, channels=(1, MAX_CHANNELS))
        require_within(self, kernel=(1, MAX_KERNEL), taps=(1, MAX_WINDOW), weight_digits=(1, 6))
        require_within(self, unit=(1e-3, 1e6), bias=(-1e6, 1e6))
        if self.range:
            low, high = self.range
            require(low <= 0 < high, f"`range` must contain 0 and 1, not {low} to {high}")

    @property
    def weight_limit(self) -> int:
        """The largest magnitude of a weight."""
        return min(3**self.weight_digits // 2, 127)


def build_skeleton(encoder: InputEncoder, specs: Sequence[LayerSpec], output_count: int) -> Graph:
    """Return the graph of `specs`, with the largest weights and placeholder requantisation."""
    require(specs, "`layers` must have at least one layer")
    shapes = {GRAPH_INPUT: encoder.shape}
    layers = []
    for index, spec in enumerate(specs):
        try:
            source = index - 1 if spec.source is None else spec.source
            require_integer("source", source, GRAPH_INPUT, index - 1)
            is_last = index == len(specs) - 1
            layers.append(_create_layer(spec, shapes[source], output_count if is_last else None))
            shapes[index] = layers[-1].output_shape(shapes[source])
        except InputError as error:
            raise InputError(f"layer {index + 1}: {error}") from None
    return build_graph(encoder, layers)


def _create_layer(spec: LayerSpec, shape: Shape, output_count: int | None) -> Quantised:
    """`output_count` is None for a hidden layer."""
    channel_count = spec.channels or output_count or shape[0]
    if output_count:
        require(
            channel_count == output_count,
            f"the task needs {output_count} output channels, not {channel_count}",
        )
        for key, values in (("unit", spec.unit), ("bias", spec.bias)):
            require(len(values) in (1, output_count), f"`{key}` needs 1 or {output_count} values")
    else:
        require(spec.type != "classifier", "a classifier must be the last layer")
        is_default = (spec.unit, spec.bias) == (LayerSpec.unit, LayerSpec.bias)
        require(is_default, "only the last layer takes `unit` and `bias`")
    input_count = 1 if spec.depthwise else shape[0]
    weight_shape = {
        "conv2d": (input_count, *spec.kernel),
        "streaming": (input_count, spec.taps),
        "state_space": (len(spec.decays),),
        "classifier": shape if spec.flatten else (input_count, 1, 1),
    }[spec.type]
    require_integer("the number of weights", channel_count * prod(weight_shape), 1, _MAX_WEIGHTS)
    weights = np.full((channel_count, *weight_shape), spec.weight_limit, np.int8)
    operator_type, keys = _TYPES[spec.type]
    options: dict[str, Any] = {
        key: getattr(spec, key)
        for key in (*keys, "source", "residual")
        if key not in _WEIGHT_SHAPE_KEYS
    }
    low, high = spec.range or (OUTPUT_RANGE if output_count else _HIDDEN_RANGE)
    zeros = np.zeros(channel_count, np.int32)
    return operator_type(weights, zeros + 1, zeros, 0, low, high, **options)
