"""Simulated DVS128 recordings of gestures, of background scenes, and of people with boxes."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ...boxes import Labels
from ...errors import InputError
from ..stream import Events, Recording
from .annotation import BOX_CLASSES
from .backgrounds import BACKGROUND_SCENES, MOTION_SCENES, generate_background
from .body import Body, Pose
from .detection_scenes import DETECTION_SCENES, MAX_SECONDS, generate_scene
from .gestures import GESTURES, perform
from .motions import Motion
from .noise import EMPTY_SCENES
from .people import PEOPLE_SCENES
from .pixels import PixelArray, get_step_times
from .renderer import SIZE
from .scene import GestureScene

__all__ = [
    "BACKGROUND_SCENES",
    "BOX_CLASSES",
    "CLASSES",
    "DETECTION_SCENES",
    "EMPTY_SCENES",
    "MOTION_SCENES",
    "PEOPLE_SCENES",
    "SIZE",
    "simulate",
    "simulate_background",
    "simulate_detection_scene",
    "simulate_motion",
]

CLASSES = tuple(GESTURES)
_CHUNK_STEPS = 110


def simulate(gesture: int, seed: int, duration_s: float = 3.0) -> Recording:
    """A 128 x 128 recording of `CLASSES[gesture]`.

    `seed` selects the subject, the room and the camera, which are the same for every gesture.
    """
    if not 0 <= gesture < len(CLASSES):
        raise InputError(f"gesture must be from 0 to {len(CLASSES) - 1}, not {gesture}")
    _check_arguments(seed, duration_s)
    chunks = partial(_generate_events, partial(_pose_gesture, gesture, seed), seed, 0, duration_s)
    return Recording(f"simulated {CLASSES[gesture]}, seed {seed}", chunks, (SIZE, SIZE), start_us=0)


def simulate_motion(motion: int, seed: int, take: int = 0, duration_s: float = 3.0) -> Recording:
    """A 128 x 128 recording of the procedurally generated motion with the seed `motion`.

    `seed` selects the subject, the room and the camera, as for `simulate`. Each `take` is another
    performance by that subject.
    """
    for value in (motion, seed, take):
        _check_arguments(value, duration_s)
    pose_motion = partial(_pose_motion, motion, seed, take)
    chunks = partial(_generate_events, pose_motion, seed, take, duration_s)
    name = f"simulated motion {motion}, seed {seed}, take {take}"
    return Recording(name, chunks, (SIZE, SIZE), start_us=0)


def simulate_background(scene: str, seed: int, duration_s: float = 3.0) -> Recording:
    """A 128 x 128 recording of a scene in `BACKGROUND_SCENES`.

    The room, subjects and sensor change every 20 s. The last event is 1 us before `duration_s`.
    """
    if scene not in BACKGROUND_SCENES:
        raise InputError(f"scene must be one of {', '.join(BACKGROUND_SCENES)}, not `{scene}`")
    _check_arguments(seed, duration_s)
    chunks = partial(generate_background, scene, seed, round(duration_s * 1e6))
    return Recording(f"simulated {scene}, seed {seed}", chunks, (SIZE, SIZE), start_us=0)


def simulate_detection_scene(
    scene: str, seed: int, duration_s: float = 1.0
) -> tuple[Recording, Labels]:
    """A 128 x 128 recording of a scene in `DETECTION_SCENES`, and its boxes of `BOX_CLASSES`.

    The events are held in memory. The last one is at `duration_s`, and completes the last frame.
    """
    if scene not in DETECTION_SCENES:
        raise InputError(f"scene must be one of {', '.join(DETECTION_SCENES)}, not `{scene}`")
    _check_arguments(seed, duration_s)
    if duration_s > MAX_SECONDS:
        raise InputError(f"a scene with boxes lasts at most {MAX_SECONDS} s, not {duration_s}")
    chunks, labels = generate_scene(scene, seed, round(duration_s * 1e6))
    name = f"simulated {scene}, seed {seed}"
    return Recording(name, chunks.__iter__, (SIZE, SIZE), start_us=0), labels


def _check_arguments(seed: int, duration_s: float) -> None:
    if seed < 0:
        raise InputError(f"the seed must not be negative, but is {seed}")
    if not 1e-6 <= duration_s < np.inf:
        raise InputError(f"the duration must be finite and at least 1e-06 s, not {duration_s}")


def _pose_gesture(gesture: int, seed: int, body: Body, t: NDArray) -> Pose:
    return perform(CLASSES[gesture], body, np.random.default_rng([seed, gesture + 1]), t)


def _pose_motion(motion: int, seed: int, take: int, body: Body, t: NDArray) -> Pose:
    return Motion.sample(motion).perform(body, [seed, motion], take, t)


def _generate_events(
    compute_pose: Callable[[Body, NDArray], Pose], seed: int, take: int, duration_s: float
) -> Iterator[Events]:
    rng, end_us = np.random.default_rng(seed), round(duration_s * 1e6)
    body = Body.sample(rng)
    scene, pixels = GestureScene(rng), PixelArray(rng)
    rng.random(take)  # Each take has other sensor noise.
    step_times = get_step_times(end_us)
    for first_step in range(0, len(step_times), _CHUNK_STEPS):
        times_us = np.array(step_times[first_step : first_step + _CHUNK_STEPS])
        # Every chunk samples the same parameters, so the motion is continuous across chunks.
        pose = compute_pose(body, times_us / 1e6)
        events = pixels.generate_events(scene.render_pose(body, pose), times_us)
        yield events[slice(*np.searchsorted(events.t, [0, end_us]))]
