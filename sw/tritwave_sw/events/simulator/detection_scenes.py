"""Scenes with boxes: up to four people, with clutter, occluders and camera motion."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ...boxes import BOX, Labels
from ..stream import Events
from .annotation import BITS_PER_PERSON, MAX_PEOPLE, Annotator, get_label_times
from .backgrounds import generate_background, sample_camera_motion
from .body import Body, Pose, path
from .camera import Camera
from .figure import build_figure
from .gestures import GESTURES, perform
from .motions import Motion
from .noise import EMPTY_SCENES
from .objects import build_furniture, build_handless_object
from .people import PEOPLE_SCENES, sample_stationary, sample_walk, widen_view
from .pixels import PixelArray, get_step_times, sort_events
from .renderer import SIZE, Shape, draw_shape
from .rooms import Panorama, sample_backdrop
from .scene import GestureScene
from .trajectories import EPISODE_SECONDS, sample_log_uniform

DISTRACTOR_SCENES = ("flicker", "hot_pixels")  # whose events can resemble a small hand
DETECTION_SCENES = ("gesture", "people", "objects", "sensor_noise", *DISTRACTOR_SCENES)
MAX_SECONDS = EPISODE_SECONDS - 1
_SEED_DOMAIN = 2000  # separates these random streams from those of the other scenes
_CHUNK_STEPS = 27
_MOVING_CAMERA_PROBABILITY = {"gesture": 0.12, "people": 0.4, "objects": 0.5}
_ONE_ARM_GESTURES = [name for name in GESTURES if name.startswith(("left", "right"))]


def generate_scene(scene: str, seed: int, end_us: int) -> tuple[list[Events], Labels]:
    rng = np.random.default_rng([seed, _SEED_DOMAIN + DETECTION_SCENES.index(scene)])
    if scene in ("sensor_noise", *DISTRACTOR_SCENES):
        background = str(rng.choice(EMPTY_SCENES)) if scene == "sensor_noise" else scene
        chunks = list(generate_background(background, seed, end_us))
        labels = Labels(np.zeros(0, BOX), get_label_times(end_us))
    else:
        chunks, labels = _render_scene(rng, scene, end_us)
    return [*chunks, sort_events(np.array([end_us]), np.array([0]), np.array([True]))], labels


def _render_scene(rng: np.random.Generator, scene: str, end_us: int) -> tuple[list[Events], Labels]:
    times_us = np.array(get_step_times(end_us))
    t = times_us / 1e6
    pixels, blur, panorama = PixelArray(rng), rng.uniform(0.8, 2.2), None
    background, foreground = _build_layers(rng, scene, t)
    shapes = background + foreground
    if rng.random() < _MOVING_CAMERA_PROBABILITY[scene]:
        shift, rotation = sample_camera_motion(rng, t + rng.uniform(0, 0.5))
        gain = sample_log_uniform(rng, 0.15, 1)  # mostly a steadier camera than `moving_camera`
        panorama = Panorama(rng, gain * shift, (rotation / rotation[0]) ** gain)
        shapes = [_move_shape(shape, panorama) for shape in shapes]
    else:
        backdrop = sample_backdrop(rng)

    annotator, chunks = Annotator(shapes, times_us, end_us), []
    for first_step in range(0, len(t), _CHUNK_STEPS):
        steps = slice(first_step, first_step + _CHUNK_STEPS)
        if panorama:
            images = panorama.render_steps(steps)
        else:
            images = np.repeat(backdrop[None], len(t[steps]), 0)
        z_buffer, parts = np.full_like(images, -100), np.zeros(images.shape, np.uint16)
        for index, shape in enumerate(shapes):
            # Shadows and background objects hide nobody.
            is_opaque = shape.part or shape.depth is not None or index >= len(background)
            draw_shape(images, shape[steps], blur, z_buffer, parts if is_opaque else None)
        events = pixels.generate_events(images, times_us[steps])
        chunks.append(events[slice(*np.searchsorted(events.t, [0, end_us]))])
        annotator.add_steps(steps, parts, chunks[-1])
    return chunks, annotator.build_labels()


def _build_layers(
    rng: np.random.Generator, scene: str, t: NDArray
) -> tuple[list[Shape], list[Shape]]:
    """The people with all that is behind them, and the occluders; each from back to front."""
    people: list[list[Shape]] = []
    if scene == "gesture":
        performer = GestureScene(rng)
        if rng.random() < 0.15:
            camera = replace(performer.camera, distance=performer.camera.distance + 1)
            people.append(_build_person(rng, t, replace(camera, pixels_per_metre=50), 1))
        body = Body.sample(rng)
        people.append(performer.build_shapes(body, _sample_pose(rng, body, t), sort_arms=False))
    elif scene == "people":
        camera = Camera.sample(rng)
        camera = widen_view(rng, camera) if rng.random() < 0.8 else camera
        count = 1 + rng.choice(MAX_PEOPLE, p=[0.5, 0.3, 0.13, 0.07])
        people += [_build_person(rng, t, camera, index) for index in range(count)]
    shapes = [
        replace(shape, part=int(shape.part) << index * BITS_PER_PERSON)
        for index, person in enumerate(people)
        for shape in person
    ]
    shapes.sort(key=lambda shape: bool(shape.part) or shape.depth is not None)  # shadows first
    occluders = [build_furniture(rng, t)] if rng.random() < 0.2 else []
    if rng.random() < (0.8 if scene == "objects" else 0.12):
        objects = build_handless_object(rng, t)
        return (
            (shapes, objects + occluders) if rng.random() < 0.3 else (objects + shapes, occluders)
        )
    return shapes, occluders


def _sample_pose(rng: np.random.Generator, body: Body, t: NDArray) -> Pose:
    kind = rng.random()
    if kind < 0.2:
        motion, subject = rng.integers(1 << 30, size=2).tolist()
        return Motion.sample(motion).perform(body, [subject], 0, t)
    return perform(
        str(rng.choice(_ONE_ARM_GESTURES if kind < 0.7 else list(GESTURES))), body, rng, t
    )


def _build_person(rng: np.random.Generator, t: NDArray, camera: Camera, index: int) -> list[Shape]:
    """A person who walks, or who stays in one position. Person 0 is then in the centre."""
    if rng.random() < 0.65:
        # A walker is in view half a second after the start of the route.
        posture, prop = sample_walk(rng, t + 0.45, camera)
    else:
        _, posture, prop = sample_stationary(rng, t, camera, str(rng.choice(PEOPLE_SCENES[1:])))
        if index:
            setback = rng.uniform(0.4, 2)
            half_width = SIZE / 2 / camera.pixels_per_metre * (1 + setback / camera.distance)
            offset = path(rng.uniform(-1, 1) * half_width, 0, -setback)
            posture = replace(posture, position=posture.position + offset)
    if not prop and rng.random() < 0.25:
        wrists = _sample_pose(rng, Body.sample(rng), t).arms[:, 2]
        posture = replace(posture, wrists=wrists)
    return build_figure(rng, t, camera, posture, prop)


def _move_shape(shape: Shape, panorama: Panorama) -> Shape:
    start, end = panorama.transform_points(shape.start), panorama.transform_points(shape.end)
    return replace(
        shape, start=start, end=end, radius=shape.radius * abs(panorama.rotation)[:, None]
    )
