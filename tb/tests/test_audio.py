"""A core with the audio front end and the synthesis head, through its pins."""

import json
import subprocess
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

from tritwave.cli import main
from tritwave_hw.compiler import choose_config, compile_network
from tritwave_hw.compiler.clock import check_clock, get_minimum_clock_hz
from tritwave_hw.config import PRESETS
from tritwave_hw.config_file import format_config
from tritwave_sw.audio.clip import open_audio_clip
from tritwave_sw.audio.example import create_seeded_noise
from tritwave_sw.errors import InputError
from tritwave_sw.ir.audio import AudioInput, design_mel_bands
from tritwave_sw.ir.denoising import Denoising
from tritwave_sw.ir.quantised import QuantisedClassifier, QuantisedConv2d
from tritwave_sw.network import Network
from tritwave_sw.network_file import save_network
from tritwave_tb.build import build_harness
from tritwave_tb.cosim.checks import find_failures
from tritwave_tb.cosim.options import DriveOptions
from tritwave_tb.cosim.regression import create_batches
from tritwave_tb.cosim.runner import Bench, Case
from tritwave_tb.simulators.launch import run_cocotb_tests
from tritwave_tb.simulators.toolchain import get_verilator_toolchain
from tritwave_tb.stimulus.audio import AUDIO_CORE

ENCODER = AudioInput(design_mel_bands(4, 2, 500, 5000), hop=16, offset=60)
WEIGHTS = np.random.default_rng(0).integers(-1, 2, (4, 4, 1, 1), np.int8)
SCALES = np.ones(4, np.int32), np.full(4, 150, np.int32), 0, 0, 255
CLASSIFIER = Network(ENCODER, (QuantisedClassifier(WEIGHTS, *SCALES),), tuple("abcd"))
TASK = Denoising(20, (0, 7, 20, 13), (64, -64, 90, 30))
DENOISER = Network(ENCODER, (QuantisedConv2d(WEIGHTS, *SCALES),), (), task=TASK)
NOISE = create_seeded_noise(5 * ENCODER.hop)


@pytest.fixture
def write_arguments(tmp_path):
    def write_files(network):
        (tmp_path / "config.toml").write_text(format_config(AUDIO_CORE))
        save_network(network, tmp_path / "network.safetensors")
        return [f"--config={tmp_path}/config.toml", f"--network={tmp_path}/network.safetensors"]

    return write_files


@pytest.mark.parametrize(
    ("config_name", "case_count"),
    [("audio:0", 12), *(pytest.param(f"audio:{k}", 10, marks=pytest.mark.slow) for k in (1, 2))],
)
def test_random_networks_match_the_golden_model(config_name, case_count):
    (batch,) = create_batches(config_name, range(case_count), 4, "verilator")
    assert [(each.failure, each.error) for each in batch.run()] == [(None, None)] * case_count


def test_both_outputs_match_and_wrong_settings_are_found():
    clip = open_audio_clip(NOISE, DENOISER, tail_samples=0)
    wrong_networks = [
        replace(DENOISER, input=replace(ENCODER, offset=61)),
        replace(DENOISER, task=replace(TASK, taps=(1, 7, 20, 13))),
    ]
    cases = [
        Case(clip, DriveOptions("i2s", speaker=True)),
        Case(clip, DriveOptions("stream", stall_seed=1)),
        *(Case(clip, program=compile_network(each, AUDIO_CORE)) for each in wrong_networks),
    ]
    *outcomes, wrong_level, wrong_tap = Bench(AUDIO_CORE).run(cases)
    for case, outcome in zip(cases, outcomes, strict=False):
        assert not list(find_failures(case, compile_network(DENOISER, AUDIO_CORE), outcome))
        assert len(np.unique(outcome.decisions)) > 60
    assert wrong_level.difference.startswith("window 0, band and level: actual (0, ")
    assert wrong_tap.difference.startswith("window 0, output sample ")


def test_sim_plays_a_file_through_a_microphone(write_arguments, tmp_path, capsys):
    arguments = [*write_arguments(CLASSIFIER), str(tmp_path / "noise.wav")]
    soundfile.write(tmp_path / "noise.wav", NOISE.read_samples(), 16_000)
    assert main(["sim", *arguments, "--port=pdm", "--json", f"--html={tmp_path}/page.html"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["mismatches"], report["dropped_events"], report["clock_hz"]) == (0, 0, 4_096_000)
    assert "data:image/png" in (tmp_path / "page.html").read_text()
    assert main(["sim", *arguments, "--port=dvs128"]) == 2
    assert "the core has no dvs128 port" in capsys.readouterr().err


def test_bundle_passes_lint_and_its_testbench_and_drives_the_core(
    write_arguments, program, tmp_path, capsys
):
    out, arguments = tmp_path / "core", write_arguments(DENOISER)
    assert main(["generate", *arguments, f"--out={out}", "--clock-hz=12000000"]) == 2
    assert "such as 12288000 Hz" in capsys.readouterr().err
    assert main(["generate", *arguments, f"--out={out}", "--clock-hz=4096000"]) == 0
    lint = ["verilator", "--lint-only", "-Wall", *out.glob("*.v")]
    assert "%Warning" not in get_verilator_toolchain().run(lint, tmp_path)
    sources = [*out.glob("*.vt"), *out.glob("*.v")]
    subprocess.run([program("iverilog"), "-g2005", *sources], cwd=out, check=True)
    assert subprocess.check_output(["vvp", "a.out"], cwd=out, text=True).startswith("PASS: 4 ")
    assert "i2s_sd" in (out / "tritwave.sdc").read_text()
    assert "half_period" in (out / "registers.md").read_text()

    directory = Path(__file__).parent / "system"
    strict = "-std=c99", "-Wall", "-Wextra", "-Werror", "-pedantic"
    flags = f"-I{directory}", '-DTRITWAVE_BUS_HEADER="callback_bus.h"', "-shared", "-fPIC", *strict
    sources = [*out.glob("*.c"), directory / "callback_bus.c"]
    subprocess.run([program("gcc"), *flags, *sources, "-o", tmp_path / "driver.so"], check=True)
    list(run_cocotb_tests(build_harness(AUDIO_CORE), directory / "bench_audio.py", tmp_path))


def test_fit_leaves_out_what_a_network_does_not_use():
    config = choose_config("fit:audio", CLASSIFIER)
    assert (config.bands, config.sections, config.hop, config.synthesis) == (4, 2, 16, False)
    assert choose_config("fit", DENOISER).sample_words == 20 + 2 * 16
    with pytest.raises(InputError, match="sections = 2"):
        compile_network(CLASSIFIER, replace(config, sections=1))
    program = compile_network(CLASSIFIER, config)
    with pytest.raises(InputError, match="too slow"):
        check_clock(program, get_minimum_clock_hz(program) - 1, "")


@pytest.mark.parametrize(
    ("preset", "changes", "message"),
    [
        ("nano", {"ports": ("i2s",)}, 'the port i2s needs frontend = "audio"'),
        ("audio", {"ports": ("pdm", "dvs128")}, "needs ports from"),
        ("audio", {"ports": ()}, "needs ports from"),
        ("audio", {"sections": 5}, "sections must be from 1 to 4"),
    ],
)
def test_config_refuses_ports_and_sizes_that_do_not_suit_the_front_end(preset, changes, message):
    with pytest.raises(InputError, match=message):
        replace(PRESETS[preset], **changes)
