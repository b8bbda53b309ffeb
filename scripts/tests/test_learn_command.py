"""`tritwave learn`, and learned classes in the other commands."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import tritwave
from tritwave.cli import main
from tritwave_sw.events import Events

NETWORK = "--network", "base"


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    """Three takes of a motion, as tables that state no sensor size."""
    directory = tmp_path_factory.mktemp("data") / "swing"
    directory.mkdir()
    for take in range(3):
        events = Events.join(tritwave.simulate_motion(0, take=take, seconds=1.5).chunks())
        np.savez(directory / str(take), t=events.t, x=events.x, y=events.y, p=events.on)
    return sorted(directory.iterdir())


@pytest.fixture
def run_json(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    network = tritwave.load_network("gesture")
    tritwave.save_network(replace(network, stored_learning=network.learning), "base")

    def run(*arguments):
        status = main([*map(str, arguments), "--json"])
        captured = capsys.readouterr()
        assert status == 0, captured.err
        return json.loads(captured.out)

    return run


def test_learned_class_labels_another_take(recordings, run_json):
    built_in = list(tritwave.load_network("gesture").classes)
    path = "new.safetensors"
    result = run_json("learn", *NETWORK, "--class", "swing", *recordings[:2], "--out", path)
    assert result["classes"] == [*built_in, "swing"]
    assert run_json("info", path)["learned"] == result["learned"]
    before, after = (run_json("classify", "--network", n, recordings[2]) for n in ("gesture", path))
    assert after["label"] == "swing"
    assert [scores[:-1] for scores in after["scores"]] == before["scores"]
    evaluation = run_json("eval", "--network", path, recordings[0].parents[1])
    assert evaluation["clip_accuracy"] == 1


def test_network_without_offset_is_calibrated_on_its_first_class(recordings):
    network = replace(tritwave.load_network("tenn"), stored_learning=None)
    *examples, test = map(tritwave.read_recording, recordings)
    learned = tritwave.learn_class(network, "swing", examples)
    assert learned.learning.offset < network.learning.offset
    for recording, label in (
        (test, "swing"),
        (tritwave.simulate_gesture("air_drums", 0, 1), "air_drums"),
    ):
        result = tritwave.summarise_decisions(
            tritwave.open_clip(recording, learned).golden_decisions()
        )
        assert learned.classes[result.label] == label


def test_extending_equals_learning_at_once(recordings, run_json):
    run_json("learn", *NETWORK, "--class", "swing", recordings[0], "--out", "first")
    run_json("learn", "--network", "first", "--class", "Swing", recordings[1], "--out", "second")
    examples = [tritwave.read_recording(path) for path in recordings[:2]]
    expected = tritwave.learn_class(tritwave.load_network("base"), "swing", examples)
    tritwave.save_network(expected, "expected")
    assert Path("second").read_bytes() == Path("expected").read_bytes()


def test_deleting_keeps_other_classes(recordings, run_json):
    run_json("learn", *NETWORK, "--class", "a", recordings[0], "--out", "a")
    run_json("learn", "--network", "a", "--class", "b", recordings[1], "--out", "ab")
    run_json("learn", "--network", "ab", "--delete", "a", "--out", "b")
    run_json("learn", *NETWORK, "--class", "b", recordings[1], "--out", "expected")
    assert Path("b").read_bytes() == Path("expected").read_bytes()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--class swing", "at least one recording"),
        ("--class Arm-Roll TAKE", "`arm_roll` is a built-in class"),
        ("--class a,b TAKE", "without a comma"),
        ("--class background/walk TAKE", "without a gesture"),
        ("--class swing TAKE --min-activity 60000", "0.npz: no window has an activity"),
        ("--class swing TAKE --out TAKE --force", "is an input"),
        ("--delete swing", "no learned class `swing`"),
        ("--delete swing TAKE", "takes no recordings"),
    ],
)
def test_invalid_request_writes_nothing(recordings, tmp_path, capsys, arguments, message):
    words = [str(recordings[0]) if word == "TAKE" else word for word in arguments.split()]
    assert main(["learn", "--out", str(tmp_path / "network"), *words]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
