"""Random branching graphs of quantised operators that fit a core."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator

from tritwave_hw.compiler import compile_network
from tritwave_hw.compiler.map_heads import has_map_head
from tritwave_hw.config import Config
from tritwave_hw.target.geometry import ceil_div
from tritwave_sw.errors import InputError
from tritwave_sw.ir.detection import CLASS_CHANNELS, Detection
from tritwave_sw.ir.quantised import (
    GRAPH_INPUT,
    Quantised,
    QuantisedClassifier,
    QuantisedConv2d,
    StateSpace,
    StreamingConv,
)
from tritwave_sw.ir.tensors import Range, Shape
from tritwave_sw.network import Network

from ..random_values import draw_choice, draw_count, draw_size
from .operators import GENERATORS, Request, draw_range

_ATTEMPTS = 12  # before the sizes shrink
_MAX_SHRINK_FACTOR = 24
_MAX_DRAWN_LAYERS = 12


def draw_network(
    rng: Generator,
    config: Config,
    draw_encoder: Callable[[int], Any],
    max_cycles: int,
    *,
    saturate: bool = False,
    operator_types: tuple[type[Quantised], ...] = (),
) -> Network:
    """Return an uncalibrated network that takes at most `max_cycles`, if one fits `config`.

    `draw_encoder` takes the factor by which to shrink the input. `operator_types` fixes the type
    of each layer of a chain, which a classifier then follows unless the core's head takes a map.
    """
    depth = draw_size(rng, min(config.layers, _MAX_DRAWN_LAYERS))
    for attempt in range(_ATTEMPTS * _MAX_SHRINK_FACTOR):
        shrink_factor = 1 + attempt // _ATTEMPTS
        types = operator_types or _draw_types(rng, config, max(depth - shrink_factor // 3, 1))
        if not has_map_head(config):
            types = *(operator_types or types[:-1]), QuantisedClassifier
        with suppress(InputError):
            encoder = draw_encoder(shrink_factor)
            builder = _GraphBuilder(rng, config, encoder.shape, shrink_factor, saturate)
            for index, operator_type in enumerate(types, 1):
                builder.add_layer(
                    operator_type, is_last=index == len(types), may_branch=not operator_types
                )
            network = _create_network(rng, config, encoder, tuple(builder.layers))
            cycles = compile_network(network, config).worst_cycles
            if cycles <= max_cycles or shrink_factor > _MAX_SHRINK_FACTOR // 2:
                return network
    raise InputError("no random network of quantised operators fits this configuration")


def _create_network(
    rng: Generator, config: Config, encoder: Any, layers: tuple[Quantised, ...]
) -> Network:
    """Return a network with the task of the core's head."""
    class_count, task = 0 if has_map_head(config) else len(layers[-1].weights), None
    if config.boxes:
        class_count = len(layers[-1].weights) // len(CLASS_CHANNELS)
        task = Detection(stride=draw_count(rng, 16), max_boxes=draw_count(rng, config.boxes))
    return Network(encoder, layers, tuple(map(str, range(class_count))), task=task)


def _draw_types(rng: Generator, config: Config, depth: int) -> tuple[type[Quantised], ...]:
    choices: list[type[Quantised]] = [QuantisedConv2d] * 3
    choices += [StreamingConv] * (config.history > 1) + [StateSpace] * (config.states > 0)
    return tuple(draw_choice(rng, *choices) for _ in range(depth))


class _GraphBuilder:
    def __init__(
        self, rng: Generator, config: Config, shape: Shape, shrink_factor: int, saturate: bool
    ) -> None:
        self._rng, self._config, self._saturate = rng, config, saturate
        self._channel_limit = ceil_div(config.channels, shrink_factor)
        self._shapes = {GRAPH_INPUT: shape}  # by layer index
        self.layers: list[Quantised] = []

    def add_layer(self, operator_type: type[Quantised], *, is_last: bool, may_branch: bool) -> None:
        rng, config, index = self._rng, self._config, len(self.layers)
        source = draw_choice(rng, *self._shapes) if may_branch and rng.random() < 0.15 else None
        input_shape = self._shapes[index - 1 if source is None else source]
        channel_limit = self._channel_limit
        if is_last:
            is_vector = operator_type is QuantisedClassifier or input_shape[1:] == (1, 1)
            channel_limit = config.classes if is_vector else min(config.classes, config.units)
        step = len(CLASS_CHANNELS) if is_last and config.boxes else 1
        channel_count = step * draw_size(rng, max(channel_limit // step, 1))
        output_range = self._draw_output_range(is_last)
        request = Request(config, input_shape, channel_count, output_range, self._saturate)
        layer = replace(GENERATORS[operator_type](rng, request), source=source)
        if may_branch and config.residual_bits and rng.random() < 0.6:
            layer = self._add_residual(layer, input_shape)
        self._shapes[index] = layer.output_shape(input_shape)
        self.layers.append(layer)

    def _draw_output_range(self, is_last: bool) -> Range:
        rng, config = self._rng, self._config
        if not is_last:
            return draw_range(rng, config.activation_bits)
        half = 1 << max(draw_size(rng, config.output_bits), 2) - 1
        return draw_choice(rng, -half, -half, 0), half - 1

    def _add_residual(self, layer: Quantised, input_shape: Shape) -> Quantised:
        """Add a map of the output's size, if there is one, and adopt its channel count."""
        shape = layer.output_shape(input_shape)
        keeps_channels = isinstance(layer, StateSpace) or getattr(layer, "depthwise", False)
        candidates = [
            index
            for index, other in self._shapes.items()
            if other[1:] == shape[1:] and (other[0] == shape[0] or not keeps_channels)
        ]
        if not candidates:
            return layer
        residual = draw_choice(self._rng, *candidates)
        channel_count = self._shapes[residual][0]
        return replace(
            layer,
            weights=np.resize(layer.weights, (channel_count, *layer.weights.shape[1:])),
            multiplier=np.resize(layer.multiplier, channel_count),
            bias=np.resize(layer.bias, channel_count),
            residual=residual,
            residual_multiplier=1,
        )
