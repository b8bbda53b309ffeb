"""The operators on multi-bit integers. docs/operators.md states their arithmetic."""

from dataclasses import KW_ONLY, dataclass
from math import prod
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from .inputs import MAX_WINDOW
from .operators import ConvolutionGeometry, Layer
from .schema import Schema, map_keys
from .tensors import DataType, Layout, Pair, Range, Shape, Sums, count_digits
from .validation import require, require_integer

MAX_MULTIPLIER = (1 << 15) - 1
MAX_RESIDUAL_MULTIPLIER = (1 << 24) - 1
MAX_SHIFT = 31
HIDDEN_RANGE = -128, 255
OUTPUT_RANGE = -(1 << 23), (1 << 23) - 1
STATE_FRACTION_BITS = 7
MAX_DECAY = 7
MAX_STATES = 4
GRAPH_INPUT = -1  # as a `source` or a `residual`

Bounds = tuple[NDArray[np.int64], NDArray[np.int64]]  # each channel's minimum, and its maximum


@dataclass(frozen=True, eq=False)
class Quantised(Layer):
    """An operator with int8 weights. For its sum z in channel c and its residual r, its output is

    clip((multiplier[c] * z + bias[c] + residual_multiplier * r) >> shift, low, high)
    """

    multiplier: Sums
    bias: Sums
    shift: int
    low: int
    high: int
    _: KW_ONLY
    source: int | None = None  # the index of the layer that it reads; None is the previous one
    residual: int | None = None  # the index of the layer that gives r; None is no residual
    residual_multiplier: int = 0

    input_layout = Layout.MAP
    output_dtype = DataType.INTEGER
    weight_range = -128, 127

    def __post_init__(self) -> None:
        self.check_channel_values("multiplier", self.multiplier)
        self.check_channel_values("bias", self.bias)
        for multiplier in (self.multiplier.min(), self.multiplier.max()):
            require_integer("multiplier", int(multiplier), 0, MAX_MULTIPLIER)
        require_integer("shift", self.shift, 0, MAX_SHIFT)
        require_integer("low", self.low, *OUTPUT_RANGE)
        require_integer("high", self.high, self.low, OUTPUT_RANGE[1])
        require_integer("residual_multiplier", self.residual_multiplier, 0, MAX_RESIDUAL_MULTIPLIER)
        require(
            self.residual is not None or not self.residual_multiplier,
            f"residual_multiplier is {self.residual_multiplier}, but the layer has no residual",
        )

    @property
    def output_range(self) -> Range:
        return self.low, self.high

    @property
    def weight_digit_count(self) -> int:
        return count_digits(int(self.weights.min()), int(self.weights.max()))

    @property
    def quiet(self) -> bool:
        """Whether a zero input, state and residual give an all-zero output."""
        return not np.clip(self.bias >> self.shift, self.low, self.high).any()

    def count_state_values(self, shape: Shape) -> int:
        """Return the number of values that the operator keeps between windows."""
        return 0

    def count_summed_positions(self, shape: Shape) -> int:
        """Return the number of dot products that are added into one sum."""
        return 1

    def compute_sum_bounds(self, shape: Shape, input_range: Range) -> Bounds:
        """Return the extremes of z over all inputs of `shape`, and so of every partial sum.

        `input_range` is extended to zero, the value of padding and of the initial state. Padding
        and pooling can make an extreme unreachable.
        """
        weights = self.weights.reshape(len(self.weights), -1)
        positive = np.maximum(weights, 0).sum(1, np.int64)
        negative = np.minimum(weights, 0).sum(1, np.int64)
        count = self.count_summed_positions(shape)
        low, high = min(input_range[0], 0) * count, max(input_range[1], 0) * count
        return positive * low + negative * high, positive * high + negative * low

    def check_grouping(self, depthwise: bool) -> None:
        require(type(depthwise) is bool, f"depthwise must be true or false, not {depthwise!r}")
        require(
            not depthwise or self.weights.shape[1] == 1,
            f"depthwise weights must have shape (channels, 1, ...), not {self.weights.shape}",
        )


