"""A random instance of each quantised operator. It emits raw sums until it is calibrated."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator

from tritwave_hw.config import Config
from tritwave_sw.ir.quantised import (
    HIDDEN_RANGE,
    MAX_DECAY,
    Quantised,
    QuantisedClassifier,
    QuantisedConv2d,
    StateSpace,
    StreamingConv,
)
from tritwave_sw.ir.tensors import Range, Shape

from ..random_values import draw_choice, draw_count, draw_near_maximum

# The largest magnitude of 1 to 5 balanced-ternary digits, and the smallest of one more digit.
_DIGIT_BOUNDARIES = 1, 2, 4, 5, 13, 14, 40, 41, 121, 122


@dataclass(frozen=True)
class Request:
    """The constraints on a random operator."""

    config: Config
    input_shape: Shape
    output_channels: int  # unless the operator keeps its input's channels
    output_range: Range
    saturate: bool = False  # all weights of a channel have one sign and the largest magnitude


def get_widest_range(bit_count: int, *, is_signed: bool) -> Range:
    """Return the range of an activation of `bit_count` bits."""
    half = 1 << bit_count - 1
    low, high = (-half, half - 1) if is_signed else (0, 2 * half - 1)
    return max(low, HIDDEN_RANGE[0]), min(high, HIDDEN_RANGE[1])


def draw_range(rng: Generator, bit_count: int) -> Range:
    """Return the widest range of `bit_count` bits, or one at a boundary between digit counts."""
    low, high = get_widest_range(bit_count, is_signed=draw_choice(rng, False, True))
    if rng.random() < 0.35:
        return low, high
    magnitude = draw_choice(rng, *(each for each in _DIGIT_BOUNDARIES if each <= high))
    if rng.random() < 0.1 and magnitude > 2:  # padding and the initial state are outside it
        return (-magnitude, -1) if low else (1, magnitude)
    return max(low, -draw_choice(rng, magnitude, magnitude, 1)), magnitude


def _draw_parameters(
    rng: Generator, request: Request, shape: Shape, weight_range: Range | None = None
) -> dict[str, Any]:
    digit_count = draw_choice(rng, 1, draw_count(rng, request.config.weight_digits))
    magnitude = 3**digit_count // 2
    low, high = weight_range or (max(-magnitude, -128), min(magnitude, 127))
    if request.saturate:
        extremes = rng.choice([low, high], (shape[0], *[1] * (len(shape) - 1)))
        weights = np.broadcast_to(extremes, shape)
    else:
        zero_share = draw_choice(rng, 0.0, 0.0, 0.3, 0.6)
        weights = rng.integers(low, high + 1, shape) * (rng.random(shape) >= zero_share)
        weights.flat[rng.integers(weights.size, size=2)] = low, high
    return {
        "weights": weights.astype(np.int8, order="C"),
        "multiplier": np.ones(shape[0], np.int32),
        "bias": np.zeros(shape[0], np.int32),
        "shift": 0,
        "low": request.output_range[0],
        "high": request.output_range[1],
    }


def _draw_channels(rng: Generator, request: Request) -> tuple[bool, tuple[int, int]]:
    """Return whether a convolution is depthwise, and the first two sizes of its weights."""
    input_channels = request.input_shape[0]
    if request.config.depthwise and rng.random() < 0.35:
        return True, (input_channels, 1)
    return False, (request.output_channels, input_channels)


def _draw_conv2d(rng: Generator, request: Request) -> QuantisedConv2d:
    config, (_, height, width) = request.config, request.input_shape
    depthwise, channels = _draw_channels(rng, request)
    has_room = 2 * height <= config.height and 2 * width <= config.width
    upsample = 1 + (config.upsampling and has_room and rng.random() < 0.4)
    keeps_size = rng.random() < 0.55  # so that residuals find a map of their shape
    is_valid = not keeps_size and rng.random() < 0.35
    halves = not keeps_size and rng.random() < 0.4
    kernel, stride, pool = [], [], []
    for size in (height * upsample, width * upsample):
        taps = draw_choice(rng, 1, 1, 2, 3, 3, 3, 4, 5)
        kernel.append(min(taps, size) if is_valid else taps)
        stride.append(1 if keeps_size else 2 if halves else draw_choice(rng, 1, 1, 2, 3))
        output_size = (size - (kernel[-1] if is_valid else 1)) // stride[-1] + 1
        is_pooled = config.pooling and not (keeps_size or halves)
        pool.append(min(draw_choice(rng, 1, 2, 2, 3), output_size) if is_pooled else 1)
    return QuantisedConv2d(
        **_draw_parameters(rng, request, (*channels, *kernel)),
        stride=(stride[0], stride[1]),
        padding="valid" if is_valid else "same",
        pool=(pool[0], pool[1]),
        pooling=draw_choice(rng, "max", "average"),
        depthwise=depthwise,
        upsample=upsample,
    )


def _draw_streaming_conv(rng: Generator, request: Request) -> StreamingConv:
    depthwise, channels = _draw_channels(rng, request)
    span = draw_choice(rng, draw_count, draw_near_maximum)(rng, request.config.history)
    taps = min(draw_choice(rng, 2, 2, 3, 4, 7), span)
    return StreamingConv(
        **_draw_parameters(rng, request, (*channels, taps)),
        dilation=(span - 1) // (taps - 1) if taps > 1 else 1,
        depthwise=depthwise,
    )


def _draw_state_space(rng: Generator, request: Request) -> StateSpace:
    state_count = draw_count(rng, request.config.states)
    half = 1 << max(draw_count(rng, request.config.state_weight_bits), 2) - 1
    shape = request.input_shape[0], state_count
    decays = tuple(draw_count(rng, MAX_DECAY + 1) - 1 for _ in range(state_count))
    return StateSpace(**_draw_parameters(rng, request, shape, (-half, half - 1)), decays=decays)


def _draw_classifier(rng: Generator, request: Request) -> QuantisedClassifier:
    channel_count, *size = request.input_shape
    if request.config.pooling and rng.random() < 0.5:
        size = [1, 1]
    shape = request.output_channels, channel_count, *size
    return QuantisedClassifier(**_draw_parameters(rng, request, shape))


GENERATORS: dict[type[Quantised], Callable[[Generator, Request], Quantised]] = {
    QuantisedConv2d: _draw_conv2d,
    StreamingConv: _draw_streaming_conv,
    StateSpace: _draw_state_space,
    QuantisedClassifier: _draw_classifier,
}
