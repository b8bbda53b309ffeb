"""Multipliers, biases and shifts that spread each layer's outputs over its range."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from tritwave_hw.config import Config
from tritwave_sw.ir.graph import build_graph
from tritwave_sw.ir.quantised import GRAPH_INPUT, MAX_SHIFT, OUTPUT_RANGE, Quantised
from tritwave_sw.network import Network
from tritwave_sw.reference.quantised import Executor

from ..random_values import draw_choice


def calibrate_network(
    rng: Generator, network: Network, config: Config, inputs: NDArray, *, saturate: bool = False
) -> Network:
    """Requantise each layer for `inputs`, which is (windows, channels, rows, columns).

    With `saturate`, each hidden layer's typical output is the extreme of its range.
    """
    layers: list[Any] = list(network.layers)
    for index, layer in enumerate(layers):
        unscaled = replace(layer, low=OUTPUT_RANGE[0], high=OUTPUT_RANGE[1], residual_multiplier=0)
        graph = build_graph(network.input, [*layers[:index], unscaled])
        outputs = dict(enumerate(Executor(graph).run_windows(inputs[None])))
        outputs[GRAPH_INPUT] = inputs[None]
        sums = _get_channel_samples(outputs[index])
        residuals = np.zeros_like(sums)
        if layer.residual is not None:
            residuals = _get_channel_samples(outputs[layer.residual])
        is_last = index == len(layers) - 1
        if is_last and np.abs(sums).max() <= layer.high and layer.low < 0 and rng.random() < 0.5:
            continue  # raw sums show every error
        target = (layer.low + layer.high + 1) // 2
        if saturate and not is_last:
            target = max(layer.low, layer.high, key=abs)
        layer = _draw_scales(rng, layer, config, sums, residuals, target)
        layers[index] = _insert_extremes(rng, layer, config) if rng.random() < 0.2 else layer
    return replace(network, layers=tuple(layers))


def _get_channel_samples(values: NDArray) -> NDArray[np.int64]:
    """Reshape (clips, windows, channels, ...) to (channels, samples)."""
    return np.moveaxis(values, 2, 0).reshape(values.shape[2], -1).astype(np.int64)


def _draw_scales(
    rng: Generator, layer: Quantised, config: Config, sums: NDArray, residuals: NDArray, target: int
) -> Quantised:
    """Put a median sum of each channel on the rounding boundary below `target`."""
    max_multiplier, bias_limit = (1 << config.multiplier_bits) - 1, 1 << config.bias_bits - 1
    max_residual_multiplier = (1 << config.residual_bits) - 1
    deviation = (layer.high - layer.low + 1) / draw_choice(rng, 2, 4, 4, 8)  # of the output
    gains = deviation / np.maximum(sums.std(1), 0.5) * rng.uniform(0.7, 1.4, len(sums))
    residual_gain = deviation / max(residuals.std(), 0.5) * rng.uniform(0.3, 1)
    # A zero-preserving layer passes empty input words on, which the engine can skip.
    is_quiet = layer.low <= 0 <= layer.high and rng.random() < 0.3
    multiplier_bits = draw_choice(rng, config.multiplier_bits, rng.uniform(0, 15))
    max_shift = min(multiplier_bits, config.multiplier_bits) - np.log2(np.median(gains))
    if layer.residual is not None:
        max_shift = min(max_shift, config.residual_bits + 1 - np.log2(residual_gain))
    for shift in range(int(np.clip(max_shift, 0, MAX_SHIFT)), -1, -1):
        multiplier = np.rint(gains * 2.0**shift).clip(1, max_multiplier).astype(np.int64)
        residual_multiplier = 0
        if layer.residual is not None:
            scaled_gain = max(round(residual_gain * 2.0**shift), 1)
            residual_multiplier = min(scaled_gain, max_residual_multiplier)
        totals = np.sort(multiplier[:, None] * sums + residual_multiplier * residuals)
        bias = (target << shift) - totals[:, totals.shape[1] // 2] - rng.integers(2, size=len(sums))
        if is_quiet:
            bias = rng.integers(1 << shift, size=len(sums))
        if np.abs(bias).max() < bias_limit:
            break
    return replace(
        layer,
        multiplier=multiplier.astype(np.int32),
        bias=bias.clip(-bias_limit, bias_limit - 1).astype(np.int32),
        shift=shift,
        residual_multiplier=residual_multiplier,
    )


def _insert_extremes(rng: Generator, layer: Quantised, config: Config) -> Quantised:
    """Give some channels the core's limits, or all of them the largest shift."""
    max_multiplier, bias_limit = (1 << config.multiplier_bits) - 1, 1 << config.bias_bits - 1
    channel_count = len(layer.bias)
    multipliers = rng.choice([0, 1, max_multiplier, max_multiplier], channel_count)
    biases = rng.choice([-bias_limit, bias_limit - 1, 0, -1], channel_count)
    has_max_shift = rng.random() < 0.15
    masks = rng.random((2, channel_count)) < (0.9 if has_max_shift else 0.3)
    has_max_residual = layer.residual is not None and (has_max_shift or rng.random() < 0.3)
    return replace(
        layer,
        multiplier=np.where(masks[0], multipliers, layer.multiplier).astype(np.int32),
        bias=np.where(masks[1], biases, layer.bias).astype(np.int32),
        shift=MAX_SHIFT if has_max_shift else layer.shift,
        residual_multiplier=(
            (1 << config.residual_bits) - 1 if has_max_residual else layer.residual_multiplier
        ),
    )
