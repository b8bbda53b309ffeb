"""Rasterises shaded, textured capsules and rectangles into images of log intensity."""

from dataclasses import dataclass, replace
from enum import IntFlag

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

SIZE = 128
Images = NDArray[np.float32]  # (steps, rows, columns)


class Part(IntFlag):
    """The part of a person that a shape belongs to."""

    NONE = 0
    BODY = 1  # head, torso and legs
    ARM = 2
    FIRST_HAND = 4
    SECOND_HAND = 8


# The parts of the segments of two arms, one arm after the other.
ARM_PARTS = Part.ARM, Part.ARM, Part.FIRST_HAND, Part.ARM, Part.ARM, Part.SECOND_HAND


@dataclass(frozen=True)
class Surface:
    log_intensity: float
    shading: float  # the change in log intensity from a shape's axis to its edge
    texture_contrast: float
    axial_frequency: float  # of the texture, in radians per shape radius
    transverse_frequency: float
    top_light: float = 0  # the log intensity that overhead light adds per radius above the axis

    @staticmethod
    def sample(rng: np.random.Generator, log_intensity: float, max_contrast: float) -> Surface:
        shading, contrast = rng.uniform(-0.7, 0.1), rng.uniform(0.1, 1) * max_contrast
        frequencies = rng.uniform(1, 4), rng.uniform(1, 6)
        return Surface(log_intensity, shading, contrast, *frequencies, rng.uniform(0.3, 0.8))


@dataclass(frozen=True)
class Shape:
    """The pixels within `radius` of a moving line segment: a capsule or a rectangle."""

    start: NDArray  # (steps, 2): column and row
    end: NDArray
    radius: NDArray  # (steps, 1), in pixels
    surface: Surface
    rectangular: bool = False
    depth: NDArray | None = None  # (steps, 3): z of `start` and `end`, and the radius, in metres
    part: int = Part.NONE  # the value that the shape writes to a part buffer

    def __getitem__(self, steps: slice) -> Shape:
        depth = None if self.depth is None else self.depth[steps]
        start, end, radius = self.start[steps], self.end[steps], self.radius[steps]
        return replace(self, start=start, end=end, radius=radius, depth=depth)


def draw_shape(
    images: Images,
    shape: Shape,
    blur: float,
    z_buffer: Images | None = None,
    part_buffer: NDArray[np.uint16] | None = None,
) -> None:
    """Blend `shape` into `images`, with a depth test if it has a depth and `z_buffer` is given.

    `part_buffer` receives `shape.part` where the shape is visible.
    """
    start, end, radius, surface = shape.start, shape.end, shape.radius, shape.surface
    # Only the bounding box is rasterised. It has the same size in every step.
    margin = radius * (1.42 if shape.rectangular else 1) + blur
    low, high = np.minimum(start, end) - margin, np.maximum(start, end) + margin
    if not ((low < SIZE) & (high > 0)).all(1).any():
        return
    low, high = np.floor(low).clip(0, SIZE - 1).astype(int), np.ceil(high).clip(1, SIZE).astype(int)
    width, height = (high - low).max(0)
    corner = np.minimum(low, [SIZE - width, SIZE - height])

    length = np.linalg.norm(end - start, axis=1, keepdims=True) + 1e-6
    dx, dy = _split_columns((end - start + [0, 1e-6]) / length / radius)
    x, y = _split_columns(corner - start)
    x = x + np.arange(width, dtype=np.float32)
    y = y + np.arange(height, dtype=np.float32)[:, None]
    axial, transverse = x * dx + y * dy, x * dy - y * dx  # in radii
    axial_length = _split_columns(length / radius)[0]
    nearest = np.minimum(np.maximum(axial, 0), axial_length)
    overhang = axial - nearest
    combine = np.maximum if shape.rectangular else np.add
    squared_distance = combine(overhang * overhang, transverse * transverse)
    alpha = ((1 - squared_distance) * _split_columns(radius / (2 * blur))[0] + 0.5).clip(0, 1)
    color = np.sin(axial * surface.axial_frequency)
    color *= np.cos(transverse * surface.transverse_frequency)
    color *= surface.texture_contrast
    color += squared_distance * surface.shading + surface.log_intensity
    if surface.top_light:
        color += (transverse * dx - overhang * dy) * _split_columns(radius * surface.top_light)[0]

    index = np.arange(len(images)), corner[:, 1], corner[:, 0]
    if z_buffer is not None and shape.depth is not None:
        start_z, end_z, radius_m = _split_columns(shape.depth)
        z = nearest * ((end_z - start_z) / axial_length) + (start_z + radius_m)
        z -= squared_distance * radius_m
        z_patches = sliding_window_view(z_buffer, (height, width), (1, 2), writeable=True)
        previous_z = z_patches[index]
        alpha *= ((z - previous_z) * 30 + 0.5).clip(0, 1)  # a 3 cm ramp avoids z-fighting
        z_patches[index] = np.where(alpha > 0.5, z, previous_z)
    if part_buffer is not None:
        parts = sliding_window_view(part_buffer, (height, width), (1, 2), writeable=True)
        parts[index] = np.where(alpha > 0.5, np.uint16(shape.part), parts[index])
    patches = sliding_window_view(images, (height, width), (1, 2), writeable=True)
    previous = patches[index]
    patches[index] = previous + alpha * (color - previous)


def _split_columns(values: NDArray) -> NDArray[np.float32]:
    """(steps, columns) as (columns, steps, 1, 1), which broadcasts against images."""
    return values.T.astype(np.float32)[..., None, None]
