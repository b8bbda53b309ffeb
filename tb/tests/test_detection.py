"""A core with the image front end, the detection head and the map exporter, through its pins."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tritwave.cli import main
from tritwave_hw.compiler import compile_network
from tritwave_hw.compiler.fit import fit
from tritwave_hw.config import PRESETS
from tritwave_hw.config_file import format_config
from tritwave_sw.images import Images
from tritwave_sw.images.clip import open_image_clip
from tritwave_sw.ir.image import ImageInput
from tritwave_sw.network_file import save_network
from tritwave_tb.build import build_harness
from tritwave_tb.cosim.checks import find_failures
from tritwave_tb.cosim.options import DriveOptions
from tritwave_tb.cosim.runner import Bench, Case
from tritwave_tb.simulators.launch import run_cocotb_tests
from tritwave_tb.simulators.toolchain import get_verilator_toolchain
from tritwave_tb.stimulus.blob_detector import build_blob_detector

TABLE = tuple(np.repeat([0, -1, 1, 2], 64).tolist())
NETWORK = build_blob_detector(ImageInput(3, 6, 9, (TABLE,)))
CONFIG = fit(NETWORK, replace(PRESETS["detect"], export=True, ports=("stream",)))
# Two frames are noise, the third is idle, and the last has one box.
FRAMES = np.random.default_rng(0).integers(0, 256, (4, 3, 6, 9), np.uint8)
FRAMES[2:] = 0
FRAMES[3, :, 2:4, 6:8] = 64
CLIP = open_image_clip(Images.from_frames("frames", FRAMES), NETWORK)


@pytest.fixture
def arguments(tmp_path):
    (tmp_path / "config.toml").write_text(format_config(CONFIG))
    save_network(NETWORK, tmp_path / "network.safetensors")
    np.save(tmp_path / "frames.npy", FRAMES)
    return [f"--config={tmp_path}/config.toml", f"--network={tmp_path}/network.safetensors"]


def test_both_ports_match_and_a_wrong_threshold_is_found():
    wrong = replace(NETWORK, task=replace(NETWORK.task, threshold=129))
    cases = [
        Case(CLIP, DriveOptions("stream", stall_seed=1)),
        Case(CLIP, DriveOptions("host")),
        Case(CLIP, program=compile_network(wrong, CONFIG)),
    ]
    *outcomes, wrong_outcome = Bench(CONFIG).run(cases)
    for case, outcome in zip(cases, outcomes, strict=False):
        assert not list(find_failures(case, compile_network(NETWORK, CONFIG), outcome))
        lists = [result.box_list for result in outcome.decisions]
        assert [len(each.boxes) for each in lists] == [2, 3, 0, 1]
        assert len(outcome.cycles) == 3
    assert wrong_outcome.mismatches and ", list: actual" in wrong_outcome.difference


def test_sim_prints_the_boxes_of_detect(arguments, tmp_path, capsys):
    reports = []
    for command in (["sim", *arguments], ["detect", arguments[1]]):
        assert main([*command, "--json", f"{tmp_path}/frames.npy"]) == 0
        reports.append(json.loads(capsys.readouterr().out))
    assert reports[0]["boxes"] == reports[1]["boxes"] and reports[0]["mismatches"] == 0
    assert main(["sim", *arguments]) == 0
    assert "3 of 3 inferences match" in capsys.readouterr().out


def test_bundle_passes_its_testbench_and_drives_the_core(arguments, program, tmp_path):
    out = tmp_path / "core"
    assert main(["generate", *arguments, f"--out={out}"]) == 0
    sources = [*out.glob("*.vt"), *out.glob("*.v")]
    subprocess.run([program("iverilog"), "-g2005", *sources], cwd=out, check=True)
    assert subprocess.check_output(["vvp", "a.out"], cwd=out, text=True).startswith("PASS: 2 ")

    lint = ["verilator", "--lint-only", "-Wall", *out.glob("*.v")]
    assert "%Warning" not in get_verilator_toolchain().run(lint, tmp_path)

    directory = Path(__file__).parent / "system"
    strict = "-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"
    flags = f"-I{directory}", '-DTRITWAVE_BUS_HEADER="callback_bus.h"', "-shared", "-fPIC", *strict
    sources = [*out.glob("*.c"), directory / "callback_bus.c"]
    subprocess.run([program("gcc"), *flags, *sources, "-o", tmp_path / "driver.so"], check=True)
    list(run_cocotb_tests(build_harness(CONFIG), directory / "bench_detection.py", tmp_path))
