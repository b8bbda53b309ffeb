"""The quantised operators: validation, files, and the golden model against scalar arithmetic."""

from dataclasses import dataclass, replace
from itertools import product
from math import ceil

import numpy as np
import pytest

from tritwave_sw.errors import InputError
from tritwave_sw.ir.graph import build_graph
from tritwave_sw.ir.quantised import QuantisedClassifier, QuantisedConv2d, StateSpace, StreamingConv
from tritwave_sw.ir.tensors import count_digits
from tritwave_sw.network import Classifier, FrameInput, Network, Rejection
from tritwave_sw.network_file import load_network, save_network
from tritwave_sw.reference import golden, quantised

ENCODER = FrameInput(frames=2, stride=2, width=5, height=4, downsample=False)


@dataclass(frozen=True)
class ByteInput:
    shape: tuple = (1, 1, 1)
    low = -128
    high = 255


def create_layer(cls, shape, shift=0, low=-128, high=255, limit=1, **options):
    rng = np.random.default_rng(shape)
    weights = rng.integers(-limit, limit + 1, shape).astype(np.int8)
    multiplier, bias = rng.integers([[1], [-300]], 300, (2, shape[0]), np.int32)
    return cls(weights, multiplier, bias, shift, low, high, **options)


def create_raw_layer(cls, weights, **options):
    ones = np.ones(len(weights), np.int32)
    return cls(np.array(weights, np.int8), ones, 0 * ones, 0, -(1 << 23), (1 << 23) - 1, **options)


LAYERS = (
    create_layer(QuantisedConv2d, (3, 2, 2, 3), 9, limit=127),
    create_layer(StateSpace, (3, 4), 8, decays=(0, 1, 3, 7), residual=0, residual_multiplier=99),
    create_layer(StreamingConv, (2, 3, 3), 9, dilation=2, residual=-1, residual_multiplier=5000),
    create_layer(QuantisedConv2d, (3, 1, 3, 3), 9, 0, 13, depthwise=True, stride=(2, 1), source=1),
    create_layer(StreamingConv, (2, 1, 2), 8, depthwise=True, source=2),
    create_layer(QuantisedConv2d, (2, 2, 3, 1), 9, upsample=2, pool=(2, 3), padding="valid"),
    create_layer(QuantisedConv2d, (4, 2, 1, 1), 9, pool=(1, 2), pooling="average"),
    create_layer(QuantisedClassifier, (2, 4, 3, 1), 3, -(1 << 23), (1 << 23) - 1, limit=127),
)
NETWORK = Network(ENCODER, LAYERS, ("a", "b"), rejection=Rejection(skip_idle=True))


def compute_scalar_sum(layer, inputs, channel, row=0, column=0):
    """Return z from the definition. `inputs` are the layer's inputs since the state was zero."""
    weights, x = layer.weights[channel].astype(int), inputs[-1]
    if isinstance(layer, QuantisedClassifier):
        return (weights * x).sum()
    if isinstance(layer, StateSpace):
        total = 0
        for weight, decay in zip(weights, layer.decays, strict=True):
            state = 0
            for x in inputs:
                difference = 128 * x[channel, row, column] - state
                state += np.sign(difference) * ceil(abs(difference) / 2**decay)
            total += weight * state
        return total // 128
    offset = channel if layer.depthwise else 0
    if isinstance(layer, StreamingConv):
        return sum(
            weight * inputs[-1 - k * layer.dilation][offset + i, row, column]
            for (i, k), weight in np.ndenumerate(weights[:, ::-1])
            if k * layer.dilation < len(inputs)
        )
    x = np.pad(np.kron(x, np.ones((1, layer.upsample, layer.upsample), int)), [(0, 0), *layer.pads])
    sums = []
    for member in np.ndindex(layer.pool):
        top, left = (np.multiply((row, column), layer.pool) + member) * layer.stride
        sums.append(
            sum(w * x[offset + i, top + r, left + c] for (i, r, c), w in np.ndenumerate(weights))
        )
    return max(sums) if layer.pooling == "max" else sum(sums)


def run_scalar_model(graph, windows):
    history = []
    for window in windows:
        if not window.any():
            history.clear()
            yield []
            continue
        history.append(tensors := {-1: window.astype(int)})
        for index, node in enumerate(graph.nodes):
            layer = node.operator
            inputs = [each[index - 1 if layer.source is None else layer.source] for each in history]
            tensors[index] = np.zeros(node.output.shape, int)
            for position in np.ndindex(node.output.shape):
                value = compute_scalar_sum(layer, inputs, *position) * layer.multiplier[position[0]]
                if layer.residual is not None:
                    value += layer.residual_multiplier * tensors[layer.residual][position]
                value = (value + layer.bias[position[0]]) // 2**layer.shift
                tensors[index][position] = min(max(value, layer.low), layer.high)
        yield list(tensors.values())[1:]


def draw_windows(clip_count, window_count):
    windows = np.random.default_rng(0).integers(-1, 2, (clip_count, window_count, 2, 4, 5), np.int8)
    windows[0, 6] = 0
    return windows


def run_golden(network, windows):
    return list(golden.run(network, windows.reshape(-1, *windows.shape[2:])))


