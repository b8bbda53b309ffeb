"""TENN layers for a random network."""

from dataclasses import replace
from math import prod

from numpy.random import Generator

from tritwave_hw.config import Config
from tritwave_hw.target.polynomial import count_polynomial_channels
from tritwave_sw.ir.polynomial import PolynomialInput
from tritwave_sw.network import Classifier, Conv1d, Layer, Network, Shape, TemporalConv

from .random_operators import OperatorRequest, draw_operator, draw_uniform_arrays
from .random_values import draw_near_maximum


def add_tenn_layers(
    rng: Generator, network: Network, config: Config, *, temporal: bool = True
) -> Network:
    """Randomly add a polynomial encoder and `TemporalConv` layers, or remove the 2-D layers."""
    encoder, layers = network.input, list(network.layers)
    if config.bins and encoder.frames <= count_polynomial_channels(config) and rng.random() < 0.8:
        bins = draw_near_maximum(rng, config.bins)
        terms = min(bins, draw_near_maximum(rng, config.degree + 1))
        mix = rng.choice([-128, -3, -1, 0, 1, 2, 9, 127], (encoder.frames, terms))
        encoder = PolynomialInput(
            fps=encoder.fps,
            frames=bins,
            stride=bins,
            width=encoder.width,
            height=encoder.height,
            downsample=encoder.downsample,
            clip=int(rng.integers(config.clip)) + 1,
            off_weight=int(rng.choice([-1, 1])),
            mix=tuple(map(tuple, mix.tolist())),
            lo=(0,) * len(mix),
            hi=(1,) * len(mix),
        )
        # Thresholds that one or two events reach.
        lo, hi = (
            (rng.choice(abs(encoder.kernels).T, 2) * rng.integers(1, 3, (2, 1))).clip(1).tolist()
        )
        encoder = replace(encoder, lo=tuple(1 - value for value in lo), hi=tuple(hi))

    if prod(encoder.shape) <= config.channels and rng.random() < 0.3:
        first: Layer = Conv1d(*draw_uniform_arrays(rng, (5, prod(encoder.shape), 2)))
        weights, _, _ = draw_uniform_arrays(rng, (len(network.classes), 5, config.steps))
        layers = [first, Classifier(weights)]
    elif temporal and config.taps > 1:
        input_shapes: list[Shape] = [shape for shape, _ in network.shapes[: len(network.spatial)]]
        for index in sorted(rng.integers(len(input_shapes), size=rng.integers(1, 4)), reverse=True):
            request = OperatorRequest(
                input_shapes[index], input_shapes[index][0], max_history=config.taps
            )
            layers.insert(index, draw_operator(rng, TemporalConv, request))
    return Network(encoder, tuple(layers), network.classes)
