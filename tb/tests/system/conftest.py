"""Small cores that together have every port and bus, and a network that fits them."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tritwave_hw.config import Config
from tritwave_hw.config_file import format_config
from tritwave_sw.clip import open_clip
from tritwave_sw.events import read_recording
from tritwave_sw.events.stream import Events
from tritwave_sw.network import Classifier, Conv1d, Conv2d, FrameInput, Network
from tritwave_sw.network_file import save_network
from tritwave_tb.simulators.launch import run_cocotb_tests

_SIZES = {"frames": 4, "width": 16, "height": 16, "channels": 6, "classes": 5, "steps": 3}
_APB = Config(4, 2, 2, **_SIZES, layers=4, sum_bits=12, weights=1200, ports=("stream",))
# 4-of-8 codes other than the end codes, in another order than the simulation default.
_CODES = [code for code in range(256) if code.bit_count() == 4 and code not in (0xB2, 0xB8)]
_SHUFFLED_CODES = np.random.default_rng(0).permutation(_CODES).tolist()


@pytest.fixture(scope="session")
def cores():
    return {
        "apb": _APB,
        "learning": replace(_APB, learned_classes=2),
        "axi4lite": replace(
            _APB,
            bus="axi4lite",
            separate_clocks=True,
            export=True,
            ports=("stream", "dvs128", "dvs132s", "evt2"),
            sensor_hz=50_000_000,
            scan_period_us=14,
            scan_restart_us=2,
            scan_y_codes=tuple(_SHUFFLED_CODES[:66]),
            scan_x_codes=tuple(_SHUFFLED_CODES[-52:]),
            scan_pixels=(2, 0, 3, 1),
        ),
        "wishbone": replace(_APB, bus="wishbone", engine=False, export=True),
        "spi": replace(_APB, bus="spi", separate_clocks=True, counters=False),
        "no_engine": replace(_APB, engine=False, export=True, separate_clocks=True),
    }


def write_moving_patches(path):
    """Write 2 s of simulated 128 x 128 events: an ON patch, an OFF patch and uniform noise."""
    rng, event_count = np.random.default_rng(0), 90_000
    # 60 frames and a partial one, so that a free-running timer's next tick completes no window.
    t = np.sort(rng.integers(0, 2_010_000, event_count))
    is_on, is_noise = rng.random(event_count) < 0.5, rng.random(event_count) < 0.02
    coordinates = {}
    for axis, period_us in (("x", 430_000), ("y", 710_000)):
        centre = 64 + 44 * np.sin(2 * np.pi * t / period_us + 2 * is_on)
        in_patch = centre + rng.uniform(-20, 20, event_count)
        coordinates[axis] = np.where(is_noise, rng.integers(0, 128, event_count), in_patch).astype(
            "u2"
        )
    np.savez(path, t=t, p=is_on, **coordinates)


@pytest.fixture(scope="session")
def simulated_clip(tmp_path_factory):
    """Simulated events, stored in the file `recording.name`, and a network of random weights."""
    rng = np.random.default_rng(8)

    def draw_parameters(*shape):
        lo = rng.integers(-2, 1, shape[0], np.int32)
        return rng.integers(-1, 2, shape, np.int8), lo, lo + 2

    layers = (
        Conv2d(*draw_parameters(4, 4, 3, 3), pool=(4, 4), pooling="average"),
        Conv2d(*draw_parameters(6, 4, 3, 3), pool=(4, 4), pooling="average"),
        Conv1d(*draw_parameters(6, 6, 2)),
        Classifier(draw_parameters(5, 6, 3)[0]),
    )
    names = ("one", 'two "quoted" */', "dreiß\n", "four??/", "five\\")
    network = Network(FrameInput(frames=4, stride=2, width=32, height=32), layers, names)
    write_moving_patches(path := tmp_path_factory.mktemp("recording") / "simulated.npz")
    recording = read_recording(path)
    return open_clip(replace(recording, size=(128, 128)), network)


@pytest.fixture(scope="session")
def cut_clip(simulated_clip):
    """Returns a function that cuts the clip to `frame_count` frames and the selected events."""

    def cut_frames(frame_count, select=lambda events: slice(None)):
        events = Events.join(simulated_clip.recording.chunks())
        events = events[
            events.t < events.t[0] + (frame_count + 0.5) * 10**6 / simulated_clip.network.input.fps
        ]
        recording = replace(simulated_clip.recording, chunks=lambda: iter([events[select(events)]]))
        return open_clip(recording, simulated_clip.network)

    return cut_frames


@pytest.fixture
def run_bench(simulated_clip, tmp_path):
    """Returns a function that runs the cocotb tests of a file in this directory."""

    def run_tests(name, simulator, config):
        (tmp_path / "config.toml").write_text(format_config(config))
        save_network(simulated_clip.network, tmp_path / "network.safetensors")
        env = {"RECORDING": simulated_clip.recording.name}
        return list(run_cocotb_tests(simulator, Path(__file__).with_name(name), tmp_path, env=env))

    return run_tests
