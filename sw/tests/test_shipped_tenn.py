"""The shipped `tenn` does what the docs say."""

from dataclasses import replace

import numpy as np

from tritwave_sw.clip import open_clip
from tritwave_sw.datasets import list_simulated_gestures, open_dataset
from tritwave_sw.evaluation import evaluate, measure_stream_accuracy
from tritwave_sw.events.simulator import simulate
from tritwave_sw.network_file import load_network
from tritwave_sw.training.recipe import load_recipe


def test_it_has_the_shape_of_its_recipe():
    network, recipe = load_network("tenn"), load_recipe("tenn")
    assert network.input == recipe.input and "simulated" in network.description
    assert network.shapes == recipe.network.build_skeleton(recipe.input, network.classes).shapes


def test_on_the_real_clips(data):
    result = evaluate(load_network("tenn"), open_dataset(data / "gesture").clips)
    assert result.window_accuracy >= 0.985 and result.clip_accuracy == 1


def test_it_follows_a_change_of_gesture_within_330_ms():
    """A sample too small for the docs' figure, so the bound is looser than that."""
    curve = measure_stream_accuracy(load_network("tenn"), list_simulated_gestures(6, seconds=1.1))
    right = {point["seconds"]: point["accuracy"] for point in curve}
    assert right[0.1] < 0.3 and right[0.33] >= 0.85


def test_polarity_hardly_matters_to_it():
    """Only the clip, which is for each polarity, can tell."""
    recording = simulate(3, 1 << 40, 1.1)
    chunks = [replace(run, on=np.ones_like(run.on)) for run in recording.chunks()]
    stripped = replace(recording, chunks=chunks.__iter__, has_polarity=False)
    for each in (recording, stripped):
        assert (
            np.argmax([*open_clip(each, load_network("tenn")).golden_scores()], 1).tolist()
            == [3] * 6
        )
