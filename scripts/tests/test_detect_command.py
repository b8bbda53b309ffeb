"""`tritwave detect`, and the other commands on frames."""

import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from tritwave.cli import main
from tritwave_sw.ir.image import ImageInput
from tritwave_sw.ir.quantised import QuantisedClassifier
from tritwave_sw.network import FrameInput, Network
from tritwave_sw.network_file import save_network
from tritwave_tb.stimulus.blob_detector import build_blob_detector

EVENTS = FrameInput(10, frames=1, stride=1, width=32, height=16, on_sum=1, off_sum=-1)
THRESHOLDED = ImageInput(1, 8, 16, ((0,) * 128 + (1,) * 128,))
START_US = 7_000_000


@pytest.fixture
def run_json(tmp_path, capsys):
    def run(command, network, *arguments):
        save_network(network, path := tmp_path / "network.safetensors")
        assert main([command, "--json", "--network", str(path), *map(str, arguments)]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def write_blobs(path, *frames):
    """Write events that fill each frame's squares: left, top, side and polarity."""
    rows = [
        f"{START_US + index * 100_000},{left + x},{top + y},{polarity}\n"
        for index, squares in enumerate([*frames, [(0, 0, 1, 1)]])
        for left, top, side, polarity in squares
        for y, x in np.ndindex(side, side)
    ]
    path.write_text("t,x,y,p\n" + "".join(rows))
    return path, "--time-unit=us"


def get_rectangles(boxes):
    return [(box["class"], box["x"], box["y"], box["width"], box["height"]) for box in boxes]


@pytest.mark.parametrize(
    ("sensor", "options", "left", "top", "side"),
    [
        ("32x16", [], 8, 4, 4),
        ("32x16", ["--flip-x", "--flip-y"], 8, 4, 4),
        ("16x8", [], 4, 4, 4),  # centred on the grid
        ("128x32", [], 96, 16, 16),  # binned until all of it fits
        ("128x64", ["--crop=40,20,64,32", "--flip-x"], 56, 28, 8),
    ],
)
def test_boxes_are_in_sensor_pixels(run_json, tmp_path, sensor, options, left, top, side):
    recording = write_blobs(tmp_path / "a.csv", [(left, top, side, 1)], [], [(left, top, side, 0)])
    report = run_json(
        "detect", build_blob_detector(EVENTS), *recording, "--sensor", sensor, *options
    )
    rectangle = left - side / 2, top, 2 * side, side
    assert [get_rectangles(boxes) for boxes in report["boxes"]] == [
        [("on", *rectangle)],
        [],
        [("<off>", *rectangle)],
    ]
    box = report["boxes"][2][0]
    assert (box["t_us"], box["score"]) == (START_US + 300_000, round(1 / (1 + np.exp(-2)), 4))
    assert (report["skipped_windows"], report["wakeups"], report["overflows"]) == (1, 3, 0)


def test_sensor_of_unknown_size_covers_every_event(run_json, tmp_path):
    recording = write_blobs(tmp_path / "a.csv", [(112, 48, 16, 1)])
    (boxes,) = run_json("detect", build_blob_detector(EVENTS), *recording)["boxes"]
    assert get_rectangles(boxes) == [("on", 104, 48, 24, 16)]


def test_threshold_and_capacity_options(run_json, tmp_path):
    squares = [(0, 0, 4, 1), (12, 0, 4, 0), (24, 8, 2, 1), (26, 8, 2, 1)]  # scores .88, .88, .5
    recording, network = write_blobs(tmp_path / "a.csv", squares), build_blob_detector(EVENTS)

    def count_boxes(*options):
        report = run_json("detect", network, *recording, *options)
        return len(report["boxes"][0]), report["overflows"]

    assert count_boxes() == (3, 0)
    assert count_boxes("--threshold=0.51") == (2, 0)
    assert count_boxes("--max-boxes=1") == (1, 1)
    assert count_boxes("--min-activity=11") == (0, 0)
    clipped = run_json("detect", network, *recording)["boxes"][0][:1]
    assert get_rectangles(clipped) == [("on", 0, 0, 6, 4)]


def test_live_stream_gives_the_boxes_of_the_file(run_json, tmp_path):
    path, unit = write_blobs(tmp_path / "a.csv", [(8, 4, 4, 1)], [(12, 4, 4, 0)])
    expected = run_json("detect", build_blob_detector(EVENTS), path, unit)["boxes"]
    arguments = ["detect", "-", unit, "--json", f"--network={tmp_path / 'network.safetensors'}"]
    code = f"from tritwave.cli import main; main({arguments})"
    output = subprocess.check_output([sys.executable, "-c", code], input=path.read_bytes())
    assert [json.loads(line)["boxes"] for line in output.splitlines()] == expected


def test_pictures_of_any_size_give_boxes_in_their_pixels(run_json, tmp_path):
    (directory := tmp_path / "frames").mkdir()
    for name, size, square in (("2", (16, 8), (4, 2, 6, 4)), ("10", (128, 32), (96, 16, 112, 32))):
        picture = Image.new("RGB", size)
        picture.paste("white", square)
        picture.save(directory / f"{name}.png")
    report = run_json("detect", build_blob_detector(THRESHOLDED), directory)
    assert [get_rectangles(boxes) for boxes in report["boxes"]] == [
        [("on", 3, 2, 4, 2)],
        [("on", 88, 16, 32, 16)],
    ]
    assert [box["file"] for (box,) in report["boxes"]] == ["2.png", "10.png"]


def test_eval_counts_the_labels_of_a_too_short_recording_as_missed(run_json, tmp_path):
    (directory := tmp_path / "data").mkdir()
    _, unit = write_blobs(directory / "a.csv", [(8, 4, 4, 1)])
    write_blobs(directory / "short.csv")
    for stem in ("a", "short"):
        (directory / f"{stem}.txt").write_text("0 0.3125 0.375 0.25 0.25")
    arguments = directory, unit, "--sensor=32x16", "--jobs=1"
    report = run_json("eval", build_blob_detector(EVENTS), *arguments)
    assert report["map"] == pytest.approx(51 / 101)  # precision 1 up to a recall of 0.5
    assert "missed: 1" in report["notes"][-1] and "short.csv" in report["notes"][-1]


def test_classify_and_info_take_frames(run_json, tmp_path, capsys):
    weights, ones = np.eye(3, dtype=np.int8).reshape(3, 3, 1, 1), np.ones(3, np.int32)
    layer = QuantisedClassifier(weights, ones, 0 * ones, shift=0, low=0, high=10**6)
    network = Network(ImageInput(3, 2, 2), (layer,), ("red", "green", "blue"))
    Image.new("RGB", (50, 30), (1, 20, 3)).save(path := tmp_path / "a.bmp")
    report = run_json("classify", network, path)
    assert (report["scores"], report["label"]) == ([[4, 80, 12]], "green")
    assert main(["info", str(path), str(tmp_path / "network.safetensors")]) == 0
    text = capsys.readouterr().out
    assert "50 x 30 x 3" in text and "2 x 2 x 3 at 30 fps" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("detect a.csv --network gesture", "not a detector"),
        ("classify a.csv --network events.safetensors", "use `tritwave detect`"),
        ("detect a.csv --network events.safetensors --threshold 1", "above 0 and below 1"),
        ("detect a.png --network events.safetensors", "a.png: it has 8-bit frames"),
        ("detect a.csv --network frames.safetensors", "a.csv: it is neither an image"),
        ("detect a.png --network frames.safetensors --crop 0,0,9,9", "within 8 x 8"),
        ("detect missing.png --network frames.safetensors", "missing.png: No such file"),
    ],
)
def test_bad_input_is_refused(tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    write_blobs(tmp_path / "a.csv", [(0, 0, 4, 1)])
    Image.new("L", (8, 8)).save("a.png")
    save_network(build_blob_detector(EVENTS), "events.safetensors")
    save_network(build_blob_detector(THRESHOLDED), "frames.safetensors")
    assert main(arguments.split()) == 2
    assert message in capsys.readouterr().err
