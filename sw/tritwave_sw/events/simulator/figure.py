"""A whole body: forward kinematics from a posture to shapes."""

from dataclasses import dataclass, replace

import numpy as np
from numpy import cos, sin
from numpy.typing import NDArray

from .appearance import HEAD_RADIUS, Appearance, Segment, get_torso_radius
from .body import LEFT, RIGHT, Body, Path, path
from .camera import Camera
from .renderer import ARM_PARTS, Part, Shape, Surface
from .trajectories import sample_log_uniform, sample_smooth_noise

FLOOR_Y = 1.42  # metres below the origin, which is at the height of standing shoulders


@dataclass(frozen=True)
class Posture:
    """Joint trajectories. Angles are in radians, and pairs are (right, left)."""

    position: Path  # of the pelvis; y is an offset from the height that the legs give
    heading: NDArray  # 0 faces the camera, pi / 2 the image's right
    lean: NDArray  # of the torso, forwards
    thighs: NDArray  # (2, steps), forwards from the vertical
    shins: NDArray
    wrists: Path  # (2, steps, 3), in the torso's frame


@dataclass(frozen=True)
class Prop:
    """An object in one hand, or with `side` 0 between both."""

    side: int
    length: float
    radius: float


def build_figure(
    rng: np.random.Generator, t: NDArray, camera: Camera, posture: Posture, prop: Prop | None
) -> list[Shape]:
    """The shapes of a random subject in `posture`, with postural sway and head movements."""
    body, appearance, uniform = Body.sample(rng), Appearance.sample(rng), rng.uniform
    if uniform() < 0.4:  # creases or a printed pattern
        appearance = replace(
            appearance, torso=replace(appearance.torso, texture_contrast=uniform(0.2, 0.8))
        )
    scale = (body.upper_arm + body.forearm) / 0.55
    leg_bone, spine = 0.43 * scale, 0.5 * scale
    sway = sample_log_uniform(rng, 0.01, 0.12)
    lean = posture.lean + sway * sample_smooth_noise(rng, t, 0.6)
    tilt = sway * sample_smooth_noise(rng, t, 0.6)
    twist = 2 * sway * sample_smooth_noise(rng, t, 0.6) + 0.15 * np.subtract(*posture.thighs)
    leg_height = leg_bone * (cos(posture.thighs) + cos(posture.shins)).max(0)
    pelvis = posture.position + path(0, FLOOR_Y - 0.06 - leg_height, 0)

    def transform_legs(points: Path) -> Path:
        return pelvis + _rotate_points(points, 0, 2, posture.heading)

    def transform_torso(points: Path) -> Path:
        points = _rotate_points(points - path(0 * t, spine, 0), 0, 2, twist)
        return transform_legs(_rotate_points(_rotate_points(points, 1, 2, lean), 0, 1, tilt))

    # Two capsules make the torso wider than it is deep.
    torso_radius = get_torso_radius(body)
    segments: list[Segment] = []
    for side in (RIGHT, LEFT):
        x = side * 0.3 * torso_radius
        chest, waist = transform_torso(path(x, 0.07, 0)), transform_torso(path(x, spine - 0.04, 0))
        segments.append((chest, waist, 0.75 * torso_radius, appearance.torso))
    nod = uniform(0.01, 0.07) * path(*(sample_smooth_noise(rng, t, 0.9) for _ in range(3)))
    nod *= [1, 0.3, 1]
    crown, chin = (transform_torso(path(0, y, 0.02) + nod * y / -0.2) for y in (-0.22, -0.15))
    segments.append((crown, chin, HEAD_RADIUS, appearance.face))

    trousers = Surface.sample(rng, rng.choice([-1, -1, 1]) * uniform(0.3, 1.6), 0.5)
    shoe = Surface.sample(rng, uniform(-1.8, 1.5), 0.4)
    for side, thigh, shin in zip((RIGHT, LEFT), posture.thighs, posture.shins, strict=True):
        hip = path(side * 0.085 + 0 * t, 0, 0)
        knee = hip + leg_bone * path(side * uniform(0, 0.2) * sin(thigh), cos(thigh), sin(thigh))
        ankle = knee + leg_bone * path(0, cos(shin), sin(shin))
        toe = ankle + 0.16 * path(side * 0.2, 0.1 - sin(0.7 * shin), cos(0.7 * shin))
        hip, knee, ankle, toe = transform_legs(np.stack([hip, knee, ankle, toe]))
        segments.append((hip, knee, 0.075 * body.girth, trousers))
        segments.append((knee, ankle, 0.055 * body.girth, trousers))
        segments.append((ankle, toe, 0.042, shoe))

    hands, parts = {}, (Part.BODY,) * len(segments) + ARM_PARTS
    for side, wrist in zip((RIGHT, LEFT), posture.wrists, strict=True):
        elbow_direction = path(side * uniform(0.1, 0.6), 0.7, -0.5)
        bend = 0.5 * path(*(sample_smooth_noise(rng, t, 0.7) for _ in range(3)))
        # Low hands hang from the shoulders and do not follow the torso's lean.
        wrist = _rotate_points(wrist, 1, 2, -lean * (2.5 * wrist[:, 1] - 0.25).clip(0, 1))
        joints = transform_torso(body.reach(side, wrist * scale, elbow_direction, bend))
        segments += appearance.build_arm(body, joints, uniform(0.2, 1))
        hands[side] = joints[2:].mean(0)
    shapes = [
        replace(camera.project_segment(*segment), part=part)
        for segment, part in zip(segments, parts, strict=True)
    ]
    if uniform() < 0.25:
        shapes = [_build_shadow(rng, camera, pelvis, crown), *shapes]

    if prop:
        surface = Surface.sample(rng, uniform(-1.8, 1.8), 0.8)
        if prop.side:
            angle = rng.normal(0, 0.7) + 1.5 * sample_smooth_noise(rng, t, 0.4)
            axis = prop.length * path(sin(angle), -cos(angle), 0.2)
            start, end = hands[prop.side] - 0.2 * axis, hands[prop.side] + 0.8 * axis
        else:
            center, axis = (hands[LEFT] + hands[RIGHT]) / 2, hands[LEFT] - hands[RIGHT]
            start, end = center - prop.length * axis / 2, center + prop.length * axis / 2
        shapes.append(camera.project_segment(start, end, prop.radius, surface, rectangular=True))
    return shapes


def _build_shadow(rng: np.random.Generator, camera: Camera, pelvis: Path, head: Path) -> Shape:
    """The body's shadow, on the floor or on a wall behind it."""
    feet = pelvis * [1, 0, 1] + [0, FLOOR_Y, 0]
    offset = path(rng.uniform(-1, 1), 0, -rng.uniform(0.3, 1))
    if rng.random() < 0.5:
        head = head * [1, 0, 1] + [0, FLOOR_Y, 0] + 1.5 * offset
    else:
        feet, head = feet + offset, head + offset + [0, 0.3, 0]
    level = -rng.uniform(0.15, 0.6)
    shadow = camera.project_segment(feet, head, 0.18, Surface(level, -0.8 * level, 0, 0, 0))
    return replace(shadow, depth=None)


def _rotate_points(points: Path, first_axis: int, second_axis: int, angle: NDArray) -> Path:
    """Rotate (..., steps, 3) by each step's `angle`, from `second_axis` towards `first_axis`."""
    first, second, rotated = points[..., first_axis], points[..., second_axis], points.copy()
    rotated[..., first_axis] = first * cos(angle) + second * sin(angle)
    rotated[..., second_axis] = second * cos(angle) - first * sin(angle)
    return rotated
