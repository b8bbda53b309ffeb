"""Arm activities that are not gestures: single moves between holds, never a repeated stroke."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .body import LEFT, RIGHT, Path, path
from .figure import Prop
from .trajectories import EPISODE_SECONDS, interpolate_keyframes, sample_smooth_noise

# Wrist targets in the torso's frame: mean and half range of (outwards, down, forwards) in metres.
_TARGETS = {
    "hanging": ((0.22, 0.53, 0.05), (0.03, 0.02, 0.05)),
    "lap": ((0.13, 0.45, 0.22), (0.06, 0.03, 0.05)),
    "desk": ((0.16, 0.33, 0.34), (0.1, 0.05, 0.06)),
    "far": ((0.25, 0.2, 0.42), (0.3, 0.25, 0.1)),
    "side": ((0.55, 0.25, 0.15), (0.12, 0.2, 0.15)),
    "shelf": ((0.22, -0.25, 0.35), (0.2, 0.15, 0.1)),
    "low": ((0.18, 0.48, 0.28), (0.1, 0.04, 0.08)),
    "chest": ((0.07, 0.2, 0.25), (0.05, 0.08, 0.05)),
    "mouth": ((0.04, -0.02, 0.17), (0.03, 0.04, 0.03)),
    "face": ((0.04, -0.06, 0.14), (0.06, 0.07, 0.03)),
    "ear": ((0.13, -0.07, 0.08), (0.02, 0.03, 0.03)),
    "hair": ((0.12, -0.24, 0.04), (0.05, 0.05, 0.07)),
    "hip": ((0.21, 0.38, 0.02), (0.02, 0.03, 0.04)),
    "crossed": ((-0.08, 0.24, 0.16), (0.04, 0.03, 0.02)),
}


@dataclass(frozen=True)
class Activity:
    targets: tuple[str, ...]  # visited in order
    two_handed: bool = False
    max_hold_seconds: float = 1.0
    lean: float = 0.0  # the torso's greatest forward lean, in radians


REACH = (
    Activity(("far", "desk"), lean=0.5),
    Activity(("side", "chest"), lean=0.1),
    Activity(("shelf", "desk")),
    Activity(("low", "chest", "far"), lean=0.9),
)
LIFT = (
    Activity(("low", "desk"), two_handed=True, lean=1.0),
    Activity(("desk", "shelf"), two_handed=True),
    Activity(("far", "desk"), two_handed=True, lean=0.4),
)
DRINK = Activity(("desk", "mouth", "desk"), max_hold_seconds=2)
PHONE = Activity(("chest", "ear"), max_hold_seconds=3), Activity(("chest",), True, 3, 0.2)
TYPE = Activity(("desk", "desk"), two_handed=True, max_hold_seconds=3, lean=0.3)
TOUCH_FACE = Activity(("face", "lap")), Activity(("hair", "hanging"))
REST = Activity(("hanging",), True, 5), Activity(("lap",), True, 5)
FIDGET = (*REST, *REST, Activity(("crossed",), True, 5), Activity(("hip",), True, 4), *TOUCH_FACE)


def sample_task(rng: np.random.Generator, side: int) -> tuple[Sequence[Activity], Prop | None]:
    """Related activities, and the object that they handle with the hand on `side`."""
    uniform = rng.uniform
    tasks: list[tuple[Sequence[Activity], Prop | None]] = [
        ((*REACH, *TOUCH_FACE, *LIFT), None),
        (REACH, Prop(side, uniform(0.05, 0.5), uniform(0.01, 0.06))),
        (LIFT, Prop(0, uniform(0.1, 0.8), uniform(0.04, 0.17))),
        ((DRINK, DRINK, REACH[0]), Prop(side, uniform(0.03, 0.15), 0.035)),
        (PHONE, Prop(side, 0.08, 0.035)),
        ((TYPE, TYPE, TYPE, REACH[0], TOUCH_FACE[0]), None),
        (TOUCH_FACE, None),
    ]
    return tasks[rng.integers(len(tasks))]


def sample_arm_motion(
    rng: np.random.Generator, t: NDArray, activities: Sequence[Activity], side: int
) -> tuple[Path, NDArray]:
    """The wrists (2, steps, 3) and the torso's lean in a random sequence of `activities`."""
    sides = np.array([RIGHT, LEFT])
    idle_wrist = _sample_target(rng, str(rng.choice(["hanging", "hanging", "lap", "desk"])))
    slowness = rng.uniform(0.75, 1.3)
    time, times, wrists, leans = 0.0, [], [], []
    while time < EPISODE_SECONDS + 12:
        activity = activities[int(rng.integers(len(activities)))]
        for name in activity.targets:
            target = _sample_target(rng, name)
            other = target + rng.uniform(-0.02, 0.02, 3) if activity.two_handed else idle_wrist
            pair = np.where(sides[:, None] == side, target, other)
            if activity.two_handed and name in ("far", "shelf"):  # both hands shift sideways
                pair[:, 0] = 0.17 + sides * rng.uniform(-0.25, 0.25)
            pair[:, 0] *= sides
            time += slowness * rng.uniform(0.55, 1.1)
            hold_seconds = 0.15 + activity.max_hold_seconds * rng.random() ** 2
            times += [time, time + hold_seconds]
            time += hold_seconds
            wrists += [pair] * 2
            leans += [activity.lean * rng.uniform(0.2, 1) * (name in ("far", "low", "desk"))] * 2
    # Most episodes start in or just before a move, because a hold produces few events.
    move = 2 * rng.integers(3) + 1
    start = rng.uniform(times[move] - 0.3, times[move + 1] - 0.2)
    if rng.random() < 0.15:
        start = rng.uniform(times[0], times[0] + 6)
    motion = interpolate_keyframes(t + start, times, wrists).swapaxes(0, 1)
    for wrist in motion:  # finger work and small adjustments
        amplitude, max_hertz = rng.uniform(0.002, 0.014), rng.uniform(1, 4)
        wrist += amplitude * path(*(sample_smooth_noise(rng, t, max_hertz) for _ in range(3)))
    return motion, interpolate_keyframes(t + start, times, leans)


def _sample_target(rng: np.random.Generator, name: str) -> NDArray:
    mean, half_range = _TARGETS[name]
    return mean + rng.uniform(-1, 1, 3) * half_range