@dataclass(frozen=True, eq=False)
class QuantisedConv2d(Quantised, ConvolutionGeometry):
    """Nearest-neighbour upsampling, convolution, pooling as in `Conv2d`, requantisation.

    Weights are (outputs, inputs, rows, columns), or (channels, 1, rows, columns) if `depthwise`.
    """

    stride: Pair = (1, 1)
    padding: Literal["same", "valid"] = "same"
    pool: Pair = (1, 1)
    pooling: Literal["max", "average"] = "max"
    depthwise: bool = False
    upsample: int = 1

    def __post_init__(self) -> None:
        self.check_weights(4)
        self.check_grouping(self.depthwise)
        self.check_geometry()
        require_integer("upsample", self.upsample, 1, 2)
        super().__post_init__()

    def count_summed_positions(self, shape: Shape) -> int:
        return self.summed_positions

    def count_working_values(self, shape: Shape) -> int:
        patch_size = shape[0] * prod(self.weights.shape[2:])
        return prod(shape[1:]) * self.upsample**2 * max(len(self.weights), patch_size)

    def output_shape(self, shape: Shape) -> Shape:
        self.check_input_channels(shape, axis=0 if self.depthwise else 1)
        size = self.compute_output_size(shape[1] * self.upsample, shape[2] * self.upsample)
        return len(self.weights), *size


@dataclass(frozen=True, eq=False)
class StreamingConv(Quantised):
    """The newest step of a dilated causal convolution over windows, at each pixel.

    Weights are (outputs, inputs, taps), newest last, or (channels, 1, taps) if `depthwise`.
    """

    dilation: int = 1
    depthwise: bool = False

    def __post_init__(self) -> None:
        self.check_weights(3)
        self.check_grouping(self.depthwise)
        require_integer("the number of taps", self.weights.shape[2], 1, MAX_WINDOW)
        require_integer("dilation", self.dilation, 1, MAX_WINDOW)
        super().__post_init__()

    @property
    def delay(self) -> int:
        """The number of windows from the oldest tap to the newest."""
        return (self.weights.shape[2] - 1) * self.dilation

    def count_state_values(self, shape: Shape) -> int:
        return self.delay * prod(shape)

    def count_working_values(self, shape: Shape) -> int:
        return prod(shape[1:]) * max(len(self.weights), shape[0] * self.weights.shape[2])

    def output_shape(self, shape: Shape) -> Shape:
        self.check_input_channels(shape, axis=0 if self.depthwise else 1)
        return len(self.weights), *shape[1:]


@dataclass(frozen=True, eq=False)
class StateSpace(Quantised):
    """A weighted sum of exponential moving averages, at each pixel and channel.

    Weights are (channels, states). For the input x, in each window:

        d = (x << 7) - e[k];  e[k] += sign(d) * ceil(|d| / 2^decays[k])
        z = (sum of w[c, k] * e[k]) >> 7

    A state moves towards `x << 7` by at least 1 and never passes it. It therefore cannot overflow,
    and reaches zero when the input is zero.
    """

    decays: tuple[int, ...]

    def __post_init__(self) -> None:
        self.check_weights(2)
        state_count = self.weights.shape[1]
        require_integer("the number of states", state_count, 1, MAX_STATES)
        require(
            type(self.decays) is tuple and len(self.decays) == state_count,
            f"decays must have one value for each of the {state_count} states",
        )
        for decay in self.decays:
            require_integer("decays", decay, 0, MAX_DECAY)
        super().__post_init__()

    def count_state_values(self, shape: Shape) -> int:
        return len(self.decays) * prod(shape)

    def count_working_values(self, shape: Shape) -> int:
        return self.count_state_values(shape)

    def output_shape(self, shape: Shape) -> Shape:
        self.check_input_channels(shape, axis=0)
        return shape


@dataclass(frozen=True, eq=False)
class QuantisedClassifier(Quantised):
    """Scores from an entire feature map.

    Weights are (classes, inputs, rows, columns), or (classes, inputs, 1, 1) for all pixels alike.
    """

    output_layout = Layout.SCORES

    def __post_init__(self) -> None:
        self.check_weights(4)
        super().__post_init__()

    def count_summed_positions(self, shape: Shape) -> int:
        return prod(shape) // self.weights[0].size

    def count_working_values(self, shape: Shape) -> int:
        return max(len(self.weights), prod(shape))

    def output_shape(self, shape: Shape) -> Shape:
        expected = self.weights.shape[1:]
        require(
            expected in (shape, (shape[0], 1, 1)),
            f"the weights take an input of {expected}, but it is {shape}",
        )
        return self.weights.shape[:1]


def _create_schema(tag: str, *keys: str) -> Schema:
    common_keys = "shift", "low", "high", "source", "residual", "residual_multiplier"
    return Schema(tag, map_keys(*common_keys, *keys), map_keys("weights", "multiplier", "bias"))


# The tags and keys that network file version 4 adds.
QUANTISED_TYPES: dict[type[Layer], Schema] = {
    QuantisedConv2d: _create_schema(
        "quantised_conv2d", "stride", "padding", "pool", "pooling", "depthwise", "upsample"
    ),
    StreamingConv: _create_schema("streaming_conv", "dilation", "depthwise"),
    StateSpace: _create_schema("state_space", "decays"),
    QuantisedClassifier: _create_schema("quantised_classifier"),
}
