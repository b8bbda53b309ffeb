"""The iCEBreaker example."""

import asyncio
import io
import json
import os
import re
from dataclasses import asdict, replace
from pathlib import Path
from threading import Thread

import numpy as np
import pytest

from tritwave_hw.compiler import compile_network
from tritwave_hw.host.register_map import registers
from tritwave_hw.target.fingerprint import compute_fingerprint
from tritwave_sw.clip import open_clip
from tritwave_sw.errors import InputError
from tritwave_sw.events import Events, read_recording
from tritwave_sw.frames import View
from tritwave_sw.network import Classifier, Conv2d, FrameInput, Network, Rejection
from tritwave_sw.network_file import load_network, save_network
from tritwave_tb.build import build_simulator
from tritwave_tb.simulators.launch import run_cocotb_tests

LIVELIEST_CLIP = "gesture/right_arm_counter_clockwise/user02_led.csv"
FRAME_MS = 1000 / 30


@pytest.fixture
def board(import_example):
    return import_example("icebreaker")


@pytest.fixture(scope="module")
def short_network():
    """Random weights, and a result for each frame from the second on."""
    rng, thresholds = np.random.default_rng(0), np.full(8, 2, np.int32)

    def make_layer(input_channels):
        weights = rng.integers(-1, 2, (8, input_channels, 3, 3), np.int8)
        return Conv2d(weights, -thresholds, thresholds, pool=(2, 2))

    layers = *map(make_layer, (2, 8, 8, 8)), Classifier(rng.integers(-1, 2, (5, 8, 2, 2), np.int8))
    encoder = FrameInput(frames=2, stride=1, width=64, height=64)
    return Network(encoder, layers, tuple("abcde"), rejection=Rejection(votes=1))


def cosimulate_board(board, directory, recording, network):
    """Check scores, gestures and LEDs against the golden model, and return the log."""
    clip = open_clip(replace(recording, size=(128, 128)), network)
    save_network(network, directory / "network.safetensors")
    np.savez(directory / "events.npz", **asdict(Events.join(recording.chunks())))
    (directory / "view.json").write_text(json.dumps(asdict(clip.view)))
    top = board("top")
    files = board("build").PROJECT.write_verilog(directory, top.Board(), top.CONFIG)
    bench = Path(__file__).with_name("board_bench_icebreaker.py")
    list(run_cocotb_tests(build_simulator(files, "icebreaker"), bench, directory))

    log = json.loads((directory / "log.json").read_text())
    results, decisions = log["results"], list(clip.golden_decisions())
    assert len(results) == clip.frame_count
    assert [each["scores"] for each in results if each["scores"]] == [
        scores.tolist() for scores in clip.golden_scores()
    ]
    gestures = [each["gesture"] for each in results]
    assert gestures[network.span - 1 :: network.input.stride] == [d.gesture for d in decisions]
    assert log["leds"] == gestures and any(gesture is not None for gesture in gestures)
    assert log["max_lag_ms"] < FRAME_MS
    return log


def test_board_keeps_up_with_liveliest_real_frames(board, data, short_network, tmp_path):
    recording = read_recording(data / LIVELIEST_CLIP)
    events = Events.join(recording.chunks())
    counts = events.t.searchsorted(events.t + 100_000) - np.arange(len(events))
    events = events[counts.argmax() :][: counts.max() + 1]
    assert len(events) > 8000
    events = replace(events, on=events.x // 8 % 2 == 0)  # the file has no polarity
    excerpt = replace(recording, chunks=lambda: iter([events]), has_polarity=True)
    cosimulate_board(board, tmp_path, excerpt, short_network)


@pytest.mark.slow
def test_board_recognises_liveliest_real_clip(board, data, tmp_path):
    recording, network = read_recording(data / LIVELIEST_CLIP), load_network("gesture-nano")
    log = cosimulate_board(board, tmp_path, recording, network)
    assert network.classes[log["leds"][-1]] == "right_arm_counter_clockwise"


class FakeSerial:
    """Replies as an idle core whose vote selects class 2 after two ticks."""

    def __init__(self, config):
        self._registers, self._replies, self.event_count = registers(config), bytearray(), 0
        self._words = {"fingerprint": compute_fingerprint(config), "status": 0b100}
        self._tick_count = 0

    def write(self, data):
        names = {register.address // 4: name for name, register in self._registers.items()}
        commands = io.BytesIO(data)
        while header := commands.read(2):
            name = names.get(int.from_bytes(header) & 0x3FF)
            if header[0] < 0x80:
                self.event_count += 1
            elif header[0] < 0xC0:
                self._replies += self._words.get(name, 0).to_bytes(5)
            else:
                self._replies.append(0)
                self._tick_count += (int.from_bytes(commands.read(4)), name) == (1, "command")
                self._words["gesture"] = 0x102 * (self._tick_count >= 2)

    def read(self, count):
        data, self._replies = self._replies[:count], self._replies[count:]
        return data

    def send_break(self):
        self._replies.clear()

    reset_input_buffer = send_break


@pytest.mark.parametrize("is_live", [False, True])
def test_play_prints_gesture_changes(board, short_network, is_live, tmp_path, monkeypatch, capsys):
    port, path = FakeSerial(board("top").CONFIG), tmp_path / "events.csv"
    monkeypatch.setattr("serial.Serial", lambda *_, **__: port)
    save_network(short_network, network_path := tmp_path / "network.safetensors")
    rows = (f"{100 * k},{60 + k % 3},{50 + k % 5},{k // 9 % 2}\n" for k in range(1100))
    text = "t_us,x,y,p\n" + "".join(rows)
    if is_live:
        os.mkfifo(path)
        Thread(target=path.write_text, args=[text], daemon=True).start()
    else:
        path.write_text(text)
    board("play").main(["device", str(path), f"--network={network_path}", "--sensor=128x128"])
    assert capsys.readouterr().out == "0.07 s: c\n"
    assert port.event_count == 1000  # those of the three complete frames


def test_player_refuses_large_sensor(board, short_network):
    player = board("player").Player(None, compile_network(short_network, board("top").CONFIG))
    with pytest.raises(InputError, match="at most 128 x 128 pixels, but the view extends to 184"):
        asyncio.run(player.start(View(128, 128, left=56)))


def test_pin_constraints_build_to_bitstream(board, tmp_path):
    (file := tmp_path / "counter.v").write_text(
        "module icebreaker (input clk, rst, rx, output tx, led_green_n, led_red_n,\n"
        "output reg [4:0] led);\n"
        "assign {tx, led_green_n, led_red_n} = {rx, led[1:0]};\n"
        "always @(posedge clk) led <= rst ? led + 1 : 0;\nendmodule\n"
    )
    routed = board("build").PROJECT.build_bitstream(tmp_path, [file])
    log = (routed.directory / "nextpnr.log").read_text()
    assert len(re.findall(r"constrained '[\w\[\]]+' to bel", log)) == 11
    assert (tmp_path / "icebreaker.bit").stat().st_size == 104_090  # that of every UP5K bitstream


@pytest.mark.slow
def test_board_builds_to_bitstream(board, tmp_path):
    project, top = board("build").PROJECT, board("top")
    files = project.write_verilog(tmp_path, top.Board(), top.CONFIG)
    assert project.build_bitstream(tmp_path, files).fmax_mhz >= 12