def test_golden_model_matches_scalar_arithmetic_after_file_round_trip(tmp_path):
    save_network(NETWORK, tmp_path / "network")
    (windows,) = draw_windows(1, 10)
    steps = run_golden(load_network(tmp_path / "network"), windows)
    assert [step.skipped for step in steps] == [index == 6 for index in range(10)]
    for step, expected in zip(steps, run_scalar_model(NETWORK.graph, windows), strict=True):
        assert [each.tolist() for each in step.outputs] == [each.tolist() for each in expected]
    assert all(len(np.unique(output)) > 1 for output in steps[-1].outputs)


@pytest.mark.parametrize("chunk_values", [1, 4000, 1 << 21])
def test_batch_execution_matches_streaming(monkeypatch, chunk_values):
    monkeypatch.setattr(quantised, "_CHUNK_VALUES", chunk_values)
    windows = draw_windows(3, 14)
    windows[1, [0, 3, 4, 13]] = 0
    actual = quantised.compute_outputs(NETWORK.graph, windows, ~windows.any((2, 3, 4)))
    for clip, scores in zip(windows, actual, strict=True):
        steps = run_golden(NETWORK, clip)
        assert scores.tolist() == [[0, 0] if s.skipped else s.scores.tolist() for s in steps]


def test_map_output_has_no_scores():
    network = Network(ENCODER, LAYERS[:4], ())
    step = run_golden(network, draw_windows(1, 7)[0])[0]
    assert (list(network.graph.outputs), step.scores) == (["map"], None)
    assert step.outputs[-1].shape == network.graph.output.shape == (3, 2, 5)


@pytest.mark.parametrize(("decay", "level"), list(product([0, 4, 7], [-128, 255])))
def test_state_reaches_its_input_and_returns_to_zero(decay, level):
    graph = build_graph(ByteInput(), [create_raw_layer(StateSpace, [[-128]], decays=(decay,))])
    inputs = np.repeat([level, 0], 900).reshape(1, -1, 1, 1, 1)
    states = -quantised.compute_outputs(graph, inputs).ravel()
    assert (states[899], states[-1], abs(states).max()) == (128 * level, 0, 128 * abs(level))


def test_sum_range_is_reached_exactly_above_float32_precision():
    weights = np.tile([127, -127, 127], 333).reshape(1, -1, 1, 1)
    layer = create_raw_layer(QuantisedClassifier, weights)
    graph = build_graph(ByteInput((999, 3, 1)), [layer])
    expected = -999 * 127 * (2 * 128 + 255), 999 * 127 * (2 * 255 + 128)
    assert graph.nodes[0].sum_range == expected
    inputs = np.where(weights > 0, 255, -128).repeat(3, 2)[None]
    graph = build_graph(graph.encoder, [replace(layer, bias=np.int32([-expected[1]]))])
    assert quantised.compute_outputs(graph, inputs).item() == 0


def test_digit_count():
    ranges = (0, 0), (-1, 1), (0, 4), (-5, 0), (0, 13), (0, 14), (-128, 255)
    assert [count_digits(*each) for each in ranges] == [1, 1, 2, 3, 3, 4, 6]


@pytest.mark.parametrize(
    ("index", "changes", "message"),
    [
        (0, {"high": 256}, "layer 1: a hidden layer's high"),
        (0, {"low": 3, "high": 2}, "high must be"),
        (0, {"shift": 32}, "shift must be"),
        (0, {"multiplier": np.int32([1, -1, 1])}, "multiplier must be"),
        (0, {"bias": np.int32([1])}, "bias must be int32, one for each"),
        (0, {"depthwise": True}, "depthwise weights"),
        (0, {"residual_multiplier": 1}, "no residual"),
        (0, {"upsample": 3}, "upsample must be"),
        (1, {"source": 1}, "layer 2: source must be .* -1 to 0"),
        (1, {"residual": -1}, "layer 2: the residual has shape"),
        (1, {"decays": (1, 2)}, "one value for each"),
        (1, {"decays": (1, 2, 3, 8)}, "decays must be"),
        (7, {"source": 0}, "layer 8: the weights take"),
    ],
)
def test_invalid_parameter_raises(index, changes, message):
    layers = list(LAYERS)
    with pytest.raises(InputError, match=message):
        layers[index] = replace(layers[index], **changes)
        build_graph(ENCODER, layers)


def test_ternary_operator_rejects_multi_bit_input():
    classifier = Classifier(np.ones((2, 1, 1, 1), np.int8))
    with pytest.raises(InputError, match="cannot mix"):
        build_graph(ENCODER, [LAYERS[0], classifier])
    with pytest.raises(InputError, match="an input of -128 to 255"):
        build_graph(ByteInput(), [classifier])


@pytest.mark.parametrize(
    "layers",
    [
        [create_layer(QuantisedConv2d, (1, 1, 1, 1), upsample=2)] * 40,
        [create_layer(QuantisedConv2d, (1, 1, 1, 1))] * 300,
        [create_layer(StreamingConv, (1, 1, 3), dilation=255)],
    ],
)
def test_file_with_huge_tensors_is_refused(tmp_path, layers):
    encoder = FrameInput(frames=1, width=2048, height=2048)
    save_network(Network(encoder, tuple(layers), ()), tmp_path / "network")
    with pytest.raises(InputError, match="the limit is"):
        load_network(tmp_path / "network")
