"""The simulator's boxes follow the visible parts of people."""

from dataclasses import replace

import numpy as np
import pytest

from tritwave_sw.errors import InputError
from tritwave_sw.events.simulator import SIZE, simulate_detection_scene
from tritwave_sw.events.simulator.annotation import Annotator
from tritwave_sw.events.simulator.renderer import Part, Shape, Surface, draw_shape
from tritwave_sw.events.stream import Events

STEP_TIMES_US = np.array([0, 10_000, 20_000])
PERSON, HAND = 0, 1


def create_disc(x, y, radius, part, step_pixels=0):
    centres = np.array([[x + step * step_pixels, y] for step in range(3)], float)
    return Shape(centres, centres, np.full((3, 1), radius), Surface(1, 0, 0, 0, 0), part=part)


def annotate_shapes(shapes, active_columns=range(SIZE)):
    """Returns (class index, x, y, width, height, is_difficult) of each box."""
    images, parts = np.zeros((3, SIZE, SIZE), np.float32), np.zeros((3, SIZE, SIZE), np.uint16)
    for shape in shapes:
        draw_shape(images, shape, 1, None, parts)
    x, y = (each.ravel() for each in np.meshgrid(np.array(active_columns, int), range(SIZE)))
    annotator = Annotator(shapes, STEP_TIMES_US, 33_334)
    annotator.add_steps(slice(None), parts, Events(0 * x, x, y, x >= 0))
    labels = annotator.build_labels()
    assert labels.times_us.tolist() == [33_334]
    fields = "class_index", "x", "y", "width", "height", "is_difficult"
    return list(zip(*(labels.boxes[name].tolist() for name in fields), strict=True))


BODY, FIST = create_disc(60, 60, 20.5, Part.BODY), create_disc(100, 30, 5.5, Part.FIRST_HAND)


def test_a_person_encloses_its_hands_and_a_box_covers_the_motion():
    moving_hand = create_disc(100, 30, 5.5, Part.FIRST_HAND, step_pixels=4)
    assert annotate_shapes([BODY, moving_hand]) == [
        (PERSON, 40, 25, 74, 56, False),
        (HAND, 95, 25, 19, 11, False),
    ]


def test_a_hidden_hand_has_no_box_and_a_half_hidden_one_is_difficult():
    hidden = annotate_shapes([BODY, FIST, create_disc(100, 30, 8, Part.NONE)])
    assert hidden == [(PERSON, 40, 40, 41, 41, False)]
    hollow = annotate_shapes([BODY, FIST, create_disc(100, 30, 4, Part.NONE)])
    assert hollow[1] == (HAND, 95, 25, 11, 11, True)


def test_small_and_still_objects_are_difficult():
    def list_difficult(*arguments):
        return [box[-1] for box in annotate_shapes(*arguments)]

    assert list_difficult([BODY, create_disc(100, 30, 3.5, Part.SECOND_HAND)]) == [False, True]
    assert list_difficult([BODY, FIST], range(90, 110)) == [True, False]
    assert list_difficult([BODY, FIST], range(90)) == [False, True]


def test_each_person_has_its_own_visible_extent():
    front = replace(create_disc(85, 60, 30.5, 0), part=int(Part.BODY) << 4)
    first, second = annotate_shapes([BODY, front])
    assert first[:2] == (PERSON, 40) and first[3] < 25
    assert second == (PERSON, 55, 30, 61, 61, False)


def test_scenes_are_reproducible_and_their_boxes_lie_on_events():
    hand_count = 0
    for scene, seed in (("gesture", 3), ("gesture", 4), ("people", 13), ("people", 14)):
        recording, labels = simulate_detection_scene(scene, seed, 0.1)
        events = Events.join(recording.chunks())
        assert labels.times_us.tolist() == [33_334, 66_667, 100_000] and events.t[-1] == 100_000
        for box in labels.boxes[(labels.boxes["class_index"] == HAND)]:
            window = events[(events.t < box["t_us"]) & (events.t >= box["t_us"] - 33_334)]
            x, y = window.x - box["x"], window.y - box["y"]
            count = ((x >= 0) & (x < box["width"]) & (y >= 0) & (y < box["height"])).sum()
            assert box["is_difficult"] or count > 0.1 * box["width"] * box["height"]
            hand_count += not box["is_difficult"]
    assert hand_count >= 6
    assert np.array_equal(simulate_detection_scene(scene, seed, 0.1)[1].boxes, labels.boxes)


@pytest.mark.parametrize("scene", ["objects", "sensor_noise"])
def test_a_scene_without_people_has_instants_but_no_boxes(scene):
    _, labels = simulate_detection_scene(scene, 0, 0.07)
    assert (len(labels.boxes), len(labels.times_us)) == (0, 2)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [(("crowd", 0), "scene must be"), (("people", -1), "seed"), (("people", 0, 60), "at most 19")],
)
def test_invalid_arguments_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        simulate_detection_scene(*arguments)
