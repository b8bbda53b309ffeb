import numpy as np
import pytest

from tritwave_sw.errors import InputError
from tritwave_sw.events import Events
from tritwave_sw.events.simulator import CLASSES, simulate, simulate_motion


def simulate_events(name, seed, seconds=1.5):
    return Events.join(simulate(CLASSES.index(name), seed, seconds).chunks())


@pytest.mark.parametrize("name", CLASSES)
def test_events_are_in_order_on_the_sensor_and_of_both_polarities(name):
    clip = simulate_events(name, seed=3)
    assert (np.diff(clip.t) >= 0).all() and clip.t[0] >= 0 and clip.t[-1] < 1_500_000
    assert max(clip.x.max(), clip.y.max()) < 128
    assert len(clip) > 1000 and 0.2 < clip.on.mean() < 0.8


def test_the_seed_determines_every_event():
    first, again, other = (simulate_events("air_drums", seed) for seed in (1, 1, 2))
    assert all(np.array_equal(values, vars(again)[key]) for key, values in vars(first).items())
    assert len(first) != len(other)


@pytest.mark.parametrize("seed", range(4))
def test_the_subject_s_right_is_the_image_s_left(seed):
    assert (
        simulate_events("right_hand_wave", seed).x.mean()
        < simulate_events("left_hand_wave", seed).x.mean()
    )


@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize(
    ("direction", "expected_sign"), [("clockwise", -1), ("counter_clockwise", 1)]
)
def test_the_subject_s_clockwise_is_anticlockwise_in_the_image(side, direction, expected_sign):
    for seed in range(3):
        clip = simulate_events(f"{side}_arm_{direction}", seed, seconds=3)
        frame = clip.t // 50_000
        x, y = (np.bincount(frame, axis) / np.bincount(frame) for axis in (clip.x, clip.y))
        x, y = x - x.mean(), y - y.mean()
        assert np.sign(np.sum(x[:-1] * y[1:] - y[:-1] * x[1:])) == expected_sign


@pytest.mark.parametrize(
    "arguments", [(11, 0, 1), (-1, 0, 1), (0, -1, 1), (0, 0, 0), (0, 0, np.nan)]
)
def test_invalid_arguments_are_rejected(arguments):
    with pytest.raises(InputError):
        simulate(*arguments)


def test_takes_of_a_motion_differ_less_than_motions():
    def compute_histogram(motion, take):
        events = Events.join(simulate_motion(motion, 4, take, 1.2).chunks())
        counts, *_ = np.histogram2d(events.x, events.y, 8, [(0, 128)] * 2)
        return counts.ravel() / len(events)

    first, second = (np.array([compute_histogram(m, take) for m in range(4)]) for take in (0, 1))
    distances = np.abs(first[:, None] - second).sum(-1)
    assert distances.argmin(1).tolist() == [0, 1, 2, 3]
    assert distances.min() > 0
