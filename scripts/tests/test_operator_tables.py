"""The dispatch tables of all packages, and the extension guide's example."""

import runpy
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pytest
import torch

import tritwave
from tritwave_hw.compiler import compile_network
from tritwave_hw.compiler.front_ends import FRONT_ENDS
from tritwave_hw.compiler.lowering import LOWERINGS
from tritwave_hw.config import PRESETS
from tritwave_sw.frames.builder import FRAME_BUILDERS
from tritwave_sw.ir.quantised import QUANTISED_TYPES
from tritwave_sw.ir.registry import INPUT_TYPES, OPERATOR_TYPES, UnknownOperatorError
from tritwave_sw.network import FrameInput, Layer
from tritwave_sw.reference import golden, quantised
from tritwave_sw.training import batches
from tritwave_sw.training import operators as training
from tritwave_sw.training.model import Model
from tritwave_tb.stimulus.random_cases import random_case
from tritwave_tb.stimulus.random_operators import GENERATORS, OperatorRequest, draw_operator

EXAMPLE = str(Path(__file__).parents[2] / "examples/depthwise_operator.py")
TABLES = {
    "the network file format": OPERATOR_TYPES,
    "the golden model": golden.KERNELS,
    "the compiler": LOWERINGS,
    "training": training.KERNELS,
    "the random generator": GENERATORS,
}


@pytest.fixture
def restored_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:
        for table in TABLES.values():
            stack.enter_context(patch.dict(table))
        yield


@pytest.fixture
def example(restored_tables):
    module = SimpleNamespace(**runpy.run_path(EXAMPLE))
    module.register_operator()
    return module


def draw_frames(network):
    shape = network.span, *network.input.shape[1:]
    return np.random.default_rng(0).integers(-1, 2, shape, np.int8)


def list_subclasses(cls):
    return [cls, *(each for child in cls.__subclasses__() for each in list_subclasses(child))]


@pytest.mark.parametrize("consumer", TABLES)
def test_every_operator_is_in_every_table(consumer):
    operator_types = {
        cls
        for cls in list_subclasses(Layer)
        if cls.__module__.startswith("tritwave") and not cls.__abstractmethods__
    }
    assert len(operator_types) >= 8
    assert TABLES[consumer].keys() | QUANTISED_TYPES.keys() == operator_types


def test_every_quantised_operator_is_in_every_table():
    assert QUANTISED_TYPES.keys() == quantised.KERNELS.keys()


def test_every_input_encoder_is_in_every_table():
    assert INPUT_TYPES.keys() == golden.ENCODERS.keys() >= FRONT_ENDS.keys()
    event_types = {cls for cls in INPUT_TYPES if issubclass(cls, FrameInput)}
    assert event_types <= FRONT_ENDS.keys() & FRAME_BUILDERS.keys() & batches.ENCODERS.keys()


@pytest.mark.parametrize("consumer", TABLES)
def test_unknown_operator_raises(example, consumer):
    network, operator_type = example.create_network(), example.DepthwiseConv2d
    request = OperatorRequest((2, 4, 4), 2)
    calls = {
        "the network file format": lambda: tritwave.save_network(network, "network"),
        "the golden model": lambda: list(golden.run(network, draw_frames(network))),
        "the compiler": lambda: compile_network(network, PRESETS["tiny"]),
        "training": lambda: Model(network),
        "the random generator": lambda: draw_operator(
            np.random.default_rng(0), operator_type, request
        ),
    }
    del TABLES[consumer][operator_type]
    with pytest.raises(UnknownOperatorError, match=f"{consumer} does not support .*Depthwise"):
        calls[consumer]()


def test_example_operator_folds_exactly(example):
    torch.manual_seed(0)
    model = Model(example.create_network())
    encoder, frames = model.network.input, draw_frames(model.network)
    windows = torch.tensor(frames).unfold(0, encoder.frames, encoder.stride).movedim(-1, 1)[None]
    for _ in range(40):  # The running statistics converge, so that the activations vary.
        model(windows.float())
    output = model.eval()(windows.float())
    tritwave.save_network(model.fold(), "network")
    network = tritwave.load_network("network")
    *_, step = golden.run(network, frames)
    assert type(network.layers[1]) is example.DepthwiseConv2d
    assert set(step.outputs[1].flat) == {-1, 0, 1}
    assert np.array_equal(step.outputs[1], output.maps[1][-1].detach())
    assert step.scores.tolist() == output.scores[0].tolist()


def test_random_networks_include_example_operator(example):
    config = replace(PRESETS["tiny"], width=8, height=8)
    networks = (random_case(config, seed).clip.network for seed in range(8))
    assert any(type(layer) is example.DepthwiseConv2d for n in networks for layer in n.layers)


def test_example_operator_matches_on_rtl(restored_tables, capsys):
    runpy.run_path(EXAMPLE, run_name="__main__")
    assert capsys.readouterr().out == "0 of 11 inferences differ\n"
