"""`info`, `classify`, `eval` and `data`, as a user runs them."""

import hashlib
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from tritwave.cli import main
from tritwave_sw.datasets import download
from tritwave_sw.events.simulator import CLASSES
from tritwave_sw.network import Classifier, Conv2d, FrameInput, Network
from tritwave_sw.network_file import save_network

ONE = np.ones(1, np.int32)
# Its class is the half of a 4 x 2 sensor that is ON in the newer frame of each window.
SIDES = Network(
    FrameInput(10, frames=2, stride=2, width=4, height=2),
    (
        Conv2d(np.array([0, 1], np.int8).reshape(1, 2, 1, 1), 0 * ONE, ONE),
        Classifier(np.eye(2, dtype=np.int8).reshape(2, 1, 1, 2)),
    ),
    ("left", "right"),
)
# The paper's frame settings, with the smallest layers that accept them.
PAPER_FRAMES = Network(
    FrameInput(),
    (
        Conv2d(np.ones((1, 8, 1, 1), np.int8), 0 * ONE, ONE, pool=(64, 64)),
        Classifier(np.ones((11, 1, 5), np.int8)),
    ),
    CLASSES,
)


def write_recording(name, sides):
    """Write a recording for `SIDES`, one letter per frame. An extra event ends the last."""
    rows = [
        f"{frame * 100_000},{2 * (side == 'R')},{y},1\n"
        for frame, side in enumerate(sides + "L")
        for y in (0, 1)
    ]
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("t,x,y,p\n" + "".join(rows))


@pytest.fixture(autouse=True)
def write_inputs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_network(SIDES, Path("sides.safetensors"))
    save_network(PAPER_FRAMES, Path("paper.safetensors"))
    write_recording("a.csv", "LLLRLR")
    write_recording("set/left/1.csv", "LLLL")
    write_recording("set/left/2.csv", "L")
    write_recording("set/right/1.csv", "RRRR")
    write_recording("set/right/2.csv", "LLLRLR")
    Path("plain.csv").write_text("t,x,y\n0,1,1\n900000,1,1\n")


@pytest.fixture
def run(capsys):
    def run_command(command, *arguments, status=0):
        assert main([*command.split(), *map(str, arguments)]) == status
        out, err = capsys.readouterr()
        return err if status else out

    return run_command


@pytest.fixture
def run_json(run):
    return lambda *arguments: json.loads(run(*arguments, "--json"))


REAL_RECORDINGS = {
    "gesture/hand_clapping/clap.npy": (213_025, 108_050, 5_044_433, None, None),
    "formats/dvs128_walking.aedat": (70_304, 34_031, 9_243_604, 128, 128),
    "formats/dvs128_clamp.aedat": (110_228, 59_036, 18_018_985, 128, 128),
    "formats/dvs128.aedat4": (18_342, 8_297, 5_459_498, 128, 128),
    "formats/gen3_evt2.raw": (539_481, 367_855, 50_000, 640, 480),
    "formats/gen4_evt3.raw": (219_596, 115_532, 8_801, 1280, 720),
    "formats/ncars.dat": (4_407, 1_671, 99_937, None, None),
    "nmnist/5/00001.bin": (4_681, 2_328, 305_031, 34, 34),
}


