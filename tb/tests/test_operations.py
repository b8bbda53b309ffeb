"""Directed tests of each layer type, with every layer's output compared."""

from dataclasses import replace

import numpy as np
import pytest

from tritwave_hw.compiler import compile_network, fit
from tritwave_hw.config import PRESETS
from tritwave_sw.network import Classifier, Conv1d, Conv2d, FrameInput, Network
from tritwave_tb.cosim.options import DriveOptions
from tritwave_tb.cosim.runner import Bench, Case
from tritwave_tb.stimulus.workloads import make_random_clip

TINY = PRESETS["tiny"]

# A frame's rows and columns; 2-D layers as (channels, kernel, options); steps; (taps, dilation).
NETWORKS = {
    "scaled-down Table I": (
        (16, 16),
        [(4, (3, 3), {"pool": (2, 2)}), (16, (3, 3), {"pool": (2, 2)})],
        5,
        [(2, 1), (2, 2)],
    ),
    "1 x 1 kernels": ((8, 8), [(7, (1, 1), {}), (5, (1, 1), {"pool": (2, 2)})], 2, []),
    "even and rectangular kernels": (
        (9, 7),
        [(3, (2, 2), {}), (9, (1, 3), {}), (5, (3, 2), {})],
        1,
        [],
    ),
    "strides": (
        (15, 16),
        [(6, (3, 3), {"stride": (2, 2)}), (8, (2, 3), {"stride": (1, 3)})],
        2,
        [],
    ),
    "pooling after valid padding": (
        (13, 16),
        [(8, (3, 3), {"padding": "valid", "pool": (2, 3)})],
        3,
        [(3, 1)],
    ),
    "average pooling": ((12, 12), [(11, (3, 3), {"pool": (3, 4), "pooling": "average"})], 1, []),
    "more channels than a word": (
        (6, 6),
        [(19, (3, 3), {"pool": (2, 2)}), (17, (3, 3), {})],
        2,
        [],
    ),
    "the longest window": ((4, 4), [], 6, [(3, 2), (2, 5), (3, 1)]),
    "a plain CNN": ((11, 5), [(6, (3, 3), {"pool": (2, 1)})], None, []),
    "one pixel": ((1, 1), [], 1, []),
}


def build_network(size, spatial, steps, temporal, zero_preserving=True):
    rng = np.random.default_rng(1)
    encoder = FrameInput(frames=3, stride=2, height=2 * size[0], width=2 * size[1])

    def draw_parameters(*shape):
        threshold = np.full(shape[0], 1 + np.sqrt(np.prod(shape[1:])) // 4, np.int32)
        hi = threshold if zero_preserving else np.zeros_like(threshold)
        return rng.integers(-1, 2, shape, np.int8), 1 - threshold, hi

    layers, shape = [], encoder.shape
    for channels, kernel, options in spatial:
        layers.append(Conv2d(*draw_parameters(channels, shape[0], *kernel), **options))
        shape = layers[-1].output_shape(shape)
    if steps:
        layers.append(
            Conv2d(*draw_parameters(13, shape[0], 1, 1), pool=shape[1:], pooling="average")
        )
        layers += [Conv1d(*draw_parameters(13, 13, taps), dilation) for taps, dilation in temporal]
        shape = 13, steps
    return Network(encoder, (*layers, Classifier(draw_parameters(7, *shape)[0])), tuple("abcdefg"))


def simulate_networks(config, networks, densities=(0.8, 0.03)):
    """A sparse scene follows a dense one, so that it runs with stale data in the memories."""
    clips = [make_random_clip(network, density, 3) for network in networks for density in densities]
    outcomes = list(
        Bench(config).run([Case(clip, DriveOptions(trace_range=(0, 99))) for clip in clips])
    )
    for clip, outcome in zip(clips, outcomes, strict=True):
        assert (outcome.difference, len(outcome.scores)) == (None, 3)
        assert max(outcome.cycles) <= compile_network(clip.network, config).worst_cycles
    return outcomes


@pytest.mark.parametrize("name", NETWORKS)
def test_network_matches_with_and_without_skipping(name):
    outcomes = simulate_networks(
        TINY, [build_network(*NETWORKS[name], zero_preserving) for zero_preserving in (True, False)]
    )
    assert np.any(outcomes[0].scores)


def test_single_pixel_computes_only_overlapping_blocks(single_pixel_cases, simulate_and_check):
    assert all(
        compile_network(c.clip.network, TINY).descriptors[-2]["skip"] for c in single_pixel_cases
    )
    assert not list(simulate_and_check(Bench(TINY), single_pixel_cases))


def test_fitted_single_unit_core_with_one_port_rams_matches_in_exact_cycles():
    # The second layer's blocks take one micro-op, so its writes compete with reads in every cycle.
    # The third takes two weight tiles, each shared by a row of its pooling window.
    spatial = [(3, (3, 3), {}), (5, (3, 3), {}), (4, (2, 2), {"pool": (2, 2)})]
    network = build_network((4, 4), spatial, 24, [(3, 11)], zero_preserving=False)
    base = replace(TINY, units=1, slices=1, slice_channels=3, frames=3, accumulators=2, ram_ports=1)
    config = fit(network, base)
    assert (config.multipliers, config.steps) == (27, 24)
    outcome, _ = simulate_networks(config, [network])
    assert outcome.cycles == [compile_network(network, config).worst_cycles] * 3


@pytest.mark.parametrize("size", [(16, 11), (13, 16)])
def test_large_classifier_is_split_across_units(size):
    network = build_network(size, [(16, (3, 3), {})], None, [])
    weights = network.layers[-1].weights[:2]
    network = replace(network, layers=(network.layers[0], Classifier(weights)), classes=("a", "b"))
    assert compile_network(network, TINY).descriptors[-1]["last_split"]
    simulate_networks(TINY, [network])


@pytest.mark.parametrize("name", ["compact", "fast", pytest.param("paper", marks=pytest.mark.slow)])
def test_presets_produce_identical_scores(name):
    network = build_network(*NETWORKS["scaled-down Table I"])
    actual, expected = (simulate_networks(c, [network], [0.3])[0] for c in (PRESETS[name], TINY))
    assert actual.scores == expected.scores
