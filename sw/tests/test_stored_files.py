"""Files written by the first release still open, with the same results."""

import json

import pytest

from tritwave_sw.clip import open_clip
from tritwave_sw.events import read_recording
from tritwave_sw.network_file import load_network
from tritwave_sw.reference.decision import summarise_decisions

NETWORKS = "gesture.safetensors", "tenn.safetensors"


@pytest.mark.parametrize("name", NETWORKS)
def test_stored_network_keeps_scores(data, name):
    directory = data.parent / "stored/v1"
    recording = read_recording(data / "gesture/hand_clapping/clap.npy")
    clip = open_clip(recording, load_network(directory / name))
    expected = json.loads((directory / "scores.json").read_text())[name]
    assert [scores.tolist() for scores in clip.golden_scores()] == expected


@pytest.mark.parametrize("name", NETWORKS)
def test_stored_network_rejects_empty_scene(data, name):
    network = load_network(data.parent / "stored/v1" / name)
    clip = open_clip(read_recording(data.parent / "cases/empty_scene.csv"), network)
    result = summarise_decisions(clip.golden_decisions())
    assert result.rejected_count > 20
    assert (result.label, result.wakeup_count) == (None, 0)
