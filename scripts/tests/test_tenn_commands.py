"""`train`, `eval` and `info` on TENNs, and stream accuracy, as a user runs them."""

import json
from pathlib import Path

import numpy as np
import pytest

from tritwave.cli import main
from tritwave_sw.network import Classifier, FrameInput, Network
from tritwave_sw.network_file import load_network, save_network

COMMON = """
batch = 48
epoch = 480
held_out = 1
[stream]
shortest = 0.2
longest = 0.3
settle = 0.12
[input]
width = 8
height = 8
downsample = false
"""
TERNARY = """
fps = 200
frames = 8
stride = 8
mix = [[1, 0], [0, 1]]
lo = [0, -2]
hi = [1, 3]
[network]
cnn = [{ channels = 8 }, { channels = 8, taps = 2 }, { channels = 12, pool = [4, 4] }]
tcn = []
steps = 2
[[stages]]
part = "cnn"
epochs = 6
rate = 0.03
[[stages]]
epochs = 6
window_loss = 0.3
"""
FLOAT = """
fps = 100
[float_network]
blocks = [[8, 8], [8, 16]]
full = 1
kernel_ms = 60
hidden = 16
[[stages]]
epochs = 12
weights = "float"
activations = "float"
"""


@pytest.fixture(autouse=True)
def bars(write_bars):
    """A bar that moves left or right for 1.3 s."""
    write_bars(66, 20_000)


@pytest.fixture
def run(capsys):
    def command(command_line, status=0):
        assert main(command_line.split()) == status
        out, err = capsys.readouterr()
        return err if status else json.loads(out) if "--json" in command_line else out

    return command


def test_ternary_tenn_trains_and_fine_tunes(run):
    pytest.importorskip("torch")
    Path("small.toml").write_text(COMMON + TERNARY)
    assert "does not fit" in run("train small.toml --data bars", 2)
    trained = run("train small.toml --data bars --config tenn --json")
    assert trained["window_accuracy"] > 0.9 and trained["windows"] == 2 * (32 - 2)

    Path("bars/leftwards").rename("bars/west")
    Path("tune.toml").write_text('epoch = 320\n[[stages]]\npart = "tcn"\nepochs = 4\n')
    tuned = run(f"train tune.toml --init {trained['network']} --data bars --config tenn --json")
    assert tuned["classes"] == ["rightwards", "west"] and tuned["clip_accuracy"] == 1
    before, after = (load_network(result["network"]) for result in (trained, tuned))
    assert before.input == after.input
    for key, values in vars(before.layers[1]).items():
        assert np.array_equal(values, vars(after.layers[1])[key])


def test_float_tenn_trains_and_evaluates_at_another_bin_size(run):
    pytest.importorskip("torch")
    Path("small.toml").write_text(COMMON + FLOAT)
    trained = run("train small.toml --data bars --json")
    assert trained["window_accuracy"] > 0.9
    command_line = f"eval bars --network {trained['network']}"
    coarser = run(f"{command_line} --fps 50 --majority 3 --stream --json")
    assert coarser["windows"] == 8 * (65 - 4) and coarser["window_accuracy"] > 0.9
    assert coarser["stream"][-1]["accuracy"] == 1
    assert "does not apply to a float network" in run(f"{command_line} --min-margin 5", 2)
    assert "whole number of time bins" in run(f"{command_line} --fps 30", 2)
    assert "drop --init" in run("train small.toml --data bars --init tenn", 2)
    assert "not a tritwave network" in run(f"info {trained['network']}", 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TERNARY.replace("taps = 2", "taps = 2, stride = [2, 2]"), "no other key"),
        (TERNARY.replace("stride = 8", "stride = 4"), "a stride equal to its frames"),
        (FLOAT.replace('weights = "float"', ""), 'needs `weights = "float"`'),
        (FLOAT.replace("[8, 16]", "[6, 16]"), "a multiple of 4"),
    ],
)
def test_invalid_recipe_error_names_problem(run, text, message):
    Path("bad.toml").write_text(COMMON + text)
    assert message in run("train bad.toml --data bars --config tenn", 2)


@pytest.mark.parametrize(("majority", "latency_seconds"), [(1, 0.4), (3, 0.5)])
def test_stream_accuracy_shows_response_latency(run, majority, latency_seconds):
    """The network counts each side's events over 7 frames, so it responds after 4."""
    sides = Classifier(np.eye(2, dtype=np.int8)[:, None, None].repeat(7, 1))
    network = Network(FrameInput(10, 7, 1, 2, 1, downsample=False), (sides,), ("left", "right"))
    save_network(network, Path("sides.safetensors"))
    for x, name in enumerate(network.classes):
        Path("sides", name).mkdir(parents=True)
        rows = "".join(f"{frame * 100_000},{x},0,1\n" for frame in range(15))
        for person in range(3):
            Path("sides", name, f"user{person}.csv").write_text("t,x,y,p\n" + rows)
    command_line = f"eval sides --jobs 1 --network sides.safetensors --stream --majority {majority}"
    curve = run(f"{command_line} --json")["stream"]
    assert [p["accuracy"] for p in curve] == [p["seconds"] >= latency_seconds for p in curve]
    assert len(curve) == 9 and 3 <= curve[0]["onsets"] <= 5
    assert "0.330 s    0.0%" in run(command_line)


def test_info_counts_macs_per_window(run):
    assert run("info gesture --json")["layers"][0]["macs"] == 64 * 64 * 32 * 8 * 9
    result = run("info tenn --json")
    assert result["weights"] <= 192_000 and result["macs_a_second"] == 15 * result["macs"] <= 499e6
    assert result["presets"]["tenn"]["fits"] and not result["presets"]["fast"]["fits"]
    assert "polynomial" in run("info tenn")
