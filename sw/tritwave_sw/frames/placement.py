"""The mapping from a network's input back to the pixels of a sensor or a picture."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .builder import View

type Rectangle = tuple[float, float, float, float]  # left, top, width and height


@dataclass(frozen=True)
class Placement:
    """The rectangle `source` of a recording is flipped, and fills `target` in the input."""

    source: Rectangle
    target: Rectangle
    flip_x: bool
    flip_y: bool

    @classmethod
    def from_view(cls, view: View, downsample: bool) -> Placement:
        scale, bin_size = 2**-downsample, 1 << view.shift
        left, top = view.offset_x * scale, view.offset_y * scale
        target = left, top, view.width / bin_size * scale, view.height / bin_size * scale
        return cls((view.left, view.top, view.width, view.height), target, view.flip_x, view.flip_y)

    def map_to_input(self, corners: NDArray) -> NDArray:
        """Map rows of (x0, y0, x1, y1) in source pixels, without clipping."""
        return self._map_corners(corners, self.source, self.target)

    def map_to_source(self, corners: NDArray) -> NDArray:
        """Map rows of (x0, y0, x1, y1) in input pixels, and clip them to `source`."""
        left, top, width, height = self.source
        corners = self._map_corners(corners, self.target, self.source)
        return corners.clip([left, top] * 2, [left + width, top + height] * 2)

    def _map_corners(self, corners: NDArray, origin: Rectangle, destination: Rectangle) -> NDArray:
        fractions = (corners.reshape(-1, 2) - np.array(origin[:2])) / origin[2:]
        fractions = np.where([self.flip_x, self.flip_y], 1 - fractions, fractions)
        points: NDArray = fractions * destination[2:] + destination[:2]
        return points.reshape(-1, 4)
