"""The ULX3S example."""

import io
import json
import re
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pytest
from amaranth import Fragment
from amaranth.lib import wiring

from tritwave_hw.compiler import compile_network
from tritwave_hw.config import PRESETS
from tritwave_sw.clip import open_clip
from tritwave_sw.errors import InputError
from tritwave_sw.events import read_recording
from tritwave_sw.network_file import load_network
from tritwave_tb.build import build_simulator
from tritwave_tb.simulators.launch import run_cocotb_tests

HERE = Path(__file__).parent


@pytest.fixture
def board(import_example):
    return import_example("ulx3s")


def compute_expected_responses(clip, frames, protocol):
    rejection = replace(clip.network.rejection, votes=protocol.VOTES)
    decisions = replace(clip, network=replace(clip.network, rejection=rejection)).golden_decisions()
    voted = [None, *(decision.gesture for decision in islice(decisions, frames))]
    span, stride = clip.network.span, clip.network.input.stride
    expected = (voted[max((count - span) // stride + 1, 0)] for count in range(1, frames + 1))
    return [protocol.NO_GESTURE if gesture is None else gesture for gesture in expected]


def cosimulate_board(board, directory, clip, config, bit_cycles, count):
    frames = [frame.hex() for frame in islice(board("protocol").encode_frames(clip), count)]
    program = compile_network(clip.network, config)
    plan = {
        "boot_cycles": 4 * len(program.image) + 200,
        "timeout_cycles": program.worst_cycles + 1000,
    }
    (directory / "plan.json").write_text(
        json.dumps(plan | {"frames": frames, "bit_cycles": bit_cycles})
    )
    design = board("build").create_design(clip.network, config, bit_cycles)
    files = board("build").PROJECT.write_verilog(directory, *design)
    list(
        run_cocotb_tests(build_simulator(files, "ulx3s"), HERE / "board_bench_ulx3s.py", directory)
    )
    responses = json.loads((directory / "responses.json").read_text())
    assert responses == compute_expected_responses(clip, len(frames), board("protocol"))
    return responses


@pytest.mark.slow
def test_board_boots_and_matches_golden_model(board, small_clip, tmp_path):
    responses = cosimulate_board(
        board, tmp_path, small_clip, PRESETS["tiny"], 25, small_clip.frame_count
    )
    assert len(set(responses)) > 2


@pytest.mark.slow
def test_board_recognises_real_clap(board, data, tmp_path):
    clip = open_clip(
        read_recording(data / "gesture/hand_clapping/clap.npy"), load_network("gesture")
    )
    responses = cosimulate_board(board, tmp_path, clip, PRESETS["compact"], 4, 26)
    assert clip.network.classes[responses[-1]] == "hand_clapping"


def test_stream_clip_sends_one_frame_per_response(board, small_clip):
    sent, count = io.BytesIO(), small_clip.frame_count
    names = list(board("play").stream_clip(small_clip, sent, io.BytesIO(b"\xff" + b"\1" * count)))
    assert names == ["none yet"] + [small_clip.network.classes[1]] * (count - 1)
    assert sent.getvalue().count(0xFF) == count
    with pytest.raises(InputError, match="the board needs a recording of"):
        next(
            board("protocol").encode_frames(
                replace(small_clip, view=replace(small_clip.view, left=1))
            )
        )


def test_board_pin_constraints_build_to_bitstream(board, tmp_path, capsys):
    (file := tmp_path / "counter.v").write_text(
        "module ulx3s (input clk, rst, rx, input [1:0] esp32_pullups, output tx,\n"
        "output reg [7:0] led);\n"
        "assign tx = rx; always @(posedge clk) led <= rst ? 0 : led + 1;\n"
        "endmodule\n"
    )
    routed = board("build").PROJECT.build_bitstream(tmp_path, [file])
    assert re.match(
        r"\d\d? luts, 8 flip flops, 0 block rams, .* \d{3}\.\d MHz", capsys.readouterr().out
    )
    assert b"Part: LFE5U-85F-6CABGA381" in (tmp_path / "ulx3s.bit").read_bytes()[:100]
    # The ESP32's GPIO0 is at L2 or F1, by revision. Place and route must keep both unused inputs.
    constraints = (routed.directory / "pins.txt").read_text()
    pulled_up = re.findall(r'SITE "(\w+)";\nIOBUF .* PULLMODE=UP', constraints)
    assert sorted(pulled_up) == ["F1", "L2"]
    assert (routed.directory / "routed.txt").read_text().count(".PULLMODE UP") == 2


def test_board_does_not_drive_esp32_pins(board, small_clip):
    top = board("top").Board(compile_network(small_clip.network, PRESETS["tiny"]), 25)
    Fragment.get(top, None)
    sites = board("build").SITES
    port_names = {pin.split("[")[0] for pin, site in sites.items() if site in ("L2", "F1")}
    assert {top.signature.members[name].flow for name in port_names} == {wiring.In}


@pytest.mark.slow
def test_board_builds_to_bitstream(board, tmp_path):
    project, design = board("build").PROJECT, board("build").create_design(load_network("gesture"))
    project.build_bitstream(tmp_path, project.write_verilog(tmp_path, *design))
    assert b"Part: LFE5U-85F-6CABGA381" in (tmp_path / "ulx3s.bit").read_bytes()[:100]
