"""Moving objects in image coordinates. Points are complex: column + 1j * row."""

import numpy as np
from numpy import exp, pi, sin
from numpy.typing import ArrayLike, NDArray

from .renderer import SIZE, Shape, Surface
from .trajectories import sample_log_uniform, sample_moves, sample_smooth_noise

_CENTER = SIZE / 2 * (1 + 1j)


def build_objects(rng: np.random.Generator, t: NDArray) -> list[Shape]:
    """The shapes of one or two kinds of object at the times `t`, in seconds."""
    weights = np.array(list(_BUILDER_WEIGHTS.values()))
    kinds = rng.choice(len(weights), 1 + (rng.random() < 0.15), p=weights / weights.sum())
    return [shape for kind in kinds for shape in list(_BUILDER_WEIGHTS)[kind](rng, t)]


def build_handless_object(rng: np.random.Generator, t: NDArray) -> list[Shape]:
    """The shapes of one kind of object that no hand holds."""
    builders = [builder for builder in _BUILDER_WEIGHTS if builder is not _build_tool]
    return builders[rng.integers(len(builders))](rng, t)


def build_furniture(rng: np.random.Generator, t: NDArray) -> Shape:
    """A desk that covers the bottom of the image, or a pillar. Neither moves."""
    if rng.random() < 0.5:
        radius, axis = rng.uniform(10, 30), rng.uniform(10, 70)
        center = complex(rng.uniform(0, SIZE), rng.uniform(0.7, 0.95) * SIZE + radius)
    else:
        radius, axis = sample_log_uniform(rng, 2, 14), SIZE * exp(1j * rng.normal(pi / 2, 0.05))
        center = _sample_point(rng, SIZE / 2)
    return _build_shape(center - axis + 0 * t, center + axis, radius, _sample_surface(rng), True)


def _build_shape(
    start: ArrayLike, end: ArrayLike, radius: ArrayLike, surface: Surface, rectangular: bool = False
) -> Shape:
    start, end, radius = np.broadcast_arrays(start, end, radius)
    first, second = (np.stack([point.real, point.imag], -1) for point in (start, end))
    return Shape(first, second, radius[:, None], surface, rectangular)


def _sample_surface(rng: np.random.Generator) -> Surface:
    return Surface.sample(rng, float(rng.choice([-1, 1])) * rng.uniform(0.4, 2), rng.random())


def _sample_point(rng: np.random.Generator, half_range: float) -> complex:
    return _CENTER + complex(*rng.uniform(-half_range, half_range, 2))


def _sample_crossing(rng: np.random.Generator, t: NDArray, margin: float, speed: float) -> NDArray:
    """Offsets from the image center of an object that crosses the view repeatedly."""
    half_range = 0.6 * SIZE + margin
    start = rng.uniform(-50, 30) - min(0.4 * speed, 40)
    position = (start + speed * t + half_range) % (4 * half_range)
    return half_range - abs(position - 2 * half_range)


def _build_bars(rng: np.random.Generator, t: NDArray) -> list[Shape]:
    """Parallel bars, or one wide edge, that sweep across the view."""
    angle = rng.choice([0, pi / 2, rng.uniform(0, pi)]) + pi * rng.integers(2)
    direction, radius = exp(1j * angle), sample_log_uniform(rng, 1, 25)
    count, surface = int(rng.choice([1, 1, 2, 4])), _sample_surface(rng)
    pitch, half_length = radius * rng.uniform(3, 7), sample_log_uniform(rng, 20, 140)
    offset = _sample_crossing(rng, t, radius, sample_log_uniform(rng, 10, 700))
    centers = [_CENTER + direction * (offset - i * pitch) for i in range(count)]
    axis = 1j * direction * half_length
    return [_build_shape(center - axis, center + axis, radius, surface, True) for center in centers]


def _build_traffic(rng: np.random.Generator, t: NDArray) -> list[Shape]:
    """Boxes and balls that slide or bounce through the view."""
    shapes, angle = [], rng.choice([0, rng.uniform(0, pi)])
    count, speed = rng.integers(1, 6), sample_log_uniform(rng, 15, 400)
    for _ in range(count):
        radius = sample_log_uniform(rng, 2, 30 / np.sqrt(count))
        direction = exp(1j * (angle + rng.normal(0, 0.1) + pi * rng.integers(2)))
        offset = _sample_crossing(rng, t, 2 * radius, speed * rng.uniform(0.6, 1.4))
        center = _CENTER + direction * (offset + 1j * rng.uniform(-50, 50))
        if is_ball := rng.random() < 0.4:
            phase = (t * rng.uniform(0.7, 1.8) + rng.random()) % 1
            center -= 1j * rng.uniform(0, 60) * (4 * phase * (1 - phase) - 0.5)
        end = center + direction * radius * (0.01 if is_ball else rng.uniform(0.01, 2))
        shapes.append(_build_shape(center, end, radius, _sample_surface(rng), not is_ball))
    return shapes