@pytest.mark.parametrize("name", REAL_RECORDINGS)
def test_real_recordings_match_reference_readers(data, run_json, name):
    result = run_json("info", data / name)
    keys = "events", "on_events", "duration_us", "width", "height"
    assert tuple(map(result.get, keys)) == REAL_RECORDINGS[name]
    fps = 50 * 10**6 // result["duration_us"]
    scores = run_json("classify --network paper.safetensors --fps", fps, data / name)["scores"]
    assert len(scores) == (result["duration_us"] * fps // 10**6 - 20) // 3 + 1


def test_default_network_scores_each_class_and_inference(data, run_json):
    scores = run_json("classify", data / "gesture/hand_clapping/clap.npy")["scores"]
    assert np.shape(scores) == (44, len(run_json("info gesture")["classes"]))


def test_eval_reads_real_clips_with_and_without_polarity(data, run_json):
    result = run_json("eval --fps 5", data / "gesture")
    assert result["clips"] == 11
    assert any(note.startswith("10 of 11 clips: it has no polarity") for note in result["notes"])


def test_info_reports_assumptions(run):
    text = run("info plain.csv")
    for expected in ("without polarity", "not stated (--sensor)", "microseconds (--time-unit)"):
        assert expected in text


def test_info_describes_network_and_preset_fit(run, run_json):
    result = run_json("info sides.safetensors")
    assert (result["weights"], result["sparsity"], result["weight_bytes"]) == (6, 0.5, 2)
    assert [layer["quiet"] for layer in result["layers"]] == [True, None]
    fast = result["presets"]["fast"]
    assert fast["worst_cycles"] > sum(fast["layer_cycles"]) > 0
    layers = SIDES.layers[0], Classifier(np.ones((12, 1, 1, 2), np.int8))
    twelve = replace(SIDES, layers=layers, classes=tuple("abcdefghijkl"))
    save_network(twelve, Path("twelve.safetensors"))
    text = run("info twelve.safetensors")
    assert "fast     at most" in text
    assert "needs 12 classes, and the limit is 11" in text


@pytest.mark.parametrize(
    ("options", "label", "scores"),
    [
        ("", "right", [[1, 0], [0, 1], [0, 1]]),
        ("--flip-x", "left", [[0, 1], [1, 0], [1, 0]]),
        ("--swap-polarity", "left", [[-1, 0], [0, -1], [0, -1]]),
        ("--fps 5", "left", [[1, 1]]),
        ("--sensor 8x2 --crop 2,0,4,2", "left", [[0, 0], [1, 0], [1, 0]]),
    ],
)
def test_classify_applies_options(run_json, options, label, scores):
    result = run_json(f"classify a.csv --network sides.safetensors {options}")
    assert (result["label"], result["scores"]) == (label, scores)


def test_classify_prints_timeline_or_json_lines(run):
    text = run("classify a.csv --network sides.safetensors")
    assert text.endswith("0.40 to     0.60 s  right (2)\n  vote: right\n  wakeups: 0\n")
    lines = run("classify a.csv set/left/1.csv --network sides.safetensors --json").splitlines()
    assert [json.loads(line)["label"] for line in lines] == ["right", "left"]


def test_eval_window_and_clip_accuracy(run_json):
    result = run_json("eval set --jobs 1 --network sides.safetensors")
    assert result["confusion"] == [[3, 0], [3, 5]]
    assert (result["window_accuracy"], result["clip_accuracy"]) == (8 / 11, 0.75)
    assert result["wrong_clips"] == {"set/left/2.csv": None}
    curve = [tuple(point.values()) for point in result["latency"]]
    assert curve == [(0.2, 0.5), (0.4, 0.5), (0.6, 0.75)]


@pytest.mark.parametrize(
    ("options", "confusion"),
    [("--held-out 1", [[0, 0], [3, 2]]), ("--split train", [[3, 0], [0, 3]])],
)
def test_eval_selects_split(run_json, options, confusion):
    assert (
        run_json(f"eval set --jobs 1 --network sides.safetensors {options}")["confusion"]
        == confusion
    )


def test_eval_reports_and_plots(run):
    text = run("eval set --jobs 1 --network sides.safetensors --plot out/plot.svg")
    for expected in ("72.7% of 11", "75.0% of 4", "2.csv: too short for one inference"):
        assert expected in text
    assert "72.7% of 11 windows" in Path("out/plot.svg").read_text()


def test_eval_on_simulated_people(run_json):
    result = run_json("eval --simulated 1 --jobs 1 --network paper.safetensors")
    assert (result["clips"], result["clip_accuracy"]) == (11, 1 / 11)


def test_data_unpacks_manual_download(run_json, monkeypatch):
    write_recording("packed/DvsGesture/user24_led.csv", "LLLL")
    Path("packed/DvsGesture/user24_led_labels.csv").write_text("class,start,end\n1,0,300000\n")
    archive_path = Path(shutil.make_archive("data/DvsGesture", "gztar", "packed", "DvsGesture"))
    md5 = hashlib.md5(archive_path.read_bytes()).hexdigest()
    monkeypatch.setattr(download, "IBM", download.Archive("DvsGesture", (), md5))
    monkeypatch.setattr(download, "TONIC", ())
    assert run_json("data") == {"folder": "data", "train_clips": 0, "test_clips": 1}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("info lost.csv", "lost.csv: No such file"),
        ("info set", "set: Is a directory"),
        ("info a.csv --sensor big", "as in 640x480"),
        ("classify a.csv --network paper.safetensors", "a.csv: too short for one inference"),
        ("classify plain.csv --network sides.safetensors", "plain.csv: it has no polarity"),
        ("classify a.csv --network sides.safetensors --fps 0", "fps must be"),
        ("classify a.csv --network a.csv", "a.csv: not a tritwave network"),
        ("eval set --network paper.safetensors", "the network has no class `left`"),
        ("eval set --jobs 1 --network sides.safetensors --fps 1", "too short for one inference"),
        ("eval set --majority 0", "--majority must be from 1 to 10000, not 0"),
        ("bench speed", "invalid choice"),
        ("eval set --plot plot.doc", "must end in .png"),
        ("data --out a.csv", "a.csv: not a directory"),
    ],
)
def test_bad_input_gets_one_line_and_status_2(run, monkeypatch, command, message):
    monkeypatch.setattr(download, "TONIC", ())
    (line,) = run(command, status=2).splitlines()
    assert message in line
