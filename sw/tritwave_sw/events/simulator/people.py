"""People who make no gesture: they walk, sit down, stand up, keep still or handle objects."""

from dataclasses import replace

import numpy as np
from numpy import cos, pi, sin
from numpy.typing import NDArray

from .activities import FIDGET, REST, sample_arm_motion, sample_task
from .body import LEFT, RIGHT, path
from .camera import Camera, build_rotation
from .figure import Posture, Prop, build_figure
from .renderer import SIZE, Shape
from .trajectories import (
    EPISODE_SECONDS,
    hold_values,
    sample_log_uniform,
    sample_move_times,
    sample_moves,
    sample_smooth_noise,
)

PEOPLE_SCENES = ("walking", "sitting_down", "standing_up", "standing_still", "handling")
_ROUTE_HERTZ = 20  # the sample rate of a walking route
_MIN_PIXELS_PER_METRE = 24  # a subject is then a third of the image's height


def build_people(rng: np.random.Generator, t: NDArray, scene: str) -> list[Shape]:
    """The shapes of a scene in `PEOPLE_SCENES` at the times `t`, in seconds."""
    camera = Camera.sample(rng)
    # Some views keep the framing of the gestures, so that framing does not identify the class.
    if rng.random() < (0.7 if scene == "walking" else 0.4):
        camera = widen_view(rng, camera)
    if scene == "walking":
        shapes = build_figure(rng, t, camera, *sample_walk(rng, t, camera))
    else:
        camera, posture, prop = sample_stationary(rng, t, camera, scene)
        shapes = build_figure(rng, t, camera, posture, prop)
    if rng.random() < (0.2 if scene == "walking" else 0.06):
        shapes += build_figure(rng, t, camera, *sample_walk(rng, t, camera))
    return sorted(shapes, key=lambda shape: shape.depth is not None)  # shadows are drawn first


def widen_view(rng: np.random.Generator, camera: Camera) -> Camera:
    scale = rng.triangular(_MIN_PIXELS_PER_METRE, 45, 120)
    distance = max(sample_log_uniform(rng, 90, 260) / scale, 1.3)
    # A subject who is taller than the image is cropped at the head, the feet or both.
    slack = abs(SIZE - 1.75 * scale) / 2 + 8
    center = SIZE / 2 + rng.uniform(-1, 1, 2) * [35, slack] - [0, 0.45 * scale]
    rotation = camera.rotation
    if rng.random() < 0.3:  # a camera that is mounted high, or tilted
        roll = rng.uniform(-pi, pi) if rng.random() < 0.2 else rng.normal(0, 0.15)
        rotation = build_rotation(roll, 0, rng.uniform(-0.2, 0.7))
    return Camera(distance, scale, center, rotation, camera.blur)


def sample_stationary(
    rng: np.random.Generator, t: NDArray, camera: Camera, scene: str
) -> tuple[Camera, Posture, Prop | None]:
    uniform, side = rng.uniform, int(rng.choice([RIGHT, RIGHT, LEFT]))
    activities, prop = sample_task(rng, side) if scene == "handling" else (FIDGET, None)
    if scene in ("sitting_down", "standing_up"):
        times = sample_move_times(rng, (1.0, 2.4), 4)
        seated = hold_values(t, times, (np.arange(len(times)) + (scene == "standing_up")) % 2)
        activities, followed_drop = REST, uniform(0, 0.4)
    else:
        seated = np.full_like(t, uniform() < 0.45)
        followed_drop = 0.42 * seated[0]
    wrists, lean = sample_arm_motion(rng, t, activities, side)
    # The torso leans forwards in mid-transfer, to keep the center of mass above the feet.
    transfer = sin(pi * seated)
    lean = lean + uniform(0.3, 0.9) * transfer + uniform(-0.2, 0.15) * seated
    wrists += transfer[:, None] * path(0, -uniform(0, 0.1), uniform(0, 0.25))
    thigh, shin = uniform(1.4, 1.6) * seated, -0.3 * transfer + uniform(-0.3, 0.2) * seated

    # Weight shifts and turns on the spot.
    shift, turn = sample_moves(rng, t, uniform(0.8, 2), 4, 2) * uniform(0, 1, (2, 1)) ** 2
    heading = rng.normal(0, 0.3) if uniform() < 0.6 else rng.vonmises(0, 1)
    setback = 0.43 * (sin(thigh) + sin(shin))
    setback -= setback.mean()
    x = 0.15 * shift * (1 - 0.8 * seated) - setback * sin(heading)
    position = path(x, 0, -setback * cos(heading))
    legs = np.stack([thigh, thigh]), np.stack([shin, shin + uniform(-0.3, 0.3) * seated])
    posture = Posture(position, heading + 0.8 * turn * (1 - 0.6 * seated), lean, *legs, wrists)
    # The camera aims lower at a seated subject, but keeps the shoulders in view.
    center = camera.center - [0, followed_drop * camera.pixels_per_metre]
    if scene in ("standing_still", "handling"):
        center[1] += max(15 - camera.center[1], 0)
    return replace(camera, center=center), posture, prop


