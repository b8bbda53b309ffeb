"""The SG13G2 netlist with the foundry's Verilog models, on a real clip in Icarus."""

import json
import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest

from tritwave.bundle.testbench import SOURCE_NAME, TESTBENCH, generate_testbench_files
from tritwave.cli import main
from tritwave_hw.compiler import fit
from tritwave_hw.config import PRESETS
from tritwave_hw.config_file import format_config
from tritwave_hw.verilog.writer import RAM_FILE, generate_core_verilog
from tritwave_sw.clip import open_clip
from tritwave_sw.events import ReadOptions, read_recording
from tritwave_sw.network import Classifier, Conv2d, FrameInput, Network
from tritwave_sw.network_file import load_network, save_network

from .foundry_models import read_models


class MappedCore:
    """The output of `tritwave report --pdk sg13g2`, with a testbench for the same clip."""

    def __init__(self, config, network, data, clip_name, directory, result_count, capsys):
        self.directory, clip_path = directory, data / "gesture" / clip_name
        (directory / "core.toml").write_text(format_config(config))
        save_network(network, directory / "network.safetensors")
        arguments = [
            *("report", clip_path, "--sensor=128x128", "--pdk=sg13g2", "--json"),
            *("--config", directory / "core.toml", "--network", directory / "network.safetensors"),
            *("--out", directory, "--inferences", result_count),
        ]
        assert main(list(map(str, arguments))) == 0
        self.report = json.loads(capsys.readouterr().out)
        clip = open_clip(read_recording(clip_path, ReadOptions(sensor=(128, 128))), network)
        for name, text in generate_testbench_files(config, clip, result_count).items():
            (directory / name).write_text(text)
        (directory / "models.v").write_text(read_models(data))

    def simulate(self, *design_files):
        command = "iverilog", "-o", "design", "-s", TESTBENCH, "models.v", SOURCE_NAME
        subprocess.run([*command, *design_files], cwd=self.directory, check=True)
        options = {"cwd": self.directory, "capture_output": True, "text": True}
        return subprocess.run(["vvp", "-n", "design"], check=False, **options).stdout

    def get_macro_names(self):
        return [name for ram in self.report["rams"] for name in ram["macros"]]


@pytest.fixture(autouse=True)
def require_tools(data, program, monkeypatch):
    program("iverilog")
    monkeypatch.setenv("TRITWAVE_DATA", str(data))


def test_small_core_gives_golden_scores(data, tmp_path, capsys):
    rng, thresholds = np.random.default_rng(0), np.ones(4, np.int32)
    layers = (
        Conv2d(rng.integers(-1, 2, (4, 1, 3, 3), np.int8), -thresholds, thresholds, pool=(8, 8)),
        Classifier(rng.integers(-1, 2, (3, 4, 2, 2), np.int8)),
    )
    network = Network(
        FrameInput(frames=1, stride=1, fps=300, width=32, height=32), layers, (*"abc",)
    )
    config = fit(
        network, replace(PRESETS["nano"], units=4, slice_channels=4, frames=4, memory_test=False)
    )
    core = MappedCore(config, network, data, "hand_clapping/clap.npy", tmp_path, 3, capsys)
    assert core.get_macro_names() and "PASS: 3 results" in core.simulate("tritwave_core.v")

    netlist = (tmp_path / "tritwave_core.v").read_text()
    test_nets = re.findall(r"sg13g2_slgcp_1 .*\.SCE\((.*?)\)", netlist)
    assert test_nets and "1'b0" not in test_nets

    # The wrappers also replace the RAMs of the generated RTL.
    rtl = generate_core_verilog(config)
    del rtl[RAM_FILE]
    (tmp_path / "rtl.v").write_text("".join(rtl.values()))
    assert "PASS: 3 results" in core.simulate("rtl.v", RAM_FILE)


@pytest.mark.slow
def test_nano_gives_golden_scores_with_one_port_macros(data, tmp_path, capsys):
    network, clip_name = load_network("gesture-nano"), "left_hand_wave/user02_natural.csv"
    core = MappedCore(PRESETS["nano"], network, data, clip_name, tmp_path, 1, capsys)
    assert {name.split("_")[2] for name in core.get_macro_names()} == {"1P"}
    assert "PASS: 1 results" in core.simulate("tritwave_core.v")
