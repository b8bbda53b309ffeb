from dataclasses import replace
from functools import reduce
from pathlib import Path

import numpy as np
import pytest

from tritwave_hw.compiler import compile_network
from tritwave_hw.config_file import format_config
from tritwave_sw.clip import open_clip
from tritwave_sw.frames.builder import frames_as_recording
from tritwave_sw.network import Classifier, Conv1d, Conv2d, FrameInput, Network
from tritwave_sw.network_file import save_network
from tritwave_tb.cosim.checks import find_failures
from tritwave_tb.cosim.options import DriveOptions
from tritwave_tb.cosim.runner import Case
from tritwave_tb.simulators.launch import run_cocotb_tests


@pytest.fixture(scope="session")
def small_network():
    """A network that loads and runs in a few hundred cycles."""
    rng = np.random.default_rng(2)

    def draw_parameters(*shape):
        zeros = np.zeros(shape[0], np.int32)
        return rng.integers(-1, 2, shape, np.int8), zeros, zeros + 1

    first = Conv2d(*draw_parameters(3, 2, 3, 3), pool=(2, 2), pooling="average")
    last = Conv2d(*draw_parameters(4, 3, 3, 3), padding="valid")
    layers = first, last, Conv1d(*draw_parameters(4, 4, 2)), Classifier(draw_parameters(4, 4, 2)[0])
    encoder = FrameInput(frames=2, stride=1, width=6, height=6, downsample=False)
    return Network(encoder, layers, tuple("abcd"))


@pytest.fixture
def run_fault_bench(small_network, tmp_path):
    """Returns a function that runs the tests of bench_faults.py that match `test_filter`."""

    def run_tests(simulator, config, test_filter, reset_stride):
        (tmp_path / "config.toml").write_text(format_config(config))
        save_network(small_network, tmp_path / "network.safetensors")
        env = {"RESET_STRIDE": str(reset_stride), "COCOTB_TEST_FILTER": test_filter}
        list(
            run_cocotb_tests(
                simulator, Path(__file__).with_name("bench_faults.py"), tmp_path, env=env
            )
        )

    return run_tests


@pytest.fixture(scope="session")
def single_pixel_cases():
    """Cases with one pixel in each row and column, then two, for each skippable receptive field.

    Every layer propagates any nonzero input. The layer under test reads frames or a feature map.
    """

    def build_layer(kernel_size, pool, padding="same"):
        weights, lo = np.ones((1, 1, kernel_size, kernel_size), np.int8), np.zeros(1, np.int32)
        return Conv2d(weights, lo, lo + 1, padding=padding, pool=(pool, pool))

    fields, cases = [(1, 2), (2, 2), (3, 2), (2, 4), (3, 4), (5, 2, "valid")], []
    networks = [(16, (build_layer(*field),)) for field in fields] + [
        (13, (build_layer(6, 1, "valid"),))
    ]
    networks += [
        (16, (build_layer(1, 2), build_layer(*f))) for f in (*fields, (3, 1), (6, 1, "valid"))
    ]
    for size, layers in networks:
        encoder = FrameInput(frames=1, stride=1, width=size, height=size, downsample=False)
        shape = reduce(lambda shape, layer: layer.output_shape(shape), layers, encoder.shape)
        network = Network(encoder, (*layers, Classifier(np.ones((1, *shape), np.int8))), ("any",))
        coordinates = np.arange(0, size, len(layers))
        frames = np.zeros((len(coordinates), size, size), np.int8)
        frames[np.arange(len(coordinates)), coordinates, coordinates[::-1]] = 1
        frames = np.concatenate([frames, frames[:4] | frames[-4:]])
        clip = open_clip(frames_as_recording(frames, encoder), network)
        cases.append(Case(clip, DriveOptions(trace_range=(0, 99))))
    return cases


@pytest.fixture(scope="session")
def simulate_and_check():
    """Returns a function that simulates `cases` on `bench` and yields each failure message."""

    def iterate_failures(bench, cases):
        for case, outcome in zip(cases, replace(bench, keep_outputs=True).run(cases), strict=True):
            yield from find_failures(
                case, compile_network(case.clip.network, bench.config), outcome
            )

    return iterate_failures