def sample_walk(
    rng: np.random.Generator, t: NDArray, camera: Camera
) -> tuple[Posture, Prop | None]:
    uniform = rng.uniform
    x, z, heading, speed = _sample_route(rng, t, camera)
    # Stride length and cadence both grow with the square root of the speed.
    effort = np.sqrt(speed / 1.3)
    cycles = np.cumsum(uniform(0.8, 1.05) * np.maximum(effort, 0.6) * np.gradient(t))
    phase = 2 * pi * (cycles + uniform()) + np.array([[0], [pi]])
    thighs = effort * (0.1 + uniform(0.3, 0.42) * sin(phase))
    swing_flexion = uniform(0.8, 1.15) * ((1 + cos(phase + 0.45)) / 2) ** 3
    shins = thighs - np.minimum(1.3 * effort, 1) * (0.1 + swing_flexion)

    swing = uniform(0, 0.25) - effort * uniform(0.1, 0.55) * uniform(0.7, 1, (2, 1)) * sin(phase)
    length = uniform(0.47, 0.54) - uniform(0, 0.12) * np.maximum(swing, 0)
    outwards = np.array([[RIGHT], [LEFT]]) * (uniform(0.21, 0.27) - uniform(0, 0.15) * swing)
    wrists, prop = path(outwards, length * cos(swing), length * sin(swing)), None
    if uniform() < 0.3:  # one or both hands are busy
        side = int(rng.choice([RIGHT, LEFT]))
        activities, prop = sample_task(rng, side)
        busy = slice(None) if prop and not prop.side else int(side == LEFT)
        wrists[busy] = sample_arm_motion(rng, t, activities, side)[0][busy]
    sway = uniform(0.01, 0.035) * effort * cos(phase[0])
    position = path(x + sway * cos(heading), 0, z - sway * sin(heading))
    heading = heading + 0.15 * sample_smooth_noise(rng, t, 0.5)
    return Posture(position, heading, uniform(0, 0.15) * effort, thighs, shins, wrists), prop


def _sample_route(rng: np.random.Generator, t: NDArray, camera: Camera) -> list[NDArray]:
    """x, z, heading and speed along random waypoints, inside and just outside the view."""
    uniform, focal_length = rng.uniform, camera.distance * camera.pixels_per_metre
    nearest = max(uniform(0.3, 0.7) * camera.distance, 0.9)
    farthest = min(camera.distance + uniform(0.3, 3), focal_length / _MIN_PIXELS_PER_METRE)
    base_speed = sample_log_uniform(rng, 0.45, 1.7)
    distance, lateral = camera.distance, float(rng.choice([-1, 1])) * uniform(0, 1.2)
    times = [0.0]
    points: list[complex] = []
    while True:
        half_width = SIZE / 2 * distance / focal_length + 0.3
        offset = (SIZE / 2 - camera.center[0]) * distance / focal_length
        point = offset + lateral * half_width + 1j * (camera.distance - distance)
        if points:
            times.append(times[-1] + 0.2 + abs(point - points[-1]) / base_speed / uniform(0.8, 1.2))
        points.append(point)
        if uniform() < 0.25:
            times.append(times[-1] + uniform(0.2, 1.5))
            points.append(point)
        if times[-1] > EPISODE_SECONDS + 14:
            break
        direction = rng.choice(["across", "radial", "diagonal"], p=[0.45, 0.3, 0.25])
        if direction != "across":
            outbound = distance < (nearest + farthest) / 2
            distance = nearest + (farthest - nearest) * abs(outbound - uniform(0, 0.35))
        crossing = -np.sign(lateral) * uniform(0.5, 1.25)
        lateral = uniform(-0.5, 0.5) if direction == "radial" else crossing

    grid = np.arange(0, times[-1], 1 / _ROUTE_HERTZ)
    route = np.interp(grid, times, points)
    velocity = np.gradient(route) * _ROUTE_HERTZ
    moving = abs(velocity) > 1e-3
    angle = np.unwrap(np.arctan2(velocity.real, velocity.imag)[moving])
    heading = _smooth_route(np.interp(grid, grid[moving], angle))
    x, z, speed = (_smooth_route(values) for values in (route.real, route.imag, abs(velocity)))
    # Start where the subject is in view half a second later.
    columns = camera.project_points(path(x, 0, z))[0][: 12 * _ROUTE_HERTZ, 0]
    weights = (abs(columns - SIZE / 2) < 0.55 * SIZE) * (grid[: len(columns)] > 1) + 1e-6
    start = rng.choice(grid[: len(columns)], p=weights / weights.sum()) - 0.5
    return [np.interp(t + start, grid, values) for values in (x, z, heading, speed)]


def _smooth_route(values: NDArray) -> NDArray:
    window = np.hanning(_ROUTE_HERTZ + 1)
    return np.convolve(np.pad(values, _ROUTE_HERTZ // 2, "edge"), window / window.sum(), "valid")
