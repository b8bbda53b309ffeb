"""Random networks that fit a core, with thresholds that keep every layer active."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import count

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from tritwave_hw.compiler import compile_network
from tritwave_hw.config import Config
from tritwave_hw.target.geometry import ceil_div
from tritwave_sw.errors import InputError
from tritwave_sw.network import (
    Classifier,
    Conv1d,
    Conv2d,
    FrameInput,
    Layer,
    Network,
    Sums,
    Thresholded,
    Trits,
)
from tritwave_sw.reference import golden

from .random_operators import GENERATORS, OperatorRequest, draw_arrays, draw_operator
from .random_tenn import add_tenn_layers
from .random_values import draw_choice, draw_count, draw_size

_ATTEMPTS = 40


def random_network(rng: Generator, config: Config, *, dense: bool = False) -> Network:
    """Return a network that fits `config`. Its thresholds are 0 and 1 until it is calibrated."""
    # Deep networks fit less often, so the depth is reduced only after many attempts.
    depth = max(draw_count(rng, config.layers), draw_count(rng, config.layers))
    draw = _draw_large_classifier if rng.random() < 0.06 else _draw_network
    for attempt in count():
        layers = max(depth - attempt // _ATTEMPTS, 1)
        with suppress(InputError):
            network = draw(rng, config, layers, dense, 1 + attempt % _ATTEMPTS // 10)
            if config.bins or config.taps > 1:
                # A temporal layer may never fit (`layers` = 2), so the last attempts omit it.
                temporal = attempt < (depth + 2) * _ATTEMPTS
                network = add_tenn_layers(rng, network, config, temporal=temporal)
            network = _insert_operators(rng, network, config, dense)
            compile_network(network, config)
            break
    return network


def calibrate_network(
    rng: Generator, network: Network, frames: Sequence[Trits], *, saturate: bool = False
) -> Network:
    """Set each channel's thresholds among the sums that `frames` produce.

    With `saturate`, also give all of a channel's products one sign, for the largest sums.
    """
    encoder, layers = network.input, list(network.layers)
    ends = range(encoder.frames, len(frames) + 1, encoder.stride)
    operands = [np.stack(frames[end - encoder.frames : end]) for end in ends][: network.steps + 5]
    operands = [golden.encode_window(window, encoder) for window in operands]
    mostly_quiet = rng.random() < 0.7
    for index, node in enumerate(network.graph.nodes):
        layer = node.operator
        if history := node.history:
            starts = range(len(operands) - history.length + 1)
            operands = [
                golden.stack_history(history, operands[i : i + history.length]) for i in starts
            ]
        if saturate:
            layers[index] = layer = _align_weight_signs(rng, layer, operands[0])
        if isinstance(layer, Thresholded):
            sums = np.hstack([_compute_channel_sums(layer, x) for x in operands])
            quiet = rng.random() < (0.9 if mostly_quiet else 0.2)
            limits = (
                _draw_extreme_thresholds(rng, sums)
                if saturate
                else _draw_thresholds(rng, sums, quiet)
            )
            layers[index] = replace(layer, lo=limits[0], hi=limits[1])
            operands = [golden.apply_operator(x, layers[index]) for x in operands]
    return replace(network, layers=tuple(layers))


def _draw_thresholds(rng: Generator, sums: NDArray, quiet: bool) -> Sums:
    """Return thresholds at or next to sums that occur, to detect off-by-one errors."""
    sample_count, limits = draw_choice(rng, 1, 1, 4), []
    for row in sums:
        if quiet:
            below, above = (
                rng.choice(np.append(side[side > 0], 1), sample_count).max() for side in (-row, row)
            )
            limits.append([1 - below, above])
        else:
            limits.append(
                sorted(rng.choice(np.unique(row), 2) + draw_choice(rng, [1, 0], [1, 0], [0, 1]))
            )
    if not quiet and len(sums) > 2 and rng.random() < 0.4:
        limits[0][0], limits[-1][1] = -(2**31), 2**31 - 1
    return np.array(limits, np.int32).T


def _draw_extreme_thresholds(rng: Generator, sums: NDArray) -> Sums:
    """Return thresholds that give the sign, or that only the extreme sum crosses."""
    edge = np.where(sums.sum(1) > 0, sums.max(1), sums.min(1) + 1) * (rng.random() < 0.4)
    return np.array([edge, edge], np.int32)


def _align_weight_signs(rng: Generator, layer: Layer, x: Trits) -> Layer:
    signs = np.where(x.reshape(len(x), -1).sum(1) < 0, -1, 1)[: layer.weights.shape[1]]
    signs = np.outer(rng.choice([-1, 1], len(layer.weights)), signs).astype(np.int8)
    return replace(layer, weights=(abs(layer.weights).T * signs.T).T)


def _compute_channel_sums(layer: Layer, x: Trits) -> NDArray:
    return golden.compute_sums(x, layer).astype(np.int64).reshape(len(layer.weights), -1)


def _insert_operators(rng: Generator, network: Network, config: Config, dense: bool) -> Network:
    """Insert each operator type that has an `insert_on` layout into half of the networks."""
    for generator in GENERATORS.values():
        nodes = network.graph.nodes
        indices = [i for i, node in enumerate(nodes) if node.input.layout is generator.insert_on]
        if indices and rng.random() < 0.5:
            index = draw_choice(rng, *indices)
            shape, layers = nodes[index].input.shape, list(network.layers)
            request = OperatorRequest(shape, shape[0], dense, max_history=config.taps)
            layers.insert(index, generator.draw(rng, request))
            network = replace(network, layers=tuple(layers))
    return network


def _draw_network(
    rng: Generator, config: Config, depth: int, dense: bool, shrink_factor: int
) -> Network:
    downsample = bool(rng.integers(2))
    encoder = FrameInput(
        fps=draw_choice(rng, 30, 60, 1000, draw_count(rng, 10_000)),
        frames=draw_count(rng, config.frames),
        stride=draw_choice(rng, 1, 1, 1, 1, 2, 2, 3, min(config.frames, 9) + 1),
        width=draw_size(rng, config.width) << downsample,
        height=draw_size(rng, config.height) << downsample,
        downsample=downsample,
        on_sum=draw_choice(rng, 1, 1, 1, 2, 2, 3, 4),
        off_sum=-draw_choice(rng, 1, 1, 1, 2, 2, 3, 4),
    )
    hidden_count, channel_limit = depth - 1, ceil_div(config.channels, shrink_factor**2)
    if rng.random() < 0.2:  # narrow layers compute several pixels at once
        channel_limit = min(channel_limit, ceil_div(config.lanes, draw_choice(rng, 2, 2, 4, 8)))
    spatial_count = draw_count(rng, hidden_count) if hidden_count else 0
    has_steps = spatial_count and (spatial_count < hidden_count or rng.random() < 0.5)
    layers: list[Layer] = []
    shape = encoder.shape
    for index in range(spatial_count):
        # Large maps have room for few channels.
        max_channels = draw_choice(
            rng, channel_limit, channel_limit, ceil_div(channel_limit, 3), config.slice_channels * 2
        )
        remaining_layers = spatial_count - index if has_steps else spatial_count - index + 1
        request = OperatorRequest(
            shape, draw_size(rng, min(max_channels, channel_limit)), dense, remaining_layers
        )
        layers.append(draw_operator(rng, Conv2d, request))
        shape = layers[-1].output_shape(shape)
    if has_steps:
        shape = shape[0], draw_count(rng, config.steps)
    for _ in range(hidden_count - spatial_count):
        request = OperatorRequest(shape, draw_size(rng, channel_limit), dense)
        layers.append(draw_operator(rng, Conv1d, request))
        shape = layers[-1].output_shape(shape)
    classes = draw_size(rng, config.classes)
    layers.append(draw_operator(rng, Classifier, OperatorRequest(shape, classes, dense)))
    return Network(encoder, tuple(layers), tuple(f"class {index}" for index in range(classes)))


def _draw_large_classifier(
    rng: Generator, config: Config, depth: int, dense: bool, shrink_factor: int
) -> Network:
    """Return a classifier on a large feature map, whose weights may exceed one unit's RAM."""
    network = _draw_network(rng, config, 1, dense, shrink_factor)
    shape, layers = network.input.shape, []
    if depth > 1:
        layers.append(
            Conv2d(*draw_arrays(rng, (draw_size(rng, config.channels), shape[0], 1, 1), dense))
        )
        shape = layers[0].output_shape(shape)
    classes = network.classes[: draw_count(rng, 3)]
    last = draw_operator(rng, Classifier, OperatorRequest(shape, len(classes), dense))
    return Network(network.input, (*layers, last), classes)
