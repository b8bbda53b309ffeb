"""The base class and the ternary operators: parameters, validation, shapes and schemas."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import prod
from typing import ClassVar, Literal

import numpy as np

from .inputs import MAX_GRID, MAX_WINDOW
from .schema import Schema, map_keys
from .tensors import DataType, Layout, Pair, Range, Shape, Sums, Trits
from .validation import require, require_integer


@dataclass(frozen=True, eq=False)
class Layer(ABC):
    """The base class of operators. `weights` are int8, with shape (outputs, inputs, ...)."""

    weights: Trits

    output_dtype: ClassVar[DataType]
    weight_range: ClassVar[Range] = -1, 1

    @property
    @abstractmethod
    def input_layout(self) -> Layout: ...

    @property
    def output_layout(self) -> Layout:
        return self.input_layout

    @property
    def output_range(self) -> Range:
        return -1, 1

    @property
    def history_length(self) -> int | None:
        """The number of windows whose feature maps the operator reads, or None if stateless."""
        return None

    @abstractmethod
    def output_shape(self, shape: Shape) -> Shape:
        """Return the output shape for an operand of `shape`, or raise `InputError`."""

    def count_working_values(self, shape: Shape) -> int:
        """Return the size of the largest intermediate array for an operand of `shape`."""
        return prod(shape[1:]) * max(len(self.weights), self.weights[0].size)

    def check_weights(self, *ranks: int) -> None:
        weights = self.weights
        require(
            weights.dtype == np.int8 and weights.ndim in ranks and weights.size,
            f"weights must be int8 with {' or '.join(map(str, ranks))} non-empty dimensions, "
            f"not {weights.dtype} with shape {weights.shape}",
        )
        low, high = self.weight_range
        require(weights.min() >= low and weights.max() <= high, "weights must be -1, 0 or 1")

    def check_channel_values(self, name: str, values: Sums) -> None:
        require(
            values.dtype == np.int32 and values.shape == self.weights.shape[:1],
            f"{name} must be int32, one for each output channel, "
            f"not {values.dtype} with shape {values.shape}",
        )

    def check_input_channels(self, shape: Shape, axis: int = 1) -> None:
        expected = self.weights.shape[axis]
        message = f"the weights take {expected} channels, but the input has {shape[0]}"
        require(expected == shape[0], message)


@dataclass(frozen=True, eq=False)
class Thresholded(Layer):
    """An operator whose output is -1 where its sum is below `lo`, +1 from `hi` up, and else 0."""

    lo: Sums
    hi: Sums

    output_dtype = DataType.TERNARY

    def check_thresholds(self) -> None:
        self.check_channel_values("the thresholds `lo`", self.lo)
        self.check_channel_values("the thresholds `hi`", self.hi)
        require((self.lo <= self.hi).all(), "a low threshold is above its high threshold")

    @property
    def quiet(self) -> bool:
        """Whether the operator is zero-preserving: an all-zero input gives an all-zero output."""
        return bool(((self.lo <= 0) & (self.hi > 0)).all())

    @property
    def summed_positions(self) -> int:
        """The number of dot products that pooling adds into one sum."""
        return 1


class ConvolutionGeometry:
    """A mixin for an operator that is a 2-D convolution, followed by pooling."""

    weights: Trits
    stride: Pair
    padding: Literal["same", "valid"]
    pool: Pair
    pooling: Literal["max", "average"]

    def check_geometry(self) -> None:
        for name, pair in (("stride", self.stride), ("pool", self.pool)):
            require(type(pair) is tuple and len(pair) == 2, f"{name} must be (rows, columns)")
            for value in pair:
                require_integer(name, value, 1, MAX_GRID)
        require(self.padding in ("same", "valid"), "padding must be 'same' or 'valid'")
        require(self.pooling in ("max", "average"), "pooling must be 'max' or 'average'")

    @property
    def pads(self) -> list[Pair]:
        """The (before, after) zero padding of rows, then columns. An odd remainder goes after."""
        is_padded = self.padding == "same"
        return [((k - 1) // 2, k // 2) if is_padded else (0, 0) for k in self.weights.shape[2:]]

    @property
    def summed_positions(self) -> int:
        return prod(self.pool) if self.pooling == "average" else 1

    def compute_output_size(self, rows: int, columns: int) -> list[int]:
        axes = zip(
            (rows, columns), self.pads, self.weights.shape[2:], self.stride, self.pool, strict=True
        )
        size = [((n + sum(pad) - k) // stride + 1) // pool for n, pad, k, stride, pool in axes]
        require(min(size) > 0, f"nothing is left of its {rows} x {columns} input")
        return size


@dataclass(frozen=True, eq=False)
class Conv2d(ConvolutionGeometry, Thresholded):
    """Convolution, pooling, thresholds. Weights are (outputs, inputs, rows, columns).

    Pooling windows do not overlap, and rows and columns that fill no window are dropped.
    Average pooling is a sum: its divisor is part of the thresholds.
    """

    stride: Pair = (1, 1)
    padding: Literal["same", "valid"] = "same"
    pool: Pair = (1, 1)
    pooling: Literal["max", "average"] = "max"

    input_layout = Layout.MAP

    def __post_init__(self) -> None:
        self.check_weights(4)
        self.check_thresholds()
        self.check_geometry()

    def output_shape(self, shape: Shape) -> Shape:
        self.check_input_channels(shape)
        return len(self.weights), *self.compute_output_size(*shape[1:])


@dataclass(frozen=True, eq=False)
class Conv1d(Thresholded):
    """A dilated causal convolution over steps. Weights are (outputs, inputs, taps), newest last."""

    dilation: int = 1

    input_layout = Layout.SEQUENCE

    def __post_init__(self) -> None:
        self.check_weights(3)
        self.check_thresholds()
        require_integer("dilation", self.dilation, 1, MAX_WINDOW)

    def output_shape(self, shape: Shape) -> Shape:
        self.check_input_channels(shape)
        return len(self.weights), shape[1]


@dataclass(frozen=True, eq=False)
class TemporalConv(Thresholded):
    """A causal convolution at each pixel, over the feature maps of the last windows.

    Weights are (outputs, inputs, taps), newest last. There is no output until every tap has a map.
    """

    input_layout = Layout.MAP

    def __post_init__(self) -> None:
        self.check_weights(3)
        self.check_thresholds()
        require_integer("the number of taps", self.history_length, 1, MAX_WINDOW)

    @property
    def history_length(self) -> int:
        return self.weights.shape[2]

    def output_shape(self, shape: Shape) -> Shape:
        self.check_input_channels(shape)
        return len(self.weights), *shape[1:]


@dataclass(frozen=True, eq=False)
class Classifier(Layer):
    """Raw sums over the entire input.

    Weights are (classes, inputs, steps) over the last `steps` windows' vectors, or
    (classes, inputs, rows, columns) over the last feature map of a plain CNN.
    """

    output_dtype = DataType.INTEGER
    output_layout = Layout.SCORES

    def __post_init__(self) -> None:
        self.check_weights(3, 4)

    @property
    def input_layout(self) -> Layout:
        return Layout.SEQUENCE if self.weights.ndim == 3 else Layout.MAP

    @property
    def output_range(self) -> Range:
        return -self.weights[0].size, self.weights[0].size

    def output_shape(self, shape: Shape) -> Shape:
        expected = self.weights.shape[1:]
        require(expected == shape, f"the weights take an input of {expected}, but it is {shape}")
        return self.weights.shape[:1]

    def count_working_values(self, shape: Shape) -> int:
        return max(len(self.weights), self.weights[0].size)


THRESHOLDED_TENSORS = map_keys("weights", "lo", "hi")

# The tags and keys of network file versions 1 to 3.
TERNARY_TYPES: dict[type[Layer], Schema] = {
    Conv2d: Schema("conv2d", map_keys("stride", "padding", "pool", "pooling"), THRESHOLDED_TENSORS),
    TemporalConv: Schema("temporalconv", {}, THRESHOLDED_TENSORS),
    Conv1d: Schema("conv1d", map_keys("dilation"), THRESHOLDED_TENSORS),
    Classifier: Schema("classifier", {}, map_keys("weights")),
}
