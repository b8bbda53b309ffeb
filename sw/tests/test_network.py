"""The folded network's checks, and its file."""

import json
from dataclasses import replace

import numpy as np
import pytest
import safetensors.numpy

from tritwave_sw.errors import InputError
from tritwave_sw.network import Classifier, Conv1d, Conv2d, FrameInput, Network
from tritwave_sw.network_file import load_network, save_network

RNG = np.random.default_rng(0)
LO, HI = np.array([[0, -3], [1, 2]], np.int32)
SPATIAL = Conv2d(
    RNG.integers(-1, 2, (2, 4, 3, 2), np.int8), LO, HI, (2, 1), "valid", (2, 3), "average"
)
TEMPORAL = Conv1d(RNG.integers(-1, 2, (2, 2, 2), np.int8), LO, HI, dilation=2)
LAST = Classifier(RNG.integers(-1, 2, (3, 2, 5), np.int8))
ENCODER = FrameInput(60, 4, 2, 8, 12, on_sum=1, needs_polarity=False)
NETWORK = Network(ENCODER, (SPATIAL, TEMPORAL, LAST), ("up", "down", "\u00e0 gauche"), "a test")


def test_shapes_and_span():
    assert NETWORK.shapes == [((4, 6, 4), (2, 1, 1)), ((2, 5), (2, 5)), ((2, 5), (3,))]
    assert (NETWORK.steps, NETWORK.span) == (5, 12)


def test_quiet_means_zero_preserving():
    assert SPATIAL.quiet
    assert not replace(SPATIAL, hi=HI - 1).quiet
    assert not replace(SPATIAL, lo=LO + 1).quiet


@pytest.mark.parametrize(
    ("valid", "change", "message"),
    [
        (ENCODER, {"fps": 0}, "fps must be a whole number"),
        (ENCODER, {"width": 9}, "an even grid"),
        (SPATIAL, {"weights": SPATIAL.weights * 2}, "must be -1, 0 or 1"),
        (SPATIAL, {"weights": SPATIAL.weights * 1.0}, "must be int8"),
        (SPATIAL, {"lo": HI + 1}, "above its high"),
        (SPATIAL, {"hi": HI[:1]}, "one for each output"),
        (SPATIAL, {"stride": (0, 1)}, "stride must be"),
        (NETWORK, {"classes": ("up",)}, "3 scores, but 1 classes"),
        (NETWORK, {"layers": (SPATIAL, TEMPORAL)}, "one classifier"),
        (NETWORK, {"input": replace(ENCODER, frames=5)}, "layer 1: .* take 4 channels"),
        (NETWORK, {"input": replace(ENCODER, width=4)}, "layer 1: nothing is left"),
        (NETWORK, {"input": replace(ENCODER, width=16)}, "layer 2: it needs a 1 x 1 map"),
    ],
)
def test_invalid_parameter_raises(valid, change, message):
    with pytest.raises(InputError, match=message):
        replace(valid, **change)


@pytest.fixture
def path(tmp_path):
    save_network(NETWORK, tmp_path / "net.safetensors")
    return tmp_path / "net.safetensors"


def test_file_round_trip(path):
    loaded = load_network(path)
    assert (loaded.input, loaded.classes, loaded.description) == (
        ENCODER,
        NETWORK.classes,
        "a test",
    )
    for actual, expected in zip(loaded.layers, NETWORK.layers, strict=True):
        assert type(actual) is type(expected)
        np.testing.assert_equal(vars(actual), vars(expected))


def read_header(path):
    with safetensors.safe_open(path, "numpy") as file:
        return json.loads(file.metadata()["tritwave"])


def write_header(path, text):
    arrays = safetensors.numpy.load(path.read_bytes())
    path.write_bytes(safetensors.numpy.save(arrays, {"tritwave": text}))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 5}, "upgrade tritwave"),
        ({"classes": ["a", "a", "b"]}, "different names"),
        ({"classes": "abc"}, "a list"),
        ({"input": {"type": "counts"}}, "unknown type"),
        ({"layers": [{"type": "lstm"}]}, "layer 1: the operator has the unknown type 'lstm'"),
    ],
)
def test_invalid_header_raises(path, change, message):
    write_header(path, json.dumps(read_header(path) | change))
    with pytest.raises(InputError, match=f"net.safetensors: .*{message}"):
        load_network(path)


def test_mutated_header_loads_or_raises_input_error(path):
    header, error_count = read_header(path), 0
    invalid_values = [
        None,
        True,
        -1,
        0.5,
        10**30,
        "",
        "max",
        [],
        [[1], [2]],
        [10**9, 1],
        {},
        {"type": 1},
    ]
    for table in (header, header["input"], *header["layers"]):
        for key, original in table.items():
            for table[key] in invalid_values:
                write_header(path, json.dumps(header))
                try:
                    assert load_network(path).span == NETWORK.span
                except InputError:
                    error_count += 1
            table[key] = original
    assert error_count > 200


def test_other_file_types_raise(path):
    write_header(path, "[" * 100_000)
    with pytest.raises(InputError, match="nested"):
        load_network(path)
    np.save(path.with_suffix(".npy"), np.array([{}]))
    with pytest.raises(InputError, match="not a tritwave network"):
        load_network(path.with_suffix(".npy"))
    with pytest.raises(InputError, match="nor a shipped network"):
        load_network("gestrue")


def test_oversized_feature_map_raises(path):
    encoder = FrameInput(frames=4, width=4096, height=4096, downsample=False)
    wide = replace(SPATIAL, stride=(1, 1), pool=(4094, 4095))
    save_network(replace(NETWORK, input=encoder, layers=(wide, LAST)), path)
    with pytest.raises(InputError, match="layer 1: it works on 402653184 values"):
        load_network(path)
