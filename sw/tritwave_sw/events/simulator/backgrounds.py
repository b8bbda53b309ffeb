"""Scenes without a gesture, as a sequence of independent episodes."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..stream import Events
from .noise import EMPTY_SCENES, sample_sources
from .objects import build_objects
from .people import PEOPLE_SCENES, build_people
from .pixels import PixelArray, get_step_times, sort_events
from .renderer import SIZE, draw_shape
from .rooms import Panorama, sample_backdrop
from .trajectories import EPISODE_SECONDS, sample_log_uniform, sample_moves, sample_smooth_noise

MOTION_SCENES = ("moving_camera", "moving_object")
BACKGROUND_SCENES = EMPTY_SCENES + MOTION_SCENES + PEOPLE_SCENES
_EPISODE_US = EPISODE_SECONDS * 1_000_000
_CHUNK_US = 500_000
_CHUNK_STEPS = 27  # few enough for tight bounding boxes that stay in the CPU's cache


def generate_background(scene: str, seed: int, end_us: int) -> Iterator[Events]:
    generate = _generate_unrendered if scene in EMPTY_SCENES else _generate_rendered
    for episode, start_us in enumerate(range(0, end_us, _EPISODE_US)):
        rng = np.random.default_rng([seed, 1000 + BACKGROUND_SCENES.index(scene), episode])
        duration_us = min(_EPISODE_US, end_us - start_us)
        for events in generate(rng, scene, duration_us):
            events = events[slice(*np.searchsorted(events.t, [0, duration_us]))]
            if len(events):
                yield replace(events, t=events.t + start_us)
    # A recording ends at its last event, so one event marks the end of even an empty scene.
    pixel = np.random.default_rng(seed).integers(SIZE * SIZE, size=1)
    yield sort_events(np.array([end_us - 1]), pixel, np.array([True]))


def _generate_unrendered(
    rng: np.random.Generator, scene: str, duration_us: int
) -> Iterator[Events]:
    sources = sample_sources(rng, scene)
    if not sources:
        return
    pending: list[tuple[NDArray, ...]] = []  # events that their latency delays past a chunk's end
    for start_us in range(0, duration_us, _CHUNK_US):
        end_us = min(start_us + _CHUNK_US, duration_us)
        batches = pending + [source(start_us, end_us) for source in sources]
        t, pixel, on = (np.concatenate(field) for field in zip(*batches, strict=True))
        late = t >= end_us
        pending = [(t[late], pixel[late], on[late])]
        yield sort_events(t[~late], pixel[~late], on[~late])


def _generate_rendered(rng: np.random.Generator, scene: str, duration_us: int) -> Iterator[Events]:
    times_us = np.array(get_step_times(duration_us))
    t = times_us / 1e6
    pixels, blur, backdrop = PixelArray(rng), rng.uniform(0.8, 2.2), sample_backdrop(rng)
    panorama, shapes = None, []
    if scene == "moving_camera":
        panorama = Panorama(rng, *sample_camera_motion(rng, t))
        if rng.random() < 0.35:
            move = panorama.transform_points
            shapes = [
                replace(shape, start=move(shape.start), end=move(shape.end))
                for shape in build_people(rng, t, str(rng.choice(PEOPLE_SCENES)))
            ]
    elif scene == "moving_object":
        shapes = build_objects(rng, t)
    else:
        shapes = build_people(rng, t, scene)

    for first_step in range(0, len(t), _CHUNK_STEPS):
        steps = slice(first_step, first_step + _CHUNK_STEPS)
        if panorama:
            images = panorama.render_steps(steps)
        else:
            images = np.repeat(backdrop[None], len(t[steps]), 0)
        z_buffer = np.full_like(images, -100)
        for shape in shapes:
            draw_shape(images, shape[steps], blur, z_buffer)
        yield pixels.generate_events(images, times_us[steps])


def sample_camera_motion(rng: np.random.Generator, t: NDArray) -> tuple[NDArray, NDArray]:
    """The complex shift and rotation for `Panorama`: any mix of pan, shake, roll and zoom."""
    enabled = rng.random(4) < [0.5, 0.6, 0.35, 0.2]
    enabled[rng.integers(2)] |= not enabled[:3].any()
    pan, shake, roll, zoom = enabled
    x, y, angle, log_scale = sample_moves(rng, t, sample_log_uniform(rng, 0.5, 4), 0.5, 4)
    shift = pan * sample_log_uniform(rng, 15, 250) * (x + 1j * rng.random() * y)
    shift -= shift[0]
    max_hertz = sample_log_uniform(rng, 1, 12)
    dx, dy, wobble = (sample_smooth_noise(rng, t, max_hertz) for _ in range(3))
    amplitude = shake * sample_log_uniform(rng, 2, 45) / np.sqrt(max_hertz)
    angle = roll * rng.uniform(0.1, 0.9) * angle + 0.004 * amplitude * wobble
    return shift + amplitude * (dx + 1j * dy), np.exp(0.4 * zoom * log_scale + 1j * angle)
