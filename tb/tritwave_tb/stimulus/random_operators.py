"""A random instance of each operator type. Thresholds are 0 and 1 until they are calibrated."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from tritwave_sw.ir.registry import UnknownOperatorError
from tritwave_sw.ir.tensors import Layout
from tritwave_sw.network import Classifier, Conv1d, Conv2d, Layer, Shape, Sums, TemporalConv, Trits

from .random_values import draw_choice, draw_count, draw_near_maximum


@dataclass(frozen=True)
class OperatorRequest:
    """The constraints on a random operator."""

    input_shape: Shape
    output_channels: int
    dense: bool = False  # no weight is zero
    remaining_layers: int = 2  # this one included, that reduce the feature map to one pixel
    max_history: int = 1  # in windows


@dataclass(frozen=True)
class OperatorGenerator:
    draw: Callable[[Generator, OperatorRequest], Layer]
    # If set, `random_network` inserts the operator before a layer whose input has this layout, and
    # requests as many output as input channels. If None, the topology code requests it by class.
    insert_on: Layout | None = None


def draw_operator(rng: Generator, operator_type: type[Layer], request: OperatorRequest) -> Layer:
    if operator_type not in GENERATORS:
        message = f"the random generator does not support the operator {operator_type.__name__}"
        raise UnknownOperatorError(message)
    return GENERATORS[operator_type].draw(rng, request)


def draw_arrays(rng: Generator, shape: Shape, dense: bool) -> tuple[Trits, Sums, Sums]:
    """Return weights of `shape` that are not all zero, and uncalibrated thresholds."""
    zero_share = 0 if dense else draw_choice(rng, 0.0, 0.3, 0.3, 0.7)
    weights = rng.choice(np.array([-1, 1], np.int8), shape) * (rng.random(shape) >= zero_share)
    weights.flat[rng.integers(weights.size)] = 1
    return _add_thresholds(weights)


def draw_uniform_arrays(rng: Generator, shape: Shape) -> tuple[Trits, Sums, Sums]:
    """As `draw_arrays`, with each trit equally likely."""
    return _add_thresholds(rng.integers(-1, 2, shape, np.int8))


def _add_thresholds(weights: Trits) -> tuple[Trits, Sums, Sums]:
    return weights, np.zeros(len(weights), np.int32), np.ones(len(weights), np.int32)


def _draw_conv2d(rng: Generator, request: OperatorRequest) -> Conv2d:
    input_channels, *sizes = request.input_shape
    is_last = request.remaining_layers == 1
    is_valid = draw_choice(rng, False, False, True)
    typical_pool = draw_choice(rng, 0, 0, 0, 1, 2, 2)  # if non-zero, after a 3 x 3 kernel
    kernel, stride, pool = [], [], []
    for size in sizes:
        taps = 3 if typical_pool else draw_choice(rng, 1, 1, 2, 2, 3, 3, 3, 4, 5)
        kernel.append(min(taps, size) if is_valid else taps)
        stride.append(1 if typical_pool else draw_choice(rng, 1, 1, 1, 2, 2, 3))
        output_size = (size - (kernel[-1] if is_valid else 1)) // stride[-1] + 1
        pool_size = output_size if is_last else typical_pool or draw_choice(rng, 1, 1, 2, 2, 3, 4)
        pool.append(min(pool_size, output_size))
    return Conv2d(
        *draw_arrays(rng, (request.output_channels, input_channels, *kernel), request.dense),
        stride=(stride[0], stride[1]),
        padding="valid" if is_valid else "same",
        pool=(pool[0], pool[1]),
        pooling="average" if rng.random() < (0.7 if is_last else 0.35) else "max",
    )


def _draw_temporal_conv(rng: Generator, request: OperatorRequest) -> TemporalConv:
    taps = draw_near_maximum(rng, request.max_history)
    shape = request.output_channels, request.input_shape[0], taps
    return TemporalConv(*draw_uniform_arrays(rng, shape))


def _draw_conv1d(rng: Generator, request: OperatorRequest) -> Conv1d:
    input_channels, step_count = request.input_shape
    shape = request.output_channels, input_channels, draw_choice(rng, 1, 2, 2, 3, 3, 5)
    arrays = draw_arrays(rng, shape, request.dense)
    return Conv1d(*arrays, dilation=draw_choice(rng, 1, 2, draw_count(rng, step_count)))


def _draw_classifier(rng: Generator, request: OperatorRequest) -> Classifier:
    shape = request.output_channels, *request.input_shape
    return Classifier(draw_arrays(rng, shape, request.dense)[0])


GENERATORS: dict[type[Layer], OperatorGenerator] = {
    Conv2d: OperatorGenerator(_draw_conv2d),
    TemporalConv: OperatorGenerator(_draw_temporal_conv),
    Conv1d: OperatorGenerator(_draw_conv1d),
    Classifier: OperatorGenerator(_draw_classifier),
}
