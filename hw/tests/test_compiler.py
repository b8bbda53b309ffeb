from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
import pytest

from tritwave_hw.compiler import DoesNotFit, choose_config, compile_network, fit
from tritwave_hw.compiler.lowering import LOWERINGS, lower_conv2d
from tritwave_hw.config import PRESETS
from tritwave_sw.ir.registry import UnknownOperatorError
from tritwave_sw.network import Classifier, Conv2d, FrameInput, Network, TemporalConv
from tritwave_sw.network_file import load_network
from tritwave_tb.stimulus.workloads import make_random_network

FAST = PRESETS["fast"]
GESTURE = load_network("gesture")


@pytest.mark.parametrize(
    ("parameter", "value", "subject", "minimum"),
    [
        ("channels", 95, "layer 2", 96),
        ("layers", 8, "the network", 9),
        ("classes", 10, "layer 9", 12),
        ("steps", 4, "layer 9", 5),
        ("frames", 7, "the input", 8),
        ("width", 63, "the input", 64),
        ("map_words", 31, "layer 2", 36),
    ],
)
def test_error_names_layer_limit_and_parameter(parameter, value, subject, minimum):
    message = f"{subject} needs {minimum} .* limit is {value} \\(set {parameter} = {minimum} "
    with pytest.raises(DoesNotFit, match=message):
        compile_network(GESTURE, replace(FAST, **{parameter: value}))


def test_fit_returns_minimal_config():
    config = choose_config("fit", GESTURE)
    compile_network(GESTURE, config)
    for parameter in (
        "channels",
        "layers",
        "classes",
        "steps",
        "weight_words",
        "map_words",
        "sum_bits",
    ):
        with pytest.raises(DoesNotFit):
            compile_network(GESTURE, replace(config, **{parameter: getattr(config, parameter) - 1}))


def test_fit_returns_minimal_serial_config():
    network = make_random_network((8, 16, 20), (0, 1), (1, 4))
    config = choose_config("fit:nano", network)
    compile_network(network, config)
    # The last 2-D layer pools 16 x 16 pixels. The layers have 1, 2, 3, 3, 3 and 2 channel tiles.
    assert config.max_offset == 15
    assert config.weight_depth == (9 + 2) * (1 + 2) + 3 * (18 + 2) + 2 * 3 * (6 + 2) + 2 * 15
    # Layer 2 reads 32 x 32 words. The second of its two output planes overlaps them.
    assert 1024 + 256 < config.map_depth <= 1024 + 256 + 2 * 16
    for parameter in ("max_offset", "weight_words", "map_words"):
        with pytest.raises(DoesNotFit, match=f"set {parameter} = {getattr(config, parameter)} "):
            compile_network(network, replace(config, **{parameter: getattr(config, parameter) - 1}))


def test_default_core_fits_any_nine_layers_within_capacity():
    """Up to 340 k weights, 96 channels, Table I's maps and 24 steps."""
    rng, network_count = np.random.default_rng(0), 0
    while network_count < 150:
        spatial_count = int(rng.integers(3, 9))
        channels = [
            rng.integers(1, 33),
            *rng.integers(rng.choice([1, 49, 85]), 97, spatial_count - 1),
        ]
        network = make_random_network(channels, (0, 1), [1] * (8 - spatial_count))
        classifier = Classifier(np.ones((16, channels[-1], rng.choice([5, 24])), np.int8))
        layers, classes = (*network.layers[:-1], classifier), tuple("0123456789abcdef")
        if 250_000 < sum(layer.weights.size for layer in layers) <= 340_000:
            compile_network(replace(network, layers=layers, classes=classes), FAST)
            network_count += 1


def make_parameters(*shape):
    return np.ones(shape, np.int8), np.zeros(shape[0], np.int32), np.ones(shape[0], np.int32)


def make_network(*layers):
    """Return `layers` on a 2 x 16 x 16 input, with a classifier."""
    encoder = FrameInput(frames=2, width=16, height=16, downsample=False)
    shape = encoder.shape
    for layer in layers:
        shape = layer.output_shape(shape)
    return Network(encoder, (*layers, Classifier(np.ones((2, *shape), np.int8))), ("a", "b"))


@dataclass(frozen=True, eq=False)
class NegatedConv2d(Conv2d):
    pass


def test_operator_without_lowering_is_an_error():
    network = make_network(NegatedConv2d(*make_parameters(4, 2, 3, 3)))
    with pytest.raises(UnknownOperatorError, match=r"the compiler .* NegatedConv2d"):
        compile_network(network, FAST)


def test_new_operator_needs_only_a_lowering(monkeypatch):
    def lower_negated(operator, node):
        return lower_conv2d(Conv2d(-operator.weights, operator.lo, operator.hi), node)

    monkeypatch.setitem(LOWERINGS, NegatedConv2d, lower_negated)
    weights, lo, hi = make_parameters(4, 2, 3, 3)
    actual = compile_network(make_network(NegatedConv2d(weights, lo, hi)), FAST)
    expected = compile_network(make_network(Conv2d(-weights, lo, hi)), FAST)
    assert actual.image.tolist() == expected.image.tolist()


def test_fit_returns_minimal_config_for_several_networks():
    networks = GESTURE, load_network("tenn")
    config = fit(networks[0], FAST, networks[1])
    for network in networks:
        compile_network(network, config)
    for parameter in ("frames", "taps", "bins", "weight_words", "map_words"):
        with pytest.raises(DoesNotFit, match=f"set {parameter} = "):
            for network in networks:
                compile_network(
                    network, replace(config, **{parameter: getattr(config, parameter) - 1})
                )


@pytest.mark.parametrize("seed", range(20))
def test_live_maps_are_disjoint_with_past_maps(seed):
    rng = np.random.default_rng(seed)
    layers, channel_count = [], 2
    for index in range(6):
        input_count, channel_count = channel_count, int(rng.integers(1, 40))
        if index == 1 + seed % 5 or rng.random() < 0.3:
            tap_count = int(rng.integers(2, 5))
            layers.append(TemporalConv(*make_parameters(channel_count, input_count, tap_count)))
        else:
            pool = (2, 2) if index % 2 else (1, 1)
            layers.append(Conv2d(*make_parameters(channel_count, input_count, 1, 1), pool=pool))
    network = make_network(*layers)
    config = fit(network, PRESETS["tiny"])

    persistent, transient = [], []
    for descriptor in compile_network(network, config).descriptors[:-1]:
        output, ring_planes = descriptor["output"], descriptor["ring_planes"]
        plane_count = ring_planes or -(-output["channels"] // config.lanes)
        addresses = range(output["base"], output["base"] + plane_count * output["plane_words"])
        persistent += addresses if ring_planes else []
        transient.append([] if ring_planes else addresses)
    live_lists = [[*persistent, *first, *second] for first, second in pairwise(transient)]
    for live in live_lists:
        assert len(set(live)) == len(live) and max(live) < config.map_depth
    assert max(map(len, live_lists)) == config.map_depth