def _build_tool(rng: np.random.Generator, t: NDArray) -> list[Shape]:
    """A rigid object of several parts that is moved and turned, often by a visible hand."""
    uniform, size = rng.uniform, sample_log_uniform(rng, 15, 110)
    x, y, turn, zoom = sample_moves(rng, t, sample_log_uniform(rng, 0.45, 2.5), uniform(0, 0.8), 4)
    tremor = sample_smooth_noise(rng, t, 3) + 1j * sample_smooth_noise(rng, t, 3)
    grip = _sample_point(rng, 20) + uniform(10, 65) * (x + 1j * y) + uniform(0, 3) * tremor
    scale = size * exp(uniform(0, 0.4) * zoom)
    axis = scale * exp(1j * (uniform(0, 2 * pi) + uniform(0, 1.5) * turn))
    shapes = []
    if has_hand := uniform() < 0.6:
        skin, radius = _sample_surface(rng), uniform(0.08, 0.16) * scale
        elbow = 0.5 * (grip + _CENTER) + 1.1 * SIZE * exp(1j * uniform(-0.5, pi + 0.5))
        shapes.append(_build_shape(elbow, grip, radius, skin))
        finger = uniform(1.8, 3.2) * radius * (grip - elbow) / abs(grip - elbow)
        for spread in (-1, -0.4, -0.05, 0.3, 0.65):
            shapes.append(_build_shape(grip, grip + finger * exp(1j * spread), 0.28 * radius, skin))
    if has_hand and size > 60 and uniform() < 0.3:  # an empty hand near the lens
        return shapes
    radius = sample_log_uniform(rng, 0.02, 0.35) * scale + 0.5
    body = grip - 0.3 * axis, grip + 0.6 * axis
    shapes.append(_build_shape(*body, radius, _sample_surface(rng), uniform() < 0.7))
    for _ in range(rng.integers(4)):
        start = grip + uniform(-0.3, 0.6) * axis
        end = start + uniform(0.05, 0.4) * axis * exp(1j * uniform(0, 2 * pi))
        radius = uniform(0.02, 0.1) * scale + 0.5
        shapes.append(_build_shape(start, end, radius, _sample_surface(rng), uniform() < 0.5))
    return shapes


def _build_fan(rng: np.random.Generator, t: NDArray) -> list[Shape]:
    """Three to six blades, or a mark on a disc that spins faster than an arm can circle."""
    hub, length = _sample_point(rng, 40), sample_log_uniform(rng, 10, 70)
    count, surface = int(rng.choice([1, 3, 3, 4, 5, 6])), _sample_surface(rng)
    hertz = sample_log_uniform(rng, 5, 30) if count == 1 else sample_log_uniform(rng, 0.15, 20)
    cycles = rng.choice([-1, 1]) * hertz * t + rng.random()
    aspect, radius = rng.uniform(0.4, 1), length * rng.uniform(0.04, 0.18) + 0.5
    shapes, root = [], 0.9 if count == 1 else 0.2
    for index in range(count):
        blade = length * exp(2j * pi * (cycles + index / count))
        blade = blade.real + 1j * aspect * blade.imag
        shapes.append(_build_shape(hub + root * blade, hub + blade, radius, surface))
    return shapes


def _build_pendulum(rng: np.random.Generator, t: NDArray) -> list[Shape]:
    length, hertz = sample_log_uniform(rng, 25, 130), rng.uniform(0.3, 1.2)
    pivot = _sample_point(rng, 40) - 1j * length
    angle = rng.uniform(0.1, 0.8) * sin(2 * pi * (hertz * t + rng.random()))
    direction, radius = 1j * exp(1j * angle), sample_log_uniform(rng, 2, 16)
    bob, surface = pivot + length * direction, _sample_surface(rng)
    return [
        _build_shape(pivot, bob, rng.uniform(0.5, 1.5), surface),
        _build_shape(bob, bob + rng.uniform(0.1, 15) * direction, radius, surface),
    ]


def _build_door(rng: np.random.Generator, t: NDArray) -> list[Shape]:
    """A leaf that swings about a vertical hinge, with its handle."""
    hinge, height = _sample_point(rng, 40), sample_log_uniform(rng, 50, 200)
    angle = 0.85 + 0.7 * sample_moves(rng, t, rng.uniform(0.8, 2.5), 2)[0]
    width = rng.choice([-1, 1]) * 0.42 * height * np.cos(angle)
    radius = abs(width) / 2 + 1
    center, axis = hinge + width / 2, 1j * (height / 2 * (1 + 0.12 * sin(angle)) - radius)
    leaf = _build_shape(center - axis, center + axis, radius, _sample_surface(rng), True)
    handle = hinge + 0.75 * width, hinge + 0.9 * width
    return [leaf, _build_shape(*handle, 0.012 * height, _sample_surface(rng))]


_BUILDER_WEIGHTS = {
    _build_tool: 5,
    _build_traffic: 2,
    _build_bars: 2,
    _build_fan: 2,
    _build_pendulum: 1,
    _build_door: 1,
}
