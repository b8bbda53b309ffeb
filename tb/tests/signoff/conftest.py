"""Minimal cores with the sign-off features, and their plain testbench in Icarus Verilog."""

import json
import subprocess
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from tritwave.bundle.testbench import SOURCE_NAME, generate_testbench_files
from tritwave_hw.config import Config
from tritwave_hw.verilog.writer import TOP
from tritwave_hw.verilog.yosys import run_yosys
from tritwave_sw.clip import open_clip
from tritwave_sw.frames.builder import frames_as_recording
from tritwave_sw.network import Classifier, Conv1d, Conv2d, FrameInput, Network, Rejection
from tritwave_sw.support.tools import run_tool
from tritwave_tb.build import core_files

_SIZES = {"frames": 2, "width": 4, "height": 4, "channels": 3, "classes": 3, "steps": 2}
_PLAIN = Config(2, 1, 2, **_SIZES, layers=4, sum_bits=10, weight_words=20, map_words=6, trace=False)
_SERIAL = {"weight_words": 90, "map_words": 40, "ports": ("stream",)}
_CHIP = replace(_PLAIN, dft=True, memory_test=True, power_gating=True)


@pytest.fixture(scope="session")
def cores():
    return {
        "plain": _PLAIN,
        "chip": replace(_CHIP, separate_clocks=True, ports=("stream", "dvs128", "evt2")),
        "serial": replace(_CHIP, patch_size=1, spread=False, skip=False, ram_ports=1, **_SERIAL),
    }


@pytest.fixture(scope="session")
def clip():
    """Random frames and weights. One window is empty, and is skipped."""
    rng = np.random.default_rng(1)

    def draw_parameters(*shape):
        return rng.integers(-1, 2, shape, np.int8), np.zeros(3, np.int32), np.ones(3, np.int32)

    layers = (
        Conv2d(*draw_parameters(3, 2, 3, 3), pool=(2, 2), pooling="average"),
        Conv2d(*draw_parameters(3, 3, 3, 3), pool=(2, 2), pooling="average"),
        Conv1d(*draw_parameters(3, 3, 2)),
        Classifier(draw_parameters(3, 3, 2)[0]),
    )
    encoder = FrameInput(frames=2, stride=1, width=4, height=4, downsample=False)
    network = Network(encoder, layers, ("a", "b", "c"), rejection=Rejection(skip_idle=True))
    frames = rng.integers(-1, 2, (8, 4, 4), np.int8)
    frames[4:6] = 0
    clip = open_clip(frames_as_recording(frames, encoder), network)
    assert len({tuple(scores) for scores in clip.golden_scores()}) >= 4
    return clip


@pytest.fixture
def run_testbench(clip, program, tmp_path):
    """Returns a function that simulates a core, and returns the exit status and the output.

    `edit` changes the texts of the files, by name. `monitor` is the body of another top module.
    """

    def run(config, edit=lambda texts: None, monitor="", clip=clip, timeout_cycles=5000):
        texts = {path.name: path.read_text() for path in core_files(config)}
        texts |= generate_testbench_files(config, clip)
        texts["monitor.v"] = f"module monitor;\n{monitor}\nendmodule\n"
        edit(texts)
        for name, text in texts.items():
            (tmp_path / name).write_text(text)
        sources = SOURCE_NAME, *(name for name in texts if name.endswith(".v"))
        timeout = f"-Ptritwave_testbench.TIMEOUT_CYCLES={timeout_cycles}"
        run_tool([program("iverilog"), "-g2005", timeout, *sources], tmp_path)
        result = subprocess.run(
            ["vvp", "-n", "a.out"], cwd=tmp_path, capture_output=True, text=True
        )
        return result.returncode, result.stdout

    return run


@pytest.fixture(scope="session")
def read_instances(tmp_path_factory):
    """Returns a function that gives the module of each instance path of a core, as Yosys JSON.

    Each module also has its `name`, and its Verilog `scope` in the testbench.
    """

    @cache
    def read(config):
        directory = tmp_path_factory.mktemp("design")
        (directory / "all.v").write_text("".join(path.read_text() for path in core_files(config)))
        run_yosys(directory, "read_verilog all.v", "proc", "write_json design.json")
        modules = json.loads((directory / "design.json").read_text())["modules"]

        def walk(path, name):
            scope = "".join(["tritwave_testbench.core", *(f".\\{label} " for label in path)])
            yield path, modules[name] | {"name": name, "scope": scope}
            for label, cell in modules[name]["cells"].items():
                if cell["type"] in modules:
                    yield from walk((*path, label), cell["type"])

        return dict(walk((), TOP))

    return read
