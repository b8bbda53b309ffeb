"""Random changes to an example's frames and boxes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...boxes import Boxes, clip_boxes, get_corners, replace_corners
from ..topology import require_within


@dataclass(frozen=True)
class BoxAugment:
    shift: int = 0  # pixels, at most, each way
    min_zoom: float = 1
    max_zoom: float = 1
    stretch: float = 0  # the greatest change of the aspect ratio, as a share
    mirror: bool = False  # in half of the examples
    # The others are for events only.
    composite: float = 0  # the share of the examples that have another one laid over them
    invert: bool = False  # swap ON and OFF in half of the examples
    drop: float = 0  # half of the examples lose up to this share of their pixels
    noise_hz: float = 0  # a quarter of the examples get noise events, up to this rate a pixel
    no_polarity: float = 0  # the share of the examples in which every event is ON

    def __post_init__(self) -> None:
        require_within(self, shift=(0, 4096), min_zoom=(0.1, 1), max_zoom=(1, 10), stretch=(0, 1))
        require_within(self, composite=(0, 1), drop=(0, 1), noise_hz=(0, 100), no_polarity=(0, 1))

    @property
    def needs_events(self) -> bool:
        return any((self.composite, self.invert, self.drop, self.noise_hz, self.no_polarity))

    def transform_geometry(
        self, rng: np.random.Generator, frames: NDArray, boxes: Boxes
    ) -> tuple[NDArray, Boxes]:
        """Zoom, mirror and shift `frames` (count, height, width), with zeros where they end."""
        size = np.array(frames.shape[:0:-1])
        zoom = np.exp(rng.triangular(np.log(self.min_zoom) - 1e-9, 0, np.log(self.max_zoom)))
        scale = zoom * (1 + self.stretch) ** (rng.uniform(-0.5, 0.5) * np.array([1, -1]))
        scale[0] *= -1 if self.mirror and rng.random() < 0.5 else 1
        offset = size / 2 * (1 - scale) + rng.triangular(-1, 0, 1, 2) * self.shift
        for axis, side, gain, start in zip((2, 1), size, scale, offset, strict=True):
            indices = np.floor((np.arange(side) + 0.5 - start) / gain).astype(int)
            frames = frames.take(indices, axis, mode="clip")
            frames.swapaxes(0, axis)[(indices < 0) | (indices >= side)] = 0
        corners = get_corners(boxes) * [*scale, *scale] + [*offset, *offset]
        return frames, clip_boxes(replace_corners(boxes, corners), *size)

    def perturb_events(self, rng: np.random.Generator, grids: NDArray, fps: int) -> NDArray:
        """Change the contiguous capture `grids` in place, as another sensor would."""
        if self.drop and rng.random() < 0.5:
            random_bytes = np.frombuffer(rng.bytes(grids.size), np.uint8).reshape(grids.shape)
            grids *= random_bytes >= round(255 * rng.uniform(0, self.drop))
        if self.noise_hz and rng.random() < 0.25:
            count = round(grids.size * rng.random() ** 2 * self.noise_hz / fps)
            polarities = np.where(rng.random(count) < rng.random(), 1, -1)
            grids.put(rng.integers(grids.size, size=count), polarities)
        if self.invert and rng.random() < 0.5:
            np.negative(grids, grids)
        return np.abs(grids, grids) if rng.random() < self.no_polarity else grids
