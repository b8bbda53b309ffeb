from itertools import islice

import numpy as np
import pytest

from tritwave_sw.datasets import list_simulated_backgrounds
from tritwave_sw.errors import InputError
from tritwave_sw.events import Events
from tritwave_sw.events.simulator import BACKGROUND_SCENES, simulate_background
from tritwave_sw.events.simulator.activities import sample_arm_motion, sample_task
from tritwave_sw.events.simulator.body import RIGHT
from tritwave_sw.events.simulator.people import build_people
from tritwave_sw.events.simulator.renderer import Shape, Surface, draw_shape
from tritwave_sw.events.simulator.rooms import Panorama
from tritwave_sw.network import BACKGROUND

HEAD_INDEX = 2  # among a figure's shapes, after the torso's two


def simulate_events(scene, seed, seconds):
    return Events.join(simulate_background(scene, seed, seconds).chunks())


def get_head_track(scene, seed, t):
    shapes = build_people(np.random.default_rng(seed), t, scene)
    return [shape for shape in shapes if shape.depth is not None][HEAD_INDEX]


@pytest.mark.parametrize("scene", BACKGROUND_SCENES)
def test_events_are_sorted_in_range_and_determined_by_the_seed(scene):
    events, repeated, other = (simulate_events(scene, seed, 0.305) for seed in (1, 1, 2))
    assert (np.diff(events.t) >= 0).all() and events.t[0] >= 0 and events.t[-1] == 304_999
    assert max(events.x.max(), events.y.max()) < 128
    assert all(np.array_equal(value, vars(repeated)[key]) for key, value in vars(events).items())
    assert not np.array_equal(events.x, other.x)


@pytest.mark.parametrize("scene", BACKGROUND_SCENES)
def test_a_long_recording_is_generated_lazily(scene):
    recording = simulate_background(scene, 0, 1e9)
    assert all(events.t[-1] - events.t[0] < 1e6 for events in islice(recording.chunks(), 2))


def test_timestamps_increase_across_episodes():
    t = simulate_events("empty", 0, 130).t
    assert (np.diff(t) >= 0).all() and t[-1] == 129_999_999
    assert len(np.unique(t // 20_000_000)) > 2


def test_noise_rates_cover_the_documented_range():
    rates = [len(simulate_events("noise", seed, 0.5)) / 0.5 / 128**2 for seed in range(40)]
    assert min(rates) < 0.05 and 7 < max(rates) < 15


def test_mains_flicker_has_both_frequencies():
    frequencies = set()
    for seed in range(12):
        events = simulate_events("flicker", seed, 1)
        signal = np.bincount(events.t // 1000, 2.0 * events.on - 1)
        frequencies.add(int(abs(np.fft.rfft(signal)[1:]).argmax()) + 1)
    assert {100, 120} <= frequencies


@pytest.mark.parametrize(("scene", "direction"), [("sitting_down", 1), ("standing_up", -1)])
def test_a_short_clip_contains_the_named_transfer(scene, direction):
    t = np.linspace(0, 0.8, 9)
    rows = [get_head_track(scene, seed, t).start[:, 1] for seed in range(20)]
    assert np.median([direction * (row[-1] - row[0]) for row in rows]) > 4


def test_a_walker_starts_in_view_and_also_leaves_it():
    t = np.arange(0, 20, 0.1)
    columns = np.array([get_head_track("walking", seed, t).start[:, 0] for seed in range(20)])
    in_view = (columns > 0) & (columns < 128)
    assert in_view[:, :10].any(1).mean() >= 0.9
    assert 0.5 < in_view.mean() < 0.95


def test_handling_never_repeats_a_stroke_within_a_second():
    t = np.arange(0, 20, 0.05)
    for seed in range(40):
        rng = np.random.default_rng(seed)
        wrists, _ = sample_arm_motion(rng, t, sample_task(rng, RIGHT)[0], RIGHT)
        fast = np.linalg.norm(np.diff(wrists[0], axis=0), axis=1) / 0.05 > 0.4
        stroke_times = t[np.flatnonzero(np.diff(fast.astype(int)) == 1)]
        assert (stroke_times[3:] - stroke_times[:-3] > 1).all()


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_the_nearer_shape_occludes_in_either_drawing_order(order):
    images, z_buffer = np.zeros((1, 128, 128), "f4"), np.full((1, 128, 128), -9, "f4")
    start, end, radius = np.array([[40.0, 64]]), np.array([[80.0, 64]]), np.array([[9.0]])
    for z in order:
        shape = Shape(start, end, radius, Surface(z + 1, 0, 0, 0, 0), depth=np.array([[z, z, 0.1]]))
        draw_shape(images, shape, 1, z_buffer)
    assert images[0, 64, 60] == 2 and images[0, 30, 60] == 0


def test_points_move_with_the_panorama():
    panorama = Panorama(np.random.default_rng(0), np.array([0, 5 - 3j]), np.array([1, 1j]))
    before, after = panorama.render_steps(slice(None))
    for point in np.random.default_rng(1).integers(20, 108, (50, 2)):
        column, row = panorama.transform_points(np.array([point, point]))[1].astype(int)
        assert after[row, column] == pytest.approx(before[point[1], point[0]], abs=1e-4)


def test_background_clips_have_distinct_seeds_and_the_background_label():
    clips = list_simulated_backgrounds(2, 0.1, first_seed=7, scenes=("noise", "walking"))
    assert [clip.open().name.removeprefix("simulated ") for clip in clips] == [
        "noise, seed 7",
        "walking, seed 8",
        "noise, seed 9",
        "walking, seed 10",
    ]
    assert {clip.label for clip in clips} == {BACKGROUND}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("running", 0, 1), "not `running`"),
        (("noise", -1, 1), "seed"),
        (("noise", 0, 1e-9), "duration"),
        (("noise", 0, np.inf), "duration"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, message):
    with pytest.raises(InputError, match=message):
        simulate_background(*arguments)
