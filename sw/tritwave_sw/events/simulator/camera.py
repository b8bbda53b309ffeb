"""A pinhole camera, which projects the coordinates of `body` to pixels."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .body import Path
from .renderer import SIZE, Shape, Surface


@dataclass(frozen=True)
class Camera:
    distance: float  # to the origin, in metres
    pixels_per_metre: float  # at the origin
    center: NDArray  # the origin's column and row
    rotation: NDArray
    blur: float  # the width of an edge, in pixels

    @staticmethod
    def sample(rng: np.random.Generator) -> Camera:
        """A camera that frames the upper body of a subject at the origin."""
        distance, pixels_per_metre = rng.uniform(1.1, 2.6), rng.triangular(62, 105, 118)
        center = np.array([SIZE / 2 + rng.uniform(-10, 10), rng.uniform(42, 82)])
        rotation = build_rotation(*rng.normal(0, [0.05, 0.14, 0.1]))
        return Camera(distance, pixels_per_metre, center, rotation, rng.uniform(0.8, 2.2))

    def project_points(self, points: Path) -> tuple[NDArray, NDArray, NDArray]:
        """Each point's column and row, its scale in pixels per metre, and its z."""
        points = points @ self.rotation
        z = points[:, 2:]
        scale = self.pixels_per_metre * self.distance / np.maximum(self.distance - z, 0.5)
        return self.center + points[:, :2] * scale, scale, z

    def project_segment(
        self, start: Path, end: Path, radius: float, surface: Surface, rectangular: bool = False
    ) -> Shape:
        start_pixel, start_scale, start_z = self.project_points(start)
        end_pixel, end_scale, end_z = self.project_points(end)
        depth = np.hstack([start_z, end_z, np.full_like(end_z, radius)])
        pixel_radius = radius * (start_scale + end_scale) / 2
        return Shape(start_pixel, end_pixel, pixel_radius, surface, rectangular, depth)


def build_rotation(roll: float, yaw: float, pitch: float) -> NDArray:
    """The matrix for `Camera.rotation`. With a positive `pitch`, the camera looks down."""
    roll_and_yaw = _build_plane_rotation(0, 1, roll) @ _build_plane_rotation(0, 2, yaw)
    return roll_and_yaw @ _build_plane_rotation(1, 2, pitch)


def _build_plane_rotation(first_axis: int, second_axis: int, angle: float) -> NDArray:
    """The matrix of a rotation in the plane of two axes."""
    matrix, cos, sin = np.eye(3), np.cos(angle), np.sin(angle)
    axes = [first_axis, second_axis]
    matrix[np.ix_(axes, axes)] = [[cos, -sin], [sin, cos]]
    return matrix
