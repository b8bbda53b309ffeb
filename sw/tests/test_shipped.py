"""The shipped networks do what the docs say."""

from dataclasses import replace

import numpy as np
import pytest

from tritwave_sw.clip import open_clip
from tritwave_sw.datasets import list_simulated_gestures, open_dataset
from tritwave_sw.evaluation import evaluate
from tritwave_sw.events import read_recording
from tritwave_sw.network import FrameInput
from tritwave_sw.network_file import load_network
from tritwave_sw.reference import golden
from tritwave_sw.training.recipe import load_recipe


@pytest.mark.parametrize("name", ["gesture", "gesture-nano", "nmnist"])
def test_it_has_the_shape_of_its_recipe(name):
    network, recipe = load_network(name), load_recipe(name)
    assert network.input == recipe.input
    assert network.shapes == recipe.network.build_skeleton(recipe.input, network.classes).shapes
    assert all(layer.quiet for layer in network.layers[: recipe.network.quiet])


def test_gesture_is_table_one_with_the_paper_s_frames():
    network = load_network("gesture")
    assert (
        sum(layer.weights.size for layer in network.layers) == 339_360 + 96 * 5
    )  # and the background class
    assert network.input == FrameInput(30, frames=8, stride=3, needs_polarity=False)
    assert network.steps == 5 and "simulated" in network.description


def test_gesture_on_the_real_clips(data):
    result = evaluate(load_network("gesture"), open_dataset(data / "gesture").clips)
    assert result.window_accuracy >= 0.97 and result.clip_accuracy == 1


def test_gesture_gives_all_three_trits_in_every_layer(data):
    network = load_network("gesture")
    clip = open_clip(read_recording(data / "gesture/hand_clapping/clap.npy"), network)
    steps = [step for step in golden.run(network, clip.frames()) if step.scores is not None]
    for layer in range(len(network.layers) - 1):
        assert np.unique([step.outputs[layer] for step in steps]).tolist() == [-1, 0, 1]


def without_polarity(clip):
    recording = clip.open()
    chunks = [replace(run, on=np.ones_like(run.on)) for run in recording.chunks()]
    stripped = replace(recording, chunks=chunks.__iter__, has_polarity=False)
    return replace(clip, open=lambda: stripped)


@pytest.mark.parametrize("polarity", [True, False])
def test_gesture_on_unseen_simulated_people(polarity):
    """A sample too small for the docs' figure, which shows that network and simulator agree."""
    clips = list_simulated_gestures(8, seconds=0.8)
    clips = clips if polarity else [without_polarity(clip) for clip in clips]
    assert evaluate(load_network("gesture"), clips).window_accuracy >= 0.9


def test_nmnist_on_the_files_that_it_has_not_seen(data):
    clips = open_dataset(data / "nmnist", held_out=10).test
    assert evaluate(load_network("nmnist"), clips).clip_accuracy >= 0.95
