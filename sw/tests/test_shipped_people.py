"""The shipped detector does what docs/detection.md says."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from tritwave_sw.clip import open_clip
from tritwave_sw.datasets.detection.simulated import list_simulated_scenes
from tritwave_sw.detector import detect_clip, locate_boxes
from tritwave_sw.evaluation.detection import evaluate_detector
from tritwave_sw.events import read_recording
from tritwave_sw.events.simulator import simulate_background
from tritwave_sw.frames.builder import build_grids
from tritwave_sw.network_file import load_network
from tritwave_sw.training.quantised.recipe import load_task_recipe
from tritwave_sw.training.quantised.topology import build_skeleton

PEOPLE = load_network("people")


def test_people_has_the_shape_of_its_recipe():
    recipe = load_task_recipe("people")
    skeleton = build_skeleton(recipe.settings.input, recipe.layers, 10)
    assert PEOPLE.input == recipe.settings.input and PEOPLE.classes == ("person", "hand")
    assert [node.output for node in PEOPLE.graph.nodes] == [node.output for node in skeleton.nodes]
    assert sum(layer.weights.size for layer in PEOPLE.layers) <= 285_000
    assert all(layer.quiet for layer in PEOPLE.layers[:3]) and PEOPLE.rejection.skip_idle
    assert PEOPLE.input.fps == 30 * PEOPLE.input.stride
    assert load_task_recipe("people-float").stages == recipe.stages[:1]


def test_people_on_unseen_simulated_scenes():
    """A sample too small for the docs' figure, which shows that network and simulator agree."""
    assert evaluate_detector(PEOPLE, list_simulated_scenes(16, seconds=0.1)).map50 > 0.6


@pytest.mark.parametrize("scene", ["empty", "noise"])
def test_people_gives_no_box_on_noise(scene):
    for seed in range(4):
        clip = open_clip(simulate_background(scene, (1 << 40) + seed, 0.2), PEOPLE)
        results = list(detect_clip(clip))
        assert [result.box_list.boxes for result in results] == [()] * 5
        assert scene != "empty" or all(result.output_map is None for result in results)


def sum_neighbourhoods(image, side):
    padded = np.pad(image.astype(int), side // 2)
    return sliding_window_view(sliding_window_view(padded, side, 0).sum(2), side, 1).sum(2)


def find_moving_arm(is_active):
    """The connected region around the densest 9 x 9 pixels, in which a fifth of them are active."""
    counts = sum_neighbourhoods(is_active, 9)
    is_dense, region = counts >= 81 / 5, np.zeros_like(is_active)
    grown = (np.arange(counts.size) == counts.argmax()).reshape(counts.shape) & is_dense
    while not np.array_equal(grown, region):
        region, grown = grown, (sum_neighbourhoods(grown, 3) > 0) & is_dense
    return region


def check_hand_boxes(path):
    """Yields each window's active pixels and boxes, and whether the best hand is on the arm."""
    clip = open_clip(replace(read_recording(path), size=(128, 128)), PEOPLE)
    grids = build_grids(clip.recording, PEOPLE.input, clip.view)
    for result in detect_clip(clip):
        is_active, boxes = (next(grids) != 0) | (next(grids) != 0), locate_boxes(clip, result)
        arm = find_moving_arm(is_active)
        is_on_arm = any(
            arm[int(box["y"] + box["height"] / 2), int(box["x"] + box["width"] / 2)]
            for box in boxes[boxes["class_index"] == 1][:1]
        )
        yield is_active, boxes, is_on_arm


@pytest.mark.parametrize(
    ("pattern", "min_share"),
    [("right_hand_wave/*_led.csv", 0.85), pytest.param("*/*.csv", 0.9, marks=pytest.mark.slow)],
)
def test_the_best_hand_box_lies_on_the_moving_arm_of_real_gestures(data, pattern, min_share):
    paths = sorted((data / "gesture").glob(pattern))
    results = [is_on_arm for path in paths for *_, is_on_arm in check_hand_boxes(path)]
    print(f"{sum(results)} of {len(results)} windows")
    assert np.mean(results) >= min_share
